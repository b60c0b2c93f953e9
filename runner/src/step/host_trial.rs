//! Finds out whether the installed host can do steps, before a model is paid.

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::bail;
use orchd_hosts::headless::AgentLimits;
use orchd_proto::pipeline::{Pipeline, Step, StepKind};

use crate::host;
use crate::process::CommandRunner;
use crate::reporter::Reporter;

/// A worker drives one run with one set of settings, so one pass holds for all its steps.
static HAS_PASSED: AtomicBool = AtomicBool::new(false);

/// Refuses a run whose agents could not work, and says what they will lack.
pub fn before_run(
    pipeline: &Pipeline,
    commands: &CommandRunner,
    reporter: &dyn Reporter,
) -> anyhow::Result<()> {
    let asks_a_model = |step: &&Step| step.kind().is_some_and(StepKind::asks_a_model);
    let steps: Vec<_> = pipeline.steps.iter().filter(asks_a_model).collect();
    if steps.is_empty() {
        return Ok(());
    }
    // A host that is missing may be installed before a step needs it. Otherwise that step says so.
    if let Ok(Some(objection)) = objection(commands) {
        bail!(objection);
    }
    if commands.settings.sandbox {
        reporter.notice(&format!("Agents' commands run in the sandbox of {}.", host::DEFAULT.name()));
    }
    let Some(tests) = orchd_daemon::test_command(&commands.dir) else { return Ok(()) };
    let may_run_tests = |step: &&Step| {
        let permissions = host::permissions(step, commands.settings, Vec::new());
        host::DEFAULT.allows_command(&permissions, &AgentLimits::default(), &tests)
    };
    if commands.settings.checks.is_empty() && !steps.iter().any(may_run_tests) {
        reporter
            .notice(&format!("Agents are not told to run `{tests}`. To allow it, add it to `runs.checks`."));
    }
    Ok(())
}

/// Why the host cannot be used: it is too old, or its sandbox cannot start. It is an error if it is missing.
pub fn objection(commands: &CommandRunner) -> anyhow::Result<Option<String>> {
    if HAS_PASSED.load(Ordering::Relaxed) {
        return Ok(None);
    }
    // A trial is no part of a step's log.
    let mut commands = commands.clone();
    commands.log = Default::default();
    for mut trial in host::DEFAULT.trials(commands.settings.sandbox) {
        let ended = commands.capture(&mut trial.command)?;
        if let Some(objection) = (trial.objection)(ended.status.success(), &ended.stdout, &ended.stderr) {
            return Ok(Some(objection));
        }
    }
    HAS_PASSED.store(true, Ordering::Relaxed);
    Ok(None)
}
