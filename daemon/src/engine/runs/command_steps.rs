//! Watches the main agent's shell calls for its run's command steps.

use orchd_proto::event::ToolResult;
use orchd_proto::rpc::{AttemptStatus, Outcome, StepStatus};

use super::state;
use crate::engine::context::Context;
use crate::error::Result;
use crate::policy::message::message;
use crate::policy::redact::redact;
use crate::policy::run::{Run, judged};
use crate::policy::session::Advice;
use crate::policy::text::tail;

/// How much of a command step's output is kept, from its end.
const COMMAND_OUTPUT: usize = 8_000;

/// The conversation's run, and the id and status of its step that has exactly this command.
fn command_step(context: &Context, command: &str) -> Result<Option<(Run, String, StepStatus)>> {
    Ok(context.tx.open_run_of(context.session.id())?.and_then(|run| {
        let (id, status) = run.step_running(command).map(|step| (step.id.clone(), run.step_status(step)))?;
        Some((run, id, status))
    }))
}

/// Says whether the call is a step's command.
pub fn command_requested(context: &mut Context, call_id: &str, command: &str) -> Result<bool> {
    let Some((mut run, id, status)) = command_step(context, command)? else { return Ok(false) };
    if status != StepStatus::Pending {
        return Ok(true);
    }
    // An early test run harms nobody, but what waits for a person's approval must not run without it.
    let needs = run.step(&id).map(|step| run.unmet_needs(step).join(" and ")).unwrap_or_default();
    if context.is_heard && run.awaits_approval_before(&id) {
        let (why, plan) = (format!("it needs {needs} first"), run.plan(context.facts.catalog()?));
        context.answer.refusal = Some(message!("step_refused", "step": id, "why": why, "plan": plan));
    } else if context.is_heard {
        context.answer.context.push(message!("command_too_early", "step": id, "needs": needs));
    }
    run.progress.spent_calls.insert(call_id.to_owned());
    context.tx.save_run(&run).map(|()| true)
}

/// A failed command step may be run again, since the model is meant to fix what it found.
pub fn command_finished(
    context: &mut Context,
    call_id: &str,
    command: &str,
    result: &ToolResult,
) -> Result<()> {
    let Some((mut run, id, _)) = command_step(context, command)? else { return Ok(()) };
    let output = |text: &str| tail(&redact(text), COMMAND_OUTPUT).to_owned();
    let outcome = match result {
        ToolResult::Ran(response) => {
            Outcome { report: output(&response.stdout), ..Outcome::new(AttemptStatus::Completed) }
        }
        ToolResult::Failed(error) => Outcome::fault(AttemptStatus::Failed, output(error)),
        _ => Outcome::fault(AttemptStatus::Failed, "The command did not exit with 0"),
    };
    let Ok(outcome) = run.step(&id).map(|step| judged(step, outcome)) else { return Ok(()) };
    if run.progress.spent_calls.insert(call_id.to_owned()) && run.record(&id, outcome, context.now).is_ok() {
        context.session.advise(Advice::Plan);
        state::save(context.transaction, &mut run)?;
    }
    Ok(())
}
