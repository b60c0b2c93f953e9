//! Checks what can be checked, and starts a run.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::ensure;
use orchd_proto::pipeline::Pipeline;
use orchd_proto::rpc::{AgentList, Outline, PipelineGet, RunOutline, RunStart};
use orchd_proto::settings::Runs;
use serde_json::Value;

use crate::daemon::Daemon;
use crate::drive::{Driven, STATE_FILE_VAR, drive, this_worker};
use crate::lock::WorkerLock;
use crate::options::{DriveRequest, Options};
use crate::preview::Preview;
use crate::process::{Children, CommandRunner};
use crate::reporter::Reporter;
use crate::run_files::RunFiles;
use crate::step::host_trial;
use crate::worker::Worker;
use crate::workflow::{Fields, Workflow};
use crate::workflows::Input;
use crate::{trees, workflows};

pub struct StartRequest {
    pub cwd: PathBuf,
    pub pipeline: String,
    pub task: String,
    /// Whether to start although the workflow's checks advise against it.
    pub force: bool,
    /// A label that the issue must have, on a trusted word.
    pub label: Option<String>,
    /// Whether its pull request is to be a draft.
    pub draft: bool,
    pub drive: DriveRequest,
}

/// A request that has passed the checks.
struct Checked {
    pipeline: Pipeline,
    settings: Runs,
    workflow: Option<Box<dyn Workflow>>,
    children: Children,
    /// The request's, with the base of its worktree pinned.
    options: Options,
    /// The commands that would make its worktree ready.
    preparation: Vec<String>,
}

fn check(daemon: &mut Daemon, request: &StartRequest) -> anyhow::Result<Checked> {
    let pipeline =
        daemon.call(&PipelineGet { cwd: request.cwd.clone(), name: request.pipeline.clone() })?.definition;
    let mut settings = request.drive.options.apply(daemon.settings(&request.cwd)?);
    let input = Input::of(daemon, &request.cwd, &pipeline)?;
    workflows::take_base_from_vars(input, &request.drive.vars, &mut settings);
    let children = Children::new()?;
    let commands = CommandRunner::new(&children, &settings, request.cwd.clone());
    check_flags(request, input)?;
    let workflow =
        workflows::preflight(input, &commands, &request.task, request.force, request.label.as_deref())?;
    if let Some(workflow) = workflow.as_deref() {
        workflows::check_start(workflow, &request.drive.vars, request.drive.options.base.as_deref())?;
        workflows::check_not_queued(daemon, &request.cwd, workflow)?;
    }
    let (mut options, has_workflow) = (request.drive.options.clone(), workflow.is_some());
    trees::check_start(&pipeline, has_workflow, &commands, &mut options, &request.drive.vars)?;
    let preparation = trees::preview(&pipeline, has_workflow, &commands, &options, &request.task)?;
    Ok(Checked { pipeline, settings, workflow, children, options, preparation })
}

/// Refuses a flag that the pipeline would not use.
fn check_flags(request: &StartRequest, input: Option<Input>) -> anyhow::Result<()> {
    let pipeline = &request.pipeline;
    ensure!(
        request.label.is_none() || input == Some(Input::Issue),
        "{pipeline} reads no issue, so it takes no --label"
    );
    ensure!(
        !request.draft || matches!(input, Some(Input::Issue | Input::Task)),
        "{pipeline} opens no pull request, so it takes no --draft"
    );
    Ok(())
}

/// Makes the checks and tells what the run would do. It creates nothing.
pub fn dry_run(request: &StartRequest) -> anyhow::Result<Preview> {
    let mut daemon = Daemon::connect()?;
    let Checked { pipeline, settings, workflow, children: _children, options, preparation } =
        check(&mut daemon, request)?;
    let outline = outline(&mut daemon, request, &pipeline, workflow.as_deref())?;
    let agents = daemon.call(&AgentList { cwd: request.cwd.clone() })?.agents;
    let mut preview =
        Preview::new(&pipeline, outline, workflow.as_deref(), &options, &settings, &request.cwd, &agents);
    preview.setup.extend(preparation);
    Ok(preview)
}

/// Has the daemon make its checks, and holds a stub file against the steps that it tells of.
fn outline(
    daemon: &mut Daemon,
    request: &StartRequest,
    pipeline: &Pipeline,
    workflow: Option<&dyn Workflow>,
) -> anyhow::Result<Outline> {
    let outline = daemon.call(&RunOutline {
        cwd: request.cwd.clone(),
        pipeline: request.pipeline.clone(),
        task: request.task.clone(),
        vars: first_vars(request, pipeline, workflow),
        host: request.drive.options.host,
        budget: request.drive.budget,
        stub: request.drive.options.stub.is_some(),
    })?;
    if let Some(stub) = &request.drive.options.stub {
        stub.check(pipeline, &outline.nested)?;
    }
    Ok(outline)
}

fn first_vars(request: &StartRequest, pipeline: &Pipeline, workflow: Option<&dyn Workflow>) -> Fields {
    let mut vars = request.drive.vars.clone();
    if request.draft {
        vars.insert("draft".to_owned(), Value::Bool(true));
    }
    let mut prepared_later = vec![STATE_FILE_VAR];
    if let Some(workflow) = workflow {
        vars.extend(workflow.stored_vars());
        prepared_later.extend(workflow.prepared_var_names());
    }
    if workflow.is_some() || trees::is_wanted(pipeline, &request.drive.options) {
        prepared_later.extend(trees::VAR_NAMES);
    }
    // The worker fills these in once the run has an id. A first step that lacked one would fail at once.
    for name in prepared_later {
        vars.entry(name).or_insert(Value::Null);
    }
    vars
}

pub fn start(request: StartRequest, reporter: &dyn Reporter) -> anyhow::Result<Driven> {
    let mut daemon = Daemon::connect()?;
    let Checked { pipeline, settings, workflow, children, options, .. } = check(&mut daemon, &request)?;
    if request.drive.options.stub.is_some() {
        outline(&mut daemon, &request, &pipeline, workflow.as_deref())?;
    } else {
        let commands = CommandRunner::new(&children, &settings, request.cwd.clone());
        let mut nested = BTreeMap::new();
        if pipeline.steps.iter().any(|step| step.pipeline.is_some()) {
            nested = outline(&mut daemon, &request, &pipeline, workflow.as_deref())?.nested;
        }
        let has_dollar_cap = request.drive.budget.or(pipeline.budget).usd.is_some();
        host_trial::before_run(nested.values().chain([&pipeline]), has_dollar_cap, &commands, reporter)?;
    }
    let vars = first_vars(&request, &pipeline, workflow.as_deref());
    let DriveRequest { budget, detach, .. } = request.drive;

    let lock = WorkerLock::acquire()?;
    let run = daemon.start(&RunStart {
        cwd: request.cwd,
        pipeline: request.pipeline,
        task: request.task,
        driver: Some(this_worker()),
        lock: Some(lock.token()),
        stub: options.stub.is_some(),
        host: options.host,
        budget,
        vars,
        ..RunStart::default()
    })?;
    let files = RunFiles::create(&run, &settings)?;
    let worker = Worker { children, lock, options, settings, files, reporter };
    drive(&worker, workflow.as_deref(), &mut daemon, &run, detach)
}
