use jiff::Timestamp;

use super::{ExecutionStatus, Page, Scope};

words! {
    pub enum HandoffStatus {
        Pending,
        /// The host confirmed that the recipient's prompt held it.
        Delivered,
        /// Sent through SubagentStart, which the host does not confirm.
        Unconfirmed,
        /// Not routed: the target is unknown, or the chain is too long or circular.
        Refused,
    }

    /// What chose a handoff's recipient.
    pub enum HandoffOrigin {
        Pipeline,
        Declaration,
        Route,
        /// It was among the latest reports of the recipient's parent.
        Recent,
        /// The recipient's prompt asked for it by name.
        Named,
    }
}

wire! {
    /// Lists handoffs. Those on one page are oldest first.
    #[derive(Default)]
    pub struct HandoffList {
        #[serde(flatten)]
        pub scope: Scope,
        #[serde(flatten)]
        pub page: Page,
    }

    pub struct Handoffs {
        pub handoffs: Vec<Handoff>,
        /// How many there are, on all pages.
        #[serde(default)]
        pub total: u64,
    }

    pub struct Handoff {
        pub id: String,
        pub time: Timestamp,
        pub session_id: String,
        pub from: String,
        pub to: String,
        pub status: HandoffStatus,
        pub origin: HandoffOrigin,
        /// What to do next, or why the handoff was refused.
        pub suggestion: String,
        pub from_execution: String,
        pub to_execution: Option<String>,
        pub run_id: Option<String>,
        /// The step that it is meant for.
        pub step: Option<String>,
        /// What the sender's HANDOFF DECLARATION said.
        pub declaration: Option<Declaration>,
        /// Null if its sender is no longer stored.
        pub from_status: Option<ExecutionStatus>,
        /// The latest agent whose brief held it. It stays pending until the host confirms that, and is
        /// pending again if that agent fails.
        pub recipient: Option<Recipient>,
    }

    pub struct Recipient {
        pub execution_id: String,
        pub status: ExecutionStatus,
    }

    #[derive(Default, PartialEq, Eq)]
    pub struct Declaration {
        pub to: String,
        pub reason: String,
        pub context: String,
        pub key_data: Option<serde_json::Value>,
    }
}
