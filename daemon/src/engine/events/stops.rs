//! The main agent's stops: the loop, and the reminder that a run has steps ready.

use orchd_proto::event::{BackgroundTask, Event, Stop};
use orchd_proto::rpc::{LoopStatus, RunStatus, StepStatus};

use crate::engine::context::Context;
use crate::engine::{loops, runs, tracking};
use crate::error::Result;
use crate::host::transcript;
use crate::policy::continuation::{Limit, Loop, Round};
use crate::policy::execution::Execution;
use crate::policy::message::message;
use crate::policy::run::Halt;
use crate::policy::session::Advice;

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
        stall_rounds: context.files.settings().continuation.stall_rounds,
    };
    let reasons: Vec<_> = [remind_of_run(context, &round)?, continue_loop(context, event, &round)?]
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
        match context.speaks {
            true => next_round = state.on_stop(round, context.files.host()),
            false => _ = state.accept_promise(round.last_message),
        }
    }
    if context.speaks && std::mem::take(&mut state.untold) {
        context.answer.notices.push(state.describe());
    }
    loops::save(context.unit, &state).map(|()| next_round)
}

fn count_tokens(context: &Context, event: &Event, state: &mut Loop) -> Result<()> {
    if let Some(transcript) = &event.transcript {
        let (tokens, offset) = transcript::tokens_since(transcript, state.transcript_offset);
        (state.own_tokens, state.transcript_offset) = (state.own_tokens + tokens, offset);
    }
    state.view.tokens = state
        .own_tokens
        .saturating_add(context.tx.subagent_tokens(context.session.id(), state.view.started_at)?);
    Ok(())
}

fn remind_of_run(context: &mut Context, round: &Round) -> Result<Option<String>> {
    let run = context.tx.run_of(context.session.id())?.filter(|_| context.speaks && !round.subagents_at_work);
    let Some(mut run) =
        run.filter(|run| run.status() == RunStatus::Running || run.progress.told != Some(run.status()))
    else {
        return Ok(None);
    };
    let cap = context.files.settings().continuation.max_rounds;
    let mut reminder = None;
    if run.status() == RunStatus::Running
        && !run.progress.hushed
        && !run.steps_that_are(StepStatus::Ready).is_empty()
    {
        match run.progress.pace.end_round(round.used_tools, cap, round.stall_rounds) {
            Some(Limit::Capped) => {
                run.progress.halt = Some(Halt::Paused(format!("No step was completed in {cap} reminders.")))
            }
            Some(Limit::Stalled) => {
                run.progress.halt = Some(Halt::Paused(format!(
                    "It stalled: {} rounds in a row used no tool.",
                    round.stall_rounds
                )))
            }
            None => {
                let plan = run.plan(context.files.catalog());
                reminder = Some(
                    message!("run_reminder", "round": run.progress.pace.refused_stops, "cap": cap, "plan": plan),
                );
                context.session.memory.outbox.retain(|advice| *advice != Advice::Plan);
            }
        }
    }
    if run.status() != RunStatus::Running {
        context.answer.notices.push(run.describe());
    }
    run.progress.told = Some(run.status());
    runs::save(context.unit, &mut run).map(|()| reminder)
}

/// The turn ended without a stop, and nobody should be pushed on against that.
pub fn cut_short(context: &mut Context, reason: &str) -> Result<()> {
    // Agents in the background outlive the turn, and so may their children.
    tracking::abandon(context, |execution| {
        execution.call.as_ref().is_some_and(|call| call.parent.is_none() && call.launch.is_none())
    })?;
    if let Some(mut state) = context.tx.loop_of(context.session.id())?.filter(Loop::is_running) {
        state.halt(LoopStatus::Paused, reason);
        loops::save(context.unit, &state)?;
    }
    if let Some(mut run) = context.tx.open_run_of(context.session.id())? {
        run.progress.hushed = true;
        context.tx.save_run(&run)?;
    }
    Ok(())
}
