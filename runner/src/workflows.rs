//! Picks the workflow that a pipeline's built-in steps need, if any.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{bail, ensure};
use orchd_proto::pipeline::{Pipeline, Uses};
use orchd_proto::rpc::{PipelineGet, Run, RunSearch, RunState};
use orchd_proto::settings::Runs;
use serde_json::Value;

use crate::daemon::Daemon;
use crate::issue::IssueWorkflow;
use crate::process::CommandRunner;
use crate::pull_request::PullWorkflow;
use crate::text::one_line;
use crate::workflow::{Fields, Workflow};

const BASE_VAR: &str = "base_branch";

/// What a run's input names. Of those that its steps ask for, the last here wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Input {
    PullRequest,
    Issue,
    Task,
}

impl Input {
    /// `nested` holds the pipelines that its steps name, at any depth.
    fn among(pipeline: &Pipeline, nested: &BTreeMap<String, Pipeline>) -> Option<Self> {
        let steps = [pipeline].into_iter().chain(nested.values()).flat_map(|level| &level.steps);
        let asked_for = steps.filter_map(|step| match step.uses? {
            Uses::Checks => None,
            Uses::PullInspect | Uses::PullFix | Uses::PullPush | Uses::PullWait => Some(Self::PullRequest),
            Uses::IssuePlan | Uses::IssueBuild | Uses::IssuePullRequest | Uses::IssueReview => {
                Some(Self::Issue)
            }
            Uses::TaskPlan => Some(Self::Task),
        });
        asked_for.max()
    }

    /// None for a pipeline that has no work with GitHub.
    pub fn of(daemon: &mut Daemon, cwd: &Path, pipeline: &Pipeline) -> anyhow::Result<Option<Self>> {
        let named =
            |level: &Pipeline| Vec::from_iter(level.steps.iter().filter_map(|step| step.pipeline.clone()));
        let (mut nested, mut waiting) = (BTreeMap::new(), named(pipeline));
        while let Some(name) = waiting.pop() {
            if nested.contains_key(&name) {
                continue;
            }
            let inner = daemon.call(&PipelineGet { cwd: cwd.to_owned(), name: name.clone() })?.definition;
            waiting.extend(named(&inner));
            nested.insert(name, inner);
        }
        Ok(Self::among(pipeline, &nested))
    }
}

/// `--var base_branch=NAME` means `--base NAME`, since templates know the base by that name.
pub fn take_base_from_vars(input: Option<Input>, vars: &Fields, settings: &mut Runs) {
    if let (Some(Input::Issue | Input::Task), Some(base)) = (input, vars.get(BASE_VAR)) {
        settings.base_branch = Some(base.as_str().map_or_else(|| base.to_string(), str::to_owned));
    }
}

/// Checks that a run can start. It creates nothing.
pub fn preflight(
    input: Option<Input>,
    commands: &CommandRunner,
    task: &str,
    force: bool,
    label: Option<&str>,
) -> anyhow::Result<Option<Box<dyn Workflow>>> {
    let workflow: Box<dyn Workflow> = match input {
        None => return Ok(None),
        Some(Input::PullRequest) => Box::new(PullWorkflow::preflight(commands, task, force)?),
        Some(Input::Issue) => Box::new(IssueWorkflow::for_issue(commands, task, force, label)?),
        Some(Input::Task) => Box::new(IssueWorkflow::for_task(commands, task)?),
    };
    Ok(Some(workflow))
}

/// Refuses what a start was given and would not use. `base` is that of `--base`.
pub fn check_start(workflow: &dyn Workflow, vars: &Fields, base: Option<&str>) -> anyhow::Result<()> {
    let own = workflow.stored_vars();
    for (name, given) in vars {
        // On a command line, a number is text.
        let is_as_given =
            |value: &Value| value == given || given.as_str() == Some(value.to_string().as_str());
        if let Some(value) = own.get(name).filter(|value| !is_as_given(value)) {
            bail!("orchd sets `vars.{name}`, which is {}, so --var cannot", one_line(&value.to_string(), 80));
        }
    }
    if let (Some(chosen), Some(used)) = (base, own.get(BASE_VAR).and_then(|used| used.as_str())) {
        let is_used = chosen == used || chosen.ends_with(&format!("/{used}"));
        ensure!(is_used, "this run's base is {used}, so it takes no --base {chosen}");
    }
    check_vars(workflow, vars)
}

/// A queued run has no branch yet for the preflight to find, and two runs must not share a worktree.
pub fn check_not_queued(daemon: &mut Daemon, cwd: &Path, workflow: &dyn Workflow) -> anyhow::Result<()> {
    let branch = &workflow.worktree().branch;
    let search = RunSearch {
        cwd: Some(cwd.to_owned()),
        states: vec![RunState::Queued],
        query: Some(branch.clone()),
        ..RunSearch::default()
    };
    if let Some(run) = daemon.call(&search)?.runs.iter().find(|run| run.branch.as_ref() == Some(branch)) {
        bail!("{0} is in the queue for this already. To replace it, first run: orchd cancel {0}", run.run_id);
    }
    Ok(())
}

/// Refuses a `--var` that each worker would set anew, or that the workflow cannot read.
pub fn check_vars(workflow: &dyn Workflow, vars: &Fields) -> anyhow::Result<()> {
    if let Some(name) = workflow.prepared_var_names().iter().find(|name| vars.contains_key(**name)) {
        bail!("orchd sets `vars.{name}` at each start and resume, so --var cannot");
    }
    workflow.check_vars(vars)
}

pub fn restore(run: &Run) -> anyhow::Result<Option<Box<dyn Workflow>>> {
    let workflow: Box<dyn Workflow> = match Input::among(&run.definition, &run.nested) {
        None => return Ok(None),
        Some(Input::PullRequest) => Box::new(PullWorkflow::restore(run)?),
        Some(Input::Issue | Input::Task) => Box::new(IssueWorkflow::restore(run)?),
    };
    Ok(Some(workflow))
}
