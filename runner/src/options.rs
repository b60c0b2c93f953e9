//! What a person chose for a run on the command line.

use std::num::NonZeroUsize;
use std::{fs, io};

use anyhow::Context;
use orchd_hosts::host_of_model;
use orchd_proto::host::Host;
use orchd_proto::pipeline::Budget;
use orchd_proto::settings::Runs;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::run_files::{Durability, RunFiles, RunFolder, read_json, write_json};
use crate::stub::Stub;

/// What a start and a resume both take.
#[derive(Default)]
pub struct DriveRequest {
    pub options: Options,
    /// Values that templates see as `vars`.
    pub vars: Map<String, Value>,
    /// Caps that replace the earlier ones.
    pub budget: Budget,
    /// Whether to leave the steps to a worker in the background.
    pub detach: bool,
}

/// The choices that a run keeps for its resumes. They grant permissions, so they are kept in a file
/// and not in `vars`, which a model can set.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    pub jobs: Option<NonZeroUsize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<Host>,
    pub model: Option<String>,
    pub permission_mode: Option<String>,
    pub allowed_tools: Vec<String>,
    pub skip_cleanup: bool,
    /// Whether the run has a worktree, whatever its pipeline says.
    pub worktree: bool,
    /// What that is cut from.
    pub base: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stub: Option<Stub>,
    /// Whether this worker sleeps through a usage limit. A resume chooses anew.
    #[serde(skip)]
    pub wait: bool,
    /// Whether this worker leaves the steps to `orchd work`.
    #[serde(skip)]
    pub queue: bool,
}

impl Options {
    /// These options, with the gaps filled from the run's earlier ones.
    pub(crate) fn with_earlier(self, files: &RunFiles, usual_host: Host) -> anyhow::Result<Self> {
        let path = files.options();
        let earlier: Self = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(self),
            read => read
                .and_then(|bytes| Ok(serde_json::from_slice(&bytes)?))
                .with_context(|| format!("cannot read {}; delete it to use the settings", path.display()))?,
        };
        // A model that was chosen for one host means nothing to the next.
        let keeps_host = self.host.is_none_or(|host| host == earlier.host.unwrap_or(usual_host));
        Ok(Self {
            host: self.host.or(earlier.host),
            jobs: self.jobs.or(earlier.jobs),
            model: self.model.or(earlier.model.filter(|_| keeps_host)),
            permission_mode: self.permission_mode.or(earlier.permission_mode),
            allowed_tools: [earlier.allowed_tools, self.allowed_tools].concat(),
            skip_cleanup: self.skip_cleanup || earlier.skip_cleanup,
            worktree: earlier.worktree,
            base: earlier.base,
            stub: self.stub.or(earlier.stub),
            wait: self.wait,
            queue: self.queue,
        })
    }

    pub(crate) fn save(&self, files: &RunFiles) -> anyhow::Result<()> {
        write_json(&files.options(), self, Durability::Synced)
    }

    /// Takes the secrets out of the stub's answers, for a run that has ended.
    pub fn redact_saved(folder: &RunFolder) -> anyhow::Result<()> {
        let Some(mut options) = read_json::<Self>(&folder.options())? else { return Ok(()) };
        let Some(stub) = &mut options.stub else { return Ok(()) };
        stub.redact().context("cannot redact the stub's answers")?;
        write_json(&folder.options(), &options, Durability::Synced)
    }

    pub(crate) fn apply(&self, mut settings: Runs) -> Runs {
        settings.jobs = self.jobs.map_or(settings.jobs.max(1), NonZeroUsize::get);
        if let Some(host) = self.host.filter(|host| *host != settings.host) {
            settings.model = settings.model.filter(|model| host_of_model(model).is_some());
            settings.host = host;
        }
        settings.permission_mode = self.permission_mode.clone().unwrap_or(settings.permission_mode);
        settings.base_branch = self.base.clone().or(settings.base_branch);
        settings.allowed_tools.extend(self.allowed_tools.iter().cloned());
        settings
    }
}
