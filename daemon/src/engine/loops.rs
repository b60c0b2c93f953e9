//! Saving, cancelling and moving a loop, from its conversation or from a terminal.

use super::transaction::Transaction;
use crate::error::Result;
use crate::policy::ids::SessionId;
use crate::policy::loops::{Goal, Loop};

pub fn save(transaction: &Transaction, saved: &Loop) -> Result<()> {
    let Goal { task, until, max_rounds, .. } = &saved.goal;
    if saved.has_ended() {
        transaction.scrub_if_secret(&format!("{task} {}", until.as_deref().unwrap_or_default()));
    }
    let summary = format!("loop is {}, round {}/{max_rounds}", saved.state.status(), saved.round);
    let session = transaction.tx.session(&saved.session_id)?;
    let project = session.as_ref().map(|session| session.view.project.as_path());
    transaction.announce(project, Some(&saved.session_id), None, &summary);
    transaction.tx.save_loop(saved)
}

/// The session's loop, unless it has ended.
pub fn open_loop(transaction: &Transaction, session_id: &str) -> Result<Option<Loop>> {
    Ok(transaction.tx.loop_of(session_id)?.filter(|found| !found.has_ended()))
}

/// `is_answered` says whether the user learns of it in the conversation, from this very answer.
pub fn cancel(transaction: &Transaction, session_id: &str, is_answered: bool) -> Result<Option<Loop>> {
    let Some(mut cancelled) = open_loop(transaction, session_id)? else { return Ok(None) };
    cancelled.cancel();
    cancelled.notice_due = !is_answered;
    save(transaction, &cancelled)?;
    Ok(Some(cancelled))
}

/// Gives the loop of a cleared session to the session that follows it.
pub fn move_to_successor(
    transaction: &Transaction,
    cleared: &SessionId,
    successor: &SessionId,
) -> Result<()> {
    let Some(mut moved) = open_loop(transaction, cleared)? else { return Ok(()) };
    moved.move_to(successor.clone());
    transaction.tx.delete_loop(cleared)?;
    save(transaction, &moved)
}
