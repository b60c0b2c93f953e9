//! The query verbs and the MCP server. State is made through the hook and the RPC API.

mod api;
mod catalog;
mod commands;
mod config;
mod export;
mod history;
mod listings;
mod mcp;
mod mcp_host;
mod notes;
mod pipelines;
mod runs;
mod search;
mod states;

use serde_json::{Value, json};

use crate::check::{assert_holds, column};
use crate::sandbox::Sandbox;

/// A verb's `--json` result.
#[track_caller]
fn query(sandbox: &Sandbox, args: &[&str]) -> Value {
    serde_json::from_str(&sandbox.orchd(&[args, &["--json"]].concat())).unwrap()
}

/// The first line that starts with `start`, with single spaces between its words.
#[track_caller]
fn row(text: &str, start: &str) -> String {
    let line = text.lines().find(|line| line.trim_start().starts_with(start));
    let line = line.unwrap_or_else(|| panic!("no line starts with {start:?} in:\n{text}"));
    line.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn open_session(sandbox: &Sandbox, session: &str) {
    sandbox.hook(json!({"hook_event_name": "SessionStart", "source": "startup", "session_id": session}));
}

/// Plays a foreground subagent from call to report, and returns the prompt that it ran with.
fn delegate(sandbox: &Sandbox, session: &str, agent_id: &str, prompt: &str, report: &str) -> String {
    let send = |event: &str, mut payload: Value| {
        payload["hook_event_name"] = json!(event);
        payload["session_id"] = json!(session);
        sandbox.hook(payload)
    };
    let mut call = json!({
        "tool_name": "Agent",
        "tool_use_id": format!("call-{agent_id}"),
        "tool_input": {"description": "work", "prompt": prompt, "run_in_background": false},
    });
    let rewritten = send("PreToolUse", call.clone())["hookSpecificOutput"]["updatedInput"].clone();
    if !rewritten.is_null() {
        call["tool_input"] = rewritten;
    }
    let mut agent = json!({"agent_id": agent_id, "agent_type": "general-purpose"});
    send("SubagentStart", agent.clone());
    agent["last_assistant_message"] = json!(report);
    send("SubagentStop", agent);
    call["tool_response"] = json!({
        "status": "completed",
        "agentId": agent_id,
        "content": [{"type": "text", "text": report}],
        "totalTokens": 1200,
        "totalDurationMs": 65_000,
    });
    send("PostToolUse", call.clone());
    call["tool_input"]["prompt"].as_str().unwrap().to_owned()
}

/// Starts a run of a pipeline, and returns its id.
fn start_run(sandbox: &Sandbox, pipeline: &str, driver: Value) -> String {
    let start =
        json!({"cwd": sandbox.project, "pipeline": pipeline, "task": "ship the cart", "driver": driver});
    sandbox.call("run.start", start)["run_id"].as_str().unwrap().to_owned()
}
