//! Puts into words what a run will do.

use std::collections::BTreeSet;

use orchd_hosts::headless_host;
use orchd_proto::host::Host;
use orchd_proto::pipeline::StepKind;
use orchd_runner::{AgentTerms, Preview, StepPreview, Terms};

use crate::output::one_line;
use crate::views::pipeline::{flow, on_failure};
use crate::views::words::count;

pub fn dry_run(preview: &Preview) -> String {
    let mut lines =
        vec![format!("Dry run of {}: nothing is created.", preview.pipeline), terms(&preview.terms)];
    lines.extend(indented(&preview.setup));
    lines.extend(preview.steps.iter().flat_map(step_lines));
    lines.join("\n")
}

fn step_lines(StepPreview { outline, commands }: &StepPreview) -> Vec<String> {
    let step = &outline.definition;
    let mut title = format!("Step {}", outline.id);
    if !outline.needs.is_empty() {
        title += &format!(", after {}", outline.needs.join(", "));
    }
    for part in [flow(step), on_failure(step)].concat() {
        title += &format!("; {}", one_line(&part, 120));
    }
    let mut lines = vec![title];
    lines.extend(outline.items.map(|items| format!("  # its list has {}", count(items as usize, "item"))));
    for (name, value) in &step.env {
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        lines.push(format!("  # with {name}={}", one_line(&value, 200)));
    }
    lines.extend(indented(commands));
    lines.extend(outline.error.as_ref().map(|error| format!("  It would fail: {error}")));
    if step.kind() != Some(StepKind::Agent) || step.uses.is_some() || outline.error.is_some() {
        return lines;
    }
    let Some(brief) = &outline.input else {
        lines.push("  Its brief reads values that only the run will give.".to_owned());
        return lines;
    };
    let whose = if step.for_each.is_some() { "The brief of its first item" } else { "Its brief" };
    let without = if outline.needs.is_empty() { "" } else { ", without the reports of earlier steps" };
    lines.push(format!("  {whose}{without}:"));
    lines.extend(brief.lines().map(|line| format!("  | {line}").trim_end().to_owned()));
    lines
}

fn indented(commands: &[String]) -> impl Iterator<Item = String> {
    commands.iter().flat_map(|command| command.lines()).map(|line| format!("  {line}"))
}

pub fn terms(terms: &Terms) -> String {
    let mut lines = Vec::new();
    if let Some(agents) = &terms.agents {
        lines.extend(hosts(agents));
        lines.push(models(agents));
        lines.extend(permissions(agents));
    } else if let Some(stub) = &terms.stub {
        lines.push(format!(
            "Stub: answers come from {}. Commands with none there really run.",
            stub.display()
        ));
    } else {
        lines.push("No step uses a model.".to_owned());
    }
    lines.extend(terms.subject.clone());
    lines.join("\n")
}

/// None if the default host does every step.
fn hosts(agents: &AgentTerms) -> Option<String> {
    let name = |host| headless_host(host).name();
    let others = agents.steps.iter().filter(|step| step.host != agents.host);
    let mut parts: Vec<_> = others.map(|step| format!("{} for {}", name(step.host), step.id)).collect();
    if parts.len() < agents.steps.len() {
        parts.insert(0, name(agents.host).to_owned());
        parts.extend(agents.fallback_host.map(|host| format!("{} during a usage limit", name(host))));
    }
    if parts == [name(Host::default())] { None } else { Some(format!("Host: {}", parts.join("; "))) }
}

fn models(agents: &AgentTerms) -> String {
    let usual = if agents.steps.iter().all(|step| step.host == Host::OF_CONVERSATIONS) {
        format!("the agent's own, else {}'s default", headless_host(Host::OF_CONVERSATIONS).name())
    } else {
        "the agent's own if its host has that, else the host's default".to_owned()
    };
    let mut models = vec![agents.model.clone().unwrap_or(usual)];
    for step in &agents.steps {
        models.extend(step.model.as_ref().map(|model| format!("{model} for {}", step.id)));
    }
    format!("Model: {}", models.join("; "))
}

fn permissions(agents: &AgentTerms) -> Vec<String> {
    let takes_rules = |host: &Host| headless_host(*host).abilities().takes_permission_rules;
    let hosts: BTreeSet<_> = agents.steps.iter().map(|step| step.host).chain(agents.fallback_host).collect();
    let mut lines = Vec::new();
    if hosts.iter().any(takes_rules) {
        lines.push(format!("Permissions: {}", agents.permission_mode));
        if !agents.rules.is_empty() {
            lines.push(format!("  every step may use {}", agents.rules.join(", ")));
        }
        for step in agents.steps.iter().filter(|step| !step.rules.is_empty()) {
            lines.push(format!("  {} may use {}", step.id, step.rules.join(", ")));
        }
    }
    for host in hosts.into_iter().filter(|host| !takes_rules(host)) {
        lines.push(format!(
            "Permissions on {}: any command, in its sandbox. That is read-only for an agent whose tools or \
             permission mode allow no edits.",
            headless_host(host).name()
        ));
    }
    lines
}
