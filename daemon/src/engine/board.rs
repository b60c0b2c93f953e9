//! Which blackboard a session shares.

use orchd_proto::rpc::Note;

use crate::error::Result;
use crate::policy::session::Session;
use crate::store::Tx;

/// The blackboard that a session shares: its run's while that lasts, else its own.
pub fn board_of(tx: &Tx, session: &Session) -> Result<String> {
    let driven = tx.open_run_id_of(session.id())?.map(|id| id.to_string());
    let worked_for = session.view.worker.as_ref().map(|worker| worker.run_id.clone());
    Ok(driven.or(worked_for).unwrap_or_else(|| session.id().to_string()))
}

/// The notes that a session's agents are given, newest first. An empty value hides a note.
pub fn shared_notes(tx: &Tx, session: &Session) -> Result<Vec<Note>> {
    let mut notes = tx.notes(&board_of(tx, session)?)?;
    notes.retain(|note| !note.value.is_empty());
    Ok(notes)
}
