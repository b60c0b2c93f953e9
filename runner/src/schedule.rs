//! The loop that claims ready steps, runs them in parallel and reports how they ended.
//!
//! A step costs two calls, `run.claim` and `run.advance`, and neither answer holds the whole run.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::process;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, Scope};
use std::time::Duration;

use anyhow::Context;
use orchd_proto::host::Host;
use orchd_proto::pipeline::Uses;
use orchd_proto::rpc::{
    AttemptStatus, FinishedAttempt, Outcome, ReadyStep, Run, RunAdvance, RunClaim, RunStatus,
};

use crate::attempt::ClaimedStep;
use crate::changes::RunWatcher;
use crate::daemon::{Daemon, is_conflict, unreported};
use crate::models::Models;
use crate::process::{AwakeInstant, take_time_asleep};
use crate::reporter::first_allowed;
use crate::run_copy::RunCopy;
use crate::run_files::Durability;
use crate::state_file::StateFile;
use crate::step::RunFacts;
use crate::trees::Workplaces;
use crate::uses::definition_of;
use crate::worker::Worker;
use crate::workflow::Workflow;

/// `run.advance` lists at most this many ready steps.
const MAX_READY_LISTED: usize = 64;

enum Message {
    AttemptEnded(Box<FinishedAttempt>, Duration),
    /// Something other than this worker may have changed the run.
    RunChanged,
}

struct Scheduler<'a> {
    worker: &'a Worker<'a>,
    workflow: Option<&'a dyn Workflow>,
    facts: &'a RunFacts,
    daemon: &'a mut Daemon,
    copy: RunCopy,
    state_file: StateFile,
    /// The daemon's number for the state that the fields here show.
    revision: Option<u64>,
    status: RunStatus,
    /// False once the run has ended, or has another driver.
    drives: bool,
    ready: VecDeque<ReadyStep>,
    /// Whether the daemon's list of ready steps was as long as it gets.
    more_may_be_ready: bool,
    /// The number of each attempt under way, by its step.
    running: HashMap<String, u32>,
    /// Results that the daemon could not take.
    unreported: Vec<FinishedAttempt>,
}

/// Runs steps until none is running and none can start.
pub fn run_steps(
    worker: &Worker,
    workflow: Option<&dyn Workflow>,
    daemon: &mut Daemon,
    run: Run,
) -> anyhow::Result<()> {
    worker.children.take_over(&run.run_id)?;
    let workplaces = Workplaces::new(worker, workflow.map(Workflow::worktree), &run)?;
    let models = Models::new(run.nested.values().chain([&run.definition]), &worker.options, &worker.settings);
    let facts = RunFacts { id: run.run_id.clone(), budget: run.budget, models, workplaces };
    let mut scheduler = Scheduler {
        worker,
        workflow,
        facts: &facts,
        daemon,
        state_file: StateFile::new(worker.files.state_file().to_owned(), &run, Durability::Unsynced),
        revision: None,
        status: run.status,
        drives: true,
        ready: VecDeque::new(),
        more_may_be_ready: false,
        running: HashMap::new(),
        unreported: Vec::new(),
        copy: RunCopy::without_steps(run),
    };
    let (sender, messages) = mpsc::channel();
    // The scope waits for its steps, so an error has to stop them.
    let result = thread::scope(|scope| {
        scheduler.run(scope, sender, &messages).inspect_err(|_| worker.children.stop.raise())
    });
    for message in messages.try_iter() {
        if let Message::AttemptEnded(finished, _) = message {
            scheduler.unreported.push(*finished);
        }
    }
    let kept = unreported::keep(&facts.id, scheduler.unreported);
    result.and(kept)
}

impl<'a> Scheduler<'a> {
    fn run<'scope>(
        &mut self,
        scope: &'scope Scope<'scope, '_>,
        sender: Sender<Message>,
        messages: &Receiver<Message>,
    ) -> anyhow::Result<()>
    where
        'a: 'scope,
    {
        let change_sender = sender.clone();
        let _watcher = RunWatcher::start(&self.facts.id, move || _ = change_sender.send(Message::RunChanged));
        // What this process slept before it drove the run is not the run's time.
        take_time_asleep();
        for finished in unreported::load(&self.facts.id)? {
            self.advance(Some(finished))?;
        }
        unreported::discard(&self.facts.id);
        self.advance(None)?;
        loop {
            let claimed = self.claim_ready_steps()?;
            if self.running.is_empty() {
                return Ok(());
            }
            let workflow_state = self.workflow.map(|workflow| workflow.exported_state(self.copy.run()));
            self.state_file.write(self.status, &workflow_state.unwrap_or_default())?;
            for step in claimed {
                self.spawn(scope, step, sender.clone());
            }
            let message = match self.state_file.next_write_in() {
                None => messages.recv()?,
                Some(wait) => match messages.recv_timeout(wait) {
                    Ok(message) => message,
                    Err(_) => continue,
                },
            };
            match message {
                Message::AttemptEnded(finished, took) => self.finish(*finished, took)?,
                Message::RunChanged => self.advance(None)?,
            }
        }
    }

    /// Claims as many steps as there is room for.
    fn claim_ready_steps(&mut self) -> anyhow::Result<Vec<ClaimedStep<'a>>> {
        let (mut claimed, mut held_back) = (Vec::new(), HashSet::new());
        let mut allowances = BTreeMap::new();
        let reporter = self.worker.reporter;
        while self.has_room() {
            if self.more_may_be_ready && self.ready.is_empty() {
                self.advance(None)?;
            }
            let next = self.ready.iter().position(|step| !held_back.contains(&step.id));
            let Some(position) = next else { break };
            let step = &self.ready[position];
            let allowance = |host| *allowances.entry(host).or_insert_with(|| reporter.allowance(host));
            let host = first_allowed(&step.hosts, allowance);
            if host.is_none() && !step.hosts.is_empty() {
                // The batch holds its hosts back. Once nothing else can start, the run goes back to the queue.
                held_back.insert(step.id.clone());
            } else if let Some(step) = self.ready.remove(position) {
                claimed.extend(self.claim(step, host)?);
            }
        }
        Ok(claimed)
    }

    fn has_room(&self) -> bool {
        self.drives
            && !self.worker.children.stop.stops_steps()
            && self.running.keys().filter(|id| !self.only_waits(id)).count() < self.worker.settings.jobs
    }

    /// A step that watches a pull request sleeps nearly all the time, so it takes no job.
    fn only_waits(&self, step_id: &str) -> bool {
        let uses = definition_of(self.copy.run(), step_id).and_then(|step| step.uses);
        matches!(uses, Some(Uses::PullInspect | Uses::PullWait))
    }

    /// None if the daemon refuses because the run has changed, as it does at a cap.
    fn claim(&mut self, step: ReadyStep, host: Option<Host>) -> anyhow::Result<Option<ClaimedStep<'a>>> {
        let answer = self.daemon.call(&RunClaim {
            run_id: self.facts.id.clone(),
            worker: process::id(),
            lock: Some(self.worker.lock.token()),
            step: step.id.clone(),
            host,
            cwd: Some(self.facts.workplaces.step_dir(&step.worktrees, step.cwd.as_deref())?),
        });
        let claim = match answer {
            Ok(claim) => claim,
            Err(error) => {
                if is_conflict(&error) {
                    self.advance(None)?;
                    if !self.drives || self.ready.iter().all(|ready| ready.id != step.id) {
                        return Ok(None);
                    }
                }
                return Err(error).with_context(|| format!("cannot start step {}", step.id));
            }
        };
        self.running.insert(step.id.clone(), claim.attempt);
        self.state_file.mark_running(&step.id);
        let mut built_in = None;
        if let Some(workflow) = self.workflow
            && workflow.handles(&claim.definition)
        {
            built_in = Some((workflow, self.copy.run().clone()));
        }
        Ok(Some(ClaimedStep { id: step.id, claim, built_in }))
    }

    fn spawn<'scope>(&self, scope: &'scope Scope<'scope, '_>, step: ClaimedStep<'a>, sender: Sender<Message>)
    where
        'a: 'scope,
    {
        let (worker, facts) = (self.worker, self.facts);
        worker.reporter.step_started(&step.id, step.claim.attempt);
        scope.spawn(move || {
            if step.claim.attempt > 1 {
                worker.children.end_earlier_attempts(&step.id);
            }
            let started = AwakeInstant::now();
            let outcome = step.perform(worker, facts);
            let finished = FinishedAttempt { step: step.id, attempt: step.claim.attempt, outcome };
            _ = sender.send(Message::AttemptEnded(Box::new(finished), started.elapsed()));
        });
    }

    fn finish(&mut self, finished: FinishedAttempt, took: Duration) -> anyhow::Result<()> {
        let (step_id, attempt) = (finished.step.clone(), finished.attempt);
        self.running.remove(&step_id);
        if self.running.is_empty() {
            // A cancelled run's `always` steps start once the steps that it interrupted are gone.
            self.worker.children.stop.allow_steps();
        }
        self.advance(Some(finished))?;
        // The daemon has the last word on the outcome, since it checks the output and reads the report.
        // If it has none, the step has left the run.
        let interrupted = Outcome::new(AttemptStatus::Interrupted);
        let outcome = self.copy.outcome(&step_id, attempt).unwrap_or(&interrupted);
        self.worker.reporter.step_ended(&step_id, outcome, took);
        Ok(())
    }

    /// Reports an attempt's end, if one is given, and takes in what has changed in the run.
    fn advance(&mut self, finished: Option<FinishedAttempt>) -> anyhow::Result<()> {
        let request = RunAdvance {
            run_id: self.facts.id.clone(),
            worker: process::id(),
            lock: Some(self.worker.lock.token()),
            finished,
            since: self.revision,
            asleep_ms: take_time_asleep().as_millis() as u64,
        };
        let progress =
            self.daemon.call(&request).inspect_err(|_| self.unreported.extend(request.finished))?;
        if progress.status == RunStatus::Cancelled {
            self.worker.children.note_cancel();
        }
        self.revision = Some(progress.revision);
        self.status = progress.status;
        self.drives = progress.drives;
        self.more_may_be_ready = progress.ready.len() >= MAX_READY_LISTED;
        self.ready = progress.ready.into();
        self.ready.retain(|step| !self.running.contains_key(&step.id));
        // A paused run may have ready steps, but the daemon would refuse each claim.
        if !matches!(progress.status, RunStatus::Running | RunStatus::Cancelled) {
            self.ready.clear();
        }
        for step in progress.changed {
            self.state_file.update(&step);
            self.worker.reporter.step_changed(&step);
            for gone in self.copy.update(step) {
                self.state_file.remove(&gone);
            }
        }
        if self.must_interrupt_steps() {
            self.worker.children.stop.interrupt_steps();
        }
        Ok(())
    }

    /// A cancel ends every attempt under way. A second cancel does that to the cleanup.
    fn must_interrupt_steps(&self) -> bool {
        self.running.iter().any(|(step_id, &attempt)| {
            let status = self.copy.outcome(step_id, attempt).map(|outcome| outcome.status);
            let is_cancelled =
                self.status == RunStatus::Cancelled && status == Some(AttemptStatus::Interrupted);
            is_cancelled || !self.drives
        })
    }
}
