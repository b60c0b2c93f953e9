//! How far a handoff has come.

use orchd_proto::rpc::{ExecutionStatus, HandoffStatus};

use crate::policy::ids::ExecutionId;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum HandoffState {
    Pending,
    /// It has no recipient: the name is unknown, or the chain is too long or circular.
    Refused,
    Unconfirmed(ExecutionId),
    Delivered(ExecutionId),
}

/// How a handoff went to an agent.
#[derive(Debug, Clone, Copy)]
pub enum Delivery {
    /// The host does not confirm this.
    AtStart,
    /// The host showed it in the prompt that ran.
    InPrompt,
}

impl HandoffState {
    pub fn status(&self) -> HandoffStatus {
        match self {
            Self::Pending => HandoffStatus::Pending,
            Self::Refused => HandoffStatus::Refused,
            Self::Unconfirmed(_) => HandoffStatus::Unconfirmed,
            Self::Delivered(_) => HandoffStatus::Delivered,
        }
    }

    pub fn recipient(&self) -> Option<&ExecutionId> {
        match self {
            Self::Pending | Self::Refused => None,
            Self::Unconfirmed(id) | Self::Delivered(id) => Some(id),
        }
    }

    /// No agent has it yet, so a later word of its sender may still change it or take it back.
    pub fn is_unsent(&self) -> bool {
        self.recipient().is_none()
    }

    /// Its state once it went to an execution that now has `status`.
    /// If that agent failed or was blocked, it waits for the next one.
    pub fn after(&self, delivery: Delivery, to: &ExecutionId, status: ExecutionStatus) -> Self {
        if matches!(status, ExecutionStatus::Failed | ExecutionStatus::Blocked) {
            return if self.recipient() == Some(to) { Self::Pending } else { self.clone() };
        }
        match (self, delivery) {
            (Self::Pending | Self::Unconfirmed(_), Delivery::AtStart) => Self::Unconfirmed(to.clone()),
            (Self::Pending | Self::Unconfirmed(_), Delivery::InPrompt) => Self::Delivered(to.clone()),
            (Self::Refused | Self::Delivered(_), _) => self.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use Delivery::{AtStart, InPrompt};
    use ExecutionStatus::{Blocked, Completed, Failed, Running};
    use HandoffState::{Delivered, Pending, Refused, Unconfirmed};

    use super::*;

    #[test]
    fn a_delivery_moves_only_what_waits_and_a_failure_frees_only_its_own() {
        let (this, other) = (|| ExecutionId::new("this"), || ExecutionId::new("other"));
        for (before, delivery, status, after) in [
            (Pending, AtStart, Running, Unconfirmed(this())),
            (Pending, InPrompt, Completed, Delivered(this())),
            (Unconfirmed(other()), InPrompt, Running, Delivered(this())),
            (Delivered(this()), AtStart, Running, Delivered(this())),
            (Delivered(other()), InPrompt, Running, Delivered(other())),
            (Delivered(this()), InPrompt, Failed, Pending),
            (Unconfirmed(this()), AtStart, Blocked, Pending),
            (Delivered(other()), InPrompt, Failed, Delivered(other())),
            (Pending, InPrompt, Failed, Pending),
            (Refused, InPrompt, Running, Refused),
        ] {
            assert_eq!(before.after(delivery, &this(), status), after, "{before:?} {delivery:?} {status}");
        }
    }
}
