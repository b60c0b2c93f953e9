//! Holds a claim of success to the step's schema and its `expect`.

use orchd_proto::pipeline::StepKind;
use orchd_proto::rpc::{AttemptStatus, Outcome};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::Run;
use super::attempt::Reports;
use super::graph::{NodeIndex, Shape};
use crate::error::{Error, Result};
use crate::policy::status_line::{StatedStatus, stated_status};
use crate::policy::text::gist;
use crate::policy::{output, report};

/// How deep a value may be nested. JSON readers give up at 128, and an answer wraps it in more levels.
pub const MAX_DEPTH: usize = 64;

/// An outcome that may end an attempt. Outside the state machine, only `Run::judge` makes one.
#[derive(Debug, Clone)]
pub struct Judged {
    /// Its `output` is empty.
    pub(super) outcome: Outcome,
    /// As JSON.
    pub(super) output: Option<String>,
}

impl Judged {
    pub(super) fn as_it_is(mut outcome: Outcome) -> Self {
        let output = outcome.output.take().map(|output| output.to_string());
        Self { outcome, output }
    }

    pub fn status(&self) -> AttemptStatus {
        self.outcome.status
    }

    pub fn error(&self) -> Option<&str> {
        self.outcome.error.as_deref()
    }

    fn end_as(&mut self, status: AttemptStatus, error: String) {
        self.outcome.status = status;
        self.outcome.error = Some(error);
    }
}

/// The deepest nesting in a JSON text. It does not recurse, so no depth is too great to measure.
pub fn depth_of(json: &str) -> usize {
    let (mut depth, mut deepest) = (0_usize, 0);
    let (mut in_string, mut escaped) = (false, false);
    for byte in json.bytes() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' if in_string => escaped = true,
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

impl Run {
    pub fn judge(&self, index: NodeIndex, outcome: Outcome, reports: &dyn Reports) -> Result<Judged> {
        let node = &self.nodes[index];
        let mut result = Judged::as_it_is(outcome);
        if result.output.is_none() && node.kind == StepKind::Shell && is_json_object(&result.outcome.report) {
            result.output = Some(result.outcome.report.clone());
        }
        let claims_success = result.status() == AttemptStatus::Completed;
        if claims_success && node.kind.asks_a_model() {
            hold_to_report(&mut result);
        }
        if result.status() == AttemptStatus::Completed
            && result.output.is_none()
            && node.step.output.is_some()
        {
            result.output = output::output_text_in(&result.outcome.report).map(str::to_owned);
        }
        if result.output.as_deref().is_some_and(|output| depth_of(output) > MAX_DEPTH) {
            result.output = None;
            if claims_success {
                result.end_as(AttemptStatus::Failed, too_deep());
            }
        }
        if result.status() != AttemptStatus::Completed {
            return Ok(result);
        }
        match self.check_output(index, result.output.as_deref(), reports) {
            Ok(()) => {}
            Err(error @ Error::Storage(_)) => return Err(error),
            Err(fault) => result.end_as(AttemptStatus::Failed, fault.to_string()),
        }
        Ok(result)
    }

    /// A person's word needs no stated status, but the output must still be what later steps rely on.
    pub fn judge_by_hand(&self, index: NodeIndex, outcome: Outcome) -> Result<Judged> {
        let mut result = Judged::as_it_is(outcome);
        let output = result.output.as_deref().unwrap_or_default();
        if depth_of(output) > MAX_DEPTH {
            return Err(Error::Invalid(too_deep()));
        }
        if let Some(schema) = &self.nodes[index].step.output
            && self.nodes[index].shape == Shape::Single
            && let Err(fault) = output::checked_output(serde_json::from_str(output).ok(), schema)
        {
            result.end_as(AttemptStatus::Failed, fault);
        }
        Ok(result)
    }

    fn check_output(&self, index: NodeIndex, json: Option<&str>, reports: &dyn Reports) -> Result<()> {
        let step = &self.nodes[index].step;
        if step.output.is_none() && step.expect.is_none() {
            return Ok(());
        }
        let found: Option<Value> = json.and_then(|json| serde_json::from_str(json).ok());
        if let Some(schema) = &step.output {
            output::checked_output(found.clone(), schema).map_err(Error::Invalid)?;
        }
        if let Some(expect) = &step.expect
            && !self.is_true(index, "expect", expect, Some(found.unwrap_or_default()), reports)?
        {
            return Err(Error::Invalid(format!("its `expect` is false: {}", gist(&expect.to_string(), 200))));
        }
        Ok(())
    }
}

fn too_deep() -> String {
    format!("its output is nested deeper than the limit of {MAX_DEPTH} levels")
}

fn is_json_object(text: &str) -> bool {
    text.trim_start().starts_with('{') && serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// The driver's status is a stated one, so only a report that states the opposite overrules it.
fn hold_to_report(result: &mut Judged) {
    let report = &result.outcome.report;
    match stated_status(report) {
        Some(StatedStatus::Failed) => result.end_as(AttemptStatus::Failed, report::summary(report)),
        Some(StatedStatus::Blocked) => result.end_as(AttemptStatus::Blocked, report::summary(report)),
        Some(StatedStatus::Done) | None => {}
    }
}
