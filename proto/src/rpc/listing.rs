//! Runs in brief: the filtered listing, and the inbox.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;

use super::{Need, Page, Run, RunStatus};

words! {
    /// A run's status, with the two waits that end without a person told apart.
    pub enum RunState {
        /// Paused until `orchd work` has room for it.
        Queued,
        Running,
        /// Blocked by a usage limit or a wait, after which a worker goes on.
        Asleep,
        Waiting,
        Paused,
        Blocked,
        Failed,
        Completed,
        Cancelled,
    }
}

wire! {
    /// A run without its definition, steps and reports.
    pub struct RunSummary {
        pub run_id: String,
        pub pipeline: String,
        /// Its agents' answers come from a file.
        pub stub: bool,
        /// Its start, on one line.
        pub task: String,
        pub project: PathBuf,
        pub status: RunStatus,
        pub state: RunState,
        pub reason: Option<String>,
        pub need: Option<Need>,
        /// The shell commands that go on from here.
        pub next: Vec<String>,
        /// The start of what its first waiting approval asks.
        pub question: Option<String>,
        pub limit: Option<UsageLimit>,
        /// When a step that waits for something outside, such as CI, is to look again.
        pub waits_until: Option<Timestamp>,
        /// Of the pipeline's own steps, those that are completed or skipped.
        pub steps_done: u32,
        pub steps_total: u32,
        pub tokens: u64,
        /// An agent's tokens are not known, so `tokens` is only a part.
        #[serde(default)]
        pub tokens_unknown: bool,
        pub cost_usd: f64,
        /// A model worked whose dollars are not known, so `cost_usd` is only a part of the cost.
        pub cost_unknown: bool,
        pub branch: Option<String>,
        /// The address of its pull request.
        pub pull_request: Option<String>,
        pub started_at: Timestamp,
        pub updated_at: Timestamp,
        /// As in `run.list`, if `with_steps` asked for it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub run: Option<Box<Run>>,
    }

    /// A usage limit that blocks a step.
    #[derive(PartialEq)]
    pub struct UsageLimit {
        pub host: Option<String>,
        pub met_at: Timestamp,
        pub resets_at: Option<Timestamp>,
        /// When to try again: at the reset, but later each time that the step meets a limit anew.
        pub retry_at: Timestamp,
    }

    /// One run, in brief.
    pub struct RunSummaryGet {
        pub run_id: String,
    }

    /// Lists the runs that meet every given condition, in brief, with their totals.
    #[derive(Default)]
    pub struct RunSearch {
        /// Any folder of the project. Without it, all projects.
        pub cwd: Option<PathBuf>,
        /// Any of these.
        #[serde(default)]
        pub states: Vec<RunState>,
        /// Any of these.
        #[serde(default)]
        pub needs: Vec<Need>,
        /// It has changed since then.
        pub since: Option<Timestamp>,
        /// It was started by then.
        pub until: Option<Timestamp>,
        /// Each of these words is part of its id, pipeline, task or branch, in any letter case.
        pub query: Option<String>,
        /// Adds each whole run.
        #[serde(default)]
        pub with_steps: bool,
        #[serde(flatten)]
        pub page: Page,
    }

    pub struct RunSummaries {
        pub runs: Vec<RunSummary>,
        pub totals: RunTotals,
    }

    /// Of all the runs that match, on any page.
    #[derive(Default)]
    pub struct RunTotals {
        pub runs: u64,
        pub by_state: BTreeMap<RunState, u64>,
        pub tokens: u64,
        pub cost_usd: f64,
        pub cost_unknown: bool,
    }

    /// Lists the runs that need a person, the last changed first.
    #[derive(Default)]
    pub struct InboxList {
        /// Any folder of the project. Without it, all projects.
        pub cwd: Option<PathBuf>,
        #[serde(flatten)]
        pub page: Page,
    }

    #[derive(Default)]
    pub struct Inbox {
        pub runs: Vec<RunSummary>,
        /// How many need a person, on any page.
        pub total: u64,
        /// How many more do in other projects.
        pub elsewhere: u64,
        /// How many wait for `orchd work`, in the queue or asleep.
        pub queued: u64,
        /// Whether an `orchd work` is running.
        pub queue_is_worked: bool,
    }

    /// Keeps a run out of the inbox until it changes.
    pub struct InboxDismiss {
        pub run_id: String,
    }
}
