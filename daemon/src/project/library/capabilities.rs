//! Skills, slash commands and orchd's own tools.

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

use orchd_proto::rpc::{Capability, CapabilityType, Source};
use serde::Deserialize;

use super::frontmatter::Document;
use super::sources::DefinitionFolder;
use crate::host::paths::Definitions;
use crate::policy::agent::GENERAL_CATEGORY;
use crate::project::text::stem;

#[derive(Deserialize)]
struct Own {
    capability: Vec<Capability>,
}

static OWN: LazyLock<Own> = LazyLock::new(|| {
    toml::from_str(include_str!("../../../builtin/capabilities.toml"))
        .expect("the built-in capabilities are valid")
});

/// A skill or a command, named as the host names it. Neither needs frontmatter.
pub fn parse(folder: &DefinitionFolder, path: &Path, text: &str) -> Capability {
    let document = Document::parse(text).unwrap_or_else(|_| Document::bare(text));
    let (kind, name) = if folder.holds == Definitions::Skills {
        let own_folder = path.parent().and_then(Path::file_name).unwrap_or_default().display().to_string();
        (CapabilityType::Skill, folder.qualify(&own_folder))
    } else {
        (CapabilityType::Command, format!("/{}", folder.qualify(&(folder.namespace(path) + &stem(path)))))
    };
    Capability {
        name,
        kind,
        category: document
            .word("category")
            .map_or(GENERAL_CATEGORY.into(), |category| category.to_lowercase()),
        description: document.description().unwrap_or_else(|| document.opening()),
        path: path.display().to_string(),
        keywords: Vec::new(),
    }
}

/// Adds orchd's own, and keeps the first of each name. Its own come first, since `orchd init` and the plugin
/// install the same commands as files.
pub fn with_own(found: Vec<(Capability, Source)>) -> Vec<(Capability, Source)> {
    let own = OWN.capability.iter().map(|own| {
        (
            Capability {
                path: format!("builtin:{}", own.name),
                category: "orchestration".into(),
                ..own.clone()
            },
            Source::Builtin,
        )
    });
    let mut seen = HashSet::new();
    own.chain(found)
        .filter(|(capability, _)| seen.insert((capability.kind, capability.name.clone())))
        .collect()
}
