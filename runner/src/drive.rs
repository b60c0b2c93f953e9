//! Drives a run that this process has just started or resumed, as far as it goes.

use std::process;

use orchd_proto::rpc::{Driver, Need, QueueAdd, Run, RunRelease, RunStatus};
use serde_json::json;

use crate::daemon::Daemon;
use crate::detach::{DetachedWorker, hand_over};
use crate::error::StepError;
use crate::options::Options;
use crate::remedy::{CannotGoOn, Remedy};
use crate::run_files::{Durability, RunFiles};
use crate::state_file::StateFile;
use crate::text::sanitized;
use crate::trees::{self, RunTree};
use crate::worker::Worker;
use crate::workflow::{Fields, Verdict, Workflow};
use crate::{notify, preview, schedule, wait};

/// The name under which templates find the path of `state.json` in `vars`.
pub const STATE_FILE_VAR: &str = "state_file";

pub enum Driven {
    Stopped(Box<StoppedRun>),
    Detached(DetachedWorker),
    /// It was left to `orchd work`.
    Queued(Box<Run>),
}

/// A run that has ended, or that cannot go on for now.
pub struct StoppedRun {
    pub run: Run,
    pub files: RunFiles,
    /// What built-in steps add to the summary, a line each.
    pub notes: Vec<String>,
    /// Whether the worker was told to stop, as by Ctrl-C.
    pub was_interrupted: bool,
}

pub fn this_worker() -> Driver {
    Driver::Worker(process::id())
}

pub fn drive(
    worker: &Worker,
    workflow: Option<&dyn Workflow>,
    daemon: &mut Daemon,
    run: &Run,
    detach: bool,
) -> anyhow::Result<Driven> {
    if worker.options.queue && !run.status.has_ended() {
        return enqueue(worker, daemon, &run.run_id);
    }
    let worked = match prepare(worker, workflow, daemon, run, detach) {
        Ok(_) if detach => Ok(()),
        Ok(prepared) => run_steps(worker, workflow, daemon, prepared),
        Err(error) if matches!(error.downcast_ref(), Some(StepError::Interrupted)) => Ok(()),
        Err(error) => Err(error),
    };
    // The run is released even after an error.
    let released = release(worker, daemon, &run.run_id, worked.as_ref().err());
    if let (Err(_), Ok(run)) = (&worked, &released) {
        // The worker's own error matters more than one of the notice.
        _ = notify::send(daemon, run);
    }
    let run = worked.and(released).map_err(|error| CannotGoOn::new(&run.run_id, error, [Remedy::Resume]))?;
    export_state(worker, workflow, &run)?;
    if detach {
        let flags: &[&str] = if worker.options.wait { &["--wait"] } else { &[] };
        return Ok(Driven::Detached(hand_over(daemon, &run, &worker.files, flags)?));
    }
    Ok(conclude_and_notify(worker, workflow, daemon, run))
}

pub fn conclude_and_notify(
    worker: &Worker,
    workflow: Option<&dyn Workflow>,
    daemon: &mut Daemon,
    run: Run,
) -> Driven {
    let mut driven = conclude(worker, workflow, run);
    // Whoever has interrupted a run knows of it.
    if let Driven::Stopped(stopped) = &mut driven
        && !(stopped.was_interrupted && stopped.run.status == RunStatus::Paused)
        && let Err(error) = notify::send(daemon, &stopped.run)
    {
        stopped.notes.push(format!("{error:#}"));
    }
    driven
}

/// The run joins the queue only once its options are saved, so that it is never driven without them.
fn enqueue(worker: &Worker, daemon: &mut Daemon, run_id: &str) -> anyhow::Result<Driven> {
    worker.options.save(&worker.files)?;
    daemon.call(&QueueAdd { run_id: run_id.to_owned() })?;
    let run = release(worker, daemon, run_id, None)?;
    anyhow::ensure!(!worker.children.stop.is_raised(), "interrupted after {run_id} was queued");
    Ok(Driven::Queued(Box::new(run)))
}

fn run_steps(
    worker: &Worker,
    workflow: Option<&dyn Workflow>,
    daemon: &mut Daemon,
    mut run: Run,
) -> anyhow::Result<()> {
    let run_id = run.run_id.clone();
    loop {
        schedule::run_steps(worker, workflow, daemon, run)?;
        if !worker.options.wait {
            return Ok(());
        }
        match wait::sleep_through_limit(worker, daemon, &run_id, this_worker())? {
            Some(woken) => run = woken,
            None => return Ok(()),
        }
    }
}

fn prepare(
    worker: &Worker,
    workflow: Option<&dyn Workflow>,
    daemon: &mut Daemon,
    run: &Run,
    detach: bool,
) -> anyhow::Result<Run> {
    worker.options.save(&worker.files)?;
    let tree = RunTree::of(worker, workflow.map(Workflow::worktree), run)?;
    let mut terms = preview::terms(&run.definition, &run.nested, workflow, &worker.options, &worker.settings);
    terms.subject = terms.subject.or(tree.as_ref().map(RunTree::describe));
    worker.reporter.run_started(run, &terms);
    let mut vars = Fields::from_iter([(STATE_FILE_VAR.to_owned(), json!(worker.files.state_file()))]);
    if let Some(tree) = &tree {
        vars.extend(tree.create(worker, run)?);
    }
    if let Some(workflow) = workflow {
        vars.extend(workflow.prepare(worker, run)?);
    }
    let run = daemon.set_vars(&run.run_id, vars)?;
    // An install may take minutes, so it is left to the worker in the background.
    if let Some(tree) = &tree
        && !detach
    {
        tree.make_ready(worker, &run)?;
    }
    Ok(run)
}

fn release(
    worker: &Worker,
    daemon: &mut Daemon,
    run_id: &str,
    failure: Option<&anyhow::Error>,
) -> anyhow::Result<Run> {
    let reason = match failure {
        Some(error) => Some(sanitized(&format!("{error:#}")).into_owned()),
        None if worker.children.stop.is_raised() => Some("interrupted".to_owned()),
        None => None,
    };
    let lock = Some(worker.lock.token());
    let released = daemon.call(&RunRelease {
        run_id: run_id.to_owned(),
        worker: process::id(),
        lock,
        reason,
        failed: failure.is_some(),
    });
    // A run that has ended, or that another driver took, has nothing to release.
    Ok(released.or_else(|_| daemon.get_run(run_id))?)
}

pub fn export_state(worker: &Worker, workflow: Option<&dyn Workflow>, run: &Run) -> anyhow::Result<()> {
    let workflow_state = workflow.map(|workflow| workflow.exported_state(run)).unwrap_or_default();
    StateFile::new(worker.files.state_file().to_owned(), run, Durability::Synced)
        .write(run.status, &workflow_state)
}

pub fn conclude(worker: &Worker, workflow: Option<&dyn Workflow>, mut run: Run) -> Driven {
    let mut conclusion = workflow.map(|workflow| workflow.conclude(&run)).unwrap_or_default();
    // A verdict that a person gave, or that release 0.1.0 stored, has no obstacle to tell the daemon of it.
    if let Verdict::ChangesRequested { remedy } = conclusion.verdict
        && run.status == RunStatus::Completed
        && run.need.is_none()
    {
        run.need = Some(Need::Review);
        run.next.extend(remedy.map(|remedy| remedy.command(&run.run_id)));
    }
    if run.status.has_ended()
        && let Err(error) = Options::redact_saved(&worker.files.folder())
    {
        conclusion.notes.push(format!("{error:#}"));
    }
    conclusion.notes.extend(trees::conclude(worker, workflow.map(Workflow::worktree), &run));
    Driven::Stopped(Box::new(StoppedRun {
        run,
        files: worker.files.clone(),
        notes: conclusion.notes,
        was_interrupted: worker.children.stop.is_raised(),
    }))
}
