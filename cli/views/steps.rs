//! A run's steps as people read them, with their rounds, items and nested steps.

use std::collections::HashSet;

use orchd_proto::host::Host;
use orchd_proto::pipeline::{Step, StepKind};
use orchd_proto::rpc::{Run, RunStep, StepStatus};

use super::graph::{Edge, Graph};
use super::pipeline::doer;

const NAMED_STEPS: usize = 6;

pub fn is_item(step: &RunStep) -> bool {
    step.id.ends_with(']')
}

/// Whether it is a list or a nested pipeline.
pub fn holds_steps(step: &RunStep) -> bool {
    step.items.is_some() || step.kind == StepKind::Pipeline
}

fn is_done(step: &RunStep) -> bool {
    matches!(step.status, StepStatus::Completed | StepStatus::Skipped)
}

/// The step as its pipeline has it. None for one that orchd added.
fn definition<'a>(run: &'a Run, step: &RunStep) -> Option<&'a Step> {
    let mut found: Option<&Step> = None;
    for part in step.id.split('/') {
        let pipeline = match found {
            Some(outer) => run.nested.get(outer.pipeline.as_ref()?)?,
            None => &run.definition,
        };
        found = Some(pipeline.step(part.split('[').next()?)?);
    }
    found
}

pub fn done_by(run: &Run, step: &RunStep) -> String {
    let Some(written) = definition(run, step) else { return "orchd".to_owned() };
    // A step that names no host may still have run on another than the usual one.
    let last_host = step.attempts.last().and_then(|attempt| attempt.outcome.host.as_ref()?.parse().ok());
    match last_host.filter(|host: &Host| written.host.is_none() && *host != Host::default()) {
        Some(host) => format!("{} on {host}", doer(written)),
        None => doer(written),
    }
}

/// How many of a step's children are done, and how many it has. With None, the pipeline's own steps.
pub fn tally(run: &Run, parent: Option<&str>) -> (usize, usize) {
    let children = || run.steps.iter().filter(|step| step.parent.as_deref() == parent);
    (children().filter(|step| is_done(step)).count(), children().count())
}

/// Such as `running, round 2, 3/10 items`.
pub fn state(run: &Run, step: &RunStep) -> String {
    let mut parts = vec![step.status.to_string()];
    if step.status == StepStatus::Failed && step.allow_failure {
        parts.push("allowed".to_owned());
    }
    if step.stale {
        parts.push("stale".to_owned());
    }
    if step.round > 1 && step.status != StepStatus::Pending && !is_item(step) {
        parts.push(format!("round {}", step.round));
    }
    if step.items.is_some() && step.status != StepStatus::Skipped {
        let (done, all) = tally(run, Some(&step.id));
        parts.push(format!("{done}/{all} items"));
    }
    parts.join(", ")
}

/// The steps to list, with at most `room` items of each list, and how many items are left out.
/// The items that need attention come first in that choice.
pub fn worth_listing(run: &Run, room: usize) -> (Vec<&RunStep>, usize) {
    let urgency = |step: &&RunStep| match step.status {
        StepStatus::Failed | StepStatus::Blocked | StepStatus::AwaitingApproval => 0,
        StepStatus::Running => 1,
        StepStatus::Pending | StepStatus::Ready | StepStatus::Completed | StepStatus::Skipped => 2,
    };
    let (mut listed, mut hidden, mut left_out) = (Vec::new(), HashSet::new(), 0);
    for step in &run.steps {
        let is_within_hidden = step.parent.as_deref().is_some_and(|parent| hidden.contains(parent));
        if is_within_hidden || hidden.contains(step.id.as_str()) {
            hidden.insert(step.id.as_str());
            continue;
        }
        listed.push(step);
        if step.items.is_some_and(|items| items as usize > room) {
            let mut items: Vec<_> =
                run.steps.iter().filter(|item| item.parent.as_ref() == Some(&step.id)).collect();
            items.sort_by_key(urgency);
            left_out += items.len().saturating_sub(room);
            hidden.extend(items.into_iter().skip(room).map(|item| item.id.as_str()));
        }
    }
    (listed, left_out)
}

/// The innermost steps that ask a question, are blocked, or have failed in a way that counts.
pub fn holding_up(run: &Run) -> Vec<&RunStep> {
    let mut found: Vec<&RunStep> = Vec::new();
    let mut excused = HashSet::new();
    for step in &run.steps {
        let is_within_excused = step.parent.as_deref().is_some_and(|parent| excused.contains(parent));
        if is_within_excused || (step.allow_failure && step.status == StepStatus::Failed) {
            excused.insert(step.id.as_str());
        } else if matches!(
            step.status,
            StepStatus::Failed | StepStatus::Blocked | StepStatus::AwaitingApproval
        ) {
            found.push(step);
        }
    }
    let parents: HashSet<_> = found.iter().filter_map(|step| step.parent.as_deref()).collect();
    found.retain(|step| !parents.contains(step.id.as_str()));
    found
}

/// The `always` steps that have not run to an end, apart from those of nested pipelines that never began.
pub fn cleanup_left(run: &Run) -> Vec<String> {
    let begun: HashSet<_> =
        run.steps.iter().filter(|step| !step.attempts.is_empty()).map(|step| step.id.as_str()).collect();
    let mut left = Vec::new();
    for step in &run.steps {
        let is_cleanup = !is_item(step) && definition(run, step).is_some_and(|written| written.always);
        let has_ended = is_done(step) || step.status == StepStatus::Failed;
        if is_cleanup && !has_ended && step.parent.as_deref().is_none_or(|parent| begun.contains(parent)) {
            left.push(step.id.clone());
        }
    }
    left
}

/// The latest round of the steps that are under way, and the first list among them. It may be empty.
pub fn position(run: &Run) -> String {
    let is_current = |step: &&RunStep| !is_done(step) && step.status != StepStatus::Pending;
    let current = || run.steps.iter().filter(is_current);
    let mut position = String::new();
    if let Some(round @ 2..) = current().map(|step| step.round).max() {
        position += &format!(", round {round}");
    }
    if let Some(list) = current().find(|step| step.items.is_some()) {
        let (done, all) = tally(run, Some(&list.id));
        position += &format!(", {} {done}/{all}", list.id);
    }
    position
}

/// The first few ids, and how many more there are.
pub fn name_some(ids: &[String]) -> String {
    match ids.split_at_checked(NAMED_STEPS) {
        Some((named, more)) if !more.is_empty() => format!("{} and {} more", named.join(", "), more.len()),
        Some(_) | None => ids.join(", "),
    }
}

/// The run as it stands. A dashed arrow leads from a step to its items or nested steps, or back for a round.
pub fn graph(run: &Run, room: usize) -> Graph {
    let mut graph = Graph::default();
    let (steps, _) = worth_listing(run, room);
    let nodes: Vec<_> =
        steps.iter().map(|step| graph.node(&format!("{} ({})", step.id, state(run, step)))).collect();
    let node_of = |id: &str| steps.iter().position(|step| step.id == id).map(|place| nodes[place]);
    for (step, &node) in steps.iter().zip(&nodes) {
        for from in step.needs.iter().filter_map(|need| node_of(need)) {
            graph.connect(Edge { from, to: node, label: None, dashed: false });
        }
        if let Some(from) = step.parent.as_deref().and_then(node_of)
            && step.needs.is_empty()
        {
            graph.connect(Edge { from, to: node, label: None, dashed: true });
        }
        if let Some(rule) = definition(run, step).and_then(|written| written.on_failure.as_ref())
            && !is_item(step)
        {
            let level = step.parent.as_ref().map(|parent| format!("{parent}/")).unwrap_or_default();
            if let Some(to) = node_of(&format!("{level}{}", rule.redo)) {
                graph.connect(Edge::going_back(node, to, rule.max));
            }
        }
    }
    graph
}
