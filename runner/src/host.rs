//! What a step's coding agent is given: its limits and its permissions.

use anyhow::Context;
use orchd_hosts::claude::headless::ClaudeCode;
use orchd_hosts::headless::{AgentLimits, HeadlessHost, Permissions};
use orchd_proto::pipeline::Step;
use orchd_proto::rpc::AgentEntry;
use orchd_proto::settings::Runs;

/// The host in whose words slash commands and permission rules are written.
pub const DEFAULT: &dyn HeadlessHost = &ClaudeCode;
pub const ALL: [&dyn HeadlessHost; 2] = [DEFAULT, &orchd_hosts::codex::Codex];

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
