use jiff::Timestamp;
use orchd_proto::rpc::{Caller, DirectWrite, Page};
use rusqlite::params;

use super::{Among, Tx, limit_and_offset, stored, time_in};
use crate::error::Result;
use crate::policy::redact::redact;
use crate::policy::session::Session;

impl Tx<'_> {
    pub fn session(&self, id: &str) -> Result<Option<Session>> {
        self.record("SELECT state FROM sessions WHERE id = ?", [id])
    }

    pub fn sessions(&self, among: &Among, page: Page) -> Result<Vec<Session>> {
        let ((condition, key), (limit, offset)) = (among.condition(), limit_and_offset(page));
        let sql = format!(
            "SELECT state FROM sessions WHERE {condition} ORDER BY last_event_us DESC LIMIT ?2 OFFSET ?3"
        );
        self.records(&sql, params![key, limit, offset])
    }

    /// Those with an agent, a run or a loop under way.
    pub fn busy_sessions(&self) -> Result<Vec<Session>> {
        self.records(
            "SELECT state FROM sessions WHERE id IN (
                 SELECT session_id FROM executions INDEXED BY executions_unsettled WHERE unsettled
                 UNION SELECT session_id FROM runs WHERE session_id IS NOT NULL AND status = 'running'
                 UNION SELECT session_id FROM loops WHERE status = 'running')",
            [],
        )
    }

    /// The session that a host process last had, other than this one.
    pub fn previous_session(&self, host_pid: u32, other_than: &str) -> Result<Option<Session>> {
        self.record(
            "SELECT state FROM sessions WHERE host_pid = ? AND id <> ? ORDER BY last_event_us DESC LIMIT 1",
            params![host_pid, other_than],
        )
    }

    /// Stores a session that is new, or that has moved to another host process.
    pub fn place_session(&self, session: &Session) -> Result<()> {
        let (project, last_event) = (session.view.project.to_string_lossy(), session.view.last_event_at);
        self.change(
            "INSERT INTO sessions (id, project, host_pid, last_event_us, state) VALUES (?, ?, ?, ?, ?)
             ON CONFLICT DO UPDATE SET host_pid = excluded.host_pid",
            params![session.id(), project, session.host_pid, last_event.as_microsecond(), stored(session)?],
        )?;
        Ok(())
    }

    /// This runs for every event, so it touches no indexed column.
    pub fn save_session(&self, session: &Session) -> Result<()> {
        self.change(
            "UPDATE sessions SET last_event_us = ?, state = ? WHERE id = ?",
            params![session.view.last_event_at.as_microsecond(), stored(session)?, session.id()],
        )?;
        Ok(())
    }

    pub fn add_injection(&self, session: &Session, time: Timestamp, bytes: usize) -> Result<()> {
        self.change(
            "INSERT INTO injections (session_id, project, time_us, bytes) VALUES (?, ?, ?, ?)",
            params![
                session.id(),
                session.view.project.to_string_lossy(),
                time.as_microsecond(),
                bytes as i64
            ],
        )?;
        Ok(())
    }

    pub fn add_direct_write(&self, session_id: &str, tool_use_id: &str, write: &DirectWrite) -> Result<()> {
        self.change(
            "INSERT INTO direct_writes (session_id, tool_use_id, path, tool, blocked, time_us) VALUES (?, ?, ?, ?, ?, ?)
             ON CONFLICT DO NOTHING",
            params![session_id, tool_use_id, redact(&write.path), write.tool, write.blocked, write.time.as_microsecond()],
        )?;
        Ok(())
    }

    pub fn direct_writes(&self, session_id: &str) -> Result<Vec<DirectWrite>> {
        self.rows(
            "SELECT time_us, tool, path, blocked FROM direct_writes WHERE session_id = ? ORDER BY time_us",
            [session_id],
            |row| {
                Ok(DirectWrite {
                    time: time_in(row, 0)?,
                    tool: row.get(1)?,
                    path: row.get(2)?,
                    blocked: row.get(3)?,
                })
            },
        )
    }

    pub fn add_caller(&self, tool_use_id: &str, caller: &Caller) -> Result<()> {
        self.change(
            "REPLACE INTO callers (tool_use_id, session_id, record) VALUES (?, ?, ?)",
            params![tool_use_id, caller.session_id, stored(caller)?],
        )?;
        Ok(())
    }

    pub fn caller(&self, tool_use_id: &str) -> Result<Option<Caller>> {
        self.record("SELECT record FROM callers WHERE tool_use_id = ?", [tool_use_id])
    }
}
