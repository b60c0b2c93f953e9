//! Holds a headless session to the limits in an agent's file.
//!
//! `--agent NAME` would not do: the host ignores a name that it does not know, as in a worktree that
//! lacks the file, and it ignores `maxTurns`. So the fields go on the command line.

use std::process::Command;

use serde_json::{Map, Value, json};

use crate::headless::AgentLimits;

const AGENT_NAME: &str = "orchd-step";
/// The host's own agent types that only read.
const READING_TYPES: [&str; 2] = ["Explore", "Plan"];
pub const EDITING_TOOLS: [&str; 4] = ["Write", "Edit", "MultiEdit", "NotebookEdit"];

pub fn add_arguments(command: &mut Command, limits: &AgentLimits) {
    let mut definition = Map::new();
    if let Some(tools) = tools(limits) {
        definition.insert("tools".into(), json!(tools));
    }
    let disallowed = disallowed_tools(limits);
    if !disallowed.is_empty() {
        definition.insert("disallowedTools".into(), json!(disallowed));
    }
    // Hooks and servers start programs, so the host does not take them from a plugin's agent either.
    let keys = if limits.is_trusted { ["memory", "hooks", "mcpServers"].as_slice() } else { &["memory"] };
    for key in keys {
        if let Some(value) = limits.fields.get(*key) {
            definition.insert((*key).to_owned(), value.clone());
        }
    }
    if !definition.is_empty() {
        // The brief holds the agent's own text, and an empty prompt keeps the host's.
        definition.insert("prompt".into(), json!(""));
        definition.insert("description".into(), json!("A step of a run"));
        command.arg(format!("--agents={}", json!({AGENT_NAME: definition})));
        command.arg(format!("--agent={AGENT_NAME}"));
    }
    for (key, flag) in [("maxTurns", "--max-turns"), ("effort", "--effort")] {
        match limits.fields.get(key) {
            Some(Value::String(word)) => _ = command.arg(format!("{flag}={word}")),
            Some(other) => _ = command.arg(format!("{flag}={other}")),
            None => {}
        }
    }
}

/// The agent's own mode counts only where it takes the right to edit away.
pub fn permission_mode<'a>(limits: &AgentLimits, of_run: &'a str) -> &'a str {
    if limits.fields.get("permissionMode").is_some_and(|mode| mode == "plan") { "plan" } else { of_run }
}

pub fn skills(limits: &AgentLimits) -> Vec<String> {
    limits.fields.get("skills").map(names).unwrap_or_default()
}

pub fn has_tool(limits: &AgentLimits, tool: &str) -> bool {
    let is_given = tools(limits).is_none_or(|tools| tools.iter().any(|given| name_of(given) == tool));
    is_given && !disallowed_tools(limits).iter().any(|taken| taken == tool)
}

/// Those that both the agent and the step give it. None stands for all.
pub fn tools(limits: &AgentLimits) -> Option<Vec<String>> {
    let own = limits.fields.get("tools").map(names).filter(|own| !own.iter().any(|tool| tool == "*"));
    match (own, &limits.step_tools) {
        (Some(mut own), Some(of_step)) => {
            own.retain(|tool| of_step.iter().any(|kept| name_of(kept) == name_of(tool)));
            Some(own)
        }
        (Some(own), None) => Some(own),
        (None, of_step) => of_step.clone(),
    }
}

pub fn disallowed_tools(limits: &AgentLimits) -> Vec<String> {
    let mut taken = limits.fields.get("disallowedTools").map(names).unwrap_or_default();
    if limits.fields.is_empty() && READING_TYPES.iter().any(|name| name.eq_ignore_ascii_case(&limits.name)) {
        taken.extend(EDITING_TOOLS.map(str::to_owned));
    }
    taken
}

/// The tool in `Bash(git diff:*)`.
fn name_of(entry: &str) -> &str {
    entry.split_once('(').map_or(entry, |(name, _)| name).trim()
}

/// The entries of a list, or of a text in which commas and spaces outside parentheses part them.
pub fn names(value: &Value) -> Vec<String> {
    let text = match value {
        Value::Array(entries) => return entries.iter().flat_map(names).collect(),
        Value::String(text) => text,
        _ => return Vec::new(),
    };
    let mut depth = 0_usize;
    let parts = text.split(|character: char| {
        match character {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && (character == ',' || character.is_whitespace())
    });
    parts.filter(|part| !part.is_empty()).map(str::to_owned).collect()
}
