//! The parts of Claude Code's settings files that concern hooks and permissions.

use std::process::Command;

use regex::Regex;
use serde_json::Value;

/// The key of the object that lists each event's groups, and of the array in a group that lists its handlers.
pub const HOOKS: &str = "hooks";
/// The key of the variables that the host sets for every hook.
pub const ENV: &str = "env";
pub const DISABLE_ALL_HOOKS: &str = "disableAllHooks";
/// Where a settings file lists the calls that need no permission.
pub const ALLOW_RULES: [&str; 2] = ["permissions", "allow"];

/// One handler in a `hooks` object.
pub struct HookEntry<'hooks> {
    pub event: &'hooks str,
    pub group: &'hooks Value,
    pub handler: &'hooks Value,
    pub group_index: usize,
    pub handler_index: usize,
}

pub fn hook_entries(hooks: &Value) -> Vec<HookEntry<'_>> {
    let mut entries = Vec::new();
    for (event, groups) in hooks.as_object().into_iter().flatten() {
        for (group_index, group) in groups.as_array().into_iter().flatten().enumerate() {
            for (handler_index, handler) in group[HOOKS].as_array().into_iter().flatten().enumerate() {
                entries.push(HookEntry { event, group, handler, group_index, handler_index });
            }
        }
    }
    entries
}

impl HookEntry<'_> {
    /// Whether the host lets it rewrite a spawn. Of two hooks that do, the slower one wins.
    pub fn may_rewrite_spawns(&self) -> bool {
        self.event == "PreToolUse"
            && self.handler["async"] != true
            && matches_spawns(self.group["matcher"].as_str().unwrap_or_default())
    }

    /// Whether it gets the same calls as that group.
    pub fn has_matcher_of(&self, group: &Value) -> bool {
        self.group["matcher"] == group["matcher"]
    }

    /// The command that it runs, or the address that it posts to.
    pub fn target(&self) -> Option<&str> {
        self.handler["command"].as_str().or(self.handler["url"].as_str())
    }
}

/// The host takes plain words for a list of names, and anything else for a pattern.
fn matches_spawns(matcher: &str) -> bool {
    let is_list = matcher.chars().all(|letter| letter.is_alphanumeric() || "_-|, ".contains(letter));
    ["Agent", "Task"].into_iter().any(|tool| match matcher {
        "" | "*" => true,
        names if is_list => names.split(['|', ',']).any(|name| name.trim() == tool),
        pattern => Regex::new(pattern).ok().is_none_or(|pattern| pattern.is_match(tool)),
    })
}

/// The keys of a handler or of an MCP server that say what it runs.
pub const COMMAND_KEYS: [&str; 2] = ["command", "args"];

/// The host gives a handler's command to a shell unless the handler has `args`.
pub fn runs_in_shell(handler: &Value) -> bool {
    !handler["args"].is_array()
}

/// What a handler or an MCP server runs. A shell command counts only if it is a program with at most one argument.
pub fn program(entry: &Value) -> Option<String> {
    let command = entry["command"].as_str()?;
    if !runs_in_shell(entry) {
        return Some(command.to_owned());
    }
    shlex::split(command).filter(|words| words.len() <= 2)?.into_iter().next()
}

/// The process that the host would start for a handler.
pub fn process_for(handler: &Value) -> Command {
    let written = handler["command"].as_str().unwrap_or_default();
    let (program, args) = match handler["args"].as_array() {
        Some(args) => (written, args.iter().filter_map(Value::as_str).collect()),
        None => ("/bin/sh", vec!["-c", written]),
    };
    let mut command = Command::new(program);
    command.args(args);
    command
}
