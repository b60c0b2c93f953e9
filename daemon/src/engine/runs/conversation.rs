//! What a conversation's own events do to the run that it drives.

use orchd_proto::rpc::{Driver, RunStatus, StepStatus};

use super::state;
use crate::engine::context::Context;
use crate::engine::transaction::Transaction;
use crate::error::Result;
use crate::policy::continuation::{Limit, Round};
use crate::policy::message::message;
use crate::policy::run::Halt;
use crate::policy::session::Advice;
use crate::store::Tx;

/// Fails unless the run exists.
pub fn require_run(tx: &Tx, run_id: &str) -> Result<()> {
    state::load(tx, run_id).map(drop)
}

/// Whether the conversation drives a run that goes on, or waits for an approval.
pub fn is_under_way(context: &Context) -> Result<bool> {
    let run = context.tx.run_status_of(context.session.id())?;
    Ok(run.is_some_and(|(_, status)| matches!(status, RunStatus::Running | RunStatus::Waiting)))
}

/// What the main agent is to do next for its run.
pub fn plan(context: &Context) -> Result<Option<String>> {
    let Some(run) = context.tx.run_of(context.session.id())? else { return Ok(None) };
    Ok(Some(run.plan(context.facts.catalog()?)))
}

/// Gives the run of a cleared session to the session that follows it.
pub fn move_to_successor(transaction: &Transaction, cleared: &str, successor: &str) -> Result<()> {
    let Some(mut run) = transaction.tx.open_run_of(cleared)? else { return Ok(()) };
    run.progress.driver = Some(Driver::Session(successor.to_owned()));
    state::save(transaction, &mut run)
}

/// The conversation has ended, and may be resumed.
pub fn suspend(context: &Context) -> Result<()> {
    let Some(mut run) = context.tx.open_run_of(context.session.id())? else { return Ok(()) };
    run.progress.halt.get_or_insert(Halt::Suspended);
    state::save(context.transaction, &mut run)
}

pub fn lift_suspension(context: &Context) -> Result<()> {
    let Some(mut run) = context.tx.run_of(context.session.id())? else { return Ok(()) };
    if run.progress.halt != Some(Halt::Suspended) {
        return Ok(());
    }
    run.progress.halt = None;
    state::save(context.transaction, &mut run)
}

/// The turn was cut short, so the main agent is not pushed on.
pub fn stop_reminding(context: &Context) -> Result<()> {
    let Some(mut run) = context.tx.open_run_of(context.session.id())? else { return Ok(()) };
    run.progress.hushed = true;
    context.tx.save_run(&run)
}

/// At a stop, pushes the main agent on if its run has steps ready, and returns the reminder.
pub fn remind(context: &mut Context, round: &Round) -> Result<Option<String>> {
    let run =
        context.tx.run_of(context.session.id())?.filter(|_| context.is_heard && !round.subagents_at_work);
    let Some(mut run) =
        run.filter(|run| run.status() == RunStatus::Running || run.progress.told != Some(run.status()))
    else {
        return Ok(None);
    };
    let cap = context.facts.settings().continuation.max_rounds;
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
                let plan = run.plan(context.facts.catalog()?);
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
    state::save(context.transaction, &mut run).map(|()| reminder)
}
