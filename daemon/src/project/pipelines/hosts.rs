//! Whether a host can do a step as it is written.

use orchd_proto::host::Host;
use orchd_proto::pipeline::{Pipeline, Step, StepKind};

use super::checks::Findings;
use crate::host::{AgentLimits, headless_host, host_of_model};
use crate::policy::catalog::Catalog;

/// The faults of a step that names its host.
pub fn findings(step: &Step, pipeline: &Pipeline, catalog: &Catalog) -> Findings {
    let mut findings = Findings::new();
    let Some(host) = step.host else { return findings };
    if !step.kind().is_some_and(StepKind::asks_a_model) {
        return vec![("host", "`host` goes with `agent`".to_owned())];
    }
    if let Some((key, reason)) = host_objection(host, step, catalog) {
        findings.push((key, format!("{reason}; remove that, or give the step another `host`")));
    }
    if pipeline.budget.usd.is_some() {
        findings.extend(objection_to_dollar_cap(host).map(|reason| ("host", reason)));
    }
    if let Some(model) = &step.model
        && let Some(maker) = host_of_model(model).filter(|maker| *maker != host)
    {
        let (maker, host) = (headless_host(maker).name(), headless_host(host).name());
        findings.push(("model", format!("`{model}` is a model of {maker}, and the step runs on {host}")));
    }
    findings
}

/// The limit of the step or of its agent that the host cannot keep, with the key that is at fault.
pub fn host_objection(host: Host, step: &Step, catalog: &Catalog) -> Option<(&'static str, String)> {
    let agent = step.agent.as_ref().and_then(|name| catalog.get(name));
    let fields = agent.map(|agent| agent.limits.clone()).unwrap_or_default();
    headless_host(host).objection(step, &AgentLimits::of(step, fields, agent.map(|agent| agent.source)))
}

pub fn objection_to_dollar_cap(host: Host) -> Option<String> {
    let host = headless_host(host);
    if host.abilities().counts_dollars {
        return None;
    }
    Some(format!(
        "{} gives no cost in dollars, so a cap in dollars cannot be kept; cap the tokens instead",
        host.name()
    ))
}
