//! What agents have used.

use std::path::PathBuf;

use jiff::Timestamp;

wire! {
    /// Adds up what agents have used since a time. A run's attempt counts when it ends, or as unknown
    /// while it works. Any other agent counts when it starts. Stub runs are left out.
    pub struct UsageGet {
        /// Any folder of the project. Without it, all projects.
        pub cwd: Option<PathBuf>,
        pub since: Timestamp,
    }

    #[derive(Default)]
    pub struct Usage {
        pub agents: u64,
        /// The dollars that are known.
        pub cost_usd: f64,
        /// How many of the agents have no figure in dollars. Those of a conversation never have one.
        pub cost_unknown: u64,
        /// The tokens that are known.
        pub tokens: u64,
        /// How many of the agents have no count of tokens.
        pub tokens_unknown: u64,
    }
}
