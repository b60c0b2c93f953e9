//! Which files in `.claude/agents` the host loads. It is stricter than orchd, and says nothing about the
//! files that it skips. tests/files/host.rs holds these rules to the real host.

use std::path::Path;

/// The fields that the host reads from agents, skills and commands, beside `name`, `description` and `model`.
pub const OTHER_KEYS: &str = "tools disallowedTools allowed-tools permissionMode maxTurns skills mcpServers hooks \
    memory background effort isolation color initialPrompt argument-hint disable-model-invocation user-invocable \
    when_to_use";

/// The tools that an agent's header gives it.
pub struct Tools {
    allowed: Option<String>,
    disallowed: Option<String>,
}

impl Tools {
    /// `field` gives a field's value, with commas between a list's items.
    pub fn of(field: impl Fn(&str) -> Option<String>) -> Self {
        Self { allowed: field("tools"), disallowed: field("disallowedTools") }
    }

    pub fn can_write(&self) -> bool {
        self.has("Write") || self.has("Edit")
    }

    pub fn can_run_commands(&self) -> bool {
        self.has(super::PROFILE.words.shell_tool)
    }

    fn has(&self, tool: &str) -> bool {
        // `Bash(git:*)` among the tools gives the tool, and among the disallowed ones it does not take it away.
        let gives = |entry: &str| entry == "*" || entry.split('(').next() == Some(tool);
        self.allowed.as_ref().is_none_or(|list| list.split([',', ' ']).any(gives))
            && !self.disallowed.as_ref().is_some_and(|list| list.split([',', ' ']).any(|entry| entry == tool))
    }
}

/// Why the host skips an agent's file.
#[derive(Debug, PartialEq, Eq)]
pub enum Objection {
    /// The name does not end in `.md`, in lower case.
    Extension,
    /// The frontmatter is not on line 1.
    LateHeader,
    MissingKey(&'static str),
    InvalidYaml,
}

/// `header` is the frontmatter, if it is on line 1. The caller's parser answers the two questions: whether a
/// key has a value, and whether a text is a YAML map when the last of two equal keys wins.
pub fn objection(
    path: &Path,
    header: Option<&str>,
    has_value: impl Fn(&str) -> bool,
    is_yaml: impl Fn(&str) -> bool,
) -> Option<Objection> {
    if path.extension().is_some_and(|extension| extension != "md") {
        return Some(Objection::Extension);
    }
    let Some(header) = header else { return Some(Objection::LateHeader) };
    for key in ["name", "description"] {
        // The host reads keys in lower case only.
        let is_written = header.lines().any(|line| key_of(line) == Some(key));
        if !is_written || !has_value(key) {
            return Some(Objection::MissingKey(key));
        }
    }
    if header.lines().all(is_plain_field) || is_yaml(header) || is_yaml(&repaired(header)) {
        return None;
    }
    Some(Objection::InvalidYaml)
}

fn key_of(line: &str) -> Option<&str> {
    Some(line.split_once(':')?.0.trim_end().trim_matches(['"', '\'']))
}

fn field(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.split_once(": ")?;
    let is_key =
        !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_alphabetic() || b"-_".contains(&byte));
    is_key.then_some((key, value.trim()))
}

/// Most headers have only such lines, and so need no parser.
fn is_plain_field(line: &str) -> bool {
    field(line).is_some_and(|(_, value)| !value.starts_with(['"', '\'']))
}

/// The host's second try: it quotes each unquoted value that holds YAML's punctuation, to the line's end.
fn repaired(header: &str) -> String {
    let needs_quotes = |value: &str| {
        let is_quoted = ['"', '\''].iter().any(|quote| value.starts_with(*quote) && value.ends_with(*quote));
        !is_quoted && (value.contains(": ") || value.contains(|letter| "{}[]*&#!|>%@`".contains(letter)))
    };
    let repair = |line: &str| match field(line) {
        Some((key, value)) if needs_quotes(value) => format!("{key}: \"quoted\"\n"),
        _ => format!("{line}\n"),
    };
    header.lines().map(repair).collect()
}
