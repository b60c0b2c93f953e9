//! A step's templates and expressions: their syntax, and the variables and steps that they name.

use orchd_proto::pipeline::{Expression, Pipeline, Step};
use serde_json::Value;

use super::checks::{Findings, MAX_FINDINGS_IN_A_KEY, ids};
use super::graph::Graph;
use crate::policy::template::{self, References};
use crate::project::text::{near_hint, one_line};

const MAX_EXPRESSION_BYTES: usize = 4 << 10;
const VARIABLES: [&str; 7] = ["task", "run", "vars", "steps", "round", "last_round", "feedback"];

/// One template or expression, and the key that holds it.
pub struct Source<'a> {
    pub key: &'static str,
    pub text: &'a str,
    pub form: Form,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Template,
    Command,
    Expression,
}

pub fn sources(step: &Step) -> Vec<Source<'_>> {
    let mut sources = Vec::new();
    for (key, text, form) in [
        ("prompt", &step.prompt, Form::Template),
        ("run", &step.run, Form::Command),
        ("approval", &step.approval, Form::Template),
        ("command", &step.command, Form::Template),
    ] {
        sources.extend(text.as_deref().map(|text| Source { key, text, form }));
    }
    for text in step.env.values().filter_map(Value::as_str) {
        sources.push(Source { key: "env", text, form: Form::Template });
    }
    for text in step.with.values().filter_map(Value::as_str) {
        sources.push(Source { key: "with", text, form: Form::Template });
    }
    for (key, expression) in [("when", &step.when), ("expect", &step.expect), ("for_each", &step.for_each)] {
        if let Some(Expression::Source(text)) = expression {
            sources.push(Source { key, text, form: Form::Expression });
        }
    }
    sources
}

impl Source<'_> {
    /// The error completes a sentence that starts with the key.
    pub fn references(&self) -> Result<References, String> {
        let invalid = |error: String| format!("is not a valid template: {}", one_line(&error));
        match self.form {
            Form::Template => template::check(self.text).map(drop).map_err(invalid)?,
            Form::Command => template::check_command(self.text).map(drop).map_err(invalid)?,
            Form::Expression => return self.references_of_expression(),
        }
        References::checked_template(self.text).map_err(invalid)
    }

    fn references_of_expression(&self) -> Result<References, String> {
        if self.text.len() > MAX_EXPRESSION_BYTES {
            return Err(format!("is over the limit of {} KiB", MAX_EXPRESSION_BYTES >> 10));
        }
        if self.text.trim_start().starts_with("{{") {
            return Err("is an expression; write it without braces".to_owned());
        }
        References::checked_expression(self.text)
            .map_err(|error| format!("is not a valid expression: {}", one_line(&error)))
    }
}

pub fn findings<'a>(step: &'a Step, pipeline: &'a Pipeline, graph: &Graph<'a>) -> Findings {
    let mut findings = Findings::new();
    for source in sources(step) {
        let key = source.key;
        let mut faults = Vec::new();
        match source.references() {
            Err(fault) => faults.push(fault),
            Ok(references) => {
                for path in references.paths() {
                    let fault = match path {
                        [variable, id, ..] if variable == "steps" => misused_step(id, step, pipeline, graph),
                        _ => misused_variable(&path[0], key, step),
                    };
                    faults.extend(fault);
                    faults.dedup();
                    if faults.len() == MAX_FINDINGS_IN_A_KEY {
                        break;
                    }
                }
            }
        }
        findings.extend(faults.into_iter().map(|fault| (key, format!("`{key}` {fault}"))));
    }
    findings
}

fn misused_variable(variable: &str, key: &str, step: &Step) -> Option<String> {
    let why = match variable {
        known if VARIABLES.contains(&known) => return None,
        "item" | "index" if step.for_each.is_none() => "but the step has no `for_each`".to_owned(),
        "item" | "index" if matches!(key, "when" | "for_each") => {
            "but is decided for the list as a whole; filter the list in `for_each`".to_owned()
        }
        "item" | "index" => return None,
        "output" if key != "expect" => "which only `expect` sees; write `steps.ID.output`".to_owned(),
        "output" if step.agent.is_some() && step.uses.is_none() && step.output.is_none() => {
            "which an agent gives only if its step has an `output` schema".to_owned()
        }
        "output" => return None,
        unknown => match near_hint(unknown, VARIABLES) {
            hint if hint.is_empty() => "which is unknown; put quotes around a text, and write \
                steps[\"my-step\"] for an id with a hyphen"
                .to_owned(),
            hint => format!("which is unknown{hint}"),
        },
    };
    Some(format!("reads `{variable}`, {why}"))
}

fn misused_step<'a>(id: &str, step: &'a Step, pipeline: &'a Pipeline, graph: &Graph<'a>) -> Option<String> {
    let Some(other) = pipeline.step(id) else {
        return Some(format!("refers to the unknown step `{id}`{}", near_hint(id, ids(pipeline))));
    };
    if other.id == step.id {
        return Some("refers to its own step; `expect` sees that as `output`".into());
    }
    if graph.waits_for(&step.id, &other.id) {
        return None;
    }
    if graph.waits_for(&other.id, &step.id) {
        return Some(format!(
            "refers to `{id}`, which comes later; `feedback` holds what sent the work back"
        ));
    }
    Some(format!("refers to `{id}`, which may not have run; add it to `needs`"))
}
