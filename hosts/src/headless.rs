//! A coding agent as a worker: one request goes in, and events and an ending come out.
//!
//! Nothing here starts a process. The runner does that, and feeds the output back line by line.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use jiff::Timestamp;
use orchd_proto::pipeline::Step;
use orchd_proto::rpc::Source;
use serde_json::{Map, Value};

/// A host that can do a step with nobody watching.
pub trait HeadlessHost: Sync {
    /// The name that people know it by.
    fn name(&self) -> &'static str;

    fn abilities(&self) -> Abilities;

    /// Whether the name is one that its maker gives to models.
    fn knows_model(&self, model: &str) -> bool;

    /// Why it cannot do the step within these limits, with the step's key that is at fault.
    fn objection(&self, _step: &Step, _limits: &AgentLimits) -> Option<(&'static str, String)> {
        None
    }

    /// The environment variables by which a conversation's own commands find that conversation.
    fn conversation_variables(&self) -> &'static [&'static str];

    /// The permissions as rules in the host's own words, for a person to check.
    fn rules(&self, permissions: &Permissions) -> Vec<String>;

    /// Whether an agent with these limits has a shell, and these permissions are known to allow the command.
    fn allows_command(&self, permissions: &Permissions, limits: &AgentLimits, command: &str) -> bool;

    /// Commands that show whether the installed host can do steps. None of them asks a model.
    fn trials(&self, sandbox: bool) -> Vec<Trial>;

    /// The part of the command line that a person would want to check before a run.
    fn short_command(&self, model: Option<&str>, permissions: &Permissions, limits: &AgentLimits) -> Command;

    /// A command whose output the host needs, as a request's `survey`, to hold an agent to these limits.
    fn survey(&self, _limits: &AgentLimits) -> Option<Command> {
        None
    }

    fn invocation(&self, request: &Request) -> Invocation;

    /// The file that defines the slash command `name` in the checkout at `root`.
    fn find_slash_command(&self, _name: &str, _root: &Path) -> Option<PathBuf> {
        None
    }

    /// Copies a slash command into `dir`, which can then be a request's `command_dir`.
    fn copy_slash_command(&self, _name: &str, _source: &Path, _dir: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

/// The ways in which hosts differ that others must allow for.
#[derive(Clone, Copy)]
pub struct Abilities {
    /// It tells what its work costs, and stops at a cap.
    pub counts_dollars: bool,
    /// It tells its tokens after each reply, so that it can be stopped at a cap.
    pub counts_tokens_as_it_works: bool,
    /// It reads the user's and the project's files of rules by itself.
    pub reads_rules: bool,
    /// Permission rules and modes say what an agent may do. Otherwise only its sandbox does.
    pub takes_permission_rules: bool,
    pub has_slash_commands: bool,
    /// It wakes an agent that has ended its turn to wait for a command.
    pub waits_for_commands: bool,
}

pub struct Trial {
    pub command: Command,
    /// Why the host cannot be used, given whether the command succeeded, and its output and error output.
    pub objection: fn(bool, &str, &str) -> Option<String>,
}

#[derive(Clone)]
pub struct Request {
    pub prompt: Prompt,
    /// The host's session to go on with, which then gets the prompt as its next message.
    pub session: Option<String>,
    /// What the agent is told apart from its task, as a system prompt.
    pub instructions: String,
    /// None leaves the choice to the host.
    pub model: Option<String>,
    pub permissions: Permissions,
    pub limits: AgentLimits,
    /// The dollars that this invocation may spend.
    pub max_cost_usd: Option<f64>,
    /// A JSON Schema for the step's output. The host asks for it together with a status.
    pub output_schema: Option<Value>,
    /// A folder with more slash commands.
    pub command_dir: Option<PathBuf>,
    /// What the host's `survey` command printed.
    pub survey: String,
}

#[derive(Clone)]
pub enum Prompt {
    /// Text that must reach the model as written. It may hold strangers' words, in which
    /// `@~/.ssh/id_rsa` must not attach that file.
    Text(String),
    /// `/name` and its arguments, which the host expands.
    SlashCommand(String),
}

/// What the agent's own file, and its step, say that it has.
#[derive(Clone, Default)]
pub struct AgentLimits {
    pub name: String,
    /// The fields in the file's header.
    pub fields: Map<String, Value>,
    /// Whether the file is the user's or the project's own, so that it may start programs.
    pub is_trusted: bool,
    /// The step's `tools`, which can only narrow the agent's.
    pub step_tools: Option<Vec<String>>,
}

impl AgentLimits {
    /// The fields of an agent's file that a host may be unable to keep.
    pub const KEYS: [&str; 5] = ["tools", "disallowedTools", "permissionMode", "maxTurns", "hooks"];

    /// `fields` are those of the agent's file, which is from `source`.
    pub fn of(step: &Step, fields: Map<String, Value>, source: Option<Source>) -> Self {
        Self {
            name: step.agent.clone().unwrap_or_default(),
            fields,
            is_trusted: matches!(source, Some(Source::Project | Source::User)),
            step_tools: step.tools.clone(),
        }
    }
}

/// What the agent may do without asking.
#[derive(Clone, Default)]
pub struct Permissions {
    /// The permission mode, as the user wrote it.
    pub mode: String,
    /// Permission rules, as the user wrote them.
    pub rules: Vec<String>,
    /// Shell commands that it may run.
    pub commands: Vec<String>,
    /// Files outside its folder that it may read.
    pub readable_files: Vec<PathBuf>,
    /// Whether its commands run in the host's sandbox, where they need no rule each.
    pub sandbox: bool,
    /// Git's own folders, if it may commit and its host takes no rule for that.
    pub git_folders: Vec<PathBuf>,
}

/// A process to start, with the reader of its standard output.
pub struct Invocation {
    pub command: Command,
    pub stdin: String,
    pub reader: Box<dyn StreamReader>,
}

pub trait StreamReader {
    fn read_line(&mut self, line: &str) -> Vec<Event>;

    fn read_error_line(&mut self, line: &str);

    /// The tokens that this invocation was seen to use so far, without reads from the cache.
    fn tokens(&self) -> u64;

    /// Sums up what was read, also for a host that was stopped early.
    fn ending(&self) -> Ending;
}

#[derive(Debug, PartialEq)]
pub enum Event {
    /// Text for the attempt's log.
    Log(String),
    /// The agent starts a tool call, which this describes in a few words.
    ToolCall(String),
    /// The host's id for the session, by which it can be resumed.
    Session(String),
    /// More tokens are known, and the agent has not finished.
    TokensSpent,
    /// The agent has ended its turn, and the host stays only for commands in the background.
    Lingering,
    /// The host cannot do what was asked, for this reason, and has to be stopped.
    Abort(String),
}

pub struct Ending {
    pub status: EndStatus,
    /// What the agent said after its last piece of work.
    pub report: String,
    pub answer: Option<Answer>,
    pub refused: Vec<RefusedCall>,
    pub calls: CallTally,
    /// What the host said that may explain a refusal.
    pub notices: Vec<String>,
    pub written_files: BTreeSet<String>,
    /// As in `StreamReader::tokens`.
    pub tokens: u64,
    /// The host's own figures for the whole session, with earlier invocations. None if it gave none.
    pub session_usage: Option<Usage>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Usage {
    pub tokens: u64,
    /// None for a host that gives no figure in dollars.
    pub cost_usd: Option<f64>,
}

/// What an agent gave as structured data.
#[derive(Debug, PartialEq)]
pub struct Answer {
    pub status: AnswerStatus,
    /// What stood in its way. It may be empty.
    pub reason: String,
    /// It has not been checked against the schema.
    pub output: Option<Value>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum AnswerStatus {
    Done,
    Failed,
    Blocked,
}

/// A change is an edit, or a command on a host that has other tools to read with.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct CallTally {
    pub any_ran: bool,
    pub any_change_ran: bool,
    pub any_change_was_refused: bool,
}

/// How the host's work ended. A message is a whole sentence, with what a person can do about it.
#[derive(Debug, PartialEq)]
pub enum EndStatus {
    /// The agent ended its turn. Only its report or its answer says how the work went.
    Answered,
    /// The stream ended before the host had summed up.
    NoAnswer,
    /// The session that was to be resumed no longer exists.
    SessionLost,
    /// An overload or a network fault, which is worth another try.
    TransientFault(String),
    UsageLimit {
        message: String,
        resets_at: Option<Timestamp>,
    },
    /// It was stopped at the request's `max_cost_usd`.
    OverBudget,
    SignedOut(String),
    /// Something of the user's, such as a hook, kept the agent from its work.
    Blocked(String),
    Failed(String),
}

#[derive(Debug, Clone, PartialEq)]
pub struct RefusedCall {
    /// The tool, and the command or path that it was given.
    pub description: String,
    /// Narrow rules that would have allowed it. It is empty if no rule can.
    pub rules: Vec<String>,
}
