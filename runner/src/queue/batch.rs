//! What one `orchd work` has done and spent.

use indexmap::IndexMap;
use orchd_proto::rpc::RunSummary;
use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum BatchEnding {
    /// Only a person can move anything.
    Idle,
    /// It reached its cap in dollars.
    Budget,
    Interrupted,
}

#[derive(Serialize)]
pub struct Batch {
    pub ending: BatchEnding,
    /// The runs that it worked on, as it last left them.
    pub runs: Vec<RunSummary>,
    /// Without what those runs had cost before.
    pub cost_usd: f64,
    /// How many runs are still in the queue.
    pub queued: usize,
}

/// Counts only what a run costs while this batch has it, since another driver may have it in between.
#[derive(Default)]
pub struct Ledger {
    runs: IndexMap<String, RunSummary>,
    spent_usd: f64,
}

impl Ledger {
    pub fn take(&mut self, run: &RunSummary) {
        self.runs.insert(run.run_id.clone(), run.clone());
    }

    pub fn update(&mut self, run: &RunSummary) {
        if let Some(earlier) = self.runs.insert(run.run_id.clone(), run.clone()) {
            self.spent_usd += run.cost_usd - earlier.cost_usd;
        }
    }

    pub fn spent_usd(&self) -> f64 {
        self.spent_usd
    }

    pub fn close(self, ending: BatchEnding, queued: usize) -> Batch {
        Batch { ending, runs: self.runs.into_values().collect(), cost_usd: self.spent_usd, queued }
    }
}
