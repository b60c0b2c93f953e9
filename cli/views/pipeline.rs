//! A pipeline's plan, and how its runs went.

use std::collections::VecDeque;

use orchd_proto::pipeline::{Budget, Pipeline, Step, StepKind};
use orchd_proto::rpc::{Metrics, PipelineEntry, PipelineMetrics};

use super::graph::{Edge, Graph};
use super::words::{count, duration, or_dash, paragraphs, percent};
use crate::output::{one_line, table};

/// Past this many nested steps, a pipeline is drawn as one step. That also ends a pipeline that runs itself.
const MAX_NESTED_DRAWN: usize = 200;

/// Who or what does a step, in a few words.
pub fn doer(step: &Step) -> String {
    match step.kind() {
        Some(StepKind::Agent) => {
            let host = step.host.map(|host| format!(" on {host}")).unwrap_or_default();
            step.agent.clone().unwrap_or_default() + &host
        }
        Some(StepKind::Shell) => "command".into(),
        Some(StepKind::Approval) => "approval".into(),
        Some(StepKind::SlashCommand) => "slash command".into(),
        Some(StepKind::Checks) => "the checks".to_owned(),
        Some(StepKind::Pipeline) => format!("pipeline {}", step.pipeline.as_deref().unwrap_or_default()),
        Some(StepKind::Merge) => "merge".to_owned(),
        None => "no kind".to_owned(),
    }
}

/// The keys that say when and how often a step runs, in words.
pub fn flow(step: &Step) -> Vec<String> {
    let mut parts = Vec::new();
    parts.extend(step.when.as_ref().map(|when| format!("when {when}")));
    parts.extend(step.for_each.as_ref().map(|list| format!("for each of {list}")));
    parts.extend(step.parallel.map(|parallel| format!("{parallel} at a time")));
    for (is_set, words) in
        [(step.always, "always"), (step.allow_failure, "may fail"), (step.worktree, "in a worktree")]
    {
        if is_set {
            parts.push(words.to_owned());
        }
    }
    parts
}

/// The keys that say what counts as a failure, and what follows one.
pub fn on_failure(step: &Step) -> Vec<String> {
    let mut parts = Vec::new();
    parts.extend(step.expect.as_ref().map(|expect| format!("expects {expect}")));
    if let Some(rule) = &step.on_failure {
        parts.push(format!("on failure back to {}, up to {}", rule.redo, count(rule.max as usize, "time")));
    }
    parts
}

/// A dashed arrow leads from a step into the pipeline that it names, or back for a round.
pub fn graph(pipeline: &Pipeline, known: &[PipelineEntry]) -> Graph {
    let mut graph = Graph::default();
    let mut waiting = VecDeque::from([(pipeline, String::new(), None)]);
    let mut drawn = 0;
    while let Some((pipeline, prefix, parent)) = waiting.pop_front() {
        let label = |step: &Step| match [vec![doer(step)], flow(step)].concat().join(", ") {
            about if about == step.id => format!("{prefix}{about}"),
            about => format!("{prefix}{} ({about})", step.id),
        };
        for step in &pipeline.steps {
            let node = graph.node(&label(step));
            for need in step.needs.iter().filter_map(|id| pipeline.step(id)) {
                let from = graph.node(&label(need));
                graph.connect(Edge { from, to: node, label: None, dashed: false });
            }
            if let Some(from) = parent
                && step.needs.is_empty()
            {
                graph.connect(Edge { from, to: node, label: None, dashed: true });
            }
            if let Some(rule) = &step.on_failure
                && let Some(redone) = pipeline.step(&rule.redo)
            {
                let to = graph.node(&label(redone));
                graph.connect(Edge::going_back(node, to, rule.max));
            }
            let is_named = |entry: &&PipelineEntry| {
                step.pipeline.as_ref().is_some_and(|name| name.eq_ignore_ascii_case(&entry.name))
            };
            if let Some(nested) = known.iter().find(is_named)
                && drawn < MAX_NESTED_DRAWN
            {
                drawn += nested.definition.steps.len();
                let each = if step.for_each.is_some() { "[]" } else { "" };
                waiting.push_back((&nested.definition, format!("{prefix}{}{each}/", step.id), Some(node)));
            }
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
        ("Inputs", inputs(pipeline)),
        ("Worktree", if pipeline.worktree { "its own".to_owned() } else { String::new() }),
        ("Budget", caps(pipeline.budget)),
    ];
    let facts = facts.iter().filter(|(_, value)| !value.is_empty());
    let facts: Vec<_> = facts.map(|(name, value)| format!("- {name}: {}", literal(value))).collect();
    let mut steps = String::from("| step | done by | needs | estimated tokens | task |\n");
    steps += "| --- | --- | --- | --- | --- |";
    for step in &pipeline.steps {
        let task = [&step.run, &step.approval, &step.command, &step.prompt].into_iter().flatten().next();
        let usual_task = if step.kind() == Some(StepKind::Checks) { "runs.checks" } else { "the run's task" };
        let cells = [
            step.id.clone(),
            [vec![doer(step)], flow(step), on_failure(step)].concat().join("; "),
            step.needs.join(", "),
            step.estimated_tokens.map(|tokens| tokens.to_string()).unwrap_or_default(),
            task.map_or(usual_task.to_owned(), |task| one_line(task, 200)),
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

fn inputs(pipeline: &Pipeline) -> String {
    let described = pipeline.inputs.iter().flatten().map(|(name, schema)| match schema.get("default") {
        Some(default) => format!("{name} (by default {default})"),
        None => format!("{name} (required)"),
    });
    described.collect::<Vec<_>>().join(", ")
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
        [(budget.tokens, "token"), (budget.spawns.map(u64::from), "spawn"), (budget.seconds, "second")];
    let mut caps: Vec<_> =
        caps.into_iter().filter_map(|(cap, unit)| Some(count(cap? as usize, unit))).collect();
    caps.extend(budget.usd.map(|usd| format!("${usd:.2}")));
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
            metrics.rounds.to_string(),
            metrics.skipped.to_string(),
        ]
    };
    let rows = pipelines.iter().flat_map(|pipeline| {
        [row("", &pipeline.totals)].into_iter().chain(pipeline.steps.iter().map(|step| row("  ", step)))
    });
    table(
        [
            "PIPELINE / STEP",
            "RUNS",
            "SUCCESS",
            "RETRIES",
            "MEAN TOKENS",
            "ESTIMATE",
            "MEAN TIME",
            "ROUNDS",
            "SKIPPED",
        ],
        rows,
    )
}
