//! Finds the issue steps of a run, and their outputs.

use orchd_proto::rpc::{Outcome, Run, RunStep, StepStatus};
use serde_json::Value;

use super::step::Phase;
use crate::workflow::Fields;

/// The run's first step of this phase.
pub fn step_of(run: &Run, phase: Phase) -> Option<&RunStep> {
    let definition = run.definition.steps.iter().find(|step| Phase::of(step) == Some(phase))?;
    run.steps.iter().find(|step| step.id == definition.id)
}

/// The output of the last completed step of this phase, or null.
pub fn output_of(run: &Run, phase: Phase) -> &Value {
    let is_of_phase = |step: &RunStep| run.definition.step(&step.id).and_then(Phase::of) == Some(phase);
    let step = run.steps.iter().rfind(|step| step.status == StepStatus::Completed && is_of_phase(step));
    step.and_then(|step| step.output.as_ref()).unwrap_or(&Value::Null)
}

/// Lays what orchd found over what the model claimed, whose other members stay.
pub fn add_output(outcome: &mut Outcome, found: Value) {
    let mut output = fields(outcome.output.take().unwrap_or_default());
    output.extend(fields(found));
    outcome.output = Some(Value::Object(output));
}

pub fn fields(object: Value) -> Fields {
    if let Value::Object(fields) = object { fields } else { Fields::new() }
}
