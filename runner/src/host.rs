//! Which coding agent does a step, and with what permissions.

use orchd_hosts::claude::headless::ClaudeCode;
use orchd_hosts::headless::{HeadlessHost, Permissions};
use orchd_proto::pipeline::Step;
use orchd_proto::settings::Runs;

pub const DEFAULT: &dyn HeadlessHost = &ClaudeCode;
/// The word for that host in an attempt's record.
pub const DEFAULT_ID: &str = "claude";
pub const ALL: [&dyn HeadlessHost; 1] = [DEFAULT];

/// The step's permissions and those of the settings. It may also run `commands`.
pub fn permissions(step: &Step, settings: &Runs, commands: Vec<String>) -> Permissions {
    let mut permissions = Permissions {
        mode: settings.permission_mode.clone(),
        rules: [settings.allowed_tools.as_slice(), &step.allowed_tools].concat(),
        commands,
        readable_files: Vec::new(),
        sandbox: settings.sandbox,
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
