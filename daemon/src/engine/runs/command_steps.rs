//! Watches the main agent's shell calls for its run's command steps.

use orchd_proto::event::ToolResult;
use orchd_proto::rpc::{AttemptStatus, Outcome, StepStatus};

use super::state;
use crate::engine::context::Context;
use crate::error::Result;
use crate::policy::ids::ToolUseId;
use crate::policy::message::message;
use crate::policy::redact::redact;
use crate::policy::run::graph::NodeIndex;
use crate::policy::run::{Run, Start};
use crate::policy::session::Advice;
use crate::policy::text::tail;

/// How much of a command step's output is kept, from its end.
const COMMAND_OUTPUT: usize = 8_000;

/// The conversation's run, and its step that has exactly this command.
fn command_step(context: &Context, command: &str) -> Result<Option<(Run, NodeIndex)>> {
    let Some(run) = context.tx.open_run_of(context.session.id())? else { return Ok(None) };
    Ok(run.step_with_command(command, context.tx)?.map(|step| (run, step)))
}

/// Says whether the call is a step's command.
pub fn command_requested(context: &mut Context, call_id: &str, command: &str) -> Result<bool> {
    let Some((mut run, step)) = command_step(context, command)? else { return Ok(false) };
    if run.node(step).standing.status != StepStatus::Pending {
        return Ok(true);
    }
    // An early test run harms nobody, but what waits for a person's approval must not run without it.
    let (id, why) = (&run.node(step).id, run.why_pending(step));
    if context.is_heard && run.awaits_approval_before(step) {
        let plan = run.plan(context.facts.catalog()?, context.tx)?;
        context.answer.refusal =
            Some(message!("step_refused", "step": id, "why": format!("it {why}"), "plan": plan));
    } else if context.is_heard {
        context.answer.context.push(message!("command_too_early", "step": id, "why": why));
    }
    run.progress.early_calls.insert(ToolUseId::new(call_id));
    context.tx.save_run(&mut run)?;
    Ok(true)
}

/// A failed command step may be run again, since the model is meant to fix what it found.
pub fn command_finished(
    context: &mut Context,
    call_id: &str,
    command: &str,
    result: &ToolResult,
) -> Result<()> {
    let Some((mut run, step)) = command_step(context, command)? else { return Ok(()) };
    if run.progress.early_calls.contains(call_id) || run.attempt_of_call(call_id).is_some() {
        return Ok(());
    }
    let output = |text: &str| tail(&redact(text), COMMAND_OUTPUT).to_owned();
    let outcome = match result {
        ToolResult::Ran(response) => {
            Outcome { report: output(&response.stdout), ..Outcome::new(AttemptStatus::Completed) }
        }
        ToolResult::Failed(error) => Outcome::fault(AttemptStatus::Failed, output(error)),
        _ => Outcome::fault(AttemptStatus::Failed, "The command did not exit with 0"),
    };
    let result = run.judge(step, outcome, context.tx)?;
    if run.record(step, Start::Call(ToolUseId::new(call_id)), result, context.now).is_ok() {
        context.session.advise(Advice::Plan);
        state::save(context.transaction, &mut run)?;
    }
    Ok(())
}
