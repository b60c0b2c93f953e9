//! Checks that a run's work is still there, and takes the run over.

use std::collections::HashSet;

use anyhow::{Context, bail, ensure};
use orchd_proto::pipeline::{Budget, Step};
use orchd_proto::rpc::{Driver, Run, RunResume, RunStatus, StepStatus};
use serde_json::Value;

use crate::carry_on::{FollowLock, follow, take_unseen_outcome};
use crate::daemon::Daemon;
use crate::detach::DetachedWorker;
use crate::drive::{Driven, conclude, conclude_and_notify, drive, export_state, this_worker};
use crate::lock::WorkerLock;
use crate::options::{DriveRequest, Options};
use crate::process::Children;
use crate::remedy::{CannotGoOn, Remedy};
use crate::reporter::Reporter;
use crate::run_files::RunFiles;
use crate::step::host_trial;
use crate::trees::{RunTree, is_in_step_worktree};
use crate::uses::definition_of;
use crate::worker::Worker;
use crate::workflow::{Fields, Workflow};
use crate::workflows;

#[derive(Default)]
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
    /// Whether to go on after a wait, with failed steps left as they are. Other resumes follow such a worker.
    pub carry_on: bool,
    pub drive: DriveRequest,
}

impl ResumeRequest {
    /// Whether a worker that is carrying the run on does all that this asks for.
    fn only_goes_on(&self) -> bool {
        self.from.is_none()
            && self.mark_complete.is_none()
            && self.drive.vars.is_empty()
            && self.drive.budget == Budget::default()
            && self.drive.options == Options::default()
    }
}

pub fn resume(request: ResumeRequest, reporter: &dyn Reporter) -> anyhow::Result<Driven> {
    let only_goes_on = request.only_goes_on();
    let ResumeRequest { run_id, from, mark_complete, set, force, carry_on, drive: chosen } = request;
    let mut daemon = Daemon::connect()?;
    let mut run = daemon.get_run(&run_id)?;
    ensure!(run.cwd.is_dir(), "the run's folder {} is gone; restore it to resume", run.cwd.display());
    let settings = daemon.settings(&run.cwd)?;
    let files = RunFiles::create(&run, &settings)?;
    let new_host = chosen.options.host;
    let options = chosen.options.with_earlier(&files, settings.host)?;
    check_stub(&run, &options)?;
    check_vars(&run, &chosen.vars)?;

    let _follow_lock = if carry_on { Some(FollowLock::acquire(&files)?) } else { None };
    let follows = !carry_on && FollowLock::is_held(&files)?;
    if follows {
        if let Some(Driver::Worker(pid)) = run.driver
            && chosen.detach
            && only_goes_on
        {
            return Ok(Driven::Detached(DetachedWorker::new(run, pid, &files)));
        }
        run = follow(&mut daemon, &run, &files, reporter)?;
    }
    // A resume that comes too late to follow must end as one that came in time.
    let mut came_late = false;
    if !carry_on && take_unseen_outcome(&files) && !follows {
        run = daemon.get_run(&run_id)?;
        came_late = run.driver.is_none() && matches!(run.status, RunStatus::Failed | RunStatus::Blocked);
    }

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
    if let Some(workflow) = workflow {
        workflows::check_vars(workflow, &chosen.vars)?;
    }

    if came_late && only_goes_on && !force {
        reporter.notice("This is where the run stopped after your answer. Another resume tries again.");
        return Ok(conclude(&worker, workflow, run));
    }
    if follows && only_goes_on {
        return Ok(conclude(&worker, workflow, run));
    }
    if run.status == RunStatus::Completed && from.is_none() && mark_complete.is_none() {
        // An approval may have completed it after its last worker left.
        export_state(&worker, workflow, &run)?;
        if carry_on {
            return Ok(conclude_and_notify(&worker, workflow, &mut daemon, run));
        }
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
    if let Some(tree) = RunTree::of(&worker, workflow.map(Workflow::worktree), &run)? {
        tree.check_resume(&worker, &run)?;
    }
    if !force {
        check_artifacts(&run, from.as_deref(), mark_complete.as_deref())?;
    }
    if let Some(host) = new_host.filter(|_| !run.stub) {
        host_trial::require(host, &worker.commands_in(&run.cwd))?;
    }
    let mut output = Fields::new();
    if let Some(step_id) = &mark_complete {
        let definition = definition_of(&run, step_id);
        output = parse_values(definition, set);
        if let (Some(workflow), Some(step)) = (workflow, definition) {
            output = workflow.complete_by_hand(&worker, &run, step, output)?;
        }
    }

    let run = daemon.call(&RunResume {
        lock: Some(worker.lock.token()),
        carry_on,
        from,
        mark_complete,
        set: output,
        vars: chosen.vars,
        host: new_host,
        budget: chosen.budget,
        ..RunResume::new(run.run_id, this_worker())
    })?;
    // `--var` may have changed what the workflow works on.
    let workflow = workflows::restore(&run)?;
    drive(&worker, workflow.as_deref(), &mut daemon, &run, chosen.detach)
}

/// A run is a stub run from its start to its end, or not at all.
fn check_stub(run: &Run, options: &Options) -> anyhow::Result<()> {
    let id = &run.run_id;
    match (&options.stub, run.stub) {
        (Some(stub), true) => stub.check(&run.definition, &run.nested),
        (Some(_), false) => bail!("run {id} is a real one, so it takes no --stub; start a new run for that"),
        (None, true) => bail!("run {id} takes its answers from a stub file; give that with --stub FILE"),
        (None, false) => Ok(()),
    }
}

/// The daemon checks each input's type. It takes other names too, since workers store their own values so.
fn check_vars(run: &Run, vars: &Fields) -> anyhow::Result<()> {
    let Some(inputs) = &run.definition.inputs else { return Ok(()) };
    if let Some(name) = vars.keys().find(|name| !inputs.contains_key(*name) && !run.vars.contains_key(*name))
    {
        let names: Vec<_> = inputs.keys().map(String::as_str).collect();
        let known = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
        bail!("`{name}` is not an input of {}, which has {known}", run.pipeline);
    }
    Ok(())
}

fn check_step_exists(run: &Run, step_id: &str) -> anyhow::Result<()> {
    run.steps.iter().find(|step| step.id == step_id).with_context(|| {
        let ids: Vec<_> = run.definition.steps.iter().map(|step| step.id.as_str()).collect();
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
        let is_gone = |file: &&String| !run.cwd.join(file).exists() && !is_in_step_worktree(run, file);
        if let Some(missing) = attempt.outcome.artifacts.iter().find(is_gone) {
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
