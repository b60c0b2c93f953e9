//! The settings in force, after the built-in, user and project files are merged.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::host::Host;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Settings {
    pub orchestration: Orchestration,
    pub agents: Agents,
    pub briefs: Briefs,
    pub compliance: Compliance,
    pub guard: Guard,
    pub handoffs: Handoffs,
    /// For each agent, the agents that get its report.
    pub routes: BTreeMap<String, Vec<String>>,
    #[serde(rename = "loop")]
    pub continuation: Continuation,
    pub runs: Runs,
    pub retention: Retention,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Orchestration {
    /// The version of this section's format.
    pub version: u32,
    /// When false, orchd records events and says nothing.
    pub enabled: bool,
    /// Regular expressions, matched as whole words in any letter case, that favour delegating.
    pub spawn_patterns: Vec<String>,
    /// The same, for working directly.
    pub no_spawn_patterns: Vec<String>,
    /// The tools that the main agent is pointed to for delegating.
    pub tools: Vec<String>,
    /// One line of advice in the protocol.
    pub workflow_hint: String,
    /// The agent whose mandate a new session starts with.
    pub current_agent: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "AgentSettings")]
pub struct Agents {
    /// More folders of agent files.
    pub folders: Vec<String>,
    /// Built-in roles, each with the agent that plays it instead.
    pub roles: BTreeMap<String, String>,
    /// Built-in roles that are switched off.
    pub disabled: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Briefs {
    pub mode: BriefMode,
    /// Modes for single agents.
    pub modes: BTreeMap<String, BriefMode>,
    pub channel: Channel,
    /// Characters of an agent's definition in a brief.
    pub definition_budget: usize,
    /// Characters of rules, tasks, decisions and notes in a brief.
    pub context_budget: usize,
    /// Whether a spawn with no model of its own gets the recommended one.
    pub apply_model: bool,
    /// Whether a brief may cite records of earlier conversations.
    pub earlier_records: bool,
}

/// What happens to a spawn that has no agent context.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BriefMode {
    /// Rewrite its prompt.
    Repair,
    /// Only count it.
    Observe,
    /// Refuse it, and say how to get a brief.
    Block,
    /// Neither rewrite nor count it.
    Off,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Compliance {
    /// The rate to aim for, from 0 to 100.
    pub target: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Guard {
    pub mode: GuardMode,
    pub when: GuardScope,
    /// Globs, relative to the project or worktree, that the main agent may write.
    pub allowed_paths: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum GuardMode {
    Warn,
    Block,
    Off,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum GuardScope {
    Always,
    RunOrSprint,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "HandoffSettings")]
pub struct Handoffs {
    /// Characters of handed-off reports in a brief.
    pub budget: usize,
    /// The longest chain of declared handoffs.
    pub max_hops: usize,
    pub recent: RecentReports,
}

/// How a brief holds the reports of its parent's earlier agents.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RecentReports {
    /// The latest are whole, and those before them are listed.
    Whole,
    Listed,
    Off,
}

/// How text reaches a subagent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Channel {
    /// In its rewritten prompt, which the host confirms.
    Prompt,
    /// Through the SubagentStart hook, which the host does not confirm.
    SubagentStart,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Continuation {
    /// The cap on a loop's rounds, and on a run's reminders.
    pub max_rounds: u32,
    /// Rounds in a row with no tool use after which a loop or run has stalled.
    pub stall_rounds: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "RunSettings")]
pub struct Runs {
    /// Steps that a headless run works on at once.
    pub jobs: usize,
    /// Seconds that a headless step may take, unless it says otherwise.
    pub timeout_seconds: u64,
    /// The coding agent of headless steps that name none.
    #[serde(default)]
    pub host: Host,
    /// The one that those steps go on with during a usage limit.
    pub fallback_host: Option<Host>,
    /// The model of headless steps that name none.
    pub model: Option<String>,
    /// The host's permission mode for headless steps.
    pub permission_mode: String,
    /// Tools that every headless step may use without asking.
    pub allowed_tools: Vec<String>,
    /// Commands, by name, that check a build: `lint`, `typecheck`, `tests` or any other.
    pub checks: BTreeMap<String, String>,
    /// The folder under which each run's `state.json` is exported.
    pub state_dir: Option<String>,
    /// How often a headless step is tried again after an overload or a network fault.
    pub fault_retries: u32,
    /// Milliseconds before the first such retry. Each later one waits twice as long.
    pub backoff_ms: u64,
    /// Commands that prepare each new worktree.
    pub setup: Vec<String>,
    /// Whether agents' commands run in the host's own sandbox, where they need no rule each.
    pub sandbox: bool,
    /// The branch that a worktree is cut from, and that a pull request goes to.
    pub base_branch: Option<String>,
    /// A command that a worker runs when a run ends or needs a person. Read from the user's settings only.
    pub notify: Option<String>,
    /// Bots on GitHub whose comments, reviews and labels count as a collaborator's.
    pub trusted_bots: Vec<String>,
    /// Seconds between two looks at GitHub, for checks or for labelled issues.
    pub poll_seconds: u64,
    /// Seconds that a commit's checks may take to start.
    pub checks_start_seconds: u64,
}

/// Read from the user's settings only, since the database serves all projects.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Retention {
    /// Days for which an idle session is kept.
    pub days: u32,
    /// The size past which the oldest sessions are dropped.
    pub max_megabytes: u64,
}
