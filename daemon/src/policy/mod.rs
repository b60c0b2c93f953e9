//! Pure decisions: no I/O, clock or SQL.

pub mod agent;
pub mod arguments;
pub mod brief;
pub mod casting;
pub mod catalog;
pub mod commands;
pub mod compliance;
pub mod continuation;
pub mod decision;
pub mod declaration;
pub mod directive;
pub mod execution;
pub mod fence;
pub mod guard;
pub mod guidance;
pub mod handoff;
pub mod ids;
pub mod loops;
pub mod message;
pub mod output;
pub mod paths;
pub mod promise;
pub mod quality;
pub mod redact;
pub mod report;
pub mod run;
pub mod search;
pub mod session;
pub mod shell;
pub mod spawn;
pub mod status_line;
pub mod step_result;
pub mod template;
pub mod text;

/// The settings of a property test that gives the same cases on every run.
#[cfg(test)]
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}
