//! Does an attempt at a step on a pull request.

use orchd_proto::rpc::Outcome;

use super::step::{Phase, PullStep};
use super::{fix, push, watch};
use crate::uses::add_output;

pub fn perform(phase: Phase, step: &PullStep, outcome: &mut Outcome) -> anyhow::Result<()> {
    let found = match phase {
        Phase::Inspect => watch::inspect(step, outcome)?,
        Phase::Fix => fix::perform(step, outcome)?,
        Phase::Push => push::perform(step, outcome)?,
        Phase::Wait => watch::wait(step, outcome)?,
    };
    add_output(outcome, found);
    Ok(())
}
