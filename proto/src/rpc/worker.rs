//! The methods by which a worker drives a run.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;

use super::{AgentEntry, Attempt, AttemptStatus, Outcome, RunStatus, RunStep};
use crate::host::Host;
use crate::pipeline::{Step, StepKind};

wire! {
    /// Starts an attempt at a ready step. At a cap it is refused and the run pauses.
    /// Claiming a step that the worker already holds returns the same attempt.
    pub struct RunClaim {
        pub run_id: String,
        /// The driving worker's pid.
        pub worker: u32,
        /// The token of its lock file, if it gave one when it took the run.
        pub lock: Option<u32>,
        pub step: String,
        /// Where the step will work, so that it can read the reports that do not fit its brief.
        pub cwd: Option<PathBuf>,
        /// One of the ready step's `hosts`. By default, the first.
        pub host: Option<Host>,
    }

    pub struct Claim {
        pub attempt: u32,
        pub kind: StepKind,
        /// The step as its pipeline has it. An item has that of its `for_each` step.
        pub definition: Step,
        /// An agent step's whole brief, a slash command with its arguments, or a shell script.
        pub input: String,
        /// The step's rendered `env`.
        #[serde(default)]
        pub env: BTreeMap<String, String>,
        /// The coding agent that the brief was written for.
        #[serde(default)]
        pub host: Host,
        /// The step's model, else its agent's if that is one of this host's.
        pub model: Option<String>,
        /// The step's agent, if it is known. Its file may hold limits, such as `tools`.
        pub agent: Option<AgentEntry>,
        /// The attempt before this one, without its report and output, unless a redo undid it.
        pub earlier: Option<Attempt>,
        /// What the run has used so far.
        pub run_tokens: u64,
        pub run_cost_usd: f64,
        /// As in `ReadyStep`.
        pub cwd: Option<String>,
        #[serde(default)]
        pub worktrees: Vec<String>,
        /// The run's notes, fenced, for a slash command, which gets no brief.
        #[serde(default)]
        pub notes: String,
    }

    /// Ends an attempt. A completed one fails if its output breaks the step's schema or its `expect`.
    /// Without `output`, that is read from the report. Finishing an attempt again changes nothing.
    pub struct RunFinish {
        pub run_id: String,
        pub worker: u32,
        pub lock: Option<u32>,
        pub step: String,
        pub attempt: u32,
        #[serde(flatten)]
        pub outcome: Outcome,
    }

    /// Ends an attempt as `run.finish` does, if one is given, and tells only what has changed.
    /// So its cost does not grow with the run. For a worker that no longer drives the run, it only tells.
    pub struct RunAdvance {
        pub run_id: String,
        pub worker: u32,
        pub lock: Option<u32>,
        pub finished: Option<FinishedAttempt>,
        /// The `revision` of the last answer. Without it, every step is told.
        pub since: Option<u64>,
        /// How long the worker was suspended since its last call. That counts against no budget.
        #[serde(default)]
        pub asleep_ms: u64,
    }

    pub struct FinishedAttempt {
        pub step: String,
        pub attempt: u32,
        pub outcome: Outcome,
    }

    pub struct RunProgress {
        pub revision: u64,
        pub status: RunStatus,
        /// Whether the caller still drives the run.
        pub drives: bool,
        pub updated_at: Timestamp,
        pub tokens: u64,
        pub cost_usd: f64,
        /// The first 64 steps that may be claimed. In a cancelled run, those are its `always` steps.
        pub ready: Vec<ReadyStep>,
        /// The steps that are new or have changed, in the run's order and without their reports.
        /// When a step's `items` falls, the items past that number are no longer in the run.
        pub changed: Vec<RunStep>,
    }

    pub struct ReadyStep {
        pub id: String,
        pub kind: StepKind,
        /// The coding agents that may do it, in the order in which to try them. Empty if no model does it.
        #[serde(default)]
        pub hosts: Vec<Host>,
        /// Where it works, relative to the run's folder or to its innermost worktree.
        pub cwd: Option<String>,
        /// The steps with a worktree of their own that it is, or is within, outermost first.
        /// A merge step merges the last of them into the one before, or into the run's folder.
        #[serde(default)]
        pub worktrees: Vec<String>,
    }

    /// Tells how an attempt would end with this outcome, and changes nothing.
    pub struct RunJudge {
        pub run_id: String,
        pub step: String,
        pub outcome: Outcome,
    }

    pub struct Judgement {
        pub status: AttemptStatus,
        pub error: Option<String>,
    }

    /// Gives up driving a run. Its running attempts become interrupted.
    pub struct RunRelease {
        pub run_id: String,
        pub worker: u32,
        pub lock: Option<u32>,
        pub reason: Option<String>,
        /// The reason is a failure of the worker's own, which a person has to mend.
        #[serde(default)]
        pub failed: bool,
    }
}
