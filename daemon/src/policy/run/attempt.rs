//! One try at a step. Its report and output are stored apart, and read only when they are needed.

use std::collections::BTreeMap;

use jiff::Timestamp;
use orchd_proto::rpc::{AttemptStatus, Obstacle};

use super::secrets::Secrecy;
use crate::error::Result;
use crate::policy::ids::{ExecutionId, ReportId, StepId, ToolUseId};

/// How a step can have ended, as a template reads it in `steps.ID.status`.
pub const STATUS_WORDS: [&str; 7] =
    ["completed", "failed", "skipped", "interrupted", "blocked", "awaiting_approval", "pending"];

/// Where the stored reports are.
pub trait Reports {
    fn report(&self, id: &ReportId) -> Result<String>;
}

#[derive(Debug, Clone)]
pub struct Attempt {
    /// From 1, and so its position in the step's history.
    pub number: u32,
    pub round: u32,
    pub status: AttemptStatus,
    /// For each need, the attempt that this one built on.
    pub built_on: BTreeMap<StepId, u32>,
    pub execution_id: Option<ExecutionId>,
    /// The shell call that made it, in a conversation.
    pub call_id: Option<ToolUseId>,
    pub started_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    pub next_action: Option<String>,
    /// As JSON: the list of a step with `for_each`, or a nested pipeline's task and vars.
    pub input: Option<ReportId>,
    /// The length of that list.
    pub items: Option<u32>,
    pub report: Option<ReportId>,
    /// As JSON.
    pub output: Option<ReportId>,
    pub secrecy: Secrecy,
    /// Without its secrets.
    pub error: Option<String>,
    /// The error with its secrets, if it has any, until the run ends.
    pub verbatim_error: Option<ReportId>,
    pub obstacle: Option<Obstacle>,
    pub artifacts: Vec<String>,
    pub tokens: u64,
    /// `None` if a model worked and its dollars are not known.
    pub cost_usd: Option<f64>,
    pub refusals: Vec<String>,
    pub host: Option<String>,
    pub host_session: Option<String>,
}

impl Attempt {
    pub fn new(number: u32, round: u32, status: AttemptStatus, started_at: Timestamp) -> Self {
        Self {
            number,
            round,
            status,
            built_on: BTreeMap::new(),
            execution_id: None,
            call_id: None,
            started_at,
            ended_at: None,
            next_action: None,
            input: None,
            items: None,
            report: None,
            output: None,
            secrecy: Secrecy::Plain,
            error: None,
            verbatim_error: None,
            obstacle: None,
            artifacts: Vec::new(),
            tokens: 0,
            cost_usd: Some(0.0),
            refusals: Vec::new(),
            host: None,
            host_session: None,
        }
    }

    pub fn is_open(&self) -> bool {
        match self.status {
            AttemptStatus::Offered | AttemptStatus::Running => true,
            AttemptStatus::Completed
            | AttemptStatus::Failed
            | AttemptStatus::Blocked
            | AttemptStatus::Interrupted
            | AttemptStatus::Skipped => false,
        }
    }

    /// The stored texts that it refers to.
    pub fn texts(&self) -> impl Iterator<Item = &ReportId> {
        [&self.input, &self.report, &self.output, &self.verbatim_error].into_iter().flatten()
    }
}
