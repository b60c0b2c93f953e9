//! What a pipeline must satisfy beyond its shape, in order to load.

use std::collections::HashSet;

use orchd_proto::pipeline::{Pipeline, Step};

use super::graph::Graph;
use super::{MAX_BYTES, hosts, keys, templates};
use crate::policy::catalog::Catalog;
use crate::policy::run::{MAX_ROUNDS, typed_inputs};
use crate::project::ProjectLocation;
use crate::project::text::{did_you_mean, near_hint};

const MAX_STEPS: usize = 200;
const MAX_NAME_CHARS: usize = 100;
/// Each unknown name costs a search for a near one, so a key with thousands is not listed in full.
pub const MAX_FINDINGS_IN_A_KEY: usize = 10;

pub struct Fault {
    /// The index of the step that `key` is in.
    pub step: Option<usize>,
    pub key: String,
    pub message: String,
}

impl Fault {
    pub fn at_top(key: &str, message: String) -> Self {
        Self { step: None, key: key.to_owned(), message }
    }

    pub fn in_step(index: usize, id: &str, key: &str, message: &str) -> Self {
        Self { step: Some(index), key: key.to_owned(), message: format!("step `{id}`: {message}") }
    }
}

/// Keys, each with what is wrong with it.
pub type Findings = Vec<(&'static str, String)>;

pub fn faults(pipeline: &Pipeline, place: &ProjectLocation, catalog: &Catalog) -> Vec<Fault> {
    let top = |(key, message): (&str, String)| Fault::at_top(key, message);
    if let Some(message) = excess(pipeline) {
        return vec![top(("steps", message))];
    }
    let mut faults: Vec<Fault> = heading(pipeline).into_iter().map(top).collect();
    for (name, schema) in pipeline.inputs.iter().flatten() {
        if let Err(message) = typed_inputs::check_declaration(name, schema) {
            faults.push(Fault::at_top(&format!("inputs.{name}"), message));
        }
    }
    let graph = Graph::of(pipeline);
    let mut cycles = graph.cycles();
    for (index, step) in pipeline.steps.iter().enumerate() {
        let mut findings = identity(step, &pipeline.steps[..index]);
        findings.extend(kind(step, catalog));
        findings.extend(needs(step, pipeline));
        findings.extend(way_back(step, pipeline, &graph));
        findings.extend(templates::findings(step, pipeline, &graph));
        findings.extend(keys::findings(step, place));
        findings.extend(hosts::findings(step, pipeline, catalog));
        if let Some(position) = cycles.iter().position(|cycle| cycle.contains(&step.id.as_str())) {
            let cycle = cycles.swap_remove(position);
            let ids = pipeline.steps.iter().map(|step| step.id.as_str()).filter(|id| cycle.contains(id));
            findings.push((
                "needs",
                format!("its needs form a cycle through {}", ids.collect::<Vec<_>>().join(", ")),
            ));
        }
        faults.extend(findings.iter().map(|(key, message)| Fault::in_step(index, &step.id, key, message)));
    }
    faults
}

pub fn excess(pipeline: &Pipeline) -> Option<String> {
    if pipeline.steps.len() > MAX_STEPS {
        return Some(format!(
            "the pipeline has {} steps, over the limit of {MAX_STEPS}",
            pipeline.steps.len()
        ));
    }
    let bytes = serde_json::to_vec(pipeline).map_or(0, |json| json.len() as u64);
    (bytes > MAX_BYTES).then(|| format!("the pipeline is over the limit of {} KiB", MAX_BYTES >> 10))
}

fn heading(pipeline: &Pipeline) -> Findings {
    let mut findings = Findings::new();
    // The name is typed as the first word after `/orch:run` and `orchd run`.
    let name = &pipeline.name;
    if !(1..=MAX_NAME_CHARS).contains(&name.chars().count())
        || name.starts_with('-')
        || name.contains(|letter: char| letter.is_whitespace() || letter.is_control())
    {
        findings.push((
            "name",
            format!(
                "the name must be one word of at most {MAX_NAME_CHARS} characters, such as `add-endpoint`"
            ),
        ));
    }
    if pipeline.triggers.iter().any(|trigger| trigger.trim().is_empty()) {
        findings.push(("triggers", "a trigger is empty".into()));
    }
    if pipeline.steps.is_empty() {
        findings.push(("steps", "the pipeline has no steps".into()));
    }
    if pipeline.budget.usd.is_some_and(|usd| !usd.is_finite() || usd <= 0.0) {
        findings.push(("budget", "`budget.usd` must be more than 0".into()));
    }
    findings
}

fn identity(step: &Step, earlier: &[Step]) -> Findings {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
    if !(1..=MAX_NAME_CHARS).contains(&step.id.len()) || !step.id.bytes().all(is_allowed) {
        vec![("id", format!("an id is 1 to {MAX_NAME_CHARS} letters, digits, `-` and `_`"))]
    } else if earlier.iter().any(|other| other.id == step.id) {
        vec![("id", "an earlier step has the same id".into())]
    } else {
        Vec::new()
    }
}

fn kind(step: &Step, catalog: &Catalog) -> Option<(&'static str, String)> {
    let kinds = [
        ("agent", &step.agent),
        ("run", &step.run),
        ("approval", &step.approval),
        ("command", &step.command),
        ("pipeline", &step.pipeline),
    ];
    let mut given: Vec<_> =
        kinds.into_iter().filter_map(|(key, value)| Some((key, value.as_deref()?))).collect();
    if step.uses.is_some_and(|uses| !uses.wraps_an_agent()) {
        given.push(("uses", "built in"));
    }
    Some(match given[..] {
        [] => (
            "id",
            "it needs one of `agent`, `run`, `approval`, `command`, `pipeline` and `uses: checks`".into(),
        ),
        [(first, _), (second, _), ..] => (second, format!("it has both `{first}` and `{second}`; keep one")),
        [(key, value)] if value.trim().is_empty() => (key, format!("`{key}` is empty")),
        [("agent", name)]
            if catalog.get(name).is_none() && !catalog.host().built_in_types().any(|known| known == name) =>
        {
            let near = did_you_mean(catalog.near_names(name));
            let hint = [near_hint(name, catalog.host().built_in_types()), near]
                .into_iter()
                .find(|hint| !hint.is_empty());
            (
                "agent",
                format!("unknown agent `{name}`{}", hint.as_deref().unwrap_or("; `orchd agents` lists them")),
            )
        }
        [("command", command)] if !command.trim_start().starts_with('/') => (
            "command",
            "`command` is a slash command, such as `/review`; a shell command goes in `run`".into(),
        ),
        _ => return None,
    })
}

pub fn ids(pipeline: &Pipeline) -> impl Iterator<Item = &str> {
    pipeline.steps.iter().map(|step| step.id.as_str())
}

fn needs(step: &Step, pipeline: &Pipeline) -> Findings {
    let mut findings = Findings::new();
    let mut seen = HashSet::new();
    for need in &step.needs {
        if pipeline.step(need).is_none() {
            let hint = near_hint(need, ids(pipeline).filter(|id| *id != step.id));
            findings.push(("needs", format!("it needs the unknown step `{need}`{hint}")));
        } else if !seen.insert(need) {
            findings.push(("needs", format!("it needs `{need}` twice")));
        }
        if findings.len() == MAX_FINDINGS_IN_A_KEY {
            break;
        }
    }
    findings
}

fn way_back<'a>(step: &'a Step, pipeline: &'a Pipeline, graph: &Graph<'a>) -> Findings {
    let mut findings = Findings::new();
    let Some(rule) = &step.on_failure else { return findings };
    let redo = &rule.redo;
    if pipeline.step(redo).is_none() {
        let hint = near_hint(redo, ids(pipeline));
        findings.push(("on_failure", format!("it redoes the unknown step `{redo}`{hint}")));
    } else if *redo != step.id && !graph.waits_for(&step.id, redo) {
        let message =
            format!("it cannot redo `{redo}`, which is neither itself nor a step that it builds on");
        findings.push(("on_failure", message));
    }
    if !(1..=MAX_ROUNDS).contains(&rule.max) {
        findings
            .push(("on_failure", format!("`on_failure.max` must be from 1 to the limit of {MAX_ROUNDS}")));
    }
    findings
}
