//! What orchd registers: the plugin's own files, adapted to a scope.

use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use orchd_hosts::claude::registration;
use serde_json::{Map, Value};

use super::binaries;
use super::scope_files::{Scope, utf8};

const HOOKS: &str = include_str!("../../plugin/hooks/hooks.json");
const MCP: &str = include_str!("../../plugin/.mcp.json");
static COMMANDS: Dir = include_dir!("$CARGO_MANIFEST_DIR/plugin/commands");

/// A comment in a command's frontmatter, by which orchd knows the file for its own.
pub const COMMAND_MARK: &str = "# Managed by `orchd init`. Delete this line to keep your edits.";

const READ_ONLY_TOOLS: [&str; 5] = ["decide_spawn", "find_agent", "build_prompt", "run_status", "read_notes"];

/// For each event, the plugin's first matcher group. A further one is for the plugin alone.
pub fn events() -> Map<String, Value> {
    registration::groups_in(&serde_json::from_str(HOOKS).expect("the embedded hooks are JSON"))
}

/// The same for a scope. A shared file keeps the guarded shell command; a private one needs no shell.
pub fn events_for(scope: Scope) -> anyhow::Result<Map<String, Value>> {
    let hook = binaries::path("orch-hook")?;
    let mut events = events();
    match scope {
        Scope::Project => registration::rename_handlers(&mut events, scope.name()),
        Scope::Local | Scope::User => {
            registration::point_handlers_at(&mut events, utf8(&hook)?, scope.name())
        }
    }
    Ok(events)
}

pub fn server_for(scope: Scope) -> anyhow::Result<Value> {
    match scope {
        Scope::Project => Ok(portable_server()),
        Scope::Local | Scope::User => Ok(registration::server_at(utf8(&binaries::path("orchd")?)?)),
    }
}

fn portable_server() -> Value {
    registration::server_in(&serde_json::from_str(MCP).expect("the embedded server is JSON"))
}

pub fn is_our_server(server: &Value) -> bool {
    registration::is_our_server(server, &portable_server())
}

pub fn allow_rules() -> impl Iterator<Item = String> {
    READ_ONLY_TOOLS.iter().map(|tool| format!("{}{tool}", registration::TOOL_PREFIX))
}

/// Each slash command's file under `folder`, and its text.
pub fn commands(folder: &Path) -> impl Iterator<Item = (PathBuf, String)> {
    COMMANDS.files().map(move |file| {
        let text = file.contents_utf8().expect("the embedded commands are UTF-8");
        (
            registration::command_path(folder, file.path()),
            text.replacen('\n', &format!("\n{COMMAND_MARK}\n"), 1),
        )
    })
}
