//! Where Claude Code keeps its files, and where orchd keeps a project's files beside them.

use std::env;
use std::path::{Path, PathBuf};

use super::{PROFILE, variables};

/// The host's folder in a project, and its usual one in the user's home.
pub const FOLDER: &str = ".claude";

/// A project's settings that are committed.
pub const SHARED_SETTINGS: &str = ".claude/settings.json";
/// A project's settings for this machine. They win over the shared ones.
pub const LOCAL_SETTINGS: &str = ".claude/settings.local.json";
/// In the user's folder.
pub const USER_SETTINGS: &str = "settings.json";

/// A project's MCP servers that are committed.
pub const SHARED_SERVERS: &str = ".mcp.json";
/// Holds the user's MCP servers, each project's private ones, and credentials.
pub const STATE_FILE: &str = ".claude.json";

/// The main file of rules, in a project and in the user's folder.
pub const RULES: &str = PROFILE.words.rules_file;
pub const PROJECT_RULES: [&str; 3] = [RULES, ".claude/CLAUDE.md", "CLAUDE.local.md"];
/// The host reads these only in a project that has none of those.
pub const FALLBACK_PROJECT_RULES: [&str; 2] = ["AGENTS.md", ".claude/AGENTS.md"];
/// In the host's folder, a project's or the user's. It reads every Markdown file below.
pub const RULES_FOLDER: &str = "rules";

pub const ORCHD_FOLDER: &str = ".claude/orchd";
pub const ORCHD_SETTINGS: &str = ".claude/orchd/config.toml";
pub const ORCHD_PIPELINES: &str = ".claude/orchd/pipelines";

/// What the host loads from Markdown files, in its own folders and in plugins.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Definitions {
    Agents,
    Skills,
    Commands,
}

impl Definitions {
    pub const ALL: [Self; 3] = [Self::Agents, Self::Skills, Self::Commands];

    pub fn folder_name(self) -> &'static str {
        match self {
            Self::Agents => "agents",
            Self::Skills => "skills",
            Self::Commands => "commands",
        }
    }

    /// How many levels of the folder hold definitions. A skill's own subfolders hold only its resources.
    pub fn depth(self) -> usize {
        match self {
            Self::Skills => 2,
            Self::Agents | Self::Commands => 8,
        }
    }

    /// Whether a Markdown file with this stem is one of them.
    pub fn includes(self, stem: &str) -> bool {
        match self {
            Self::Skills => stem.eq_ignore_ascii_case("skill"),
            Self::Agents | Self::Commands => true,
        }
    }
}

fn moved_user_dir() -> Option<PathBuf> {
    env::var_os(variables::CONFIG_DIR).filter(|dir| !dir.is_empty()).map(PathBuf::from)
}

/// The host's folder for the user: `$CLAUDE_CONFIG_DIR`, else `~/.claude`.
pub fn user_dir() -> Option<PathBuf> {
    moved_user_dir().or_else(|| Some(env::home_dir()?.join(FOLDER)))
}

/// The state file is beside the user's folder, or inside it when that was moved.
pub fn state_file(user_dir: &Path) -> PathBuf {
    if moved_user_dir().is_some() { user_dir.join(STATE_FILE) } else { user_dir.with_file_name(STATE_FILE) }
}
