//! Has a shell do a step.

use anyhow::{bail, ensure};
use orchd_proto::rpc::{MAX_OUTPUT_BYTES, Outcome};

use super::context::StepContext;
use crate::text::tail;

/// How far the start of a cut report may move to reach the start of a line.
const LONGEST_DROPPED_LINE: usize = 64 << 10;

pub fn perform(context: &StepContext, outcome: &mut Outcome) -> anyhow::Result<()> {
    let mut ended = context.commands.shell(&context.claim.input)?;
    let failure = if ended.status.success() { None } else { Some(ended.failure()) };
    if !ended.is_cut {
        ended.stdout.truncate(ended.stdout.trim_end().len());
    }
    let is_whole = ended.stdout.len() <= MAX_OUTPUT_BYTES;
    outcome.report = if is_whole { ended.stdout } else { end_of(&ended.stdout) };
    if let Some(failure) = failure {
        bail!("the command ended with {failure}");
    }
    let step = &context.claim.definition;
    ensure!(
        is_whole || (step.output.is_none() && step.expect.is_none()),
        "the command printed more than the limit of {} MiB, so its output cannot be read; have it write a file",
        MAX_OUTPUT_BYTES >> 20
    );
    Ok(())
}

/// A noisy command is no failure, but no step may take its report for whole.
/// So what is kept is itself over the limit.
fn end_of(stdout: &str) -> String {
    let (before, end) = stdout.split_at(stdout.floor_char_boundary(stdout.len() - MAX_OUTPUT_BYTES));
    // It is only for reading, and a NUL would take six bytes in JSON.
    let end = format!("{}{end}", tail(before, LONGEST_DROPPED_LINE)).replace('\0', " ");
    format!("[orchd kept only the end of this output]\n{end}")
}
