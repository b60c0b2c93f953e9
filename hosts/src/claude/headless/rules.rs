//! Writes Claude Code's permission rules.

use std::path::Path;

use serde_json::Value;

pub fn for_reading(file: &Path) -> String {
    // A second slash marks the path as absolute.
    format!("Read(/{})", file.display())
}

pub fn for_command(command: &str) -> String {
    if command.contains(['&', '|', ';', '\n']) {
        return format!("Bash({})", command.trim());
    }
    // A simple command may get more arguments, such as the name of one test.
    format!("Bash({}:*)", command.trim())
}

/// Narrow rules that would have allowed a call.
pub fn for_refused_call(tool: &str, input: &Value) -> Vec<String> {
    let path = input["file_path"].as_str().filter(|path| path.starts_with('/'));
    match (tool, input["command"].as_str(), path) {
        ("Bash", Some(script), _) => for_refused_script(script),
        ("Read", _, Some(path)) => vec![for_reading(Path::new(path))],
        ("Write" | "Edit", _, Some(path)) => vec![format!("Edit(/{path})")],
        _ => vec![tool.to_owned()],
    }
}

fn for_refused_script(script: &str) -> Vec<String> {
    let is_name = |word: &&str| {
        !word.starts_with('-') && word.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c))
    };
    let first_line = script.lines().next().unwrap_or_default();
    let mut rules = Vec::new();
    // The host judges each command of a list or a pipe by itself.
    for command in first_line.split("&&").flat_map(|part| part.split([';', '|'])) {
        let start: Vec<_> = command.split_whitespace().take(2).take_while(is_name).collect();
        if !start.is_empty() {
            rules.push(format!("Bash({}:*)", start.join(" ")));
        }
    }
    if rules.is_empty() {
        rules.push(format!("Bash({first_line})"));
    }
    rules
}
