//! Claude Code's records of its plugins. Its cache also holds old and disabled ones, so only these records
//! can tell which count.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::paths::Definitions;

/// In the user's folder.
pub const INSTALLED_FILE: &str = "plugins/installed_plugins.json";
/// In a plugin's folder.
pub const MANIFEST_FILE: &str = ".claude-plugin/plugin.json";
/// In a plugin's folder. It has the form of a settings file.
pub const HOOKS_FILE: &str = "hooks/hooks.json";

/// The content of [`INSTALLED_FILE`].
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Installed {
    /// By `NAME@MARKETPLACE`.
    plugins: BTreeMap<String, OneOrMore<Install>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Install {
    install_path: PathBuf,
    /// Set when it was installed for one project.
    project_path: Option<PathBuf>,
}

/// The part of a settings file that turns plugins on and off.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Switches {
    enabled_plugins: BTreeMap<String, Value>,
}

/// The content of [`MANIFEST_FILE`].
#[derive(Default, Deserialize)]
pub struct Manifest(Value);

#[derive(Deserialize)]
#[serde(untagged)]
enum OneOrMore<T> {
    More(Vec<T>),
    One(T),
}

impl<T> OneOrMore<T> {
    fn as_slice(&self) -> &[T] {
        match self {
            Self::More(items) => items,
            Self::One(item) => std::slice::from_ref(item),
        }
    }
}

impl Switches {
    pub fn override_with(&mut self, stronger: Self) {
        self.enabled_plugins.extend(stronger.enabled_plugins);
    }

    fn is_on(&self, id: &str) -> bool {
        self.enabled_plugins.get(id).is_some_and(|switch| *switch != false)
    }
}

impl Installed {
    pub fn is_empty(&self) -> bool {
        self.plugins.is_empty()
    }

    /// The id and the folder of each plugin that is on. A copy for this project wins over the user's.
    pub fn enabled(
        &self,
        switches: &Switches,
        is_this_project: impl Fn(&Path) -> bool,
    ) -> Vec<(&str, &Path)> {
        let distance = |install: &&Install| match &install.project_path {
            Some(project) if is_this_project(project) => 0,
            None => 1,
            Some(_) => 2,
        };
        let mut enabled = Vec::new();
        for (id, installs) in &self.plugins {
            if switches.is_on(id)
                && let Some(install) = installs.as_slice().iter().min_by_key(distance)
            {
                enabled.push((id.as_str(), install.install_path.as_path()));
            }
        }
        enabled
    }
}

impl Manifest {
    /// The name that the host puts before the plugin's agents, skills and commands.
    pub fn name<'a>(&'a self, id: &'a str) -> &'a str {
        let in_id = id.split_once('@').map_or(id, |(name, _marketplace)| name);
        self.0["name"].as_str().unwrap_or(in_id)
    }

    /// The files and folders that hold these definitions, from the plugin's folder.
    pub fn paths(&self, definitions: Definitions) -> Vec<String> {
        let default = definitions.folder_name();
        let Ok(named) = OneOrMore::<String>::deserialize(&self.0[default]) else {
            return vec![default.to_owned()];
        };
        // The manifest's paths add to the default folder of skills, and replace the other two.
        let mut paths = named.as_slice().to_vec();
        if definitions == Definitions::Skills {
            paths.insert(0, default.to_owned());
        }
        paths
    }
}

/// The shell command that updates a plugin.
pub fn update_command(id: &str) -> String {
    format!("{} plugin update {}", super::PROGRAM, shlex::try_quote(id).unwrap_or_default())
}
