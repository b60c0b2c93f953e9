//! An agent's definition.

use orchd_proto::rpc::{AgentEntry, Source};
use serde_json::{Map, Value};

/// The role of a spawn that no specialist matches.
pub const GENERALIST: &str = "generalist";
/// The category of an agent that names none.
pub const GENERAL_CATEGORY: &str = "general";

#[derive(Debug, Clone)]
pub struct Agent {
    /// A plugin's agent is `plugin:name`.
    pub name: String,
    pub description: String,
    pub category: String,
    pub model: Option<String>,
    /// The file, or `builtin:NAME`.
    pub path: String,
    pub source: Source,
    /// The text after the frontmatter, with line feeds as line ends.
    pub body: String,
    /// The fields of its header that limit what it may do.
    pub limits: Map<String, Value>,
}

impl Agent {
    /// Whether the host can spawn it by name, and then gives it its definition.
    pub fn is_native(&self) -> bool {
        matches!(self.source, Source::Project | Source::User | Source::Plugin)
    }

    pub fn entry(&self) -> AgentEntry {
        AgentEntry {
            name: self.name.clone(),
            description: self.description.clone(),
            path: self.path.clone(),
            source: self.source,
            category: self.category.clone(),
            model: self.model.clone(),
        }
    }
}
