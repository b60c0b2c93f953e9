//! What a step's coding agent is given: its model, its limits and its permissions.

use anyhow::Context;
use orchd_hosts::claude::headless::ClaudeCode;
use orchd_hosts::headless::{AgentLimits, HeadlessHost, Permissions};
use orchd_hosts::host_of_model;
use orchd_proto::host::Host;
use orchd_proto::pipeline::{Pipeline, Step};
use orchd_proto::rpc::AgentEntry;
use orchd_proto::settings::Runs;

use crate::options::Options;

/// The host in whose words slash commands and permission rules are written.
pub const DEFAULT: &dyn HeadlessHost = &ClaudeCode;
pub const ALL: [&dyn HeadlessHost; 2] = [DEFAULT, &orchd_hosts::codex::Codex];

/// Chooses the models of one run, so that no host is given another's.
pub struct Models {
    /// That of `--model`.
    forced: Option<String>,
    usual: Option<String>,
    usual_host: Host,
    /// A run that knows of no other host passes any name on, since a proxy may serve any model.
    has_one_host: bool,
}

impl Models {
    pub fn new<'a>(
        pipelines: impl IntoIterator<Item = &'a Pipeline>,
        options: &Options,
        settings: &Runs,
    ) -> Self {
        let named = pipelines.into_iter().flat_map(|pipeline| &pipeline.steps).filter_map(|step| step.host);
        let mut hosts = named.chain([settings.host]).chain(settings.fallback_host);
        Self {
            forced: options.model.clone(),
            usual: settings.model.clone(),
            usual_host: settings.host,
            has_one_host: options.host.is_none() && hosts.all(|host| host == Host::OF_CONVERSATIONS),
        }
    }

    /// The model of a step on `host`. `own` is the step's or its agent's. None leaves the choice to the host.
    pub fn of<'a>(&'a self, step: &Step, own: Option<&'a str>, host: Host) -> Option<&'a str> {
        // A name that no maker uses is meant for the host that the step has by default.
        let fits = |model: &&str, meant_for: Host| {
            self.has_one_host || host_of_model(model).unwrap_or(meant_for) == host
        };
        let own_host = match step.model {
            Some(_) => step.host.unwrap_or(self.usual_host),
            None => Host::OF_CONVERSATIONS,
        };
        let forced = self.forced.as_deref().filter(|model| fits(model, self.usual_host));
        let own = own.filter(|model| *model != "inherit" && fits(model, own_host));
        forced.or(own).or(self.usual.as_deref().filter(|model| fits(model, self.usual_host)))
    }
}

pub fn limits(step: &Step, agent: Option<&AgentEntry>) -> anyhow::Result<AgentLimits> {
    let Some(agent) = agent else { return Ok(AgentLimits::of(step, Default::default(), None)) };
    let fields = orchd_daemon::agent_fields(agent)
        .with_context(|| format!("cannot read the limits of the agent in {}", agent.path))?;
    Ok(AgentLimits::of(step, fields, Some(agent.source)))
}

/// The step's permissions and those of the settings. It may also run `commands`.
pub fn permissions(step: &Step, settings: &Runs, commands: Vec<String>) -> Permissions {
    let mut permissions = Permissions {
        mode: settings.permission_mode.clone(),
        rules: [settings.allowed_tools.as_slice(), &step.allowed_tools].concat(),
        commands,
        readable_files: Vec::new(),
        sandbox: settings.sandbox,
        git_folders: Vec::new(),
    };
    allow_checks(&mut permissions, settings);
    permissions
}

/// Every step may run the checks that the user has configured.
pub fn allow_checks(permissions: &mut Permissions, settings: &Runs) {
    for check in settings.checks.values() {
        if !permissions.commands.contains(check) {
            permissions.commands.push(check.clone());
        }
    }
}
