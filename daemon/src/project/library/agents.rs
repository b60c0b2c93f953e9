//! Turns agent files into one agent for each name.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use orchd_proto::rpc::{Problem, Source};

use super::frontmatter::{Document, NoHeader};
use super::host_format;
use super::sources::DefinitionFolder;
use crate::host;
use crate::policy::agent::{Agent, GENERAL_CATEGORY};
use crate::project::problem;
use crate::project::text::stem;

static ROLES: Dir = include_dir!("$CARGO_MANIFEST_DIR/builtin/roles");
const MAX_NAME_CHARS: usize = 200;
/// Files that sit beside agents in their repositories.
const DOCUMENTS: [&str; 5] = ["readme", "changelog", "contributing", "license", "agents"];

#[derive(Default)]
pub struct AgentsByName {
    /// By name in lower case, each with the folder that it was found under.
    agents: BTreeMap<String, (Agent, PathBuf)>,
    pub text_bytes: usize,
}

impl AgentsByName {
    /// Files must come in order of precedence.
    pub fn add_file(
        &mut self,
        folder: &DefinitionFolder,
        path: &Path,
        text: &str,
        problems: &mut Vec<Problem>,
    ) {
        let mut report = |message: String| problems.push(problem(path, None, message));
        let document = match document(folder, path, text) {
            Ok(document) => document,
            Err(message) => return report(message.into()),
        };
        let mut agent = agent(&document, path, folder.source);
        if agent.name.chars().count() > MAX_NAME_CHARS {
            return report(format!("has a name of more than {MAX_NAME_CHARS} characters"));
        }
        if folder.plugin.is_some() {
            agent.name = folder.qualify(&(folder.namespace(path) + &agent.name));
        } else if agent.is_native()
            && let Some(objection) = host_format::objection(&document, path)
        {
            report(format!(
                "orchd briefs with `{}`, but {} cannot spawn it by name: {objection}",
                agent.name,
                host::NAME
            ));
            agent.source = Source::Folder;
        }
        match self.agents.get(&agent.name.to_lowercase()) {
            Some((first, under)) if *under == folder.path => {
                report(format!("is left out: {} already defines the agent `{}`", first.path, first.name));
            }
            // Overriding another folder's agent is what the order of folders is for.
            Some(_) => {}
            None => {
                self.text_bytes += text.len();
                self.agents.insert(agent.name.to_lowercase(), (agent, folder.path.clone()));
            }
        }
    }

    pub fn with_built_in_roles(mut self) -> Vec<Agent> {
        for file in ROLES.files() {
            let Some(Ok(document)) = file.contents_utf8().map(Document::parse) else { continue };
            let mut role = agent(&document, file.path(), Source::Builtin);
            role.path = format!("builtin:{}", role.name);
            match self.agents.get_mut(&role.name) {
                Some((own, _)) if own.category.is_empty() => own.category = role.category,
                Some(_) => {}
                None => _ = self.agents.insert(role.name.clone(), (role, PathBuf::new())),
            }
        }
        let mut agents: Vec<Agent> = self.agents.into_values().map(|(agent, _)| agent).collect();
        for agent in agents.iter_mut().filter(|agent| agent.category.is_empty()) {
            agent.category = GENERAL_CATEGORY.into();
        }
        agents.sort_by_key(|agent| agent.source);
        agents
    }
}

fn document<'a>(folder: &DefinitionFolder, path: &Path, text: &'a str) -> Result<Document<'a>, &'static str> {
    let is_document = DOCUMENTS.contains(&stem(path).to_lowercase().as_str())
        || stem(path).eq_ignore_ascii_case(&stem(Path::new(host::paths::RULES)));
    match Document::parse(text) {
        Ok(document) if is_document && document.word("name").is_none() => {
            Err("is not an agent: it has no `name`")
        }
        Ok(document) => Ok(document),
        Err(NoHeader::Unclosed) => Err("has no `---` line to end its frontmatter"),
        Err(NoHeader::Missing) if text.trim().is_empty() => Err("is empty"),
        // Only orchd reads a folder that the settings name, and the host takes any file from a plugin.
        Err(NoHeader::Missing)
            if matches!(folder.source, Source::Folder | Source::Plugin) && !is_document =>
        {
            Ok(Document::bare(text))
        }
        Err(NoHeader::Missing) => {
            Err("is not an agent: it does not start with frontmatter between `---` lines")
        }
    }
}

/// The category is left empty when the file names none.
fn agent(document: &Document, path: &Path, source: Source) -> Agent {
    Agent {
        name: document.word("name").unwrap_or_else(|| stem(path)),
        description: document.description().unwrap_or_else(|| document.opening()),
        category: document.word("category").unwrap_or_default().to_lowercase(),
        model: document
            .word("model")
            .filter(|model| !model.eq_ignore_ascii_case(host::PROFILE.models.inherited)),
        path: path.display().to_string(),
        source,
        body: document.body.to_owned(),
        limits: document.values_where(|key| host::AgentLimits::KEYS.contains(&key)),
    }
}
