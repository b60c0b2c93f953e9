//! A coding agent as a worker: one request goes in, and events and an ending come out.
//!
//! Nothing here starts a process. The runner does that, and feeds the output back line by line.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use jiff::Timestamp;
use serde_json::Value;

/// A host that can do a step with nobody watching.
pub trait HeadlessHost: Sync {
    /// The name that people know it by.
    fn name(&self) -> &'static str;

    /// The environment variables by which a conversation's own commands find that conversation.
    fn conversation_variables(&self) -> &'static [&'static str];

    /// The permissions as rules in the host's own words, for a person to check.
    fn rules(&self, permissions: &Permissions) -> Vec<String>;

    /// The part of the command line that a person would want to check before a run.
    fn short_command(&self, model: Option<&str>, permissions: &Permissions) -> Command;

    fn invocation(&self, request: &Request) -> Invocation;

    /// The file that defines the slash command `name` in the checkout at `root`.
    fn find_slash_command(&self, name: &str, root: &Path) -> Option<PathBuf>;

    /// Copies a slash command into `dir`, which can then be a request's `command_dir`.
    fn copy_slash_command(&self, name: &str, source: &Path, dir: &Path) -> io::Result<()>;
}

pub struct Request {
    pub prompt: Prompt,
    /// What the agent is told apart from its task, as a system prompt.
    pub instructions: String,
    /// None leaves the choice to the host.
    pub model: Option<String>,
    pub permissions: Permissions,
    /// A JSON Schema for the agent's answer.
    pub output_schema: Option<Value>,
    /// A folder with more slash commands.
    pub command_dir: Option<PathBuf>,
}

#[derive(Clone)]
pub enum Prompt {
    /// Text that must reach the model as written. It may hold strangers' words, in which
    /// `@~/.ssh/id_rsa` must not attach that file.
    Text(String),
    /// `/name` and its arguments, which the host expands.
    SlashCommand(String),
}

/// What the agent may do without asking.
#[derive(Default)]
pub struct Permissions {
    /// The permission mode, as the user wrote it.
    pub mode: String,
    /// Permission rules, as the user wrote them.
    pub rules: Vec<String>,
    /// Shell commands that it may run.
    pub commands: Vec<String>,
    /// Files outside its folder that it may read.
    pub readable_files: Vec<PathBuf>,
}

/// A process to start, with the reader of its standard output.
pub struct Invocation {
    pub command: Command,
    pub stdin: String,
    pub reader: Box<dyn StreamReader>,
}

pub trait StreamReader {
    fn read_line(&mut self, line: &str) -> Vec<Event>;

    /// The tokens used so far, without reads from the cache.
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
    /// The host cannot do what was asked, for this reason, and has to be stopped.
    Abort(String),
}

pub struct Ending {
    pub status: EndStatus,
    /// What the agent said after its last piece of work.
    pub report: String,
    pub output: Option<Value>,
    pub written_files: BTreeSet<String>,
    pub tokens: u64,
    /// None if the host gave no figure.
    pub cost_usd: Option<f64>,
}

/// How the host's work ended. A message is a whole sentence, with what a person can do about it.
#[derive(Debug, PartialEq)]
pub enum EndStatus {
    Answered,
    /// It answered, but these calls were refused.
    Refused(Vec<RefusedCall>),
    /// The stream ended before the host had summed up.
    NoAnswer,
    /// An overload or a network fault, which is worth another try.
    TransientFault(String),
    UsageLimit {
        message: String,
        resets_at: Option<Timestamp>,
    },
    SignedOut(String),
    Failed(String),
}

#[derive(Debug, PartialEq)]
pub struct RefusedCall {
    /// The tool, and the command or path that it was given.
    pub description: String,
    /// Narrow rules that would have allowed it.
    pub rules: Vec<String>,
}
