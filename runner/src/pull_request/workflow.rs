//! Ties the steps on a pull request to the worker, in a run that starts from that pull request.

use std::path::Path;

use anyhow::Context;
use orchd_proto::pipeline::Step;
use orchd_proto::rpc::{Outcome, Run};
use orchd_proto::settings::Runs;
use serde_json::json;

use super::perform::perform;
use super::preflight::{PullNames, preflight};
use super::step::{Phase, PullStep, Target, notes};
use crate::git::{Base, Worktree};
use crate::process::CommandRunner;
use crate::remedy::{CannotGoOn, Remedy};
use crate::step::StepContext;
use crate::text::one_line;
use crate::uses::fields;
use crate::worker::Worker;
use crate::workflow::{Conclusion, Fields, StepOutline, Workflow};

pub struct PullWorkflow {
    names: PullNames,
    worktree: Worktree,
}

impl PullWorkflow {
    pub fn preflight(commands: &CommandRunner, input: &str, force: bool) -> anyhow::Result<Self> {
        Ok(Self::new(preflight(commands, input, force)?))
    }

    pub fn restore(run: &Run) -> anyhow::Result<Self> {
        let names = serde_json::from_value(json!(run.vars)).map_err(|error| {
            let start = Remedy::StartAgain { pipeline: run.pipeline.clone(), input: "NUMBER".to_owned() };
            CannotGoOn::new(&run.run_id, format!("this run had no preflight: {error}"), [start])
        })?;
        Ok(Self::new(names))
    }

    fn new(names: PullNames) -> Self {
        let base = Base::PullRequest { remote: names.base_remote.clone(), number: names.pr_number };
        let worktree =
            Worktree { path: names.worktree_path.clone(), branch: names.branch_name.clone(), base };
        Self { names, worktree }
    }
}

impl Workflow for PullWorkflow {
    fn describe(&self) -> String {
        let PullNames { pr_url, pr_title, worktree_path, .. } = &self.names;
        format!("Pull request: {pr_url} {}\nWorktree: {}", one_line(pr_title, 200), worktree_path.display())
    }

    fn stored_vars(&self) -> Fields {
        fields(json!(self.names))
    }

    fn prepared_var_names(&self) -> &'static [&'static str] {
        &[]
    }

    fn worktree(&self) -> &Worktree {
        &self.worktree
    }

    fn prepare(&self, _worker: &Worker, _run: &Run) -> anyhow::Result<Fields> {
        Ok(Fields::new())
    }

    fn handles(&self, step: &Step) -> bool {
        Phase::of(step).is_some()
    }

    fn perform(&self, context: &StepContext, run: &Run, outcome: &mut Outcome) -> anyhow::Result<()> {
        let phase = Phase::of(&context.claim.definition).context("this is not a pull request's step")?;
        let PullNames { github_host, repository, base_remote, pr_number, .. } = &self.names;
        let target = Target {
            host: github_host,
            repository,
            base_remote,
            number: *pr_number,
            worktree: &self.worktree,
        };
        perform(phase, &PullStep { context, run, target }, outcome)
    }

    fn complete_by_hand(
        &self,
        _worker: &Worker,
        _run: &Run,
        step: &Step,
        given: Fields,
    ) -> anyhow::Result<Fields> {
        Ok(match Phase::of(step) {
            Some(phase) => phase.complete_by_hand(given),
            None => given,
        })
    }

    fn allowed_commands(&self, _step: &Step, _settings: &Runs) -> Vec<String> {
        Vec::new()
    }

    fn exported_state(&self, _run: &Run) -> Fields {
        let PullNames { pr_number, pr_url, branch_name, worktree_path, .. } = &self.names;
        fields(json!({
            "pr_number": pr_number, "pr_url": pr_url, "branch_name": branch_name, "worktree_path": worktree_path,
        }))
    }

    fn conclude(&self, run: &Run) -> Conclusion {
        let notes = [vec![format!("Pull request: {}", self.names.pr_url)], notes(run)].concat();
        Conclusion { notes, ..Conclusion::default() }
    }

    fn preview_setup(&self) -> Vec<String> {
        self.worktree.creation_commands()
    }

    fn preview_step(&self, step: &Step, settings: &Runs, _cwd: &Path) -> StepOutline {
        Phase::of(step).map(|phase| phase.preview(settings)).unwrap_or_default()
    }
}
