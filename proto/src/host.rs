//! The coding agents that can do a headless step.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A coding agent that can do a headless step.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Host {
    #[default]
    #[serde(alias = "Claude")]
    Claude,
    #[serde(alias = "Codex")]
    Codex,
}

impl Host {
    pub const ALL: [Self; 2] = [Self::Claude, Self::Codex];
    /// The one that conversations run in, and in whose words agents' files are written.
    pub const OF_CONVERSATIONS: Self = Self::Claude;
}

impl fmt::Display for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl FromStr for Host {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        let known = Self::ALL.into_iter().find(|host| host.to_string().eq_ignore_ascii_case(word.trim()));
        known.ok_or_else(|| format!("write {}", Self::ALL.map(|host| host.to_string()).join(" or ")))
    }
}
