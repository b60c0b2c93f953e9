//! The ways in which a step stops short. Any other error is a plain failure.

use orchd_proto::rpc::{AttemptStatus, Obstacle, Outcome};

use crate::text::printable;

#[derive(Debug, thiserror::Error)]
pub enum StepError {
    /// An overload or a network fault, which is worth another try within the attempt.
    #[error("{0}")]
    Transient(String),
    /// Only a person can lift it, so the step's `retries` are not spent on it.
    #[error("{message}")]
    Blocked { message: String, obstacle: Option<Obstacle> },
    /// A failure that a person has another way around than a retry.
    #[error("{message}")]
    Failed { message: String, obstacle: Obstacle },
    #[error("timed out after {seconds} s; a step's `timeout`, or `runs.timeout_seconds`, allows more")]
    TimedOut { seconds: u64 },
    #[error("interrupted")]
    Interrupted,
}

impl StepError {
    pub fn blocked_by(obstacle: Obstacle, message: impl Into<String>) -> Self {
        Self::Blocked { message: message.into(), obstacle: Some(obstacle) }
    }

    /// The message says what to do, and after that a plain resume goes on.
    pub fn blocked(message: impl Into<String>) -> Self {
        Self::Blocked { message: message.into(), obstacle: None }
    }
}

/// Records in `outcome` that the attempt ended in `error`.
pub fn record_error(outcome: &mut Outcome, error: &anyhow::Error) {
    (outcome.status, outcome.obstacle) = match error.downcast_ref() {
        Some(StepError::Blocked { obstacle, .. }) => (AttemptStatus::Blocked, obstacle.clone()),
        Some(StepError::Failed { obstacle, .. }) => (AttemptStatus::Failed, Some(obstacle.clone())),
        Some(StepError::Interrupted) => (AttemptStatus::Interrupted, None),
        Some(StepError::Transient(_) | StepError::TimedOut { .. }) | None => (AttemptStatus::Failed, None),
    };
    // A later step may use it, so its secrets stay. The daemon redacts it wherever it is shown.
    outcome.error = Some(printable(&console::strip_ansi_codes(&format!("{error:#}"))));
}
