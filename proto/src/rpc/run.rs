use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use serde_json::{Map, Value};

use super::Page;
use crate::host::Host;
use crate::pipeline::{Budget, Pipeline, StepKind};

/// The longest report or output that a step can use. A longer report may be only the end of what was printed.
pub const MAX_OUTPUT_BYTES: usize = 8 << 20;

words! {
    pub enum RunStatus {
        Running,
        /// Nothing can go on until a person approves.
        Waiting,
        /// At a cap, or left by its driver.
        Paused,
        /// Nothing can go on until a limit is lifted or a tool is allowed.
        Blocked,
        Failed,
        Completed,
        Cancelled,
    }

    pub enum StepStatus {
        /// Some of its needs are unfinished.
        Pending,
        Ready,
        Running,
        AwaitingApproval,
        Completed,
        Failed,
        Blocked,
        /// Its `when` was false.
        Skipped,
    }

    pub enum AttemptStatus {
        /// Bound to a call that the host has not confirmed.
        Offered,
        Running,
        Completed,
        Failed,
        Blocked,
        /// Cut short. It does not use up a retry.
        Interrupted,
        Skipped,
    }

    /// What a run needs from a person.
    pub enum Need {
        Approval,
        Permission,
        /// A usage limit must reset, or be raised.
        Limit,
        Budget,
        SignIn,
        Failure,
        /// It completed, but its review asks for changes.
        Review,
        /// Nothing drives it.
        Driver,
    }
}

impl RunStatus {
    /// A failed run has not ended, since it can be resumed.
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Completed | Self::Cancelled)
    }
}

wire! {
    /// Who moves a run forward.
    #[derive(PartialEq, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum Driver {
        /// A conversation, by its session id.
        Session(String),
        /// An `orchd run` process, by its pid.
        Worker(u32),
    }

    pub struct Run {
        pub run_id: String,
        pub pipeline: String,
        pub version: String,
        /// The definition that the run is pinned to.
        pub definition: Pipeline,
        /// The definitions of the pipelines that its steps name, likewise pinned.
        #[serde(default)]
        pub nested: BTreeMap<String, Pipeline>,
        /// Its agents' answers come from a file, and it stays out of the metrics.
        #[serde(default)]
        pub stub: bool,
        /// `orchd work` drives it whenever it can go on.
        #[serde(default)]
        pub queued: bool,
        pub task: String,
        pub project: PathBuf,
        pub cwd: PathBuf,
        pub status: RunStatus,
        /// Why it is not running.
        pub reason: Option<String>,
        pub need: Option<Need>,
        /// The shell commands that go on from here.
        #[serde(default)]
        pub next: Vec<String>,
        pub driver: Option<Driver>,
        pub started_at: Timestamp,
        pub updated_at: Timestamp,
        pub budget: Budget,
        pub tokens: u64,
        /// An agent's tokens are not known, so `tokens` is only a part.
        #[serde(default)]
        pub tokens_unknown: bool,
        pub estimated_tokens: u64,
        pub cost_usd: f64,
        /// A model worked whose dollars are not known, so `cost_usd` is only a part of the cost.
        #[serde(default)]
        pub cost_unknown: bool,
        /// The time for which it was running, without its waits.
        #[serde(default)]
        pub active_seconds: f64,
        pub spawns: u32,
        /// Values that templates see as `vars`.
        pub vars: Map<String, Value>,
        /// In the pipeline's order. A step's items or nested steps follow it.
        pub steps: Vec<RunStep>,
        /// The state of the run and what to do next, in words for a model.
        pub plan: String,
    }

    pub struct RunStep {
        pub id: String,
        /// The step that this one is an item or a nested step of.
        pub parent: Option<String>,
        /// The value of an item.
        pub item: Option<Value>,
        /// How many items a step with `for_each` has, once that is known.
        pub items: Option<u32>,
        /// From 1. It rises each time that a failure sends the work back past this step.
        #[serde(default)]
        pub round: u32,
        /// The failed attempts that last sent the work back to it.
        #[serde(default)]
        pub feedback: Vec<AttemptRef>,
        /// Its failure does not fail the run.
        #[serde(default)]
        pub allow_failure: bool,
        pub kind: StepKind,
        pub agent: Option<String>,
        pub needs: Vec<String>,
        pub status: StepStatus,
        /// It completed once, but it or a step before it was redone.
        pub stale: bool,
        /// What the user is asked, while it awaits approval.
        pub question: Option<String>,
        /// Tells this question from the one that the same step asks in another round.
        pub question_id: Option<String>,
        /// The output of the attempt that completed it.
        pub output: Option<Value>,
        /// That output as JSON text, if `output` cannot hold its numbers as they were printed.
        pub output_text: Option<String>,
        pub tokens: u64,
        /// An agent's tokens are not known, so `tokens` is only a part.
        #[serde(default)]
        pub tokens_unknown: bool,
        pub estimated_tokens: Option<u64>,
        pub attempts: Vec<Attempt>,
    }

    pub struct AttemptRef {
        pub step: String,
        pub attempt: u32,
    }

    /// One try at a step. A finished attempt is a checkpoint.
    pub struct Attempt {
        /// From 1.
        pub number: u32,
        #[serde(default)]
        pub round: u32,
        /// For each need, the attempt that this one built on.
        pub built_on: BTreeMap<String, u32>,
        pub execution_id: Option<String>,
        pub started_at: Timestamp,
        pub ended_at: Option<Timestamp>,
        pub next_action: Option<String>,
        /// An agent did it, or does it, whose tokens are not known.
        #[serde(default)]
        pub tokens_unknown: bool,
        #[serde(flatten)]
        pub outcome: Outcome,
    }

    pub struct Outcome {
        pub status: AttemptStatus,
        #[serde(default)]
        pub report: String,
        pub output: Option<Value>,
        /// What went wrong.
        pub error: Option<String>,
        /// What a person must do about it. The run's `need` and `next` follow from this.
        pub obstacle: Option<Obstacle>,
        /// Paths of the files that it made or changed.
        #[serde(default)]
        pub artifacts: Vec<String>,
        #[serde(default)]
        pub tokens: u64,
        #[serde(default)]
        pub cost_usd: f64,
        /// Its host gives no figure in dollars.
        #[serde(default)]
        pub cost_unknown: bool,
        /// The calls that the host refused, a line each.
        #[serde(default)]
        pub refusals: Vec<String>,
        /// The coding agent that did a headless step, and its id for that session.
        pub host: Option<String>,
        pub host_session: Option<String>,
    }

    #[derive(PartialEq)]
    #[serde(tag = "kind", rename_all = "snake_case")]
    pub enum Obstacle {
        /// Calls were refused. `rules` would allow them, and is empty if no rule can.
        Permission { rules: Vec<String> },
        /// A usage limit or a rate limit.
        Limit { resets_at: Option<Timestamp> },
        /// It waits for something outside, such as CI, and is to look again at that time.
        Wait { until: Timestamp },
        SignIn,
        /// The agent itself said that it is blocked. A note of the run can answer it.
        Question,
        /// The attempt was stopped at one of the run's caps.
        Budget,
        /// A person can do the step by hand. `set` names the values to give, such as `plan_file=PATH`.
        ByHand { set: Vec<String>, worth_retrying: bool },
        /// The step completed, but asks for changes, which redoing the step `redo` would make.
        Review { redo: String },
        /// Its worktree could not be merged back. Its work is kept on `branch`.
        Conflict { files: Vec<String>, branch: String },
    }

    /// Starts a run of a pipeline.
    #[derive(Default)]
    pub struct RunStart {
        pub cwd: PathBuf,
        pub pipeline: String,
        #[serde(default)]
        pub task: String,
        /// Without one, the run is paused until it is resumed.
        pub driver: Option<Driver>,
        /// The token of the lock file that a worker holds. Without one, it is known by its pid.
        pub lock: Option<u32>,
        /// Marks a run whose agents' answers come from a file.
        #[serde(default)]
        pub stub: bool,
        /// Leaves the run to `orchd work`, once its driver releases it.
        #[serde(default)]
        pub queue: bool,
        /// Replaces `runs.host` for this run.
        pub host: Option<Host>,
        /// Caps that replace the pipeline's own.
        #[serde(default)]
        pub budget: Budget,
        #[serde(default)]
        pub vars: Map<String, Value>,
    }

    /// One run, with its steps and their attempts.
    pub struct RunGet {
        pub run_id: String,
    }

    /// Lists runs, without their attempts' reports.
    #[derive(Default)]
    pub struct RunList {
        pub cwd: Option<PathBuf>,
        #[serde(flatten)]
        pub page: Page,
    }

    pub struct Runs {
        pub runs: Vec<Run>,
        /// How many there are, on all pages.
        #[serde(default)]
        pub total: u64,
    }

    /// Takes a run over, and makes its failed, blocked and interrupted steps ready again.
    /// It is refused while another worker that is still alive drives the run.
    pub struct RunResume {
        pub run_id: String,
        pub driver: Driver,
        pub lock: Option<u32>,
        /// Goes on after a wait: failed steps stay failed, no round is given back, and only steps
        /// that met a usage limit are unblocked.
        #[serde(default)]
        pub carry_on: bool,
        /// A step to redo, with its successors.
        pub from: Option<String>,
        /// A step that was done by hand.
        pub mark_complete: Option<String>,
        /// That step's output.
        #[serde(default)]
        pub set: Map<String, Value>,
        /// Merged into the run's `vars`. A run that has ended takes a secret only this way.
        #[serde(default, skip_serializing_if = "Map::is_empty")]
        pub vars: Map<String, Value>,
        /// Replaces `runs.host` for this run from now on.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub host: Option<Host>,
        /// New caps.
        #[serde(default)]
        pub budget: Budget,
    }

    /// Cancels a run for good.
    pub struct RunCancel {
        pub run_id: String,
    }

    /// Completes a step that awaits approval.
    pub struct RunApprove {
        pub run_id: String,
        /// Needed only when several steps wait.
        pub step: Option<String>,
        /// The step's `question_id`. If the step asks anew since then, the answer is refused.
        pub question_id: Option<String>,
    }

    /// Fails a step that awaits approval. The message is its feedback.
    pub struct RunReject {
        pub run_id: String,
        /// Needed only when several steps wait.
        pub step: Option<String>,
        pub message: String,
        /// The step's `question_id`. If the step asks anew since then, the answer is refused.
        pub question_id: Option<String>,
    }

    /// Merges values into a run's `vars`.
    pub struct RunUpdate {
        pub run_id: String,
        pub vars: Map<String, Value>,
    }
}

impl RunResume {
    pub fn new(run_id: String, driver: Driver) -> Self {
        Self {
            run_id,
            driver,
            lock: None,
            carry_on: false,
            from: None,
            mark_complete: None,
            set: Map::new(),
            vars: Map::new(),
            host: None,
            budget: Budget::default(),
        }
    }
}

impl Outcome {
    pub fn new(status: AttemptStatus) -> Self {
        Self {
            status,
            report: String::new(),
            output: None,
            error: None,
            obstacle: None,
            artifacts: Vec::new(),
            tokens: 0,
            cost_usd: 0.0,
            cost_unknown: false,
            refusals: Vec::new(),
            host: None,
            host_session: None,
        }
    }

    pub fn fault(status: AttemptStatus, error: impl Into<String>) -> Self {
        Self { error: Some(error.into()), ..Self::new(status) }
    }
}
