//! Where a folder's agents, skills and commands come from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use orchd_proto::rpc::{Problem, Source};
use orchd_proto::settings::Settings;

use super::plugins;
use crate::host;
use crate::host::paths::{self, Definitions};
use crate::project::cache::Inputs;
use crate::project::{Config, ProjectLocation, problem};

/// All that decides what a library holds, but for the content of its files.
#[derive(Default, PartialEq, Eq)]
pub struct Sources {
    /// Those that exist. Of two definitions with one name, the one in the earlier folder wins.
    pub(super) folders: Vec<DefinitionFolder>,
    pub(super) roles: BTreeMap<String, String>,
    /// The setting `agents.disabled`, and the file that has it.
    pub(super) disabled: Vec<String>,
    pub(super) disabled_in: PathBuf,
    pub(super) agent_settings: Vec<AgentSetting>,
    pub(super) problems: Vec<Problem>,
}

/// A setting that names an agent, which should exist.
#[derive(PartialEq, Eq)]
pub struct AgentSetting {
    pub key: String,
    pub agent: String,
    pub file: PathBuf,
}

#[derive(PartialEq, Eq)]
pub struct DefinitionFolder {
    /// A plugin may name a single file instead.
    pub path: PathBuf,
    pub holds: Definitions,
    pub source: Source,
    pub plugin: Option<String>,
    /// For a folder of the main checkout, the same folder in the worktree, if that exists.
    pub mirrors: Option<PathBuf>,
    /// Set when a project's settings named it.
    pub confined_to: Option<ProjectLocation>,
}

impl DefinitionFolder {
    pub fn new(path: PathBuf, holds: Definitions, source: Source) -> Self {
        Self { path, holds, source, plugin: None, mirrors: None, confined_to: None }
    }

    /// The name under which the host knows something in this folder.
    pub fn qualify(&self, name: &str) -> String {
        self.plugin.as_ref().map_or_else(|| name.to_owned(), |plugin| format!("{plugin}:{name}"))
    }

    /// The subfolders on the way to a file, each followed by a colon.
    pub fn namespace(&self, file: &Path) -> String {
        let between = file.parent().and_then(|parent| parent.strip_prefix(&self.path).ok());
        between.into_iter().flatten().map(|name| format!("{}:", name.display())).collect()
    }
}

impl Sources {
    pub fn find(
        place: &ProjectLocation,
        host_dir: Option<&Path>,
        config: &Config,
        inputs: &mut Inputs,
    ) -> Self {
        let mut sources = Self { roles: config.settings.agents.roles.clone(), ..Self::default() };
        let origin = |key: &str| PathBuf::from(config.origins.get(key).cloned().unwrap_or_default());
        let Settings { agents, briefs, orchestration, .. } = &config.settings;
        if !agents.disabled.is_empty() {
            (sources.disabled, sources.disabled_in) = (agents.disabled.clone(), origin("agents.disabled"));
        }
        let roles = agents.roles.iter().map(|(role, agent)| (format!("agents.roles.{role}"), agent));
        let modes = briefs.modes.keys().filter(|agent| !host::PROFILE.has_agent_type(agent));
        sources.agent_settings = roles
            .chain(modes.map(|agent| (format!("briefs.modes.{agent}"), agent)))
            .chain(
                orchestration.current_agent.iter().map(|agent| ("orchestration.current_agent".into(), agent)),
            )
            .map(|(key, agent)| AgentSetting { file: origin(&key), key, agent: agent.clone() })
            .collect();

        // A conversation in the home folder has the user's folder as its project's.
        let is_users = host_dir.and_then(|dir| dir.canonicalize().ok())
            == place.root.join(paths::FOLDER).canonicalize().ok()
            && place.root.join(paths::FOLDER).exists();
        for holds in Definitions::ALL {
            let relative = Path::new(paths::FOLDER).join(holds.folder_name());
            let nested = place
                .nested
                .iter()
                .map(|top| DefinitionFolder::new(top.join(&relative), holds, Source::Project));
            sources.folders.extend(nested.filter(|folder| inputs.note_target(&folder.path)));
            if !is_users {
                sources.folders.extend(in_checkouts(place, &relative, holds, Source::Project, inputs));
            }
            let users =
                host_dir.map(|dir| DefinitionFolder::new(dir.join(holds.folder_name()), holds, Source::User));
            sources.folders.extend(users.filter(|folder| inputs.note_target(&folder.path)));
        }

        for named in &config.settings.agents.folders {
            let found = in_checkouts(place, Path::new(named), Definitions::Agents, Source::Folder, inputs);
            // The user's settings serve all projects, so their relative folder may rightly be missing.
            if found.is_empty() && (config.project_names_folders || Path::new(named).is_absolute()) {
                let message = format!("`agents.folders` names `{named}`, which does not exist");
                sources.problems.push(problem(&origin("agents.folders"), None, message));
            }
            let confined_to = config.project_names_folders.then_some(place);
            sources.folders.extend(
                found
                    .into_iter()
                    .map(|folder| DefinitionFolder { confined_to: confined_to.cloned(), ..folder }),
            );
        }

        if let Some(host_dir) = host_dir {
            sources.folders.extend(plugins::folders(place, host_dir, inputs, &mut sources.problems));
        }
        sources
    }
}

/// The folder in this worktree and in the main checkout, where it exists.
fn in_checkouts(
    place: &ProjectLocation,
    relative: &Path,
    holds: Definitions,
    source: Source,
    inputs: &mut Inputs,
) -> Vec<DefinitionFolder> {
    let mut found: Vec<DefinitionFolder> = Vec::new();
    for path in place.checkouts().map(|checkout| checkout.join(relative).components().collect::<PathBuf>()) {
        let mirrors = found.first().map(|own| own.path.clone());
        if mirrors.as_ref() != Some(&path) && inputs.note_target(&path) {
            found.push(DefinitionFolder { mirrors, ..DefinitionFolder::new(path, holds, source) });
        }
    }
    found
}
