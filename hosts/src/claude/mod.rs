//! Claude Code.

pub mod agent_file;
pub mod headless;
pub mod hook;
pub mod paths;
pub mod plugins;
mod profile;
pub mod registration;
pub mod scratch;
pub mod settings;
pub mod stand_in;
pub mod transcript;
pub mod variables;
pub mod version;

pub use profile::PROFILE;

pub const NAME: &str = "Claude Code";
/// What people call its main agent.
pub const MODEL_NAME: &str = "Claude";
pub const PROGRAM: &str = "claude";

/// The host puts this and a colon before each of orchd's slash commands.
const PLUGIN_NAME: &str = "orch";
