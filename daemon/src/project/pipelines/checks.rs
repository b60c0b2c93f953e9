//! What a pipeline must satisfy beyond its shape.

use std::collections::HashSet;
use std::path::Path;

use orchd_proto::pipeline::{Pipeline, Step, StepKind, Uses};

use super::MAX_BYTES;
use super::graph::Graph;
use crate::policy::catalog::Catalog;
use crate::policy::template;
use crate::project::ProjectLocation;
use crate::project::text::{did_you_mean, near_hint, one_line};

const MAX_STEPS: usize = 200;
const MAX_NAME_CHARS: usize = 100;
const MAX_RETRIES: u32 = 10;

pub struct Fault {
    /// The index of the step that `key` is in.
    pub step: Option<usize>,
    pub key: &'static str,
    pub message: String,
}

/// Keys, each with what is wrong with it.
type Findings = Vec<(&'static str, String)>;

pub fn faults(pipeline: &Pipeline, place: &ProjectLocation, catalog: &Catalog) -> Vec<Fault> {
    let top = |(key, message)| Fault { step: None, key, message };
    if let Some(message) = excess(pipeline) {
        return vec![top(("steps", message))];
    }
    let mut faults: Vec<Fault> = heading(pipeline).into_iter().map(top).collect();
    let graph = Graph::of(pipeline);
    let mut cycles = graph.cycles();
    for (index, step) in pipeline.steps.iter().enumerate() {
        let mut findings = identity(step, &pipeline.steps[..index]);
        findings.extend(kind(step, catalog));
        findings.extend(needs(step, pipeline));
        findings.extend(templates(step, pipeline, &graph));
        findings.extend(options(step, place));
        if let Some(position) = cycles.iter().position(|cycle| cycle.contains(&step.id.as_str())) {
            let cycle = cycles.swap_remove(position);
            let ids = pipeline.steps.iter().map(|step| step.id.as_str()).filter(|id| cycle.contains(id));
            findings.push((
                "needs",
                format!("its needs form a cycle through {}", ids.collect::<Vec<_>>().join(", ")),
            ));
        }
        faults.extend(findings.into_iter().map(|(key, message)| Fault {
            step: Some(index),
            key,
            message: format!("step `{}`: {message}", step.id),
        }));
    }
    faults
}

fn excess(pipeline: &Pipeline) -> Option<String> {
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
    if step.uses == Some(Uses::Checks) {
        given.push(("uses", "checks"));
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

fn ids(pipeline: &Pipeline) -> impl Iterator<Item = &str> {
    pipeline.steps.iter().map(|step| step.id.as_str())
}

/// Stops at the first, since each near name costs a pass over the steps.
fn needs(step: &Step, pipeline: &Pipeline) -> Option<(&'static str, String)> {
    let mut seen = HashSet::new();
    step.needs.iter().find_map(|need| {
        if pipeline.step(need).is_none() {
            let others = ids(pipeline).filter(|id| *id != step.id);
            return Some(("needs", format!("it needs the unknown step `{need}`{}", near_hint(need, others))));
        }
        (!seen.insert(need)).then(|| ("needs", format!("it needs `{need}` twice")))
    })
}

fn templates<'a>(step: &'a Step, pipeline: &'a Pipeline, graph: &Graph<'a>) -> Findings {
    let fields = [
        ("prompt", &step.prompt),
        ("run", &step.run),
        ("approval", &step.approval),
        ("command", &step.command),
    ];
    let misuse = |id: &String| match pipeline.step(id) {
        None => Some(format!("refers to the unknown step `{id}`{}", near_hint(id, ids(pipeline)))),
        Some(other) if other.id == step.id => Some("refers to its own step".into()),
        Some(other) if graph.waits_for(&step.id, &other.id) => None,
        Some(_) => Some(format!("refers to `{id}`, which may not have run; add it to `needs`")),
    };
    let finding = |(key, source): (&'static str, &Option<String>)| {
        let check = if key == "run" { template::check_command } else { template::check };
        let message = match check(source.as_deref()?) {
            Ok(referred) => referred.iter().find_map(misuse)?,
            Err(error) => format!("is not a valid template: {}", one_line(&error)),
        };
        Some((key, format!("`{key}` {message}")))
    };
    fields.into_iter().filter_map(finding).collect()
}

fn options(step: &Step, place: &ProjectLocation) -> Findings {
    let mut findings = Findings::new();
    let has_model = step.kind().is_none_or(StepKind::asks_a_model);
    let misplaced = [
        ("uses", step.uses.is_some_and(|uses| uses != Uses::Checks) && step.agent.is_none()),
        (
            "prompt",
            step.prompt.is_some()
                && step.kind().is_some_and(|kind| !matches!(kind, StepKind::Agent | StepKind::Pipeline)),
        ),
        ("model", step.model.is_some() && !has_model),
    ];
    for (key, _) in misplaced.into_iter().filter(|(_, is_misplaced)| *is_misplaced) {
        findings.push((key, format!("`{key}` goes with `agent`")));
    }
    if let Some(Err(error)) = step.output.as_ref().map(jsonschema::validator_for) {
        let (at, cause) = (error.instance_path(), one_line(&error.to_string()));
        findings.push(("output", format!("`output` is not a valid JSON Schema at `#{at}`: {cause}")));
    }
    if step.retries.is_some_and(|retries| retries > MAX_RETRIES) {
        findings.push(("retries", format!("`retries` is over the limit of {MAX_RETRIES}")));
    }
    if step.timeout == Some(0) {
        findings.push(("timeout", "`timeout` must be at least 1 second".into()));
    }
    if let Some(cwd) = step.cwd.as_deref().filter(|cwd| !place.holds(Path::new(cwd))) {
        findings.push(("cwd", format!("`cwd` leads out of the project: `{cwd}`")));
    }
    findings
}
