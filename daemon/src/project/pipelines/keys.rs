//! Whether each of a step's keys fits its kind, and has a value in range.

use std::path::Path;

use orchd_proto::pipeline::{Expression, Step, StepKind, Uses};

use super::checks::Findings;
use crate::policy::run::graph::MAX_ITEMS;
use crate::project::ProjectLocation;
use crate::project::text::one_line;

const MAX_RETRIES: u32 = 10;

pub fn findings(step: &Step, place: &ProjectLocation) -> Findings {
    let mut findings = Findings::new();
    if step.agent.is_none() && step.uses.is_some_and(Uses::wraps_an_agent) {
        findings.push(("uses", "this `uses` goes with `agent`".into()));
    }
    if let Some(kind) = step.kind() {
        findings.extend(misplaced(step, kind));
    }
    findings.extend(ranges(step));
    findings.extend(environment(step));
    if let Some(Err(error)) = step.output.as_ref().map(jsonschema::validator_for) {
        let (at, cause) = (error.instance_path(), one_line(&error.to_string()));
        findings.push(("output", format!("`output` is not a valid JSON Schema at `#{at}`: {cause}")));
    }
    if let Some(cwd) = step.cwd.as_deref().filter(|cwd| !place.holds(Path::new(cwd))) {
        findings.push(("cwd", format!("`cwd` leads out of the project: `{cwd}`")));
    }
    findings
}

/// A key that would do nothing is refused, except where release 0.1.0 took it.
fn misplaced(step: &Step, kind: StepKind) -> Findings {
    let is_nested = kind == StepKind::Pipeline;
    let has_no_output = is_nested || kind == StepKind::Checks;
    let is_approval = kind == StepKind::Approval;
    let with_agent = "goes with `agent`";
    let not_nested = "does not go with `pipeline`; put it on that pipeline's steps";
    let with_output = "goes with `agent`, `run` or `command`, which have an output";
    let keys = [
        (
            "prompt",
            step.prompt.is_some() && kind != StepKind::Agent && !is_nested,
            "goes with `agent` or `pipeline`",
        ),
        ("model", step.model.is_some() && !kind.asks_a_model(), with_agent),
        ("tools", step.tools.is_some() && !kind.asks_a_model(), with_agent),
        ("allowed_tools", !step.allowed_tools.is_empty() && has_no_output, with_agent),
        ("with", !step.with.is_empty() && !is_nested, "goes with `pipeline`"),
        ("env", !step.env.is_empty() && !kind.is_command(), "goes with `run` or `uses: checks`"),
        ("output", step.output.is_some() && has_no_output, with_output),
        ("expect", step.expect.is_some() && (has_no_output || is_approval), with_output),
        ("timeout", step.timeout.is_some() && is_nested, not_nested),
        ("worktree", step.worktree && is_approval, "does not go with `approval`, which changes no file"),
        ("parallel", step.parallel.is_some() && step.for_each.is_none(), "goes with `for_each`"),
    ];
    let mut findings = Findings::new();
    for (key, is_misplaced, rule) in keys {
        if is_misplaced {
            findings.push((key, format!("`{key}` {rule}")));
        }
    }
    findings
}

fn ranges(step: &Step) -> Findings {
    let mut findings = Findings::new();
    if step.retries.is_some_and(|retries| retries > MAX_RETRIES) {
        findings.push(("retries", format!("`retries` is over the limit of {MAX_RETRIES}")));
    }
    if step.timeout == Some(0) {
        findings.push(("timeout", "`timeout` must be at least 1 second".into()));
    }
    if step.parallel == Some(0) {
        findings.push(("parallel", "`parallel` must be at least 1".into()));
    }
    if step.tools.iter().flatten().any(|tool| tool.trim().is_empty()) {
        findings.push(("tools", "a name in `tools` is empty".into()));
    }
    if step.tools.iter().flatten().any(|tool| tool.contains(['(', ')'])) {
        let message =
            "`tools` takes whole tools, such as `Bash`; a rule with parentheses belongs in `allowed_tools`";
        findings.push(("tools", message.into()));
    }
    for (key, condition) in [("when", &step.when), ("expect", &step.expect)] {
        if let Some(Expression::List(_)) = condition {
            findings.push((key, format!("`{key}` is one condition, not a list; join several with `and`")));
        }
    }
    match &step.for_each {
        Some(Expression::Flag(_)) => findings.push(("for_each", "`for_each` must give a list".into())),
        Some(Expression::List(items)) if items.len() > MAX_ITEMS => {
            let message = format!("its list has {} items, over the limit of {MAX_ITEMS}", items.len());
            findings.push(("for_each", message));
        }
        Some(Expression::List(_) | Expression::Source(_)) | None => {}
    }
    findings
}

fn environment(step: &Step) -> Findings {
    let mut findings = Findings::new();
    for (name, value) in &step.env {
        // In a conversation the name is written into a shell command.
        let is_name = name.starts_with(|first: char| !first.is_ascii_digit())
            && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
        if !is_name {
            findings.push(("env", format!("`{name}` is not a variable's name; use letters, digits and `_`")));
        } else if name.starts_with("orchd_") {
            findings.push(("env", format!("`{name}` starts with `orchd_`, as orchd's own variables do")));
        } else if value.is_null() {
            findings.push(("env", format!("`{name}` has no value; write '' for an empty one")));
        }
    }
    findings
}
