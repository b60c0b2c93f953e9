//! Whether the values that a step reads will be there.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use orchd_proto::pipeline::{Expression, Pipeline, Step, Uses};
use orchd_proto::rpc::PipelineEntry;
use regex::Regex;
use serde_json::Value;

use super::checks::{Fault, MAX_FINDINGS_IN_A_KEY, ids};
use super::find;
use super::templates::{Form, Source, sources};
use crate::policy::run::attempt::STATUS_WORDS;
use crate::policy::run::typed_inputs;
use crate::policy::template::References;
use crate::project::text::near_hint;

/// What a worker puts in `vars` beside the inputs.
const WORKER_VARS: [&str; 5] = ["state_file", "branch_name", "worktree_path", "base_commit", "base_branch"];
const STEP_MEMBERS: [&str; 7] = ["status", "error", "output", "report", "artifacts", "items", "steps"];

static TAG: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)\{#.*?#\}|\{\{[-+]?(?<value>.*?)[-+]?\}\}|\{%[-+]?\s*(?<word>\w+)(?<rest>.*?)[-+]?%\}")
        .expect("a valid pattern")
});
/// What lets an expression get by without one of its values.
static GUARD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\|\s*d(?:efault)?\b|\b(?:defined|undefined|is|if|and|or)\b").expect("a valid pattern")
});
/// A path ends at an index, so an index into `items` is written as the member `ANY_ITEM`.
static INDEXED_ITEM: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\.items\[\s*(?:-?\d+|index)\s*\]").expect("a valid pattern"));
const ANY_ITEM: &str = "orchd_any_item";
/// A comparison of a step's status with a text.
static STATUS_TEST: LazyLock<Regex> = LazyLock::new(|| {
    let step = r"steps(?:\.\w+|\[[^\]]*\])(?:\.items\[[^\]]*\])?";
    Regex::new(&format!(r#"(?:^|[^\w.]){step}(?:\.{step})*\.status\s*[=!]=\s*["'](?<text>[^"']*)["']"#))
        .expect("a valid pattern")
});

/// Why a value will not be there. Each completes the sentence "it reads PATH, ...".
enum Absence {
    Certain(String),
    Possible(String),
}

pub fn faults(pipeline: &Pipeline, known: &[PipelineEntry]) -> Vec<Fault> {
    let mut faults = Vec::new();
    for (index, step) in pipeline.steps.iter().enumerate() {
        for source in sources(step) {
            for message in unknown_statuses(&source) {
                faults.push(Fault::in_step(index, &step.id, source.key, &message));
            }
            let text = INDEXED_ITEM.replace_all(source.text, format!(".items.{ANY_ITEM}"));
            let source = Source { key: source.key, text: &text, form: source.form };
            let Ok(references) = source.references() else { continue };
            let unguarded = unguarded_paths(&source);
            // Release 0.1.0 ran a template that guards against a value that never comes.
            let tolerates_guard = matches!(source.key, "prompt" | "run" | "approval" | "command");
            let found = references.paths().filter_map(|path| {
                let is_guarded = !unguarded.contains(path);
                let why = match absence(path, step, pipeline, known)? {
                    Absence::Certain(_) if is_guarded && tolerates_guard && path[0] != "vars" => return None,
                    Absence::Certain(why) => why,
                    Absence::Possible(_) if is_guarded => return None,
                    Absence::Possible(why) => {
                        format!("{why}; add `| default(...)`, or test its `status` first")
                    }
                };
                let shown = path.join(".").replace(&format!(".{ANY_ITEM}"), "[...]");
                let message = format!("`{}` reads `{shown}`, {why}", source.key);
                Some(Fault::in_step(index, &step.id, source.key, &message))
            });
            faults.extend(found.take(MAX_FINDINGS_IN_A_KEY));
        }
    }
    faults
}

fn unknown_statuses(source: &Source) -> Vec<String> {
    let code: Vec<&str> = match source.form {
        Form::Expression => vec![source.text],
        Form::Template | Form::Command => {
            let tags = TAG.find_iter(source.text).map(|tag| tag.as_str());
            tags.filter(|tag| !tag.starts_with("{#")).collect()
        }
    };
    let mut messages = Vec::new();
    for test in code.into_iter().flat_map(|code| STATUS_TEST.captures_iter(code)) {
        let text = &test["text"];
        if !STATUS_WORDS.contains(&text) && messages.len() < MAX_FINDINGS_IN_A_KEY {
            messages.push(format!(
                "`{}` compares a status with `{text}`, but a status is one of {}",
                source.key,
                STATUS_WORDS.join(", ")
            ));
        }
    }
    messages
}

/// The paths that are read whatever the values are, and with no fallback. In doubt a path is left out.
fn unguarded_paths(source: &Source) -> BTreeSet<Vec<String>> {
    let mut expressions = Vec::new();
    match source.form {
        Form::Expression => expressions.push(source.text),
        Form::Template | Form::Command => {
            let mut open_blocks: usize = 0;
            for tag in TAG.captures_iter(source.text) {
                let part = |name: &str| tag.name(name).map_or("", |found| found.as_str());
                if open_blocks == 0 {
                    expressions.push(match part("word") {
                        "for" => part("rest").split_once(" in ").unwrap_or_default().1,
                        "if" => part("rest"),
                        _ => part("value"),
                    });
                }
                match part("word") {
                    "if" | "for" | "macro" | "raw" => open_blocks += 1,
                    "endif" | "endfor" | "endmacro" | "endraw" => open_blocks = open_blocks.saturating_sub(1),
                    _ => {}
                }
            }
        }
    }
    let mut paths = BTreeSet::new();
    for expression in expressions {
        if expression.contains("steps") && !GUARD.is_match(expression) {
            paths.extend(References::in_expression(expression).paths().map(<[String]>::to_vec));
        }
    }
    paths
}

fn absence(path: &[String], reader: &Step, pipeline: &Pipeline, known: &[PipelineEntry]) -> Option<Absence> {
    match path {
        [variable, name, ..] if variable == "vars" => absent_input(name, pipeline, known),
        [variable, members @ ..] if variable == "output" => ruled_out(reader.output.as_ref()?, members),
        [variable, id, members @ ..] if variable == "steps" => {
            let step = pipeline.step(id)?;
            let absence = absent_from_step(step, members, known);
            if matches!(absence, Some(Absence::Certain(_))) {
                return absence;
            }
            if runs_only_after(reader, step) {
                return None;
            }
            if reader.always && is_a_result(members) {
                return Some(Absence::Possible(format!(
                    "but this step runs always, and `{id}` may not have run"
                )));
            }
            absence
        }
        _ => None,
    }
}

fn absent_input(name: &str, pipeline: &Pipeline, known: &[PipelineEntry]) -> Option<Absence> {
    let inputs = pipeline.inputs.as_ref()?;
    if inputs.contains_key(name) || WORKER_VARS.contains(&name) || has_built_in_step(pipeline, known) {
        return None;
    }
    Some(Absence::Certain(format!("but {}", typed_inputs::undeclared(name, inputs))))
}

/// Such a step brings values of its own into `vars`, such as the issue, also from a nested pipeline.
fn has_built_in_step(pipeline: &Pipeline, known: &[PipelineEntry]) -> bool {
    let mut seen = BTreeSet::new();
    let mut waiting = vec![pipeline];
    while let Some(pipeline) = waiting.pop() {
        for step in &pipeline.steps {
            if step.uses.is_some_and(|uses| uses != Uses::Checks) {
                return true;
            }
            if let Some(name) = &step.pipeline
                && seen.insert(name)
            {
                waiting.extend(find(known, name).map(|entry| &entry.definition));
            }
        }
    }
    false
}

/// Whether the reader's own `when` may keep it from running without `step`.
fn runs_only_after(reader: &Step, step: &Step) -> bool {
    let Some(Expression::Source(when)) = &reader.when else { return false };
    let tests_status = References::in_expression(when)
        .paths()
        .any(|path| path[0] == "steps" && path.get(1) == Some(&step.id) && !is_a_result(&path[2..]));
    let has_fallback = GUARD.is_match(when) && References::in_expression(when).has_member("steps", &step.id);
    tests_status || has_fallback || reader.when == step.when
}

/// A step that did not run has only its status and its error.
fn is_a_result(members: &[String]) -> bool {
    members.first().is_some_and(|member| member != "status" && member != "error")
}

fn absent_from_step(step: &Step, members: &[String], known: &[PipelineEntry]) -> Option<Absence> {
    let (member, below) = members.split_first()?;
    let id = &step.id;
    let certain = |why: String| Some(Absence::Certain(why));
    let within = match member.as_str() {
        "status" | "error" => return None,
        "output" | "report" | "steps" if step.for_each.is_some() => {
            certain(format!("but `{id}` has `for_each`, so its results are in its `items`"))
        }
        "output" | "report" if step.pipeline.is_some() => {
            certain(format!("but `{id}` is a pipeline, so its results are in its `steps`"))
        }
        "items" if step.for_each.is_none() => certain(format!("but `{id}` has no `for_each`")),
        "steps" if step.pipeline.is_none() => certain(format!("but `{id}` is not a pipeline")),
        "steps" => absent_from_nested(step, below, known),
        "output" => step.output.as_ref().and_then(|schema| ruled_out(schema, below)),
        "items" => absent_from_item(step, below, known),
        "report" | "artifacts" => None,
        other => certain(format!("but a step has no `{other}`{}", near_hint(other, STEP_MEMBERS))),
    };
    if within.is_none() && step.when.as_ref().is_some_and(|when| *when != Expression::Flag(true)) {
        return Some(Absence::Possible(format!("but `{id}` may be skipped")));
    }
    if within.is_none() && step.allow_failure && member == "output" && !below.is_empty() {
        return Some(Absence::Possible(format!("but `{id}` may fail and give no output")));
    }
    within
}

fn absent_from_item(list: &Step, path: &[String], known: &[PipelineEntry]) -> Option<Absence> {
    let (position, members) = path.split_first()?;
    if position != ANY_ITEM || members.first()? == "item" {
        return None;
    }
    absent_from_step(&Step { for_each: None, ..list.clone() }, members, known)
}

fn absent_from_nested(step: &Step, path: &[String], known: &[PipelineEntry]) -> Option<Absence> {
    let (id, members) = path.split_first()?;
    let nested = &find(known, step.pipeline.as_ref()?)?.definition;
    match nested.step(id) {
        Some(inner) => absent_from_step(inner, members, known),
        None => Some(Absence::Certain(format!(
            "but {} has no step `{id}`{}",
            nested.name,
            near_hint(id, ids(nested))
        ))),
    }
}

/// Only a closed schema, one with `additionalProperties: false`, rules a member out.
fn ruled_out(mut schema: &Value, members: &[String]) -> Option<Absence> {
    for member in members {
        if member == ANY_ITEM || schema.get("$ref").is_some() || schema.get("patternProperties").is_some() {
            return None;
        }
        match schema["properties"].get(member) {
            Some(inner) => schema = inner,
            None if schema["additionalProperties"] == false => {
                let names = schema["properties"].as_object().into_iter().flat_map(|names| names.keys());
                let hint = near_hint(member, names.map(String::as_str));
                return Some(Absence::Certain(format!("which the `output` schema rules out{hint}")));
            }
            None => return None,
        }
    }
    None
}
