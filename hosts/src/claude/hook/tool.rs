//! Tool calls and their results.

use std::path::PathBuf;

use orchd_proto::event::{CommandOutput, Response, Spawn, TaskChange, TaskState, Tool, ToolCall, ToolResult};
use serde_json::Value;

use super::json::{flag, string, text};
use crate::claude::PROFILE;

pub fn call(payload: &Value) -> ToolCall {
    let name = text(&payload["tool_name"]);
    let tool = known_tool(&name, &payload["tool_input"]).unwrap_or(Tool::Other);
    let output =
        if matches!(tool, Tool::Shell { .. }) { output_of(payload) } else { CommandOutput::default() };
    ToolCall { id: string(&payload["tool_use_id"]), name, tool, output }
}

fn output_of(payload: &Value) -> CommandOutput {
    if let Some(error) = payload["error"].as_str() {
        let (first, rest) = error.split_once('\n').unwrap_or((error, ""));
        let exit_code = first.strip_prefix("Exit code ").and_then(|code| code.parse().ok());
        let printed = if exit_code.is_some() { rest } else { error };
        return CommandOutput { text: printed.to_owned(), exit_code, ..CommandOutput::default() };
    }
    let response = &payload["tool_response"];
    let file = string(&response["backgroundOutputPath"]).or_else(|| string(&response["persistedOutputPath"]));
    CommandOutput {
        text: text(&response["stdout"]),
        file: file.map(PathBuf::from),
        task_id: string(&response["backgroundTaskId"]),
        exit_code: None,
    }
}

fn known_tool(name: &str, input: &Value) -> Option<Tool> {
    Some(match name.to_ascii_lowercase().as_str() {
        "agent" | "task" => Tool::Spawn(spawn(input)?),
        "write" | "edit" | "multiedit" | "notebookedit" => {
            Tool::Write { path: string(&input["file_path"]).or_else(|| string(&input["notebook_path"]))? }
        }
        "bash" => Tool::Shell {
            command: string(&input["command"])?,
            in_background: flag(&input["run_in_background"]),
        },
        "subagenthandback" => Tool::Report(string(&input["message"])?),
        "sendmessage" => match string(&input["to"])?.as_str() {
            to if to == PROFILE.words.lead => Tool::Report(string(&input["message"])?),
            to => Tool::Message { to: to.to_owned(), text: text(&input["message"]) },
        },
        "todowrite" => {
            let todos = input["todos"].as_array()?.iter().enumerate();
            let task =
                |(index, todo): (_, &Value)| task_change(format!("todo-{index}"), &todo["content"], todo);
            Tool::TaskList(todos.map(task).collect())
        }
        "taskupdate" => Tool::TaskUpdate(task_change(string(&input["taskId"])?, &input["subject"], input)),
        other if other.starts_with("mcp__") && other.contains("orchd__") => Tool::Orchd,
        _ => return None,
    })
}

fn task_change(id: String, subject: &Value, task: &Value) -> TaskChange {
    let state = task["status"].as_str().map(|status| match status {
        "completed" => TaskState::Completed,
        "deleted" => TaskState::Deleted,
        _ => TaskState::Pending,
    });
    TaskChange { id, subject: string(subject), state }
}

fn spawn(input: &Value) -> Option<Spawn> {
    Some(Spawn {
        prompt: input["prompt"].as_str()?.to_owned(),
        subagent_type: string(&input["subagent_type"])
            .unwrap_or_else(|| PROFILE.words.default_type.to_owned()),
        name: string(&input["name"]),
        model: string(&input["model"]),
    })
}

pub fn result(response: &Value) -> ToolResult {
    if flag(&response["interrupted"]) {
        return ToolResult::Interrupted;
    }
    if response["backgroundTaskId"].is_string() {
        return ToolResult::Backgrounded;
    }
    if response["exitMeaning"].is_string() || response["returnCodeInterpretation"].is_string() {
        return ToolResult::NonZeroExit;
    }
    let status = response["status"].as_str().unwrap_or_default();
    let is_teammate = status == "teammate_spawned";
    let report = response["content"].as_array().map(|blocks| {
        blocks.iter().filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n")
    });
    ToolResult::Ran(Response {
        agent_id: string(&response["agentId"]).or_else(|| string(&response["agent_id"])),
        in_background: is_teammate || status.ends_with("_launched"),
        is_teammate,
        model: string(&response["resolvedModel"]),
        report: report.or_else(|| (status == "completed").then(String::new)),
        tokens: response["totalTokens"].as_u64(),
        duration_ms: response["totalDurationMs"].as_u64(),
    })
}
