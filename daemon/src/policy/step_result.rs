//! What a step's agent must state, and how it is asked again. Conversations and workers share this.

use serde_json::Value;

use super::fence;
use super::message::message;
use super::status_line::Statement;

/// How often an agent is sent back before its step fails.
pub const MAX_SEND_BACKS: u32 = 2;

/// Why a report cannot end its step.
#[derive(Debug, Clone, PartialEq)]
pub enum Shortfall {
    NoStatus,
    UnclearStatus,
    /// It states success, and this is wrong with its output.
    Output(String),
}

impl Shortfall {
    /// None if the statement is clear.
    pub fn of(statement: Statement) -> Option<Self> {
        match statement {
            Statement::Clear(_) => None,
            Statement::Unclear(_) => Some(Self::UnclearStatus),
            Statement::Missing => Some(Self::NoStatus),
        }
    }

    pub fn describe(&self) -> &str {
        match self {
            Self::NoStatus => "the report states no status",
            Self::UnclearStatus => "the report's status is unclear",
            Self::Output(fault) => fault,
        }
    }

    /// The words that send the agent back.
    pub fn send_back(&self, schema: Option<&Value>) -> String {
        message!("report_rejected", "fault": fence::defuse(self.describe()), "schema": schema.map(Value::to_string))
    }
}
