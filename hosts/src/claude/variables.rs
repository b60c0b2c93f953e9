//! Claude Code's environment variables.

/// The host's process id, which it gives to hooks.
pub const PID: &str = "CLAUDE_PID";
/// The folder in which the host was started, which it gives to hooks.
pub const PROJECT_DIR: &str = "CLAUDE_PROJECT_DIR";
/// The conversation's id, which it gives to the Bash tool and to MCP servers.
pub const SESSION_ID: &str = "CLAUDE_CODE_SESSION_ID";
/// The user sets this to move the host's own folder.
pub const CONFIG_DIR: &str = "CLAUDE_CONFIG_DIR";
/// The host sets this for a command that runs in its sandbox.
pub const SANDBOX: &str = "SANDBOX_RUNTIME";
