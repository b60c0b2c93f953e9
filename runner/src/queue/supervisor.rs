//! The loop of `orchd work`. It sleeps until a run changes, a worker speaks or a limit resets.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::num::NonZeroUsize;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use anyhow::Context;
use jiff::Timestamp;
use orchd_client::Error;
use orchd_hosts::headless_host;
use orchd_proto::home::{Home, open_lock};
use orchd_proto::host::Host;
use orchd_proto::rpc::{NOT_FOUND, QueueList, QueuedRun, RunState, RunSummary, RunSummaryGet, UsageLimit};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::batch::{Batch, BatchEnding, Ledger};
use super::link::set_aside;
use super::sign_ins::MissingSignIns;
use super::turn::Turn;
use super::worker_process::{Reservation, WorkerNews, WorkerProcess};
use crate::changes::RunWatcher;
use crate::daemon::Daemon;
use crate::process::Children;
use crate::reporter::Allowance;
use crate::run_files::RunFolder;
use crate::tracker::{LabelRequest, Tracker};

/// Nothing announces the death of another's worker, so its run is looked at this often.
const OTHERS_RECHECK: Duration = Duration::from_secs(2);
/// A wait does not count the time in which the machine is suspended, so a long one is cut up.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// After this many workers in a row have left a run where it was, it goes to the inbox.
const MAX_FRUITLESS_WORKERS: u32 = 3;

pub struct WorkRequest {
    /// Runs to drive at once.
    pub jobs: NonZeroUsize,
    pub budget_usd: Option<f64>,
    pub until_idle: bool,
    /// The issues to queue as well.
    pub label: Option<LabelRequest>,
}

pub enum WorkEvent<'a> {
    Took(&'a RunSummary),
    Left(&'a RunSummary),
    Asleep(Host, &'a UsageLimit),
    /// This run found the host signed out, so its steps stay in the queue.
    SignedOut(Host, &'a str),
    /// The host cannot keep the batch's cap in dollars, so its steps stay in the queue.
    Uncounted(Host),
    Idle,
    Stopping,
    /// What became of a labelled issue.
    Issue(&'a str),
    Warning(&'a anyhow::Error),
}

enum Message {
    QueueChanged,
    Worker(String, WorkerNews),
    Issue(String),
    Stop,
}

struct Supervisor<'a> {
    request: &'a WorkRequest,
    report: &'a dyn Fn(WorkEvent),
    home: Home,
    daemon: Daemon,
    began: Timestamp,
    sender: Sender<Message>,
    workers: HashMap<String, WorkerProcess>,
    fruitless_workers: HashMap<String, u32>,
    ledger: Ledger,
    sign_ins: MissingSignIns,
    /// What was told of, so that each thing is told once.
    told_limits: BTreeMap<Host, Timestamp>,
    told_uncounted: BTreeSet<Host>,
    told_idle: bool,
    is_stopping: bool,
}

pub fn work(request: &WorkRequest, report: &dyn Fn(WorkEvent)) -> anyhow::Result<Batch> {
    let (sender, messages) = mpsc::channel();
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    let stop_sender = sender.clone();
    thread::spawn(move || signals.forever().try_for_each(|_| stop_sender.send(Message::Stop)));

    let (home, daemon) = (Home::from_env()?, Daemon::connect()?);
    let _presence = announce_presence(&home)?;
    let change_sender = sender.clone();
    let _watcher = RunWatcher::of_every_run(move || _ = change_sender.send(Message::QueueChanged));
    let mut supervisor = Supervisor {
        request,
        report,
        home,
        daemon,
        began: Timestamp::now(),
        sender,
        workers: HashMap::new(),
        fruitless_workers: HashMap::new(),
        ledger: Ledger::default(),
        sign_ins: MissingSignIns::default(),
        told_limits: BTreeMap::new(),
        told_uncounted: BTreeSet::new(),
        told_idle: false,
        is_stopping: false,
    };
    let (ending, queued) = match &request.label {
        Some(label) => supervisor.run_with_tracker(label, &messages)?,
        None => supervisor.run(&messages)?,
    };
    Ok(supervisor.ledger.close(ending, queued))
}

/// By this lock the inbox knows that somebody will wake the runs that sleep.
fn announce_presence(home: &Home) -> anyhow::Result<File> {
    let path = home.work_lock();
    let locked = open_lock(&path).and_then(|file| file.lock_shared().map(|()| file));
    locked.with_context(|| format!("cannot lock {}", path.display()))
}

impl Supervisor<'_> {
    /// Returns why it ended, and how many runs are left in the queue.
    fn run(&mut self, messages: &Receiver<Message>) -> anyhow::Result<(BatchEnding, usize)> {
        let mut asking: Vec<(String, Host)> = Vec::new();
        loop {
            let queue = self.daemon.call(&QueueList {})?.runs;
            self.sign_ins.refresh(&mut self.daemon)?;
            self.tell_of_uncounted_hosts(&queue);
            let turn = Turn::of(&queue, &self.closed_hosts(), self.began, Timestamp::now());
            self.count_costs()?;
            let others_are_at_work = self.take_runs(&turn)? || self.is_driven_by_others(&queue);
            for (run_id, host) in asking.drain(..) {
                let allowance = self.allowance(&turn, host);
                if let Some(worker) = self.workers.get_mut(&run_id) {
                    worker.answer(allowance);
                }
            }
            if let Some(ending) = self.ending(&turn, others_are_at_work) {
                return Ok((ending, queue.len()));
            }
            self.tell_of_wait(&turn, others_are_at_work);

            let first = match patience(&turn, others_are_at_work) {
                Some(patience) => messages.recv_timeout(patience).ok(),
                None => messages.recv().ok(),
            };
            for message in first.into_iter().chain(messages.try_iter()) {
                match message {
                    Message::QueueChanged => {}
                    Message::Worker(run_id, WorkerNews::AsksAllowance(host)) => asking.push((run_id, host)),
                    Message::Worker(run_id, WorkerNews::Ended) => self.worker_ended(&run_id)?,
                    Message::Issue(line) => (self.report)(WorkEvent::Issue(&line)),
                    Message::Stop => self.stop(),
                }
            }
        }
    }

    /// The same, while a thread of its own looks at the issues, so that a slow GitHub holds up no worker.
    fn run_with_tracker(
        &mut self,
        label: &LabelRequest,
        messages: &Receiver<Message>,
    ) -> anyhow::Result<(BatchEnding, usize)> {
        let children = Children::new()?;
        let mut tracker = Tracker::new(label, &children)?;
        tracker.poll(&|line| (self.report)(WorkEvent::Issue(&line)))?;
        let sender = self.sender.clone();
        thread::scope(|scope| {
            scope.spawn(move || tracker.follow(&|line| _ = sender.send(Message::Issue(line))));
            let ended = self.run(messages);
            children.stop.raise();
            ended
        })
    }

    /// None if the run was forgotten.
    fn summary(&mut self, run_id: &str) -> anyhow::Result<Option<RunSummary>> {
        match self.daemon.call(&RunSummaryGet { run_id: run_id.to_owned() }) {
            Err(Error::Rpc { code: NOT_FOUND, .. }) => Ok(None),
            answer => Ok(Some(answer?)),
        }
    }

    fn count_costs(&mut self) -> anyhow::Result<()> {
        if self.request.budget_usd.is_none() {
            return Ok(());
        }
        for run_id in Vec::from_iter(self.workers.keys().cloned()) {
            if let Some(run) = self.summary(&run_id)? {
                self.ledger.update(&run);
            }
        }
        Ok(())
    }

    fn dollars_left(&self) -> Option<f64> {
        self.request.budget_usd.map(|cap| cap - self.ledger.spent_usd())
    }

    fn is_at_cap(&self) -> bool {
        self.dollars_left().is_some_and(|left| left <= 0.0)
    }

    fn is_uncounted(&self, host: Host) -> bool {
        self.request.budget_usd.is_some() && !headless_host(host).abilities().counts_dollars
    }

    /// The hosts that no wait would make usable.
    fn closed_hosts(&self) -> BTreeSet<Host> {
        let mut closed = self.sign_ins.hosts();
        closed.extend(Host::ALL.into_iter().filter(|host| self.is_uncounted(*host)));
        closed
    }

    fn allowance(&self, turn: &Turn, host: Host) -> Allowance {
        if self.is_at_cap() || self.closed_hosts().contains(&host) {
            return Allowance::Nothing;
        }
        if turn.limits.contains_key(&host) {
            return Allowance::AtLimit;
        }
        // A step's cost is known only when it ends, so steps side by side share what is left.
        match self.dollars_left() {
            Some(left) => Allowance::Dollars(left / self.workers.len().max(1) as f64),
            None => Allowance::Unlimited,
        }
    }

    /// Fills the free slots, and says whether another process was first at one of the runs.
    fn take_runs(&mut self, turn: &Turn) -> anyhow::Result<bool> {
        let mut was_second = false;
        for QueuedRun { summary: listed, .. } in &turn.ready {
            if self.is_stopping || self.is_at_cap() || self.workers.len() >= self.request.jobs.get() {
                break;
            }
            if self.workers.contains_key(&listed.run_id) {
                continue;
            }
            let Some(reservation) = Reservation::take(&self.home, &listed.run_id)? else {
                was_second = true;
                continue;
            };
            // Another `orchd work` may have had its whole turn since the queue was listed.
            match self.summary(&listed.run_id)? {
                Some(run) if (run.updated_at, run.state) == (listed.updated_at, listed.state) => {
                    self.start_worker(reservation, run)?;
                }
                Some(_) | None => was_second = true,
            }
        }
        Ok(was_second)
    }

    fn start_worker(&mut self, reservation: Reservation, run: RunSummary) -> anyhow::Result<()> {
        (self.report)(WorkEvent::Took(&run));
        self.told_idle = false;
        self.ledger.take(&run);
        let (run_id, sender) = (run.run_id.clone(), self.sender.clone());
        let tell = move |news| _ = sender.send(Message::Worker(run_id.clone(), news));
        self.workers.insert(run.run_id.clone(), WorkerProcess::start(reservation, run, tell)?);
        Ok(())
    }

    fn is_driven_by_others(&self, queue: &[QueuedRun]) -> bool {
        queue.iter().any(|run| run.is_driven && !self.workers.contains_key(&run.summary.run_id))
    }

    fn worker_ended(&mut self, run_id: &str) -> anyhow::Result<()> {
        // The reservation lasts to the end of this, so that nobody takes a run that is about to be set aside.
        let Some(worker) = self.workers.remove(run_id) else { return Ok(()) };
        let Some(mut run) = self.summary(run_id)? else { return Ok(()) };
        self.ledger.update(&run);
        let signed_out = self.sign_ins.note(&mut self.daemon, &run)?;
        let earlier_failures = self.fruitless_workers.remove(run_id).unwrap_or(0);
        if !self.is_stopping && self.was_fruitless(&worker.taken, &run)? {
            if earlier_failures + 1 < MAX_FRUITLESS_WORKERS {
                self.fruitless_workers.insert(run_id.to_owned(), earlier_failures + 1);
            } else {
                let reason = format!(
                    "{MAX_FRUITLESS_WORKERS} workers in a row ended without moving it on; see {}",
                    RunFolder::of(&self.home, run_id).worker_log().display()
                );
                if let Err(error) = set_aside(&mut self.daemon, run_id, reason) {
                    (self.report)(WorkEvent::Warning(&error));
                }
                run = self.summary(run_id)?.unwrap_or(run);
                self.ledger.update(&run);
            }
        }
        (self.report)(WorkEvent::Left(&run));
        for host in signed_out {
            (self.report)(WorkEvent::SignedOut(host, run_id));
        }
        Ok(())
    }

    /// Whether the run would be taken again at once, as it was.
    fn was_fruitless(&mut self, before: &RunSummary, after: &RunSummary) -> anyhow::Result<bool> {
        let has_moved = (after.steps_done, after.tokens) != (before.steps_done, before.tokens);
        if has_moved || after.state == RunState::Completed || self.is_at_cap() {
            return Ok(false);
        }
        let queue = self.daemon.call(&QueueList {})?.runs;
        let turn = Turn::of(&queue, &self.closed_hosts(), self.began, Timestamp::now());
        let met_a_new_limit = after.limit.is_some() && after.limit != before.limit;
        let waits_anew = after.waits_until.is_some() && after.waits_until != before.waits_until;
        Ok(!met_a_new_limit && !waits_anew && turn.ready.iter().any(|run| run.summary.run_id == after.run_id))
    }

    fn stop(&mut self) {
        if !self.is_stopping && !self.workers.is_empty() {
            (self.report)(WorkEvent::Stopping);
        }
        self.is_stopping = true;
        self.workers.values_mut().for_each(WorkerProcess::stop);
    }

    fn ending(&self, turn: &Turn, others_are_at_work: bool) -> Option<BatchEnding> {
        if !self.workers.is_empty() {
            None
        } else if self.is_stopping {
            Some(BatchEnding::Interrupted)
        } else if self.is_at_cap() {
            Some(BatchEnding::Budget)
        } else if self.request.until_idle && !others_are_at_work && !turn.awaits_clock {
            Some(BatchEnding::Idle)
        } else {
            None
        }
    }

    fn tell_of_wait(&mut self, turn: &Turn, others_are_at_work: bool) {
        for (&host, limit) in &turn.limits {
            if self.told_limits.insert(host, limit.retry_at) != Some(limit.retry_at) {
                (self.report)(WorkEvent::Asleep(host, limit));
            }
        }
        let is_idle = self.workers.is_empty() && !others_are_at_work && !turn.awaits_clock;
        if is_idle && turn.limits.is_empty() && !self.told_idle {
            self.told_idle = true;
            (self.report)(WorkEvent::Idle);
        }
    }

    fn tell_of_uncounted_hosts(&mut self, queue: &[QueuedRun]) {
        let wanted = queue.iter().flat_map(|run| &run.hosts).filter_map(|hosts| hosts.first().copied());
        for host in wanted {
            if self.is_uncounted(host) && self.told_uncounted.insert(host) {
                (self.report)(WorkEvent::Uncounted(host));
            }
        }
    }
}

/// How long to wait for a message. None is without end.
fn patience(turn: &Turn, others_are_at_work: bool) -> Option<Duration> {
    let until_reset = turn.wake_at.map(|wake_at| {
        Duration::try_from(wake_at.duration_since(Timestamp::now())).unwrap_or_default().min(LONGEST_WAIT)
    });
    if others_are_at_work {
        return Some(until_reset.map_or(OTHERS_RECHECK, |wait| wait.min(OTHERS_RECHECK)));
    }
    until_reset
}
