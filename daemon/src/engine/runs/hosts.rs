//! Decides a headless run's hosts, and refuses a run whose limits they cannot keep.

use orchd_proto::host::Host;

use crate::engine::facts::Facts;
use crate::error::{Error, Result};
use crate::policy::run::Run;
use crate::policy::run::hosts::WrittenStep;
use crate::project::{host_objection, objection_to_dollar_cap};

/// `chosen` replaces the setting, and any earlier choice.
pub fn plan(run: &mut Run, facts: &Facts, chosen: Option<Host>) -> Result<()> {
    let mut plan = run.progress.hosts.clone();
    let settings = &facts.settings().runs;
    plan.chosen = chosen.or(plan.chosen);
    plan.usual = plan.chosen.unwrap_or(settings.host);
    let has_dollar_cap = run.progress.budget.usd.is_some();
    let objection_to_cap = |host| objection_to_dollar_cap(host).filter(|_| has_dollar_cap);
    plan.fallback =
        settings.fallback_host.filter(|host| *host != plan.usual && objection_to_cap(*host).is_none());

    plan.without_fallback.clear();
    if let Some(fallback) = plan.fallback {
        for WrittenStep { key, step } in run.model_steps() {
            if host_objection(fallback, step, facts.catalog()?).is_some() {
                plan.without_fallback.insert(key);
            }
        }
    }
    for WrittenStep { key, step } in run.unfinished_model_steps() {
        let host = step.host.unwrap_or(plan.usual);
        if let Some((_, reason)) = host_objection(host, step, facts.catalog()?) {
            return Err(refusal(&key, host, &reason));
        }
    }
    // A worker checks a step's other limits again when a round comes back to it. A cap cannot be taken off then.
    for WrittenStep { key, step } in run.model_steps_that_may_run() {
        let host = step.host.unwrap_or(plan.usual);
        if let Some(reason) = objection_to_cap(host) {
            return Err(refusal(&key, host, &reason));
        }
    }
    run.progress.hosts = plan;
    Ok(())
}

fn refusal(key: &str, host: Host, reason: &str) -> Error {
    Error::Invalid(format!("step `{key}` cannot run on `{host}`: {reason}"))
}

/// Whether hosts do its steps, and not a conversation or a stub file.
pub fn are_needed(run: &Run) -> bool {
    run.conversation().is_none() && !run.setup().stub && !run.model_steps().is_empty()
}
