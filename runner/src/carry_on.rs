//! A headless run goes on in the background once a person has answered it, and a resume follows that worker.

use std::collections::HashSet;
use std::fs::{File, TryLockError};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Context;
use orchd_proto::pipeline::StepKind;
use orchd_proto::rpc::{AttemptStatus, Driver, Need, Run, RunAdvance, RunStatus, RunStep, StepStatus};

use crate::daemon::Daemon;
use crate::detach::{DetachedWorker, hand_over};
use crate::reporter::Reporter;
use crate::run_files::RunFiles;

const POLL: Duration = Duration::from_millis(100);
/// How long a worker with nothing under way gets to start a step, or to leave.
const IDLE_PATIENCE: Duration = Duration::from_secs(10);

/// Starts a worker on a run whose approval was just answered, unless something else is to move it.
pub fn carry_on(mut run: Run) -> anyhow::Result<(Run, Option<DetachedWorker>)> {
    let mut daemon = Daemon::connect()?;
    // A worker that was on its way out when the answer came has not seen it.
    let deadline = Instant::now() + IDLE_PATIENCE;
    while has_idle_worker(&run) && Instant::now() < deadline {
        sleep(POLL);
        run = daemon.get_run(&run.run_id)?;
    }
    let needs_a_worker = match run.status {
        RunStatus::Paused => run.need == Some(Need::Driver) && !run.queued,
        // A worker concludes the run: it tidies up, and writes the exported state.
        RunStatus::Completed | RunStatus::Failed => true,
        RunStatus::Running | RunStatus::Waiting | RunStatus::Blocked | RunStatus::Cancelled => false,
    };
    if !needs_a_worker || run.driver.is_some() || !RunFiles::has_had_a_worker(&run.run_id)? {
        return Ok((run, None));
    }
    let files = RunFiles::create(&run, &daemon.settings(&run.cwd)?)?;
    File::create(files.folder().unseen_outcome()).context("cannot write in the run's folder")?;
    let worker = hand_over(&mut daemon, &run, &files, &["--carry-on"])?;
    Ok((run, Some(worker)))
}

/// Whether the run was carried on since its last resume. It says yes only once.
pub fn take_unseen_outcome(files: &RunFiles) -> bool {
    files.folder().mark_outcome_seen()
}

fn has_idle_worker(run: &Run) -> bool {
    let is_worked_on = |step: &RunStep| step.status == StepStatus::Running && is_single(step);
    matches!(run.driver, Some(Driver::Worker(_)))
        && run.status == RunStatus::Running
        && !run.steps.iter().any(is_worked_on)
}

fn is_single(step: &RunStep) -> bool {
    step.items.is_none() && step.kind != StepKind::Pipeline
}

/// A worker that carries a run on holds this until it has concluded the run.
pub struct FollowLock {
    _file: File,
}

impl FollowLock {
    pub fn acquire(files: &RunFiles) -> anyhow::Result<Self> {
        let file = open_lock(files)?;
        file.lock_shared().context("cannot lock the run's folder")?;
        Ok(Self { _file: file })
    }

    pub fn is_held(files: &RunFiles) -> anyhow::Result<bool> {
        if !files.follow_lock().exists() {
            return Ok(false);
        }
        match open_lock(files)?.try_lock() {
            Ok(()) => Ok(false),
            Err(TryLockError::WouldBlock) => Ok(true),
            Err(TryLockError::Error(error)) => Err(error).context("cannot lock the run's folder"),
        }
    }
}

fn open_lock(files: &RunFiles) -> anyhow::Result<File> {
    let path = files.follow_lock();
    File::options()
        .create(true)
        .append(true)
        .open(&path)
        .with_context(|| format!("cannot open {}", path.display()))
}

enum Event {
    Started,
    Ended,
}

/// Tells of another worker's steps until that has ended, and returns the run as it is then.
pub fn follow(
    daemon: &mut Daemon,
    run: &Run,
    files: &RunFiles,
    reporter: &dyn Reporter,
) -> anyhow::Result<Run> {
    reporter.run_followed(run);
    let mut ended = HashSet::new();
    for step in &run.steps {
        let earlier = step.attempts.iter().filter(|attempt| attempt.ended_at.is_some());
        ended.extend(earlier.map(|attempt| (step.id.clone(), attempt.number)));
    }
    let mut started = ended.clone();
    let mut since = None;
    loop {
        let is_working = FollowLock::is_held(files)?;
        // For a process that does not drive the run, this call only tells.
        let progress = daemon.call(&RunAdvance {
            run_id: run.run_id.clone(),
            worker: std::process::id(),
            lock: None,
            finished: None,
            since,
            asleep_ms: 0,
        })?;
        since = Some(progress.revision);
        let mut events = Vec::new();
        for step in &progress.changed {
            reporter.step_changed(step);
            for attempt in &step.attempts {
                if !is_single(step) || attempt.outcome.status == AttemptStatus::Skipped {
                    continue;
                }
                let key = (step.id.clone(), attempt.number);
                if started.insert(key.clone()) {
                    events.push((attempt.started_at, &step.id, attempt, Event::Started));
                }
                if let Some(ended_at) = attempt.ended_at
                    && ended.insert(key)
                {
                    events.push((ended_at, &step.id, attempt, Event::Ended));
                }
            }
        }
        events.sort_by_key(|(time, ..)| *time);
        for (time, step_id, attempt, event) in events {
            match event {
                Event::Started => reporter.step_started(step_id, attempt.number),
                Event::Ended => {
                    let took = time.duration_since(attempt.started_at).try_into().unwrap_or_default();
                    reporter.step_ended(step_id, &attempt.outcome, took);
                }
            }
        }
        if !is_working {
            return Ok(daemon.get_run(&run.run_id)?);
        }
        sleep(POLL);
    }
}
