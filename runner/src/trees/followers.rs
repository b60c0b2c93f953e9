//! Whether more work is sure to follow a step, which can then commit what that step could not.

use std::collections::BTreeMap;

use orchd_proto::pipeline::{Pipeline, Step};

/// `step_id` is its id in the run, such as `port[3]/work`. It looks no further out than the step's worktree.
pub fn is_followed(top: &Pipeline, nested: &BTreeMap<String, Pipeline>, step_id: &str) -> bool {
    let (mut pipeline, mut is_followed) = (Some(top), false);
    for part in step_id.split('/') {
        let id = part.split('[').next().unwrap_or(part);
        let Some((level, step)) = pipeline.and_then(|level| Some((level, level.step(id)?))) else {
            return false;
        };
        is_followed |= level.steps.iter().any(|later| surely_works_after(later, id));
        if step.worktree {
            is_followed = false;
        }
        pipeline = step.pipeline.as_ref().and_then(|name| nested.get(name));
    }
    is_followed
}

fn surely_works_after(later: &Step, id: &str) -> bool {
    later.needs.iter().any(|need| need == id)
        && later.kind().is_some_and(|kind| kind.asks_a_model() || kind.is_command())
        && later.when.is_none()
        && later.for_each.is_none()
        && !(later.worktree || later.allow_failure)
}
