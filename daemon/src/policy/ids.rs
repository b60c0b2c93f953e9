//! A type for each kind of id, so that one cannot be passed for another.
//!
//! They are plain strings in stored JSON, and the API's types hold plain strings too.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name {
            pub fn new(id: impl Into<String>) -> Self {
                Self(id.into())
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(formatter)
            }
        }
    )*};
}

ids! {
    /// A conversation, as its host names it.
    SessionId,
    /// A subagent, as its host names it.
    AgentId,
    /// A tool call, as its host names it.
    ToolUseId,
    ExecutionId,
    HandoffId,
    RunId,
    /// A step within its run: `build`, the item `port[3]`, or the nested step `port[3]/checks`.
    StepId,
    /// A stored report or output.
    ReportId,
}

impl ReportId {
    /// Equal texts get one id, and so are stored once.
    pub fn of(text: &str) -> Self {
        Self(format!("{:032x}", twox_hash::XxHash3_128::oneshot(text.as_bytes())))
    }
}
