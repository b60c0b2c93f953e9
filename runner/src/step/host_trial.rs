//! Finds out whether the installed hosts can do steps, before a model is paid.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use anyhow::bail;
use orchd_hosts::headless::AgentLimits;
use orchd_hosts::headless_host;
use orchd_proto::host::Host;
use orchd_proto::pipeline::{Pipeline, Step, StepKind};

use crate::host;
use crate::process::CommandRunner;
use crate::reporter::Reporter;

/// A worker drives one run with one set of settings, so one pass holds for all its steps.
static PASSED: Mutex<BTreeSet<Host>> = Mutex::new(BTreeSet::new());

/// Refuses a run whose agents could not work, and says what they will lack.
pub fn before_run<'a>(
    pipelines: impl Iterator<Item = &'a Pipeline>,
    has_dollar_cap: bool,
    commands: &CommandRunner,
    reporter: &dyn Reporter,
) -> anyhow::Result<()> {
    let settings = commands.settings;
    let asks_a_model = |step: &&Step| step.kind().is_some_and(StepKind::asks_a_model);
    let steps: Vec<_> = pipelines.flat_map(|pipeline| &pipeline.steps).filter(asks_a_model).collect();
    if steps.is_empty() {
        return Ok(());
    }
    let host_of = |step: &Step| step.host.unwrap_or(settings.host);
    let mut hosts: BTreeSet<_> = steps.iter().map(|step| host_of(step)).collect();
    if let Some(fallback) = settings.fallback_host.filter(|fallback| *fallback != settings.host)
        && steps.iter().any(|step| step.host.is_none())
    {
        let stand_in = headless_host(fallback);
        if has_dollar_cap && !stand_in.abilities().counts_dollars {
            let name = stand_in.name();
            reporter.notice(&format!("No step falls back to {name}, which cannot keep a cap in dollars."));
        } else {
            hosts.insert(fallback);
        }
    }
    for &host in &hosts {
        require(host, commands)?;
    }
    if settings.sandbox && hosts.contains(&Host::OF_CONVERSATIONS) {
        reporter.notice(&format!("Agents' commands run in the sandbox of {}.", host::DEFAULT.name()));
    }
    let Some(tests) = orchd_daemon::test_command(&commands.dir) else { return Ok(()) };
    let may_run_tests = |step: &&Step| {
        let permissions = host::permissions(step, settings, Vec::new());
        headless_host(host_of(step)).allows_command(&permissions, &AgentLimits::default(), &tests)
    };
    if settings.checks.is_empty() && !steps.iter().any(may_run_tests) {
        reporter
            .notice(&format!("Agents are not told to run `{tests}`. To allow it, add it to `runs.checks`."));
    }
    Ok(())
}

/// It is an error if the host cannot be used.
pub fn require(host: Host, commands: &CommandRunner) -> anyhow::Result<()> {
    match objection(host, commands) {
        Ok(None) => Ok(()),
        Ok(Some(objection)) => bail!(objection),
        // An earlier step may install the default host. Otherwise the step that needs it says so.
        Err(_) if host == Host::default() => Ok(()),
        Err(error) => Err(error.context(format!("the run needs {}", headless_host(host).name()))),
    }
}

/// Why the host cannot be used: it is too old, or its sandbox cannot start. It is an error if it is missing.
pub fn objection(host: Host, commands: &CommandRunner) -> anyhow::Result<Option<String>> {
    let passed = || PASSED.lock().unwrap_or_else(PoisonError::into_inner);
    if passed().contains(&host) {
        return Ok(None);
    }
    // A trial is no part of a step's log.
    let mut commands = commands.clone();
    commands.log = Default::default();
    for mut trial in headless_host(host).trials(commands.settings.sandbox) {
        let ended = commands.capture(&mut trial.command)?;
        if let Some(objection) = (trial.objection)(ended.status.success(), &ended.stdout, &ended.stderr) {
            return Ok(Some(objection));
        }
    }
    passed().insert(host);
    Ok(None)
}
