//! The seam for built-in steps that share state across a run, as those with `uses: issue.*` do.

use std::path::Path;

use orchd_proto::pipeline::Step;
use orchd_proto::rpc::{Outcome, Run};
use orchd_proto::settings::Runs;
use serde_json::{Map, Value};

use crate::git::Worktree;
use crate::remedy::Remedy;
use crate::step::StepContext;
use crate::worker::Worker;

pub type Fields = Map<String, Value>;

/// The worker knows built-in steps only through this. `workflows.rs` picks the one for a pipeline.
pub trait Workflow: Sync {
    /// What the run works on, in a few lines for a person.
    fn describe(&self) -> String;

    /// What a later worker needs to restore the workflow. It is kept in the run's `vars`.
    fn stored_vars(&self) -> Fields;

    /// The names of the `vars` that `prepare` gives.
    fn prepared_var_names(&self) -> &'static [&'static str];

    /// Refuses values that a person gave for `vars`, and that its steps could not read.
    fn check_vars(&self, _vars: &Fields) -> anyhow::Result<()> {
        Ok(())
    }

    /// Where the run's steps work. The worker makes it ready, and removes it after a success.
    fn worktree(&self) -> &Worktree;

    /// Gets ready for the steps, at the start and at each resume. Returns `vars` for their templates.
    fn prepare(&self, worker: &Worker, run: &Run) -> anyhow::Result<Fields>;

    /// Whether `perform` does this step.
    fn handles(&self, step: &Step) -> bool;

    /// Does an attempt at a step. `run` holds no reports.
    fn perform(&self, context: &StepContext, run: &Run, outcome: &mut Outcome) -> anyhow::Result<()>;

    /// Checks the output that a person gave for a step, and adds the values that follow from it.
    fn complete_by_hand(
        &self,
        worker: &Worker,
        run: &Run,
        step: &Step,
        given: Fields,
    ) -> anyhow::Result<Fields>;

    /// The shell commands that a step's agent may run without asking.
    fn allowed_commands(&self, step: &Step, settings: &Runs) -> Vec<String>;

    /// The workflow's own members of `state.json`.
    fn exported_state(&self, run: &Run) -> Fields;

    /// Sums up a run that has stopped.
    fn conclude(&self, run: &Run) -> Conclusion;

    /// For a dry run: the commands that come before the first step.
    fn preview_setup(&self) -> Vec<String>;

    /// For a dry run: what the workflow does around a step's agent. `cwd` is where the run would start.
    fn preview_step(&self, step: &Step, settings: &Runs, cwd: &Path) -> StepOutline;
}

#[derive(Default)]
pub struct Conclusion {
    /// Lines for the run's summary.
    pub notes: Vec<String>,
    pub verdict: Verdict,
}

#[derive(Default)]
pub enum Verdict {
    /// The run's status says all.
    #[default]
    NoObjection,
    /// Even if the run has completed, its result is not acceptable yet.
    ChangesRequested { remedy: Option<Remedy> },
}

#[derive(Default)]
pub struct StepOutline {
    pub commands_before: Vec<String>,
    /// The name of a slash command that replaces the step's prompt.
    pub slash_command: Option<String>,
    pub commands_after: Vec<String>,
}
