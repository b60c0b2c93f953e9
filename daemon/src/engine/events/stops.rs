//! The main agent's stops: the loop, and the reminder that a run has steps ready.

use orchd_proto::event::{BackgroundTask, Event, Stop};
use orchd_proto::rpc::LoopStatus;

use crate::engine::context::Context;
use crate::engine::{loops, runs, tracking};
use crate::error::Result;

use crate::policy::continuation::{Loop, Round};
use crate::policy::execution::Execution;

pub fn stopped(context: &mut Context, event: &Event, stop: &Stop) -> Result<()> {
    if let Some(background) = &stop.background {
        tracking::abandon_all_but(context, background)?;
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
        subagents_at_work: listed || tracked,
        stall_rounds: context.facts.settings().continuation.stall_rounds,
    };
    let reasons: Vec<_> = [runs::remind(context, &round)?, continue_loop(context, event, &round)?]
        .into_iter()
        .rev()
        .flatten()
        .collect();
    context.session.memory.used_tools &= round.subagents_at_work;
    context.answer.refusal = (!reasons.is_empty()).then(|| reasons.join("\n\n"));
    Ok(())
}

fn continue_loop(context: &mut Context, event: &Event, round: &Round) -> Result<Option<String>> {
    let state = context.tx.loop_of(context.session.id())?;
    let Some(mut state) = state.filter(|state| state.is_running() || state.untold) else { return Ok(None) };
    let mut next_round = None;
    if state.is_running() {
        count_tokens(context, event, &mut state)?;
        match context.is_heard {
            true => next_round = state.on_stop(round, context.facts.host),
            false => _ = state.accept_promise(round.last_message),
        }
    }
    if context.is_heard && std::mem::take(&mut state.untold) {
        context.answer.notices.push(state.describe());
    }
    loops::save(context.transaction, &state).map(|()| next_round)
}

fn count_tokens(context: &Context, event: &Event, state: &mut Loop) -> Result<()> {
    if let Some(transcript) = &event.transcript {
        let (tokens, offset) = context.facts.tokens_since(transcript, state.transcript_offset)?;
        (state.own_tokens, state.transcript_offset) = (state.own_tokens + tokens, offset);
    }
    state.view.tokens = state
        .own_tokens
        .saturating_add(context.tx.subagent_tokens(context.session.id(), state.view.started_at)?);
    Ok(())
}

/// The turn ended without a stop, and nobody should be pushed on against that.
pub fn cut_short(context: &mut Context, reason: &str) -> Result<()> {
    // Agents in the background outlive the turn, and so may their children.
    tracking::abandon(context, |execution| {
        execution.call.as_ref().is_some_and(|call| call.parent.is_none() && call.launch.is_none())
    })?;
    if let Some(mut state) = context.tx.loop_of(context.session.id())?.filter(Loop::is_running) {
        state.halt(LoopStatus::Paused, reason);
        loops::save(context.transaction, &state)?;
    }
    runs::stop_reminding(context)
}
