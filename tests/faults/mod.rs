//! Crashes, full disks, damage and input past the limits.

mod crashes;
mod damage;
mod disk;
mod isolation;
mod limits;
mod released_runs;
mod retention;
mod run_rows;
mod upgrade;
mod upkeep;

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

/// A number from the environment, by which a soak differs from an ordinary run.
fn setting(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |value| value.parse().expect(variable))
}

fn seeded() -> fastrand::Rng {
    let seed = setting("ORCHD_SEED", 8);
    println!("ORCHD_SEED={seed}");
    fastrand::Rng::with_seed(seed)
}

fn session_ids(sandbox: &Sandbox) -> Vec<String> {
    let listing = sandbox.call("session.list", json!({"limit": 1000}));
    let sessions = listing["sessions"].as_array().unwrap().iter();
    let mut ids: Vec<String> =
        sessions.map(|session| session["session_id"].as_str().unwrap().into()).collect();
    ids.sort();
    ids
}

/// The events of one foreground subagent, from the call to its result.
fn subagent_events(id: &str, task: &str, report: &str) -> [Value; 4] {
    let (call, agent) = (format!("call-{id}"), format!("agent-{id}"));
    let input = json!({"description": "task", "prompt": task, "subagent_type": "general-purpose"});
    let response =
        json!({"status": "completed", "agentId": agent, "content": [{"type": "text", "text": report}]});
    [
        json!({"hook_event_name": "PreToolUse", "tool_name": "Agent", "tool_use_id": call, "tool_input": input}),
        json!({"hook_event_name": "SubagentStart", "agent_id": agent, "agent_type": "general-purpose"}),
        json!({"hook_event_name": "SubagentStop", "agent_id": agent, "agent_type": "general-purpose", "last_assistant_message": report}),
        json!({"hook_event_name": "PostToolUse", "tool_name": "Agent", "tool_use_id": call, "tool_input": input, "tool_response": response}),
    ]
}

/// Starts a run of one step that a session drives, and returns its id.
fn start_run(sandbox: &Sandbox, session_id: &str, task: &str) -> String {
    let pipeline = "name: one\nsteps:\n  - id: work\n    agent: generalist\n    prompt: \"{{ task }}\"\n";
    sandbox.write(".claude/orchd/pipelines/one.yaml", pipeline);
    let start =
        json!({"cwd": sandbox.project, "pipeline": "one", "task": task, "driver": {"session": session_id}});
    sandbox.call("run.start", start)["run_id"].as_str().unwrap().into()
}
