//! Writes Claude Code's permission rules, and the settings that carry them.

use std::path::Path;

use serde_json::{Value, json};

use super::agent;
use crate::headless::Permissions;

const KEYWORDS: [&str; 9] = ["for", "while", "until", "if", "case", "select", "function", "eval", "!"];
/// The redirections that the host lets pass.
const HARMLESS_REDIRECTS: [&str; 5] = ["2>&1", "2>/dev/null", "2> /dev/null", ">/dev/null", "> /dev/null"];

pub fn for_reading(file: &Path) -> String {
    // A second slash marks the path as absolute.
    format!("Read(/{})", escaped(&file.display().to_string()))
}

/// The rule for exactly this command. With more arguments, `make` would also be `make deploy`.
pub fn for_command(command: &str) -> String {
    format!("Bash({})", command.trim())
}

fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\").replace('(', "\\(").replace(')', "\\)")
}

/// Whether a rule can allow this command and nothing else. In a rule, `*` would match any text, and
/// parentheses and backslashes are syntax.
fn takes_a_rule(command: &str) -> bool {
    !command.contains(['*', '>', '(', ')', '\\', '\n'])
        && simple_commands(command).is_some_and(|commands| commands.len() == 1)
}

/// Whether the rule survives `--allowedTools`, which splits at commas and spaces after the first `)`.
pub fn fits_a_flag(rule: &str) -> bool {
    rule.matches('(').count() <= 1 || agent::names(&json!(rule)).len() > 1
}

/// The value of `--settings`, if one is needed.
pub fn settings(permissions: &Permissions) -> Option<Value> {
    let mut settings = json!({});
    let (by_rule, by_hook): (Vec<_>, Vec<_>) =
        permissions.commands.iter().map(|command| command.trim()).partition(|command| takes_a_rule(command));
    let mut allowed: Vec<_> = permissions.rules.iter().filter(|rule| !fits_a_flag(rule)).cloned().collect();
    allowed.extend(by_rule.into_iter().map(for_command));
    allowed.extend(permissions.readable_files.iter().map(|file| for_reading(file)));
    if !allowed.is_empty() {
        settings["permissions"] = json!({"allow": allowed});
    }
    if !by_hook.is_empty() {
        let hook = json!({"type": "command", "command": allowing_hook(&by_hook)});
        settings["hooks"] = json!({"PermissionRequest": [{"matcher": "Bash", "hooks": [hook]}]});
    }
    if permissions.sandbox {
        settings["sandbox"] = sandbox();
    }
    if settings == json!({}) { None } else { Some(settings) }
}

pub fn sandbox() -> Value {
    json!({
        "enabled": true,
        "autoAllowBashIfSandboxed": true,
        "allowUnsandboxedCommands": false,
        "failIfUnavailable": true,
    })
}

/// A hook that says yes to exactly these commands. No rule allows a subshell or a variable, so the host
/// asks about them. It does not ask about what a deny rule or another hook refuses.
fn allowing_hook(commands: &[&str]) -> String {
    let quoted = |text: String| format!("'{}'", text.replace('\'', r"'\''"));
    let mut script = "if grep -qF".to_owned();
    for command in commands {
        // Inside a JSON string these quotation marks would be escaped, so no other command can match.
        script += &format!(" -e {}", quoted(format!(r#""tool_input":{{"command":{}"#, json!(command))));
    }
    let decision = json!({"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}});
    format!("{script}; then echo {}; fi", quoted(json!({"hookSpecificOutput": decision}).to_string()))
}

/// Whether these permissions are known to allow the command. The host's own settings may allow more.
pub fn allow_command(permissions: &Permissions, command: &str) -> bool {
    if permissions.sandbox || permissions.mode == "bypassPermissions" {
        return true;
    }
    if permissions.commands.iter().any(|allowed| allowed.trim() == command.trim()) {
        return true;
    }
    let rules = agent::names(&json!(permissions.rules));
    rules.iter().any(|rule| {
        let Some(pattern) = rule.strip_prefix("Bash(").and_then(|rest| rest.strip_suffix(')')) else {
            return rule == "Bash";
        };
        match pattern.strip_suffix(":*").or_else(|| pattern.strip_suffix(" *")) {
            Some(start) => {
                command.strip_prefix(start).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
            }
            None => pattern == command || pattern == "*",
        }
    })
}

/// Narrow rules that would have allowed a call. There are none for a script that no rule can allow.
pub fn for_refused_call(tool: &str, input: &Value) -> Vec<String> {
    let path = input["file_path"].as_str().filter(|path| path.starts_with('/'));
    match (tool, input["command"].as_str(), path) {
        ("Bash", Some(script), _) => for_refused_script(script).unwrap_or_default(),
        ("Read", _, Some(path)) => vec![for_reading(Path::new(path))],
        ("Write" | "Edit", _, Some(path)) => vec![format!("Edit(/{})", escaped(path))],
        _ => vec![tool.to_owned()],
    }
}

/// The host judges each command of a list or a pipe by itself.
fn for_refused_script(script: &str) -> Option<Vec<String>> {
    let is_name = |word: &&str| {
        !word.starts_with('-') && word.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c))
    };
    let mut rules = Vec::new();
    for command in simple_commands(script)? {
        let start: Vec<_> = command.split_whitespace().take(2).take_while(is_name).collect();
        if start.len() == 2 {
            rules.push(format!("Bash({}:*)", start.join(" ")));
        } else if start.len() == 1 && takes_a_rule(command.trim()) {
            // A rule for the program alone, such as `bash` or `git`, would allow almost anything.
            rules.push(for_command(&command));
        } else {
            return None;
        }
    }
    Some(rules)
}

/// The commands of a list or a pipe. None if the script has anything that the host will not match to a
/// rule: an expansion, a group, a loop, an assignment or a redirection.
fn simple_commands(script: &str) -> Option<Vec<String>> {
    let script = HARMLESS_REDIRECTS.iter().fold(script.to_owned(), |script, part| script.replace(part, ""));
    let mut commands = Vec::new();
    let (mut current, mut quote) = (String::new(), None);
    let mut characters = script.chars();
    while let Some(character) = characters.next() {
        match (quote, character) {
            (Some(open), _) if open == character => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => {
                current.extend([character, characters.next()?]);
                continue;
            }
            (_, '$' | '`') | (None, '(' | ')' | '{' | '}' | '<' | '>') => return None,
            (None, '\'' | '"') => quote = Some(character),
            (None, ';' | '&' | '|' | '\n') => {
                commands.push(std::mem::take(&mut current));
                continue;
            }
            _ => {}
        }
        current.push(character);
    }
    commands.push(current);
    commands.retain(|command| !command.trim().is_empty());
    let mut programs = commands.iter().filter_map(|command| command.split_whitespace().next());
    if quote.is_some() || programs.any(|program| KEYWORDS.contains(&program) || program.contains('=')) {
        return None;
    }
    Some(commands)
}
