use jiff::Timestamp;

use super::Scope;

wire! {
    /// Counts the spawns that really ran.
    #[derive(Default)]
    pub struct ComplianceGet {
        #[serde(flatten)]
        pub scope: Scope,
        pub since: Option<Timestamp>,
        pub until: Option<Timestamp>,
    }

    #[derive(Default)]
    pub struct Counters {
        pub total_task_calls: u64,
        /// Calls that ran with agent context, whoever supplied it.
        pub compliant_calls: u64,
        pub non_compliant_calls: u64,
        /// Compliant calls whose context orchd supplied.
        pub repaired_calls: u64,
        /// Compliant calls of an agent that the host briefs itself.
        pub named_agent_calls: u64,
        /// Repaired calls that no specialist matched.
        pub generalist_repairs: u64,
        /// From 0 to 100. It is 100 while there are no calls.
        pub compliance_rate: f64,
        /// The rate without orchd's repairs.
        pub unaided_rate: f64,
    }

    pub struct SessionCompliance {
        #[serde(flatten)]
        pub counters: Counters,
        /// The last 20 calls, oldest first.
        pub history: Vec<CountedCall>,
    }

    pub struct CountedCall {
        pub time: Timestamp,
        pub compliant: bool,
        pub repaired: bool,
        pub named_agent: bool,
        /// The markers of agent context in the prompt that ran.
        pub markers: Vec<String>,
        pub builder_structure: bool,
        pub subagent_type: String,
        /// The role that it ran as.
        pub agent: String,
        pub model: Option<String>,
        /// In characters.
        pub prompt_length: usize,
    }

    pub struct ComplianceReport {
        #[serde(flatten)]
        pub overall: SessionCompliance,
        pub target: f64,
        /// Bytes that orchd gave to models.
        pub injected_bytes: u64,
        /// Days are in UTC, oldest first.
        pub by_day: Vec<CounterGroup>,
        pub by_agent: Vec<CounterGroup>,
        pub by_project: Vec<CounterGroup>,
        /// The last 20 spawns that no specialist matched, newest first.
        pub unmatched: Vec<UnmatchedSpawn>,
        /// All such spawns by task, the most frequent first, up to 100 tasks.
        #[serde(default)]
        pub unmatched_groups: Vec<UnmatchedGroup>,
        /// How many different tasks they had.
        #[serde(default)]
        pub unmatched_tasks: u64,
    }

    /// Spawns whose tasks start alike, but for numbers and letter case.
    pub struct UnmatchedGroup {
        /// That of the latest.
        pub task: String,
        pub count: u64,
        pub last_time: Timestamp,
    }

    pub struct CounterGroup {
        pub name: String,
        #[serde(flatten)]
        pub counters: Counters,
    }

    pub struct UnmatchedSpawn {
        pub time: Timestamp,
        pub task: String,
    }
}
