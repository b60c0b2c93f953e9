//! Checks that a run's work is still there, and takes the run over.

use std::collections::HashSet;

use anyhow::{Context, bail, ensure};
use orchd_proto::pipeline::Step;
use orchd_proto::rpc::{Driver, Run, RunResume, RunStatus, StepStatus};
use serde_json::Value;

use crate::daemon::Daemon;
use crate::drive::{Driven, conclude, drive, this_worker};
use crate::lock::WorkerLock;
use crate::options::DriveRequest;
use crate::process::Children;
use crate::remedy::{CannotGoOn, Remedy};
use crate::reporter::Reporter;
use crate::run_files::RunFiles;
use crate::worker::Worker;
use crate::workflow::Fields;
use crate::workflows;

pub struct ResumeRequest {
    pub run_id: String,
    /// A step to redo, with those that follow from it.
    pub from: Option<String>,
    /// A step that was done by hand.
    pub mark_complete: Option<String>,
    /// That step's output, as the person typed it.
    pub set: Vec<(String, String)>,
    /// Whether to go on even if files that finished steps made are gone.
    pub force: bool,
    pub drive: DriveRequest,
}

pub fn resume(request: ResumeRequest, reporter: &dyn Reporter) -> anyhow::Result<Driven> {
    let ResumeRequest { run_id, from, mark_complete, set, force, drive: chosen } = request;
    let mut daemon = Daemon::connect()?;
    let run = daemon.get_run(&run_id)?;
    ensure!(run.cwd.is_dir(), "the run's folder {} is gone; restore it to resume", run.cwd.display());
    let settings = daemon.settings(&run.cwd)?;
    let files = RunFiles::create(&run, &settings)?;
    let options = chosen.options.with_earlier(&files)?;
    let settings = options.apply(settings);
    let worker = Worker {
        children: Children::new()?,
        lock: WorkerLock::acquire()?,
        options,
        settings,
        files,
        reporter,
    };
    let workflow = workflows::restore(&run)?;
    let workflow = workflow.as_deref();

    if run.status == RunStatus::Completed && from.is_none() && mark_complete.is_none() {
        return Ok(conclude(&worker, workflow, run));
    }
    // The checks below may touch the worktree, so the daemon's own refusals would come too late.
    ensure!(run.status != RunStatus::Cancelled, "run {} was cancelled for good; start a new one", run.run_id);
    if let (RunStatus::Running, Some(Driver::Worker(pid))) = (run.status, &run.driver) {
        // If the worker is in another container, that pid is a stranger's here, so no `kill` is offered.
        bail!(
            "a worker still drives this run. Wait for it, or stop it: it is process {pid} on the machine \
             or in the container where it was started"
        );
    }
    for step_id in from.iter().chain(&mark_complete) {
        check_step_exists(&run, step_id)?;
    }
    if let Some(workflow) = workflow {
        workflow.check_resume(&worker, &run)?;
    }
    if !force {
        check_artifacts(&run, from.as_deref(), mark_complete.as_deref())?;
    }
    let mut output = Fields::new();
    if let Some(step_id) = &mark_complete {
        let definition = run.definition.step(step_id);
        output = parse_values(definition, set);
        if let (Some(workflow), Some(step)) = (workflow, definition) {
            output = workflow.complete_by_hand(&worker, &run, step, output)?;
        }
    }

    daemon.set_vars(&run.run_id, chosen.vars)?;
    let run = daemon.call(&RunResume {
        lock: Some(worker.lock.token()),
        from,
        mark_complete,
        set: output,
        budget: chosen.budget,
        ..RunResume::new(run.run_id, this_worker())
    })?;
    // `--var` may have changed what the workflow works on.
    let workflow = workflows::restore(&run)?;
    drive(&worker, workflow.as_deref(), &mut daemon, &run, chosen.detach)
}

fn check_step_exists(run: &Run, step_id: &str) -> anyhow::Result<()> {
    run.steps.iter().find(|step| step.id == step_id).with_context(|| {
        let ids: Vec<_> = run.steps.iter().map(|step| step.id.as_str()).collect();
        format!("run {} has no step {step_id}; its steps are {}", run.run_id, ids.join(", "))
    })?;
    Ok(())
}

/// Values are JSON where they parse as that, unless the step's schema wants text.
fn parse_values(step: Option<&Step>, values: Vec<(String, String)>) -> Fields {
    let schema = step.and_then(|step| step.output.as_ref()).unwrap_or(&Value::Null);
    let mut parsed = Fields::new();
    for (key, text) in values {
        let value = if schema["properties"][&key]["type"] == "string" {
            Value::String(text)
        } else {
            serde_json::from_str(&text).unwrap_or(Value::String(text))
        };
        parsed.insert(key, value);
    }
    parsed
}

/// Refuses to go on if a file is gone that a step made whose work will stand.
fn check_artifacts(run: &Run, redone: Option<&str>, done_by_hand: Option<&str>) -> Result<(), CannotGoOn> {
    let mut replaced: HashSet<&str> = redone.into_iter().collect();
    while let Some(successor) = run.steps.iter().find(|step| {
        !replaced.contains(step.id.as_str()) && step.needs.iter().any(|need| replaced.contains(need.as_str()))
    }) {
        replaced.insert(&successor.id);
    }
    replaced.extend(done_by_hand);

    for step in &run.steps {
        if step.status != StepStatus::Completed || replaced.contains(step.id.as_str()) {
            continue;
        }
        let Some(attempt) = step.attempts.last() else { continue };
        if let Some(missing) = attempt.outcome.artifacts.iter().find(|file| !run.cwd.join(file).exists()) {
            let reason = format!(
                "{missing}, which step {} made, is gone. Restore it, redo the step, or go on without it.",
                step.id
            );
            let remedies = [Remedy::Redo { step: step.id.clone() }, Remedy::ResumeAnyway];
            return Err(CannotGoOn::new(&run.run_id, reason, remedies));
        }
    }
    Ok(())
}
