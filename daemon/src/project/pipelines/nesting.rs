//! How a pipeline uses the pipelines that its steps name.

use std::collections::BTreeMap;

use orchd_proto::pipeline::{Expression, Pipeline, Step};
use orchd_proto::rpc::PipelineEntry;

use super::checks::Fault;
use super::find;
use crate::policy::run::graph::{MAX_NESTING, MAX_STEPS_IN_ALL};
use crate::policy::run::typed_inputs;
use crate::project::text::near_hint;

pub fn unknown_pipelines(pipeline: &Pipeline, known: &[PipelineEntry]) -> Vec<Fault> {
    let mut faults = Vec::new();
    for (index, step) in pipeline.steps.iter().enumerate() {
        let Some(name) = &step.pipeline else { continue };
        if name.trim().is_empty() || name.eq_ignore_ascii_case(&pipeline.name) || find(known, name).is_some()
        {
            continue;
        }
        let hint = near_hint(name, known.iter().map(|entry| entry.name.as_str()));
        let message = format!("there is no pipeline `{name}`, or its file does not load{hint}");
        faults.push(Fault::in_step(index, &step.id, "pipeline", &message));
    }
    faults
}

pub fn faults(pipeline: &Pipeline, known: &[PipelineEntry]) -> Vec<Fault> {
    let mut faults = depth_and_size(pipeline, known);
    for (index, step) in pipeline.steps.iter().enumerate() {
        let Some(nested) = step.pipeline.as_ref().and_then(|name| find(known, name)) else { continue };
        for fault in input_faults(step, &nested.definition) {
            faults.push(Fault::in_step(index, &step.id, "with", &format!("for {}, {fault}", nested.name)));
        }
    }
    faults
}

fn input_faults(step: &Step, nested: &Pipeline) -> Vec<String> {
    let mut faults = Vec::new();
    let Some(inputs) = &nested.inputs else { return faults };
    for (name, value) in &step.with {
        let is_template = value.as_str().is_some_and(|text| text.contains("{{") || text.contains("{%"));
        match inputs.get(name) {
            None => faults.push(typed_inputs::undeclared(name, inputs)),
            Some(_) if is_template => {}
            Some(schema) => faults.extend(typed_inputs::typed(name, schema, value.clone()).err()),
        }
    }
    for (name, schema) in inputs {
        if !step.with.contains_key(name) && schema.get("default").is_none() {
            faults.push(format!("{}; give it in `with`", typed_inputs::missing(name, schema)));
        }
    }
    faults
}

/// All the uses of one pipeline at one depth.
struct Use<'a> {
    /// The first of the outermost pipeline's steps that leads to it, and the names on the way.
    step: usize,
    path: Vec<&'a str>,
    copies: usize,
}

/// It goes one depth at a time, so a pipeline that many steps name is looked at once for each depth.
fn depth_and_size(pipeline: &Pipeline, known: &[PipelineEntry]) -> Vec<Fault> {
    let mut faults = Vec::new();
    let mut steps_in_all: usize = 0;
    let mut level = vec![(pipeline, Use { step: 0, path: vec![&pipeline.name], copies: 1 })];
    for depth in 0..=MAX_NESTING {
        let mut next: BTreeMap<&str, Use> = BTreeMap::new();
        for (outer, used) in &level {
            for (index, step) in outer.steps.iter().enumerate() {
                let copies = used.copies.saturating_mul(copies_of(step));
                steps_in_all = steps_in_all.saturating_add(copies);
                let Some(name) = step.pipeline.as_deref() else { continue };
                let inner = next.entry(name).or_insert_with(|| Use {
                    step: if depth == 0 { index } else { used.step },
                    path: [&used.path[..], &[name]].concat(),
                    copies: 0,
                });
                inner.copies = inner.copies.saturating_add(copies);
            }
        }
        level.clear();
        for (name, used) in next {
            let is_recursive = used.path[..=depth].iter().any(|outer| outer.eq_ignore_ascii_case(name));
            let fault = if is_recursive {
                "a pipeline runs itself".to_owned()
            } else if depth == MAX_NESTING {
                format!("pipelines are nested deeper than the limit of {MAX_NESTING}")
            } else {
                level.extend(find(known, name).map(|entry| (&entry.definition, used)));
                continue;
            };
            let message = format!("{fault}: {}", used.path.join(", then "));
            faults.push(Fault::in_step(used.step, &pipeline.steps[used.step].id, "pipeline", &message));
        }
    }
    if steps_in_all > MAX_STEPS_IN_ALL {
        let message = format!(
            "with its items and nested steps, a run would be over the limit of {MAX_STEPS_IN_ALL} steps"
        );
        faults.push(Fault::at_top("steps", message));
    }
    faults
}

/// The length of a list that an expression gives is checked when it is known.
fn copies_of(step: &Step) -> usize {
    match &step.for_each {
        Some(Expression::List(items)) => items.len(),
        Some(Expression::Source(_) | Expression::Flag(_)) | None => 1,
    }
}
