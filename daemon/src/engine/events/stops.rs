//! The main agent's stops: the loop, and the reminder that a run has steps ready.

use orchd_proto::event::{BackgroundTask, Event, Stop};

use super::background;
use crate::engine::context::Context;
use crate::engine::{loops, runs, tracking};
use crate::error::Result;

use crate::policy::continuation::Round;
use crate::policy::execution::Execution;
use crate::policy::loops::Loop;

pub fn stopped(context: &mut Context, event: &Event, stop: &Stop) -> Result<()> {
    let mut awaits_command = false;
    if let Some(tasks) = &stop.background {
        tracking::abandon_all_but(context, tasks)?;
        background::end_all_but(context, &stop.shell_ids)?;
        awaits_command = !context.session.memory.awaited_commands.is_empty();
    }
    // An idle teammate stays in the host's list, so only its own events tell whether it works.
    let listed = stop
        .background
        .iter()
        .flatten()
        .any(|task| matches!(task, BackgroundTask::Subagent(_) | BackgroundTask::Workflow));
    let unsettled = context.tx.unsettled_executions(&context.session.lineage)?;
    let tracked = unsettled.iter().any(Execution::is_at_work);
    let round = Round {
        last_message: &stop.message,
        used_tools: context.session.memory.used_tools,
        awaits_work: listed || tracked || awaits_command,
        stall_rounds: context.facts.settings().continuation.stall_rounds,
    };
    let reasons: Vec<_> = [runs::remind(context, &round)?, continue_loop(context, event, &round)?]
        .into_iter()
        .rev()
        .flatten()
        .collect();
    context.session.memory.used_tools &= round.awaits_work;
    context.answer.refusal = (!reasons.is_empty()).then(|| reasons.join("\n\n"));
    Ok(())
}

fn continue_loop(context: &mut Context, event: &Event, round: &Round) -> Result<Option<String>> {
    let own_loop = context.tx.loop_of(context.session.id())?;
    let Some(mut own_loop) = own_loop.filter(|own_loop| own_loop.is_running() || own_loop.notice_due) else {
        return Ok(None);
    };
    let mut next_round = None;
    if own_loop.is_running() {
        count_tokens(context, event, &mut own_loop)?;
        match context.is_heard {
            true => next_round = own_loop.on_stop(round, context.facts.host),
            false => _ = own_loop.accept_promise(round.last_message),
        }
    }
    if context.is_heard && std::mem::take(&mut own_loop.notice_due) {
        context.answer.notices.push(own_loop.describe());
    }
    loops::save(context.transaction, &own_loop).map(|()| next_round)
}

fn count_tokens(context: &Context, event: &Event, own_loop: &mut Loop) -> Result<()> {
    if let Some(transcript) = &event.transcript {
        let (tokens, offset) = context.facts.tokens_since(transcript, own_loop.transcript_offset)?;
        (own_loop.own_tokens, own_loop.transcript_offset) = (own_loop.own_tokens + tokens, offset);
    }
    own_loop.tokens = own_loop
        .own_tokens
        .saturating_add(context.tx.subagent_tokens(context.session.id(), own_loop.started_at)?);
    Ok(())
}

/// The turn ended without a stop, and nobody should be pushed on against that.
pub fn cut_short(context: &mut Context, reason: &str) -> Result<()> {
    // Agents in the background outlive the turn, and so may their children.
    tracking::abandon(context, |execution| {
        execution.call.as_ref().is_some_and(|call| call.parent.is_none() && call.launch.is_none())
    })?;
    if let Some(mut own_loop) = context.tx.loop_of(context.session.id())?.filter(Loop::is_running) {
        own_loop.pause(reason);
        loops::save(context.transaction, &own_loop)?;
    }
    runs::stop_reminding(context)
}
