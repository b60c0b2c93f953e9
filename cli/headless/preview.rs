//! Puts into words what a run will do.

use orchd_runner::{Preview, Terms};

pub fn dry_run(preview: &Preview) -> String {
    let mut lines =
        vec![format!("Dry run of {}: nothing is created.", preview.pipeline), terms(&preview.terms)];
    lines.extend(indented(&preview.setup));
    for step in &preview.steps {
        let after = if step.needs.is_empty() { "" } else { ", after " };
        lines.push(format!("Step {}{after}{}", step.id, step.needs.join(", ")));
        lines.extend(indented(&step.commands));
    }
    lines.join("\n")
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
    } else {
        lines.push("No step uses a model.".to_owned());
    }
    lines.extend(terms.subject.clone());
    lines.join("\n")
}
