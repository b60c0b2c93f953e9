//! Finds out whether the installed host can do steps, before a model is paid.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::host;
use crate::process::CommandRunner;

/// A worker drives one run with one set of settings, so one pass holds for all its steps.
static HAS_PASSED: AtomicBool = AtomicBool::new(false);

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
