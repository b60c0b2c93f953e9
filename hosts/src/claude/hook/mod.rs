//! Reads Claude Code's hook payloads as events, and writes orchd's answers as hook output.

mod json;
pub mod notice;
mod notification;
mod output;
mod tool;

use std::path::PathBuf;

use orchd_proto::event::{
    BackgroundTask, Command, Event, EventKind, Prompt, PromptKind, StartCause, Stop, TaskChange, TaskState,
    Tool, ToolCall, ToolResult,
};
use serde_json::{Map, Value};

use json::{flag, string, text};

/// One hook's input, with what is needed to answer it.
#[derive(Debug)]
pub struct Payload {
    pub event: Event,
    /// A rewrite replaces a spawn's whole input, so every key is kept.
    spawn_input: Map<String, Value>,
}

impl Payload {
    /// Unknown events and fields are ignored, and a field of the wrong type counts as absent.
    pub fn parse(payload: &str) -> Result<Self, String> {
        let mut payload =
            json::parse(payload).map_err(|error| format!("the payload is not JSON: {error}"))?;
        let name = string(&payload["hook_event_name"]).ok_or("the payload has no hook_event_name")?;
        let agent_id = string(&payload["agent_id"]);
        let event = Event {
            session_id: string(&payload["session_id"]).ok_or("the payload has no session_id")?,
            cwd: absolute_path(&payload["cwd"]),
            transcript: absolute_path(&payload["transcript_path"]),
            shows_notices: agent_id.is_none() && notice::SHOWN_AT.contains(&name.as_str()),
            agent_id,
            agent_type: string(&payload["agent_type"]),
            kind: kind_of(&name, &payload),
            name,
        };
        let mut spawn_input = Map::new();
        if let EventKind::ToolRequested(ToolCall { tool: Tool::Spawn(_), .. }) = &event.kind
            && let Value::Object(input) = payload["tool_input"].take()
        {
            spawn_input = input;
        }
        Ok(Self { event, spawn_input })
    }
}

fn absolute_path(value: &Value) -> Option<PathBuf> {
    string(value).map(PathBuf::from).filter(|path| path.is_absolute())
}

fn kind_of(name: &str, payload: &Value) -> EventKind {
    let finished = |result| EventKind::ToolFinished(tool::call(payload), result);
    match name {
        "SessionStart" => EventKind::SessionStarted(match payload["source"].as_str() {
            Some("resume") => StartCause::Resume,
            Some("clear") => StartCause::Clear,
            Some("compact") => StartCause::Compact,
            Some("fork") => StartCause::Fork,
            _ => StartCause::Startup,
        }),
        "SessionEnd" => EventKind::SessionEnded { cleared: payload["reason"] == "clear" },
        "UserPromptSubmit" => {
            let text = text(&payload["prompt"]);
            match notification::parse_all(&text) {
                Some(notifications) => EventKind::Notifications(notifications),
                None => EventKind::Prompt(Prompt { kind: prompt_kind(&text), text }),
            }
        }
        "UserPromptExpansion" => {
            let name = text(&payload["command_name"]);
            let orchd_verb = orchd_verb(name.trim_start_matches('/')).map(str::to_owned);
            EventKind::Command(Command { name, orchd_verb, arguments: text(&payload["command_args"]) })
        }
        "PreToolUse" => EventKind::ToolRequested(tool::call(payload)),
        "PostToolUse" => finished(tool::result(&payload["tool_response"])),
        "PostToolUseFailure" if flag(&payload["is_interrupt"]) => finished(ToolResult::Interrupted),
        "PostToolUseFailure" => finished(ToolResult::Failed(text(&payload["error"]))),
        "PermissionDenied" => finished(ToolResult::Denied(text(&payload["reason"]))),
        "PostToolBatch" => {
            let calls = payload["tool_calls"].as_array().into_iter().flatten();
            EventKind::BatchEnded {
                tool_use_ids: calls.filter_map(|call| string(&call["tool_use_id"])).collect(),
            }
        }
        "SubagentStart" => EventKind::AgentStarted,
        "SubagentStop" => EventKind::AgentStopped(stop_of(payload)),
        "Stop" => EventKind::Stopped(stop_of(payload)),
        "StopFailure" => EventKind::ApiError(
            string(&payload["last_assistant_message"]).unwrap_or_else(|| text(&payload["error"])),
        ),
        "Interrupt" => EventKind::Interrupted,
        "TaskCreated" => task_event(payload, None),
        "TaskCompleted" => task_event(payload, Some(TaskState::Completed)),
        _ => EventKind::Other,
    }
}

/// What follows the prefix of orchd's slash commands, if the text starts with that.
fn orchd_verb(command: &str) -> Option<&str> {
    command.strip_prefix(super::PLUGIN_NAME)?.strip_prefix(':')
}

fn prompt_kind(prompt: &str) -> PromptKind {
    let prompt = prompt.trim_start();
    match prompt.strip_prefix('/') {
        Some(command) if orchd_verb(command).is_some() => PromptKind::OrchdCommand,
        Some(_) => PromptKind::OtherCommand,
        None if prompt.starts_with("<teammate-message") => PromptKind::TeammateMessage,
        None => PromptKind::Request,
    }
}

fn task_event(payload: &Value, state: Option<TaskState>) -> EventKind {
    let (id, subject) = (text(&payload["task_id"]), string(&payload["task_subject"]));
    EventKind::Task(TaskChange { id, subject, state })
}

fn stop_of(payload: &Value) -> Stop {
    let still_running = |task: &Value| {
        if matches!(task["status"].as_str(), Some("completed" | "failed" | "killed")) {
            return None;
        }
        match task["type"].as_str()? {
            "subagent" => Some(BackgroundTask::Subagent(text(&task["id"]))),
            "teammate" => Some(BackgroundTask::Teammate),
            "workflow" => Some(BackgroundTask::Workflow),
            "shell" => Some(BackgroundTask::Shell),
            _ => None,
        }
    };
    let tasks = payload["background_tasks"].as_array().into_iter().flatten();
    let shells = tasks.filter(|task| still_running(task) == Some(BackgroundTask::Shell));
    Stop {
        shell_ids: shells.map(|task| text(&task["id"])).collect(),
        message: text(&payload["last_assistant_message"]),
        background: payload["background_tasks"]
            .as_array()
            .map(|all| all.iter().filter_map(still_running).collect()),
        agent_transcript: absolute_path(&payload["agent_transcript_path"]),
    }
}

#[cfg(test)]
mod tests;
