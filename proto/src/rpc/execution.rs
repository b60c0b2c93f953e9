use std::path::PathBuf;

use jiff::Timestamp;

use super::{Handoff, Page, Scope};

words! {
    pub enum ExecutionStatus {
        /// Called, with no sign yet that it started.
        Requested,
        Running,
        /// Stopped to wait for a child, a command, or its lead's answer.
        Waiting,
        Completed,
        /// Stopped with an empty report.
        NoResult,
        /// Ended on an error, or reported that it could not do the work.
        Failed,
        /// Reported a usage limit or refused tools.
        Blocked,
        /// Never ran.
        Denied,
        /// Started, and was gone without a stop.
        Interrupted,
    }

    /// How a report's status is known.
    pub enum StatusSource {
        /// The agent said it, in a status line or in its structured answer.
        Stated,
        /// orchd's best reading of its prose.
        Inferred,
    }
}

impl ExecutionStatus {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Requested | Self::Running | Self::Waiting)
    }
}

wire! {
    /// One subagent, from its call to its end.
    pub struct Execution {
        pub id: String,
        pub session_id: String,
        pub tool_use_id: Option<String>,
        pub agent_id: Option<String>,
        /// The role that it ran as.
        pub agent: String,
        /// The type that the host was asked for.
        pub subagent_type: String,
        /// The name that it was given, as a teammate is.
        pub name: Option<String>,
        /// The execution that spawned it.
        pub parent: Option<String>,
        /// The start of its task, on one line.
        pub task: String,
        pub model: Option<String>,
        pub model_recommendation: Option<String>,
        pub status: ExecutionStatus,
        /// Null unless the status was read from a report.
        pub status_source: Option<StatusSource>,
        /// The start of its report, or what went wrong.
        pub summary: String,
        pub started_at: Timestamp,
        pub ended_at: Option<Timestamp>,
        /// Its time at work, once it has ended.
        pub duration_ms: Option<u64>,
        /// When it was at work. Each message that resumed it began another.
        #[serde(default)]
        pub periods: Vec<WorkPeriod>,
        pub tokens: Option<u64>,
        pub files_changed: Vec<String>,
        pub run_id: Option<String>,
        pub step: Option<String>,
    }

    pub struct WorkPeriod {
        pub started_at: Timestamp,
        pub ended_at: Option<Timestamp>,
    }

    pub struct ExecutionDetail {
        #[serde(flatten)]
        pub execution: Execution,
        /// The prompt that it ran with.
        pub brief: String,
        /// The same text in parts, which tell orchd's additions from the caller's words.
        pub brief_parts: Vec<BriefPart>,
        /// What it was also sent through SubagentStart.
        pub start_context: Option<String>,
        pub report: Option<String>,
        /// The error that ended it. A report is then from before that.
        pub error: Option<String>,
        /// The last 20 messages that other agents sent it, oldest first.
        #[serde(default)]
        pub messages: Vec<AgentMessage>,
        /// The handoffs that were in its brief, oldest first.
        #[serde(default)]
        pub received: Vec<Handoff>,
        /// The handoffs of its own report, oldest first.
        #[serde(default)]
        pub sent: Vec<Handoff>,
    }

    pub struct AgentMessage {
        pub time: Timestamp,
        /// Its first 4,000 characters.
        pub text: String,
    }

    pub struct BriefPart {
        pub text: String,
        pub added: bool,
    }

    /// What an agent was sent and what it answered.
    pub struct ExecutionGet {
        /// The id of an execution, or of its agent, call, decision or handoff.
        pub id: String,
    }

    /// Lists executions.
    #[derive(Default)]
    pub struct ExecutionList {
        #[serde(flatten)]
        pub scope: Scope,
        #[serde(flatten)]
        pub page: Page,
    }

    pub struct Executions {
        pub executions: Vec<Execution>,
        /// How many there are, on all pages.
        #[serde(default)]
        pub total: u64,
    }

    /// Starts tracking work that a script does, and returns its brief with its handoffs.
    pub struct ExecutionStart {
        /// A new id makes a new session.
        pub session_id: String,
        pub cwd: PathBuf,
        pub agent: Option<String>,
        pub task: String,
    }

    /// Ends work that `execution.start` began.
    pub struct ExecutionComplete {
        pub id: String,
        #[serde(default)]
        pub report: String,
        /// Marks it as failed.
        pub error: Option<String>,
        pub tokens: Option<u64>,
        #[serde(default)]
        pub files_changed: Vec<String>,
    }

    /// Lists or searches the decision log.
    #[derive(Default)]
    pub struct DecisionList {
        #[serde(flatten)]
        pub scope: Scope,
        /// Words, or starts of words, that must all occur in its task and report. The best match comes first.
        pub query: Option<String>,
        /// Any of these.
        #[serde(default)]
        pub statuses: Vec<ExecutionStatus>,
        #[serde(flatten)]
        pub page: Page,
    }

    pub struct Decisions {
        pub decisions: Vec<Decision>,
        /// How many there are, on all pages.
        #[serde(default)]
        pub total: u64,
    }

    pub struct Decision {
        pub id: String,
        pub time: Timestamp,
        pub execution_id: String,
        pub session_id: String,
        pub agent: String,
        pub category: String,
        pub status: ExecutionStatus,
        /// Null unless the status was read from a report.
        pub status_source: Option<StatusSource>,
        pub summary: String,
        pub task: String,
        pub run_id: Option<String>,
        pub step: Option<String>,
        pub downstream_agents: Vec<String>,
        /// The sum of its parts, kept within 0 to 100.
        pub quality_score: i32,
        pub quality_parts: Vec<QualityPart>,
        /// Its session is no longer stored, and so neither is its execution.
        #[serde(default)]
        pub is_pruned: bool,
        /// The text around one of the query's words.
        pub excerpt: Option<String>,
    }

    pub struct QualityPart {
        pub observed: String,
        pub points: i32,
    }
}
