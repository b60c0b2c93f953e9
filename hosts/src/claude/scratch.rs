//! Tells a project's own files in the host's folder from those that hooks and other tools leave there.

use super::paths::FOLDER;

/// What the host or orchd reads from that folder.
const AUTHORED: [&str; 9] = [
    "agents",
    "commands",
    "hooks",
    "orchd",
    "output-styles",
    "rules",
    "skills",
    "CLAUDE.md",
    "settings.json",
];

/// Whether a path in a checkout, such as `.claude/logs/tools.jsonl`, is a tool's state rather than source.
pub fn is_scratch(path: &str) -> bool {
    let mut below = path.split('/').skip_while(|part| *part != FOLDER).skip(1);
    below.next().is_some_and(|name| !AUTHORED.contains(&name))
}
