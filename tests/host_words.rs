//! What is known of a host stays in `hosts/`.

use std::fs;
use std::path::Path;

use regex::Regex;

/// Products, files and variables; agent types and models; events; tools and their marks.
const HOST_WORDS: &str = r#"(?x)
    (?i: claude | codex )
    | (?i: general-purpose | workflow-subagent | team-lead | \b(haiku|sonnet|opus|fable)\b ) | ["`](Explore|Plan)["`]
    | \b( (Session(Start|End)) | Subagent(Start|Stop) | (Pre|Post)ToolUse\w* | PostToolBatch | UserPrompt\w+ | StopFailure )\b
    | \b( hook_event_name | hookSpecificOutput | updatedInput | additionalContext | systemMessage )\b
    | \b( Bash | MultiEdit | NotebookEdit | SendMessage | SubagentHandback | TodoWrite )\b
    | "(Agent|Task|Write|Edit)" | mcp__ | task-notification | teammate-message
    | \bgpt- | workspace-write | apply_patch | exec_command | AGENTS\.md | \b(thread|turn)\.(started|completed|failed)\b
"#;

/// The value `subagent_start` of `briefs.channel` is part of orchd's own settings.
const OWN_WORDS: &str = "Channel::SubagentStart";

fn find(words: &Regex, path: &Path, found: &mut Vec<String>) {
    if path.is_dir() {
        for entry in fs::read_dir(path).unwrap() {
            find(words, &entry.unwrap().path(), found);
        }
        return;
    }
    for (line, number) in fs::read_to_string(path).unwrap().lines().zip(1..) {
        if let Some(word) = words.find(&line.replace(OWN_WORDS, "")) {
            found.push(format!("{}:{number}: {}", path.display(), word.as_str()));
        }
    }
}

fn host_words_in(paths: &[&str]) -> Vec<String> {
    let (words, mut found) = (Regex::new(HOST_WORDS).unwrap(), Vec::new());
    for path in paths {
        find(&words, &Path::new(env!("CARGO_MANIFEST_DIR")).join(path), &mut found);
    }
    found
}

#[test]
fn policy_and_engine_hold_no_word_of_a_host() {
    let found = host_words_in(&[
        "daemon/src/policy",
        "daemon/src/engine",
        "daemon/builtin/messages",
        "proto/src/event.rs",
        "proto/src/profile.rs",
    ]);
    assert!(found.is_empty(), "take these from the host's profile or parser:\n{}", found.join("\n"));
}

#[test]
fn the_search_finds_the_words_where_they_belong() {
    let found = host_words_in(&["hosts/src/claude"]);
    for word in ["CLAUDE", "general-purpose", "SubagentStop", "Bash", "haiku", "updatedInput"] {
        assert!(found.iter().any(|line| line.ends_with(word)), "{word}");
    }
    let found = host_words_in(&["hosts/src/codex"]);
    for word in ["Codex", "gpt-", "workspace-write", "turn.completed"] {
        assert!(found.iter().any(|line| line.ends_with(word)), "{word}");
    }
}
