//! What happens in a conversation, and what orchd may answer, in no host's words.

use std::path::PathBuf;

#[derive(Debug)]
pub struct Event {
    pub session_id: String,
    /// The host's name for the event. It is stored and shown, and decides nothing.
    pub name: String,
    pub cwd: Option<PathBuf>,
    pub transcript: Option<PathBuf>,
    /// The subagent whose event it is.
    pub agent_id: Option<String>,
    /// That subagent's type, or the agent that the conversation was started as.
    pub agent_type: Option<String>,
    /// Whether a person is likely to see the notices in the answer.
    pub shows_notices: bool,
    pub kind: EventKind,
}

#[derive(Debug)]
pub enum EventKind {
    SessionStarted(StartCause),
    SessionEnded {
        cleared: bool,
    },
    Prompt(Prompt),
    Notifications(Vec<Notification>),
    Command(Command),
    ToolRequested(ToolCall),
    ToolFinished(ToolCall, ToolResult),
    /// All the calls of one model reply have had their answer.
    BatchEnded {
        tool_use_ids: Vec<String>,
    },
    AgentStarted,
    AgentStopped(Stop),
    /// The main agent wants to end its turn.
    Stopped(Stop),
    ApiError(String),
    Interrupted,
    Task(TaskChange),
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StartCause {
    Startup,
    Resume,
    Clear,
    Compact,
    /// A copy of another conversation, which the host does not name.
    Fork,
}

#[derive(Debug)]
pub struct Prompt {
    pub text: String,
    pub kind: PromptKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PromptKind {
    /// The user's own words to the model.
    Request,
    /// One of orchd's slash commands, which also arrives as a [`Command`].
    OrchdCommand,
    OtherCommand,
    /// The host wrote it, to pass on what a teammate said.
    TeammateMessage,
}

/// A slash command that the user typed.
#[derive(Debug)]
pub struct Command {
    /// The whole name, as the host gives it.
    pub name: String,
    /// For one of orchd's commands, which one, such as `run`.
    pub orchd_verb: Option<String>,
    pub arguments: String,
}

#[derive(Debug)]
pub struct Stop {
    pub message: String,
    /// What still runs in the background, if the host says.
    pub background: Option<Vec<BackgroundTask>>,
    /// The task ids of the commands among those.
    pub shell_ids: Vec<String>,
    pub agent_transcript: Option<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum BackgroundTask {
    Subagent(String),
    Teammate,
    Workflow,
    Shell,
}

/// The host tells the main agent that a piece of background work has ended.
#[derive(Debug, PartialEq, Eq)]
pub struct Notification {
    /// An agent's id, or that of a shell or a workflow.
    pub task_id: String,
    pub tool_use_id: Option<String>,
    pub status: NotificationStatus,
    pub summary: String,
    pub result: Option<String>,
    pub tokens: Option<u64>,
    pub duration_ms: Option<u64>,
    /// A command's. `Completed` does not mean that it is 0.
    pub exit_code: Option<i32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NotificationStatus {
    Completed,
    /// It stopped with a command of its own still running, and may go on.
    Interim,
    Failed,
    Killed,
}

#[derive(Debug)]
pub struct ToolCall {
    pub id: Option<String>,
    /// The host's name for the tool. It is stored and shown, and decides nothing.
    pub name: String,
    pub tool: Tool,
    /// Empty, unless it is a command that has run.
    pub output: CommandOutput,
}

/// What a command printed, on both of its streams.
#[derive(Debug, Default)]
pub struct CommandOutput {
    /// With a `file`, this is only the start of it.
    pub text: String,
    /// Where the host keeps all of it.
    pub file: Option<PathBuf>,
    /// The id under which the command goes on in the background.
    pub task_id: Option<String>,
    /// Known only for some commands that failed.
    pub exit_code: Option<i32>,
}

/// The content of a [`CommandOutput::file`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OutputFile {
    /// Only its end, unless `is_whole`.
    pub text: String,
    pub is_whole: bool,
    /// The host notes it there once a background command has ended.
    pub exit_code: Option<i32>,
}

#[derive(Debug)]
pub enum Tool {
    Spawn(Spawn),
    Write {
        path: String,
    },
    Shell {
        command: String,
        in_background: bool,
    },
    /// A subagent's or teammate's report to whoever started it.
    Report(String),
    /// A message to another agent, by id or by name.
    Message {
        to: String,
        text: String,
    },
    /// The whole task list at once.
    TaskList(Vec<TaskChange>),
    TaskUpdate(TaskChange),
    /// One of the tools of `orchd mcp`.
    Orchd,
    Other,
}

/// A call that starts a subagent.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Spawn {
    pub prompt: String,
    pub subagent_type: String,
    pub name: Option<String>,
    pub model: Option<String>,
}

#[derive(Debug, Clone)]
pub struct TaskChange {
    pub id: String,
    pub subject: Option<String>,
    pub state: Option<TaskState>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TaskState {
    Pending,
    Completed,
    Deleted,
}

#[derive(Debug)]
pub enum ToolResult {
    Ran(Response),
    /// A command exited with a code that the host takes as an answer, as for `grep` with no match.
    NonZeroExit,
    /// A command goes on in the background.
    Backgrounded,
    Failed(String),
    Interrupted,
    Denied(String),
}

/// What the host says of a spawn that ran.
#[derive(Debug, Default)]
pub struct Response {
    pub agent_id: Option<String>,
    pub in_background: bool,
    pub is_teammate: bool,
    pub model: Option<String>,
    /// The report of a foreground agent.
    pub report: Option<String>,
    pub tokens: Option<u64>,
    pub duration_ms: Option<u64>,
}

/// What orchd may answer to an event. Nothing here can grant a permission.
#[derive(Debug, Default)]
pub struct Answer {
    /// Paragraphs for the model whose event it is.
    pub context: Vec<String>,
    /// How the spawn that was requested should run instead.
    pub rewrite: Option<Rewrite>,
    /// Refuses a tool call, a stop or a slash command, with the reason.
    pub refusal: Option<String>,
    /// Lines for the person. No model sees them.
    pub notices: Vec<String>,
}

#[derive(Debug)]
pub struct Rewrite {
    pub prompt: String,
    pub subagent_type: String,
    /// `None` leaves the caller's choice.
    pub model: Option<String>,
}
