//! What `init` did, so that `uninstall` can undo that and no more.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Context;
use orchd_proto::home::Home;
use serde::{Deserialize, Serialize};

use super::files;
use super::scope_files::ScopeFiles;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    pub installs: Vec<Install>,
    /// `uninstall` deletes a file that it empties, apart from these, which were empty before.
    pub empty_files: BTreeMap<PathBuf, String>,
    /// The same for objects and arrays in JSON files.
    pub empty_values: BTreeSet<(PathBuf, Vec<String>)>,
    pub made_folders: BTreeSet<PathBuf>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Install {
    #[serde(rename = "site")]
    pub scope_files: ScopeFiles,
    /// The allow rules that the user did not have already.
    pub rules: BTreeSet<String>,
    /// The files that got the protocol.
    pub protocols: BTreeSet<PathBuf>,
}

impl Ledger {
    pub fn path(home: &Home) -> PathBuf {
        home.dir().join("installs.json")
    }

    pub fn load(home: &Home) -> anyhow::Result<Self> {
        let path = Self::path(home);
        let Some(text) = files::read(&path)? else { return Ok(Self::default()) };
        serde_json::from_str(&text)
            .with_context(|| format!("cannot read {}; delete it, and run `orchd init` again", path.display()))
    }

    pub fn has(&self, scope_files: &ScopeFiles) -> bool {
        self.installs.iter().any(|install| install.scope_files.settings == scope_files.settings)
    }

    /// Takes the record of `scope_files` out of the ledger, or starts one.
    pub fn take(&mut self, scope_files: &ScopeFiles) -> Install {
        let recorded = self
            .installs
            .extract_if(.., |install| install.scope_files.settings == scope_files.settings)
            .last();
        let (rules, protocols) =
            recorded.map(|install| (install.rules, install.protocols)).unwrap_or_default();
        Install { scope_files: scope_files.clone(), rules, protocols }
    }
}
