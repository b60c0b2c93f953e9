//! Finds the issue steps of a run, and their outputs.

use orchd_proto::pipeline::Uses;
use orchd_proto::rpc::{Run, RunStep};
use serde_json::Value;

use super::step::Phase;
use crate::uses::{output_using, steps_using};

/// The run's first step of this phase.
pub fn step_of(run: &Run, phase: Phase) -> Option<&RunStep> {
    steps_using(run, names(phase)).into_iter().next()
}

/// The output of the last completed step of this phase, or null.
pub fn output_of(run: &Run, phase: Phase) -> &Value {
    output_using(run, names(phase))
}

fn names(phase: Phase) -> &'static [Uses] {
    match phase {
        Phase::Plan => &[Uses::IssuePlan, Uses::TaskPlan],
        Phase::Build => &[Uses::IssueBuild],
        Phase::PullRequest => &[Uses::IssuePullRequest],
        Phase::Review => &[Uses::IssueReview],
    }
}
