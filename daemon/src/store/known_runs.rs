//! The runs of which a conversation has read, and which it does not drive.

use rusqlite::params;

use super::Tx;
use crate::error::Result;
use crate::policy::ids::RunId;
use crate::policy::session::Session;

impl Tx<'_> {
    /// The unfinished runs that it once drove. The host does not say what a fork was copied from,
    /// so for a fork they include all that any conversation of the project drove before it.
    pub fn runs_known_to(&self, session: &Session) -> Result<Vec<RunId>> {
        let Some(forked_at) = session.memory.forked_at else {
            return self.rows(
                "SELECT id FROM run_sessions JOIN runs ON id = run_id
                 WHERE run_sessions.session_id = ?1 AND runs.session_id IS NOT ?1
                     AND status NOT IN ('completed', 'cancelled')",
                [session.id()],
                |row| Ok(row.get(0)?),
            );
        };
        self.rows(
            "SELECT DISTINCT id FROM runs JOIN run_sessions ON id = run_id
             WHERE project = ?2 AND (run_sessions.session_id = ?1 OR started_us <= ?3)
                 AND runs.session_id IS NOT ?1 AND status NOT IN ('completed', 'cancelled')",
            params![session.id(), session.view.project.to_string_lossy(), forked_at.as_microsecond()],
            |row| Ok(row.get(0)?),
        )
    }
}
