//! Finds a run's built-in steps and their outputs, also within nested pipelines.

use orchd_proto::pipeline::{Step, Uses};
use orchd_proto::rpc::{Outcome, Run, RunStep, StepStatus};
use serde_json::Value;

use crate::workflow::Fields;

/// `step_id` is its id in the run, such as `port[3]/work`.
pub fn definition_of<'a>(run: &'a Run, step_id: &str) -> Option<&'a Step> {
    let (mut pipeline, mut found) = (Some(&run.definition), None);
    for part in step_id.split('/') {
        let step = pipeline?.step(part.split('[').next()?)?;
        pipeline = step.pipeline.as_ref().and_then(|name| run.nested.get(name));
        found = Some(step);
    }
    found
}

/// The steps that use any of `wanted`, in the run's order.
pub fn steps_using<'a>(run: &'a Run, wanted: &[Uses]) -> Vec<&'a RunStep> {
    let uses = |step: &RunStep| definition_of(run, &step.id)?.uses;
    run.steps.iter().filter(|step| uses(step).is_some_and(|uses| wanted.contains(&uses))).collect()
}

/// The output of the last of those steps that is completed, or null.
pub fn output_using<'a>(run: &'a Run, wanted: &[Uses]) -> &'a Value {
    let step = steps_using(run, wanted).into_iter().rfind(|step| step.status == StepStatus::Completed);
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
