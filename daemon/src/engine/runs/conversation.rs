//! What a conversation's own events do to the run that it drives.

use orchd_proto::rpc::RunStatus;

use super::state;
use crate::engine::context::Context;
use crate::engine::transaction::Transaction;
use crate::error::Result;
use crate::policy::continuation::Round;
use crate::policy::ids::SessionId;
use crate::policy::message::message;
use crate::policy::run::driver::Driver;
use crate::policy::run::reminders::{AtStop, ReminderLimits, ReminderMode};
use crate::policy::run::stop::{Halt, Pause};
use crate::policy::session::Advice;
use crate::store::Tx;

/// Fails unless the run exists.
pub fn require_run(tx: &Tx, run_id: &str) -> Result<()> {
    tx.run_revision(run_id)?.map(drop).ok_or_else(|| state::no_such_run(run_id))
}

/// Whether the conversation drives a run that goes on, or waits for an approval.
pub fn is_under_way(context: &Context) -> Result<bool> {
    let run = context.tx.run_status_of(context.session.id())?;
    Ok(run.is_some_and(|(_, status)| matches!(status, RunStatus::Running | RunStatus::Waiting)))
}

/// What the main agent is to do next for its run.
pub fn plan(context: &Context) -> Result<Option<String>> {
    let Some(run) = context.tx.run_of(context.session.id())? else { return Ok(None) };
    run.plan(context.facts.catalog()?, context.tx).map(Some)
}

/// Gives the run of a cleared session to the session that follows it.
pub fn move_to_successor(transaction: &Transaction, cleared: &str, successor: &str) -> Result<()> {
    let Some(mut run) = transaction.tx.open_run_of(cleared)? else { return Ok(()) };
    run.progress.driver = Some(Driver::Conversation(SessionId::new(successor)));
    state::save(transaction, &mut run)
}

/// The conversation has ended, and may be resumed.
pub fn suspend(context: &Context) -> Result<()> {
    let Some(mut run) = context.tx.open_run_of(context.session.id())? else { return Ok(()) };
    run.progress.halt.get_or_insert(Halt::Paused(Pause::ConversationEnded));
    state::save(context.transaction, &mut run)
}

pub fn lift_suspension(context: &Context) -> Result<()> {
    let Some(mut run) = context.tx.run_of(context.session.id())? else { return Ok(()) };
    if run.progress.halt != Some(Halt::Paused(Pause::ConversationEnded)) {
        return Ok(());
    }
    run.progress.halt = None;
    state::save(context.transaction, &mut run)
}

/// The turn was cut short, so the main agent is not pushed on.
pub fn stop_reminding(context: &Context) -> Result<()> {
    let Some(mut run) = context.tx.open_run_of(context.session.id())? else { return Ok(()) };
    run.progress.reminders.mode = ReminderMode::Silenced;
    context.tx.save_run(&mut run).map(drop)
}

/// At a stop, pushes the main agent on if its run has steps ready, and returns the reminder.
pub fn remind(context: &mut Context, round: &Round) -> Result<Option<String>> {
    if !context.is_heard || round.awaits_work {
        return Ok(None);
    }
    let Some(mut run) = context.tx.run_of(context.session.id())? else { return Ok(None) };
    let cap = context.facts.settings().continuation.max_rounds;
    let limits = ReminderLimits { max_reminders: cap, stall_rounds: round.stall_rounds };
    let reminder = match run.model_stopped(round.used_tools, &limits) {
        AtStop::Nothing if run.status() != RunStatus::Running => return Ok(None),
        AtStop::Nothing => None,
        AtStop::TellUser => {
            context.answer.notices.push(run.describe());
            None
        }
        AtStop::Remind(number) => {
            context.session.memory.outbox.retain(|advice| *advice != Advice::Plan);
            let plan = run.plan(context.facts.catalog()?, context.tx)?;
            Some(message!("run_reminder", "round": number, "cap": cap, "plan": plan))
        }
    };
    state::save(context.transaction, &mut run)?;
    Ok(reminder)
}
