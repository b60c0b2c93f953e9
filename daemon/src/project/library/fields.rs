//! The header of an agent's file, from which a worker's host takes that agent's limits.

use std::io;
use std::path::Path;

use orchd_proto::rpc::{AgentEntry, Source};
use serde_json::{Map, Value};

use super::frontmatter::Document;
use crate::project::text::read_prose;

const MAX_FILE_BYTES: u64 = 1 << 20;

/// The fields, in the host's own words. A file that cannot be read is an error, since it may hold limits.
pub fn agent_fields(agent: &AgentEntry) -> io::Result<Map<String, Value>> {
    if matches!(agent.source, Source::Builtin | Source::Registered) {
        return Ok(Map::new());
    }
    let text = read_prose(Path::new(&agent.path), MAX_FILE_BYTES)?;
    Ok(Document::parse(&text).map(|document| document.values()).unwrap_or_default())
}
