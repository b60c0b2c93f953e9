use jiff::Timestamp;
use orchd_proto::rpc::LoopStatus;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::{Among, Tx, stored_keeping};
use crate::error::Result;
use crate::policy::continuation::Pace;
use crate::policy::ids::{SessionId, ToolUseId};
use crate::policy::loops::{Goal, Loop, LoopState};

/// A loop as the `state` column holds it.
#[derive(Serialize, Deserialize)]
struct LoopRow {
    session_id: SessionId,
    task: String,
    status: LoopStatus,
    reason: Option<String>,
    round: u32,
    max_rounds: u32,
    tokens: u64,
    token_budget: Option<u64>,
    until: Option<String>,
    promise: String,
    started_at: Timestamp,
    #[serde(default)]
    pace: Pace,
    verified: bool,
    until_call: Option<ToolUseId>,
    suspended: bool,
    #[serde(rename = "untold")]
    notice_due: bool,
    own_tokens: u64,
    transcript_offset: u64,
}

impl From<&Loop> for LoopRow {
    fn from(from: &Loop) -> Self {
        let Goal { task, until, promise, max_rounds, token_budget } = from.goal.clone();
        Self {
            session_id: from.session_id.clone(),
            task,
            status: from.state.status(),
            reason: from.state.reason().map(str::to_owned),
            round: from.round,
            max_rounds,
            tokens: from.tokens,
            token_budget,
            until,
            promise,
            started_at: from.started_at,
            pace: from.pace,
            verified: from.verified,
            until_call: from.until_call.clone(),
            suspended: from.is_suspended(),
            notice_due: from.notice_due,
            own_tokens: from.own_tokens,
            transcript_offset: from.transcript_offset,
        }
    }
}

impl From<LoopRow> for Loop {
    fn from(row: LoopRow) -> Self {
        let LoopRow { task, until, promise, max_rounds, token_budget, .. } = row;
        let reason = row.reason.unwrap_or_default();
        let state = match row.status {
            LoopStatus::Running => LoopState::Running,
            LoopStatus::Paused if row.suspended => LoopState::Suspended { reason },
            LoopStatus::Paused => LoopState::Paused { reason },
            LoopStatus::Done => LoopState::Done,
            LoopStatus::Capped => LoopState::Capped { reason },
            LoopStatus::Stalled => LoopState::Stalled { reason },
            LoopStatus::Cancelled => LoopState::Cancelled,
        };
        Self {
            session_id: row.session_id,
            started_at: row.started_at,
            goal: Goal { task, until, promise, max_rounds, token_budget },
            state,
            round: row.round,
            pace: row.pace,
            verified: row.verified,
            until_call: row.until_call,
            notice_due: row.notice_due,
            tokens: row.tokens,
            own_tokens: row.own_tokens,
            transcript_offset: row.transcript_offset,
        }
    }
}

impl Tx<'_> {
    pub fn loop_of(&self, session_id: &str) -> Result<Option<Loop>> {
        let row: Option<LoopRow> =
            self.record("SELECT state FROM loops WHERE session_id = ?", [session_id])?;
        Ok(row.map(Loop::from))
    }

    pub fn loops(&self, among: &Among) -> Result<Vec<Loop>> {
        let (condition, key) = among.condition();
        let rows: Vec<LoopRow> = self
            .records(&format!("SELECT state FROM loops WHERE {condition} ORDER BY started_us DESC"), [key])?;
        Ok(rows.into_iter().map(Loop::from).collect())
    }

    pub fn save_loop(&self, saved: &Loop) -> Result<()> {
        let verbatim: &[_] = if saved.has_ended() { &[] } else { &["task", "until"] };
        self.change(
            "REPLACE INTO loops (session_id, project, status, started_us, state)
             VALUES (?1, (SELECT project FROM sessions WHERE id = ?1), ?2, ?3, ?4)",
            params![
                saved.session_id,
                saved.state.status().to_string(),
                saved.started_at.as_microsecond(),
                stored_keeping(&LoopRow::from(saved), verbatim)?
            ],
        )?;
        Ok(())
    }

    pub fn delete_loop(&self, session_id: &str) -> Result<()> {
        self.change("DELETE FROM loops WHERE session_id = ?", [session_id]).map(drop)
    }
}
