//! Which coding agent does a step, and with what permissions.

use orchd_hosts::claude::headless::ClaudeCode;
use orchd_hosts::headless::{HeadlessHost, Permissions};
use orchd_proto::pipeline::Step;
use orchd_proto::settings::Runs;

pub const DEFAULT: &dyn HeadlessHost = &ClaudeCode;
pub const ALL: [&dyn HeadlessHost; 1] = [DEFAULT];

/// The step's permissions and those of the settings. It may also run `commands`.
pub fn permissions(step: &Step, settings: &Runs, commands: Vec<String>) -> Permissions {
    Permissions {
        mode: settings.permission_mode.clone(),
        rules: [settings.allowed_tools.as_slice(), &step.allowed_tools].concat(),
        commands,
        readable_files: Vec::new(),
    }
}
