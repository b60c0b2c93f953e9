use std::collections::BTreeSet;
use std::path::PathBuf;

use jiff::Timestamp;
use orchd_proto::rpc::{Caller, DirectWrite, Page, SessionState};
use rusqlite::params;

use super::decisions::FROM_FAILURES;
use super::{Among, Tx, limit_and_offset, stored, time_in};
use crate::error::Result;
use crate::policy::redact::redact;
use crate::policy::search::Query;
use crate::policy::session::Session;

/// A condition on `sessions`. The steps of a headless run have a session of the run's own id. No host ends
/// that one, so it is open while a worker drives the run.
const HAS_ENDED: &str = "iif(json_valid(state),
    state ->> '$.view.ended_at' IS NOT NULL OR (state ->> '$.view.worker.run_id' IS id
        AND NOT EXISTS (SELECT 1 FROM runs WHERE runs.id = sessions.id AND has_worker)), TRUE)";

fn is_in_any(states: &[SessionState]) -> String {
    let condition = |state: &SessionState| match state {
        SessionState::Open => format!("NOT {HAS_ENDED}"),
        SessionState::Ended => HAS_ENDED.to_owned(),
        SessionState::Failed => format!("EXISTS (SELECT 1 {FROM_FAILURES} AND session_id = sessions.id)"),
    };
    let conditions: BTreeSet<_> = states.iter().map(condition).collect();
    if conditions.is_empty() { "TRUE".to_owned() } else { Vec::from_iter(conditions).join(" OR ") }
}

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

    /// The ids of the sessions that are in any of `states` and match the query, the last active first.
    pub fn find_sessions(
        &self,
        among: &Among,
        states: &[SessionState],
        query: Option<&Query>,
    ) -> Result<Vec<String>> {
        let (condition, key) = among.condition();
        let rows = format!(
            "FROM sessions WHERE {condition} AND ({}) ORDER BY last_event_us DESC",
            is_in_any(states)
        );
        let Some(query) = query else {
            return self.rows(&format!("SELECT id {rows}"), [&key], |row| Ok(row.get(0)?));
        };
        let numbers = serde_json::to_string(&self.search_decisions(condition, [&key], query)?)?;
        let sql = format!(
            "SELECT id, id IN (SELECT session_id FROM decisions WHERE number IN (SELECT value FROM json_each(?2))),
                    iif(json_valid(state), concat_ws(' ', id, state ->> '$.view.first_query', state ->> '$.view.git_branch'), id)
             {rows}"
        );
        let found = self.rows(&sql, params![key, numbers], |row| {
            let (id, has_matching_decision, own_words): (String, bool, String) = row.try_into()?;
            Ok((has_matching_decision || query.is_in(&own_words)).then_some(id))
        })?;
        Ok(found.into_iter().flatten().collect())
    }

    /// Those that can be read, in the order of `ids`.
    pub fn sessions_with_ids(&self, ids: &[String]) -> Result<Vec<Session>> {
        self.records(
            "SELECT state FROM json_each(?) AS wanted JOIN sessions ON sessions.id = wanted.value ORDER BY wanted.key",
            [serde_json::to_string(ids)?],
        )
    }

    pub fn session_has_ended(&self, id: &str) -> Result<bool> {
        Ok(self.first_value(&format!("SELECT {HAS_ENDED} FROM sessions WHERE id = ?"), [id])?.unwrap_or(true))
    }

    /// Those that have a host process, and have not ended.
    pub fn open_sessions(&self, among: &Among) -> Result<Vec<Session>> {
        let (condition, key) = among.condition();
        let sql = format!(
            "SELECT state FROM (SELECT id AS session_id, * FROM sessions) AS sessions
             WHERE {condition} AND host_pid IS NOT NULL AND NOT {HAS_ENDED}"
        );
        self.records(&sql, [key])
    }

    pub fn projects(&self) -> Result<Vec<PathBuf>> {
        self.rows(
            "SELECT project FROM sessions UNION SELECT project FROM runs UNION SELECT project FROM decisions ORDER BY 1",
            [],
            |row| Ok(row.get::<_, String>(0)?.into()),
        )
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
            "INSERT INTO direct_writes (session_id, tool_use_id, path, tool, blocked, warned, time_us) VALUES (?, ?, ?, ?, ?, ?, ?)
             ON CONFLICT DO NOTHING",
            params![session_id, tool_use_id, redact(&write.path), write.tool, write.blocked, write.warned, write.time.as_microsecond()],
        )?;
        Ok(())
    }

    pub fn direct_writes(&self, session_id: &str) -> Result<Vec<DirectWrite>> {
        self.rows(
            "SELECT time_us, tool, path, blocked, warned FROM direct_writes WHERE session_id = ? ORDER BY time_us",
            [session_id],
            |row| {
                Ok(DirectWrite {
                    time: time_in(row, 0)?,
                    tool: row.get(1)?,
                    path: row.get(2)?,
                    blocked: row.get(3)?,
                    warned: row.get(4)?,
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
