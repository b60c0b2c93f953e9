//! Conversations in the real Claude Code, after a real `orchd init`.

mod briefs;
mod driving;
mod guidance;
mod handoffs;
mod loops;
mod reports;
mod runs;

use serde_json::{Value, json};

use crate::lab::{Lab, Turn, spawn};

const ACCEPT_EDITS: [&str; 2] = ["--permission-mode", "acceptEdits"];

fn lab() -> Lab {
    let lab = Lab::new();
    lab.orchd(&["init"]);
    lab
}

fn foreground(subagent_type: &str, prompt: &str) -> Turn {
    spawn(json!({"subagent_type": subagent_type, "prompt": prompt, "run_in_background": false}))
}

fn background(subagent_type: &str, prompt: &str) -> Turn {
    spawn(json!({"subagent_type": subagent_type, "prompt": prompt}))
}

/// The session that was last active.
fn session(lab: &Lab) -> Value {
    lab.session(lab.call("session.list", json!({}))["sessions"][0]["session_id"].as_str().unwrap())
}

fn handoffs(lab: &Lab) -> Value {
    lab.call("handoff.list", json!({}))["handoffs"].take()
}
