//! Watches the main agent's shell calls for its run's command steps.

use orchd_proto::rpc::StepStatus;

use super::state;
use crate::engine::context::Context;
use crate::error::Result;
use crate::policy::ids::ToolUseId;
use crate::policy::message::message;
use crate::policy::run::Run;
use crate::policy::run::graph::NodeIndex;
use crate::policy::run::shell_calls::CommandEnd;
use crate::policy::session::Advice;

/// The conversation's run, and its step that has exactly this command.
fn command_step(context: &Context, command: &str) -> Result<Option<(Run, NodeIndex)>> {
    let Some(run) = context.tx.open_run_of(context.session.id())? else { return Ok(None) };
    Ok(run.step_with_command(command, context.tx)?.map(|step| (run, step)))
}

/// Says whether the call is a step's command.
pub fn command_requested(context: &mut Context, call_id: &str, command: &str) -> Result<bool> {
    let Some((mut run, step)) = command_step(context, command)? else {
        return refuse_if_unapproved_elsewhere(context, command);
    };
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

/// A fork, or a conversation whose run was taken over, still knows that run's commands.
fn refuse_if_unapproved_elsewhere(context: &mut Context, command: &str) -> Result<bool> {
    if !context.is_heard {
        return Ok(false);
    }
    for id in context.tx.runs_known_to(&context.session)? {
        let Some(run) = context.tx.run(&id)? else { continue };
        if let Some(step) = run.step_with_command(command, context.tx)?
            && run.node(step).standing.status == StepStatus::Pending
            && run.awaits_approval_before(step)
        {
            context.answer.refusal =
                Some(message!("command_not_approved", "step": run.node(step).id, "run": id));
            return Ok(true);
        }
    }
    Ok(false)
}

/// A failed command step may be run again, since the model is meant to fix what it found.
/// `read_end` may need a file, and so is called only for a step's command.
pub fn command_finished(
    context: &mut Context,
    call_id: &str,
    command: &str,
    read_end: impl FnOnce(&Context) -> Result<CommandEnd>,
) -> Result<()> {
    let Some((mut run, step)) = command_step(context, command)? else { return Ok(()) };
    let Some(number) = run.begin_call(step, call_id, context.now) else { return Ok(()) };
    let end = read_end(context)?;
    finish(context, &mut run, step, number, end)
}

/// Says whether the call is now a step's attempt.
pub fn command_backgrounded(context: &mut Context, call_id: &str, command: &str) -> Result<bool> {
    let Some((mut run, step)) = command_step(context, command)? else { return Ok(false) };
    if run.begin_call(step, call_id, context.now).is_none() {
        return Ok(false);
    }
    if context.is_heard {
        context.answer.context.push(message!("command_in_background", "step": run.node(step).id));
    }
    state::save(context.transaction, &mut run)?;
    Ok(true)
}

pub fn background_command_ended(context: &mut Context, call_id: &str, end: CommandEnd) -> Result<()> {
    let Some(mut run) = context.tx.open_run_of(context.session.id())? else { return Ok(()) };
    let Some((step, number)) = run.attempt_of_call(call_id) else { return Ok(()) };
    finish(context, &mut run, step, number, end)
}

fn finish(context: &mut Context, run: &mut Run, step: NodeIndex, number: u32, end: CommandEnd) -> Result<()> {
    let result = run.judge(step, end.into_outcome(), context.tx)?;
    if run.finish(step, number, result, context.now) {
        context.session.advise(Advice::Plan);
        state::save(context.transaction, run)?;
    }
    Ok(())
}
