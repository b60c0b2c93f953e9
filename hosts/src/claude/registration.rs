//! The entries by which Claude Code knows orchd: hooks, the MCP server, allow rules and slash commands.
//!
//! They start from the files of orchd's plugin, which the `orchd` binary embeds and passes in.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::settings::{HOOKS, program};

/// The host's name for one of orchd's MCP tools starts with this, outside the plugin.
pub const TOOL_PREFIX: &str = "mcp__orchd__";
/// The key in an MCP call's `_meta` that holds the id which the call also had in its hook event.
pub const CALL_ID_KEY: &str = "claudecode/toolUseId";

/// For each event in a plugin's hooks file, its one matcher group.
pub fn groups_in(hooks_file: &Value) -> Map<String, Value> {
    let events = hooks_file[HOOKS].as_object().into_iter().flatten();
    events.map(|(event, groups)| (event.clone(), groups[0].clone())).collect()
}

/// The handler in these groups, which is the same for every event.
pub fn handler_in(groups: &Map<String, Value>) -> &Value {
    &groups["Stop"][HOOKS][0]
}

/// Keeps the plugin's shell command, which is silent on a machine without orchd, under another name.
pub fn rename_handlers(groups: &mut Map<String, Value>, registration: &str) {
    for group in groups.values_mut() {
        let handler = &mut group[HOOKS][0];
        let command = handler["command"].as_str().unwrap_or_default();
        handler["command"] = json!(command.replace("orch-hook plugin", &format!("orch-hook {registration}")));
    }
}

/// Has the host run the hook's binary with no shell.
pub fn point_handlers_at(groups: &mut Map<String, Value>, binary: &str, registration: &str) {
    for group in groups.values_mut() {
        let handler = &mut group[HOOKS][0];
        handler["command"] = json!(binary);
        handler["args"] = json!([registration]);
    }
}

/// Whether a hook handler is orchd's, wherever its binary was at the time.
pub fn is_our_hook(handler: &Value) -> bool {
    let command = handler["command"].as_str().unwrap_or_default();
    let is_binary = program(handler).is_some_and(|program| Path::new(&program).ends_with("orch-hook"));
    is_binary || command.contains("if command -v orch-hook ")
}

/// Where orchd's server stands in a file of MCP servers. `project` is for one that is private to a project.
pub fn server_path(project: Option<&str>) -> Vec<&str> {
    match project {
        Some(project) => vec!["projects", project, "mcpServers", "orchd"],
        None => vec!["mcpServers", "orchd"],
    }
}

/// orchd's entry in a plugin's file of MCP servers.
pub fn server_in(servers_file: &Value) -> Value {
    servers_file["mcpServers"]["orchd"].clone()
}

pub fn server_at(binary: &str) -> Value {
    json!({"type": "stdio", "command": binary, "args": ["mcp"]})
}

/// Whether an MCP server is orchd's, wherever its binary was at the time.
pub fn is_our_server(server: &Value, of_plugin: &Value) -> bool {
    let is_binary = server["command"].as_str().is_some_and(|command| Path::new(command).ends_with("orchd"));
    (is_binary && server["args"] == json!(["mcp"])) || server["args"] == of_plugin["args"]
}

/// Where one of the plugin's command files goes in a folder of commands.
pub fn command_path(folder: &Path, file: &Path) -> PathBuf {
    if file == Path::new("orchestrator.md") {
        return folder.join(file);
    }
    // A subfolder gives the prefix that the plugin's name gives.
    folder.join(super::PLUGIN_NAME).join(file)
}
