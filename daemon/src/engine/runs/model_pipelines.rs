//! A pipeline that a model made holds no command and grants no tool, since a worker asks nobody before it acts.

use orchd_proto::pipeline::{Pipeline, Step, StepKind};

use super::pipelines;
use crate::engine::facts::Facts;
use crate::error::{Error, Result};
use crate::project::pipeline_version;
use crate::store::Tx;

const RULE: &str = "a model's pipeline has no command steps and grants no tools";

fn acts_by_itself(step: &Step) -> bool {
    let is_command = |kind: StepKind| match kind {
        StepKind::Agent | StepKind::Approval | StepKind::Pipeline => false,
        StepKind::Shell | StepKind::SlashCommand | StepKind::Checks | StepKind::Merge => true,
    };
    step.kind().is_some_and(is_command) || step.uses.is_some() || !step.allowed_tools.is_empty()
}

/// Holds a model's pipeline to the rule, with all the pipelines that it runs.
pub fn check(tx: &Tx, facts: &Facts, pipeline: &Pipeline) -> Result<()> {
    if let Some(step) = pipeline.steps.iter().find(|step| acts_by_itself(step)) {
        return Err(Error::Invalid(format!("step `{}`: {RULE}", step.id)));
    }
    for nested in pipelines::nested_in(tx, facts, pipeline)?.values() {
        if let Some(step) = nested.steps.iter().find(|step| acts_by_itself(step)) {
            return Err(Error::Invalid(format!(
                "{} runs step `{}` of {}, but {RULE}, also in the pipelines that it runs",
                pipeline.name, step.id, nested.name
            )));
        }
    }
    Ok(())
}

/// Checks those of a new run's pipelines that a model made, since what they name may have changed.
pub fn check_again<'a>(tx: &Tx, facts: &Facts, all: impl IntoIterator<Item = &'a Pipeline>) -> Result<()> {
    for pipeline in all {
        if tx.is_made_by_model(&facts.project, &pipeline.name, &pipeline_version(pipeline))? {
            check(tx, facts, pipeline)?;
        }
    }
    Ok(())
}
