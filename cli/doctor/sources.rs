//! The files from which the host takes hooks in the current folder.

use std::env;
use std::path::{Path, PathBuf};

use orchd_hosts::claude::plugins::{self, Installed, Switches};
use orchd_hosts::claude::{NAME, settings};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::report::Report;
use crate::setup::{JsonText, Scope, ScopeFiles, files};

pub struct Source {
    pub origin: Origin,
    pub file: PathBuf,
    pub hooks: Value,
    /// Whether the file turns all hooks off, if it says.
    pub disables_hooks: Option<bool>,
    /// The variables that the host sets for every hook.
    pub env: Value,
    /// Whether this is the shared file, seen from a subfolder, where the host ignores its hooks.
    pub is_ignored: bool,
}

pub enum Origin {
    Settings(ScopeFiles),
    /// An enabled plugin, as `name@marketplace`.
    Plugin(String),
}

/// Settings first, from the strongest. A file that cannot be read is a finding.
pub fn load(report: &mut Report) -> anyhow::Result<Vec<Source>> {
    let mut read = |file: &Path| {
        let fix = format!("mend that file; {NAME} ignores it as it is");
        files::read_json(file).map_err(|error| report.fail("hooks", format!("{error:#}"), fix)).ok()
    };
    let mut sources = Vec::new();
    let mut switches_by_strength = Vec::new();
    for scope in Scope::ALL {
        let scope_files = ScopeFiles::here(scope)?;
        if scope_files.is_home() {
            continue;
        }
        let Some(json) = read(&scope_files.settings) else { continue };
        switches_by_strength.push(typed::<Switches>(&json));
        sources.push(Source {
            file: scope_files.settings.clone(),
            is_ignored: scope == Scope::Project && env::current_dir()? != scope_files.root,
            origin: Origin::Settings(scope_files),
            env: json.get(&[settings::ENV]).unwrap_or_default(),
            hooks: json.get(&[settings::HOOKS]).unwrap_or_default(),
            disables_hooks: json.get(&[settings::DISABLE_ALL_HOOKS]).and_then(|flag| flag.as_bool()),
        });
    }

    let mut switches = Switches::default();
    for stronger in switches_by_strength.into_iter().rev() {
        switches.override_with(stronger);
    }
    let installed = read(&ScopeFiles::here(Scope::User)?.root.join(plugins::INSTALLED_FILE));
    let installed: Installed = installed.as_ref().map(typed).unwrap_or_default();
    let project = ScopeFiles::here(Scope::Local)?.root;
    for (id, folder) in installed.enabled(&switches, |path| path == project) {
        let file = folder.join(plugins::HOOKS_FILE);
        let hooks = read(&file).and_then(|json| json.get(&[settings::HOOKS])).unwrap_or_default();
        sources.push(Source {
            origin: Origin::Plugin(id.to_owned()),
            file,
            hooks,
            disables_hooks: None,
            env: Value::Null,
            is_ignored: false,
        });
    }
    Ok(sources)
}

/// A file of another shape counts as empty here. The daemon reports it among its problems.
fn typed<T: DeserializeOwned + Default>(json: &JsonText) -> T {
    serde_json::from_value(json.get(&[]).unwrap_or_default()).unwrap_or_default()
}

impl Source {
    pub fn label(&self) -> String {
        match &self.origin {
            Origin::Settings(scope_files) => format!("{} settings", scope_files.scope.name()),
            Origin::Plugin(id) => format!("plugin {id}"),
        }
    }

    /// The command that brings orchd's entries in this source up to date.
    pub fn refresh(&self) -> String {
        match &self.origin {
            Origin::Settings(scope_files) => scope_files.scope.command("init"),
            Origin::Plugin(id) => plugins::update_command(id),
        }
    }
}
