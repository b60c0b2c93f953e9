use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;

use super::{Counters, Execution, ExecutionStatus, Loop, Page, Problem, Scope, SessionCompliance};
use crate::envelope::WorkerStep;
use crate::settings::{Orchestration, Settings};

words! {
    pub enum SessionState {
        Open,
        Ended,
        /// One of its agents failed, was blocked or interrupted, or gave no result. It is also open or ended.
        Failed,
    }
}

wire! {
    /// All that is known about one conversation.
    pub struct SessionGet {
        pub session_id: String,
    }

    /// Lists sessions, the last active first.
    #[derive(Default)]
    pub struct SessionList {
        pub cwd: Option<PathBuf>,
        /// Any of these.
        #[serde(default)]
        pub states: Vec<SessionState>,
        /// Words that must all occur in its id, first prompt and branch, or in one of its decisions.
        pub query: Option<String>,
        #[serde(flatten)]
        pub page: Page,
    }

    /// Lists the projects that have a session, a run or a decision.
    pub struct ProjectList {}

    pub struct Projects {
        pub projects: Vec<PathBuf>,
    }

    /// Sets a session's current agent or sprint mode.
    pub struct SessionUpdate {
        pub session_id: String,
        /// An empty name clears it.
        pub current_agent: Option<String>,
        pub sprint: Option<bool>,
    }

    pub struct Sessions {
        pub sessions: Vec<Session>,
        /// How many there are, on all pages.
        #[serde(default)]
        pub total: u64,
    }

    pub struct Session {
        pub session_id: String,
        pub project: PathBuf,
        pub cwd: PathBuf,
        pub git_remote: Option<String>,
        pub git_branch: Option<String>,
        pub started_at: Timestamp,
        pub last_event_at: Timestamp,
        pub ended_at: Option<Timestamp>,
        /// Also true of a headless run's own session while no worker drives the run. That has no `ended_at`.
        #[serde(default)]
        pub has_ended: bool,
        pub first_query: Option<String>,
        pub current_agent: Option<String>,
        /// The current agent's category.
        pub domain: Option<String>,
        pub sprint: bool,
        /// The run that this conversation drives.
        pub run_id: Option<String>,
        /// Set when a headless run started this session.
        pub worker: Option<WorkerStep>,
        /// Hook events applied.
        pub events: u64,
        /// Bytes that orchd has given to models.
        pub injected_bytes: u64,
        /// Null if it has none. `activity.get` leaves it out.
        pub failures: Option<SessionFailures>,
    }

    /// How many of a session's agents did not complete, and the latest of them.
    pub struct SessionFailures {
        pub count: u64,
        pub execution_id: String,
        pub agent: String,
        pub status: ExecutionStatus,
        pub summary: String,
    }

    pub struct SessionDetail {
        #[serde(flatten)]
        pub session: Session,
        pub orchestration: Orchestration,
        /// The agents that finished, in order.
        pub handoff_chain: Vec<String>,
        /// Oldest first.
        pub executions: Vec<Execution>,
        pub orchestration_compliance: SessionCompliance,
        /// The main agent's writes outside the allowed paths, oldest first.
        pub direct_writes: Vec<DirectWrite>,
        pub pending_tasks: Vec<String>,
        pub completed_tasks: Vec<String>,
        #[serde(rename = "loop")]
        pub continuation: Option<Loop>,
    }

    /// What goes on now in a session or a project. Its cost does not grow with their history.
    #[derive(Default)]
    pub struct ActivityGet {
        #[serde(flatten)]
        pub scope: Scope,
        /// Spawns are counted from this time on.
        pub since: Option<Timestamp>,
    }

    pub struct Activity {
        /// The session that was asked for, or else the last active one.
        pub session: Option<Session>,
        /// That session's loop.
        #[serde(rename = "loop")]
        pub own_loop: Option<Loop>,
        /// All that are at work, and that session's last five that ended, oldest first.
        pub executions: Vec<Execution>,
        pub compliance: Counters,
        /// The compliance rate that the settings aim for.
        pub target: f64,
    }

    pub struct DirectWrite {
        pub time: Timestamp,
        pub tool: String,
        pub path: String,
        pub blocked: bool,
        /// Whether the main agent was warned of this one. Null if release 0.1.0 recorded it.
        pub warned: Option<bool>,
    }

    /// Tells who made one of orchd's MCP calls.
    pub struct CallerGet {
        /// The call's `_meta["claudecode/toolUseId"]`.
        pub tool_use_id: String,
    }

    pub struct Caller {
        pub session_id: String,
        pub cwd: PathBuf,
        /// Absent for the main agent.
        pub agent_id: Option<String>,
        /// The caller's role, or `orchestrator`.
        pub name: String,
    }

    /// The settings in force in a folder.
    pub struct ConfigGet {
        pub cwd: PathBuf,
    }

    pub struct Config {
        pub project: PathBuf,
        pub settings: Settings,
        /// For each dotted key, the file that set it, or `built-in`.
        pub origins: BTreeMap<String, String>,
        pub problems: Vec<Problem>,
    }

    /// The orchestration protocol, as the main agent gets it.
    pub struct ProtocolGet {
        pub cwd: PathBuf,
    }

    /// Formats a directive.
    pub struct DirectiveFormat {
        pub kind: DirectiveKind,
        pub body: String,
    }

    /// Finds the directives in a text.
    pub struct DirectiveDetect {
        pub text: String,
    }

    pub struct DetectedDirectives {
        pub kinds: Vec<DirectiveKind>,
    }

    #[derive(Copy, PartialEq, Eq)]
    pub enum DirectiveKind {
        #[serde(rename = "DELEGATION REQUIRED")]
        DelegationRequired,
        #[serde(rename = "SINGLE TASK ONLY")]
        SingleTaskOnly,
        #[serde(rename = "VERIFICATION REMINDER")]
        VerificationReminder,
        #[serde(rename = "RALPH LOOP")]
        RalphLoop,
    }
}
