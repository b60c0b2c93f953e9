//! Puts into words what a run will do.

use orchd_proto::pipeline::StepKind;
use orchd_runner::{Preview, StepPreview, Terms};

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
        let usual_model = format!("the agent's own, else {}'s default", agents.host_name);
        let mut models = vec![agents.model.clone().unwrap_or(usual_model)];
        let mut permissions = vec![format!("Permissions: {}", agents.permission_mode)];
        if !agents.rules.is_empty() {
            permissions.push(format!("  every step may use {}", agents.rules.join(", ")));
        }
        for step in &agents.steps {
            if let Some(model) = &step.model {
                models.push(format!("{model} for {}", step.id));
            }
            if !step.rules.is_empty() {
                permissions.push(format!("  {} may use {}", step.id, step.rules.join(", ")));
            }
        }
        lines.push(format!("Model: {}", models.join("; ")));
        lines.extend(permissions);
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
