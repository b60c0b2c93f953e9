//! All that orchd knows of each coding agent.
//!
//! This crate exists for orchd's own binaries.
#![doc(hidden)]

pub mod claude;
pub mod codex;
pub mod headless;
mod values;

use orchd_proto::host::Host;

use self::headless::HeadlessHost;

/// All that a worker knows of a host.
pub fn headless_host(host: Host) -> &'static dyn HeadlessHost {
    match host {
        Host::Claude => &claude::headless::ClaudeCode,
        Host::Codex => &codex::Codex,
    }
}

/// The host whose maker calls a model so. None for any other name, such as a proxy's own.
pub fn host_of_model(model: &str) -> Option<Host> {
    Host::ALL.into_iter().find(|host| headless_host(*host).knows_model(model))
}

/// How the hosts name themselves in a notice of a usage limit. A report is judged without knowing its host.
pub const NAMES_IN_REPORTS: &[&str] = &["Claude AI", "Claude"];

/// The hosts' tools that do work, which a report may say were refused.
pub const TOOLS_IN_REPORTS: &[&str] = &["Write", "Edit", claude::PROFILE.words.shell_tool];

/// The settings of a property test that gives the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}
