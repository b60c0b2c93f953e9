//! A pipeline's plan, and how its runs went.

use orchd_proto::pipeline::{Budget, Pipeline, Step, StepKind};
use orchd_proto::rpc::{Metrics, PipelineEntry, PipelineMetrics};

use super::graph::{Edge, Graph};
use super::words::{duration, or_dash, paragraphs, percent};
use crate::output::{one_line, table};

/// Who or what does a step, in a few words.
pub fn doer(step: &Step) -> String {
    match step.kind() {
        Some(StepKind::Agent) => step.agent.clone().unwrap_or_default(),
        Some(StepKind::Shell) => "command".into(),
        Some(StepKind::Approval) => "approval".into(),
        Some(StepKind::SlashCommand) => "slash command".into(),
        Some(StepKind::Checks) => "the checks".to_owned(),
        Some(StepKind::Pipeline) => format!("pipeline {}", step.pipeline.as_deref().unwrap_or_default()),
        Some(StepKind::Merge) => "merge".to_owned(),
        None => "no kind".to_owned(),
    }
}

pub fn graph(pipeline: &Pipeline) -> Graph {
    let mut graph = Graph::default();
    let label = |step: &Step| match doer(step) {
        doer if doer == step.id => doer,
        doer => format!("{} ({doer})", step.id),
    };
    for step in &pipeline.steps {
        let to = graph.node(&label(step));
        for need in step.needs.iter().filter_map(|id| pipeline.step(id)) {
            let from = graph.node(&label(need));
            graph.connect(Edge { from, to, label: None, dashed: false });
        }
    }
    graph
}

pub fn markdown(entry: &PipelineEntry) -> String {
    let pipeline = &entry.definition;
    let source = entry.path.as_ref().map_or(entry.source.to_string(), |path| path.display().to_string());
    let facts = [
        ("Source", source),
        ("Version", entry.version.clone()),
        ("Triggers", pipeline.triggers.join(", ")),
        ("Budget", caps(pipeline.budget)),
    ];
    let facts = facts.iter().filter(|(_, value)| !value.is_empty());
    let facts: Vec<_> = facts.map(|(name, value)| format!("- {name}: {}", literal(value))).collect();
    let mut steps = String::from("| step | done by | needs | estimated tokens | task |\n");
    steps += "| --- | --- | --- | --- | --- |";
    for step in &pipeline.steps {
        let task = [&step.run, &step.approval, &step.command, &step.prompt].into_iter().flatten().next();
        let cells = [
            step.id.clone(),
            doer(step),
            step.needs.join(", "),
            step.estimated_tokens.map(|tokens| tokens.to_string()).unwrap_or_default(),
            task.map_or("the run's task".into(), |task| one_line(task, 200)),
        ];
        steps += &format!("\n| {} |", cells.map(|cell| literal(&cell)).join(" | "));
    }
    paragraphs([
        format!("# {}", literal(&entry.name)),
        literal(&pipeline.description),
        facts.join("\n"),
        steps,
    ])
}

/// `text` on one line that Markdown shows as it is.
fn literal(text: &str) -> String {
    let mut escaped = String::new();
    for character in one_line(text, usize::MAX).chars() {
        let opens_list = "-+.)".contains(character) && escaped.chars().all(|seen| seen.is_ascii_digit());
        if opens_list || "\\`*_[]<>|#&~$".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

pub fn caps(budget: Budget) -> String {
    let caps =
        [(budget.tokens, "tokens"), (budget.spawns.map(u64::from), "spawns"), (budget.seconds, "seconds")];
    let caps: Vec<_> = caps.into_iter().filter_map(|(cap, unit)| Some(format!("{} {unit}", cap?))).collect();
    caps.join(", ")
}

pub fn metrics(pipelines: &[PipelineMetrics]) -> String {
    let row = |indent: &str, metrics: &Metrics| {
        let measured = |figure: String| or_dash((metrics.runs > 0).then_some(figure));
        [
            format!("{indent}{}", metrics.name),
            metrics.runs.to_string(),
            measured(percent(metrics.success_rate)),
            metrics.retries.to_string(),
            measured(metrics.mean_tokens.to_string()),
            or_dash(metrics.estimated_tokens),
            measured(duration(metrics.mean_duration_ms)),
        ]
    };
    let rows = pipelines.iter().flat_map(|pipeline| {
        [row("", &pipeline.totals)].into_iter().chain(pipeline.steps.iter().map(|step| row("  ", step)))
    });
    table(["PIPELINE / STEP", "RUNS", "SUCCESS", "RETRIES", "MEAN TOKENS", "ESTIMATE", "MEAN TIME"], rows)
}
