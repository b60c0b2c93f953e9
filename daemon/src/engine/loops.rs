//! Saving and cancelling a loop, from its conversation or from a terminal.

use orchd_proto::rpc::LoopStatus;

use super::transaction::Transaction;
use crate::error::Result;
use crate::policy::continuation::Loop;

pub fn save(transaction: &Transaction, state: &Loop) -> Result<()> {
    let view = &state.view;
    if state.has_ended() {
        transaction.scrub_if_secret(&format!("{} {}", view.task, view.until.as_deref().unwrap_or_default()));
    }
    let summary = format!("loop is {}, round {}/{}", view.status, view.round, view.max_rounds);
    let session = transaction.tx.session(&view.session_id)?;
    transaction.announce(
        session.as_ref().map(|session| session.view.project.as_path()),
        Some(&view.session_id),
        None,
        &summary,
    );
    transaction.tx.save_loop(state)
}

/// Cancels the session's loop, if it has one that has not ended.
pub fn cancel(transaction: &Transaction, session_id: &str, in_conversation: bool) -> Result<Option<Loop>> {
    let Some(mut state) = transaction.tx.loop_of(session_id)?.filter(|state| !state.has_ended()) else {
        return Ok(None);
    };
    state.halt(LoopStatus::Cancelled, "the user cancelled it");
    state.untold = !in_conversation;
    save(transaction, &state).map(|()| Some(state))
}
