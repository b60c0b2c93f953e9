//! Has a shell do a step.

use anyhow::ensure;
use orchd_proto::rpc::Outcome;

use super::context::StepContext;
use crate::text::tail;

/// The end of a command's output that later steps see as its report.
const REPORT_BYTES: usize = 64 << 10;

pub fn perform(context: &StepContext, outcome: &mut Outcome) -> anyhow::Result<()> {
    let ended = context.commands.shell(&context.claim.input)?;
    outcome.report = tail(ended.stdout.trim_end(), REPORT_BYTES).to_owned();
    ensure!(ended.status.success(), "the command ended with {}", ended.failure());
    Ok(())
}
