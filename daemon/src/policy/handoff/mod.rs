//! A report on its way from one agent to the next.

mod routing;
mod state;

use jiff::Timestamp;
use orchd_proto::rpc::{self, Declaration, HandoffOrigin};
pub use routing::{Route, Sender, how_to_spawn, route, successors};
pub use state::{Delivery, HandoffState};

use super::ids::{ExecutionId, HandoffId, RunId, SessionId, StepId};

#[derive(Debug, Clone)]
pub struct Handoff {
    pub id: HandoffId,
    pub time: Timestamp,
    pub session_id: SessionId,
    /// The roles of its sender and its recipient.
    pub from: String,
    pub to: String,
    pub state: HandoffState,
    pub origin: HandoffOrigin,
    /// What to do next, or why it was refused.
    pub suggestion: String,
    pub from_execution: ExecutionId,
    pub run_id: Option<RunId>,
    /// The step that it is meant for.
    pub step: Option<StepId>,
    pub declaration: Option<Declaration>,
    /// The agents whose declarations led here, ending with the sender.
    pub chain: Vec<String>,
}

impl Handoff {
    /// A pipeline's handoff needs no report of its own, since the run has it.
    pub fn carries_report(&self) -> bool {
        self.run_id.is_none() && self.state != HandoffState::Refused
    }

    pub fn into_api(self) -> rpc::Handoff {
        rpc::Handoff {
            id: self.id.to_string(),
            time: self.time,
            session_id: self.session_id.to_string(),
            from: self.from,
            to: self.to,
            status: self.state.status(),
            origin: self.origin,
            suggestion: self.suggestion,
            from_execution: self.from_execution.to_string(),
            to_execution: self.state.recipient().map(ToString::to_string),
            run_id: self.run_id.map(|id| id.to_string()),
            step: self.step.map(|id| id.to_string()),
            declaration: self.declaration,
            from_status: None,
            recipient: None,
        }
    }
}
