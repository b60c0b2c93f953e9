//! Holds Codex to an agent's limits, which are written with the names of Claude Code's tools.

use orchd_proto::pipeline::Step;
use serde_json::{Value, json};

use crate::claude::headless::agent;
use crate::headless::{AgentLimits, Permissions};
use crate::values::{items, text};

/// Apps and plugins bring tools that act outside the sandbox.
pub const WITHOUT_EXTENSIONS: [&str; 2] = ["--disable=apps", "--disable=plugins"];
const SERVER_PREFIX: &str = "mcp__";
const EDITING_TOOLS: [&str; 2] = ["Write", "Edit"];
const ACCEPT_EDITS: &str = "acceptEdits";

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Access {
    pub may_edit: bool,
    /// Codex reads files only through its shell.
    pub has_shell: bool,
}

impl Access {
    /// The most that any run can give the agent.
    pub fn widest(limits: &AgentLimits) -> Self {
        Self::of(limits, &Permissions { mode: ACCEPT_EDITS.to_owned(), ..Permissions::default() })
    }

    pub fn of(limits: &AgentLimits, permissions: &Permissions) -> Self {
        let allows_edits = match agent::permission_mode(limits, &permissions.mode) {
            "plan" => false,
            ACCEPT_EDITS | "auto" | "bypassPermissions" => true,
            // A rule for some paths does not count, since the sandbox would open the whole folder.
            _ => agent::names(&json!(permissions.rules)).iter().any(|rule| EDITING_TOOLS.contains(&&**rule)),
        };
        Self {
            may_edit: allows_edits && has_any(limits, &EDITING_TOOLS),
            has_shell: has_any(limits, &["Bash", "Read", "Grep", "Glob"]),
        }
    }
}

fn has_any(limits: &AgentLimits, tools: &[&str]) -> bool {
    tools.iter().any(|tool| agent::has_tool(limits, tool))
}

pub fn objection(step: &Step, limits: &AgentLimits) -> Option<(&'static str, String)> {
    let name = &limits.name;
    if step.command.is_some() {
        return Some(("command", "Codex has no slash commands".to_owned()));
    }
    if limits.fields.contains_key("maxTurns") {
        return Some(("agent", format!("Codex cannot keep the `maxTurns` of {name}")));
    }
    if limits.is_trusted && limits.fields.contains_key("hooks") {
        return Some(("agent", format!("Codex cannot run the `hooks` of {name}")));
    }
    if let Some(rule) = agent::disallowed_tools(limits).iter().find(|entry| entry.contains('(')) {
        return Some(("agent", format!("Codex cannot keep `{rule}` in the `disallowedTools` of {name}")));
    }
    let access = Access::widest(limits);
    if access.may_edit && access.has_shell && !agent::has_tool(limits, "Bash") {
        let key = if step.tools.is_some() { "tools" } else { "agent" };
        let reason =
            "Codex cannot keep `tools` that edit but have no `Bash`, since it reads through its shell";
        return Some((key, reason.to_owned()));
    }
    None
}

/// Whether the agent must go without some of the user's MCP servers, which no sandbox holds.
pub fn narrows_servers(limits: &AgentLimits) -> bool {
    agent::tools(limits).is_some()
        || agent::disallowed_tools(limits).iter().any(|tool| tool.starts_with(SERVER_PREFIX))
}

/// `servers` is what `codex mcp list --json` printed.
pub fn flags(access: Access, limits: &AgentLimits, servers: &str) -> Vec<String> {
    let mut flags = Vec::new();
    if !access.has_shell {
        flags.extend(["--disable=shell_tool", "--disable=view_image"]);
    }
    if !agent::has_tool(limits, "WebSearch") {
        flags.push(r#"--config=web_search="disabled""#);
    }
    if narrows_servers(limits) {
        flags.extend(WITHOUT_EXTENSIONS);
    }
    let mut flags: Vec<_> = flags.into_iter().map(str::to_owned).collect();
    flags.extend(effort(limits).map(|effort| format!(r#"--config=model_reasoning_effort="{effort}""#)));

    let servers: Value = serde_json::from_str(servers).unwrap_or_default();
    let tables: Vec<_> = items(&servers).filter_map(|it| server_table(text(&it["name"]), limits)).collect();
    if !tables.is_empty() {
        flags.push(format!("--config=mcp_servers={{{}}}", tables.join(",")));
    }
    flags
}

/// Not every model takes a level above `high`.
fn effort(limits: &AgentLimits) -> Option<&'static str> {
    match limits.fields.get("effort")?.as_str()? {
        "low" => Some("low"),
        "medium" => Some("medium"),
        "high" | "xhigh" | "max" => Some("high"),
        _ => None,
    }
}

/// The TOML that narrows one server. None leaves it as the user has set it up.
fn server_table(server: &str, limits: &AgentLimits) -> Option<String> {
    let whole = format!("{SERVER_PREFIX}{server}");
    let tools_among = |entries: Vec<String>| -> Vec<String> {
        let tool_in = |entry: &String| match entry.strip_prefix(&whole)? {
            "" => Some("*".to_owned()),
            rest => rest.strip_prefix("__").map(str::to_owned),
        };
        entries.iter().filter_map(tool_in).collect()
    };
    let loses_any = !tools_among(agent::disallowed_tools(limits)).is_empty();
    let setting = match agent::tools(limits).map(tools_among) {
        _ if loses_any => "enabled=false".to_owned(),
        Some(given) if given.is_empty() => "enabled=false".to_owned(),
        Some(given) if !given.iter().any(|tool| tool == "*") => format!("enabled_tools={}", json!(given)),
        Some(_) | None => return None,
    };
    Some(format!("{}={{{setting}}}", json!(server)))
}
