use std::path::Path;

use jiff::Timestamp;
use orchd_proto::rpc::{self, Declaration, HandoffOrigin, HandoffStatus, Page};
use rusqlite::{Params, params};
use serde::{Deserialize, Serialize};

use super::{Among, Tx, limit_and_offset, stored};
use crate::error::Result;
use crate::policy::handoff::{Handoff, HandoffState};
use crate::policy::ids::{ExecutionId, HandoffId, ReportId, RunId, SessionId, StepId};
use crate::policy::redact::redact;

/// A handoff as the `state` column holds it.
#[derive(Serialize, Deserialize)]
struct HandoffRow {
    handoff: Heading,
    report: StoredReport,
    chain: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum StoredReport {
    Kept {
        report_id: ReportId,
    },
    /// Release 0.1.0 stored the text here. It is empty in a handoff that carries no report.
    Inline(String),
}

#[derive(Serialize, Deserialize)]
struct Heading {
    id: HandoffId,
    time: Timestamp,
    session_id: SessionId,
    from: String,
    to: String,
    status: HandoffStatus,
    origin: HandoffOrigin,
    suggestion: String,
    from_execution: ExecutionId,
    to_execution: Option<ExecutionId>,
    run_id: Option<RunId>,
    step: Option<StepId>,
    declaration: Option<StoredDeclaration>,
}

#[derive(Serialize, Deserialize)]
struct StoredDeclaration {
    to: String,
    reason: String,
    context: String,
    key_data: Option<serde_json::Value>,
}

impl HandoffRow {
    fn new(handoff: &Handoff, report: StoredReport) -> Self {
        let Handoff {
            id,
            time,
            session_id,
            from,
            to,
            state,
            origin,
            suggestion,
            from_execution,
            run_id,
            step,
            declaration,
            chain,
        } = handoff.clone();
        let declaration = declaration.map(|Declaration { to, reason, context, key_data }| {
            StoredDeclaration { to, reason, context, key_data }
        });
        let (status, to_execution) = (state.status(), state.recipient().cloned());
        let handoff = Heading {
            id,
            time,
            session_id,
            from,
            to,
            status,
            origin,
            suggestion,
            from_execution,
            to_execution,
            run_id,
            step,
            declaration,
        };
        Self { handoff, report, chain }
    }

    fn into_handoff(self) -> Handoff {
        let Heading {
            id,
            time,
            session_id,
            from,
            to,
            status,
            origin,
            suggestion,
            from_execution,
            to_execution,
            run_id,
            step,
            declaration,
        } = self.handoff;
        let declaration = declaration.map(|StoredDeclaration { to, reason, context, key_data }| {
            Declaration { to, reason, context, key_data }
        });
        let state = match status {
            HandoffStatus::Pending => HandoffState::Pending,
            HandoffStatus::Refused => HandoffState::Refused,
            HandoffStatus::Unconfirmed => HandoffState::Unconfirmed(to_execution.unwrap_or_default()),
            HandoffStatus::Delivered => HandoffState::Delivered(to_execution.unwrap_or_default()),
        };
        Handoff {
            id,
            time,
            session_id,
            from,
            to,
            state,
            origin,
            suggestion,
            from_execution,
            run_id,
            step,
            declaration,
            chain: self.chain,
        }
    }
}

impl Tx<'_> {
    fn handoff_row(&self, id: &str) -> Result<Option<HandoffRow>> {
        Ok(self.records("SELECT state FROM handoffs WHERE id = ?", [id])?.pop())
    }

    fn handoffs_where(&self, condition: &str, params: impl Params) -> Result<Vec<Handoff>> {
        let rows = self.records(&format!("SELECT state FROM handoffs WHERE {condition}"), params)?;
        Ok(rows.into_iter().map(HandoffRow::into_handoff).collect())
    }

    pub fn handoff(&self, id: &str) -> Result<Option<Handoff>> {
        Ok(self.handoff_row(id)?.map(HandoffRow::into_handoff))
    }

    pub fn handoff_with_report(&self, id: &str) -> Result<Option<(Handoff, String)>> {
        let Some(row) = self.handoff_row(id)? else { return Ok(None) };
        let report = match &row.report {
            StoredReport::Kept { report_id } => self.report(report_id)?,
            StoredReport::Inline(text) => text.clone(),
        };
        Ok(Some((row.into_handoff(), report)))
    }

    /// Those that wait for a role and not for a step, oldest first, without their reports.
    pub fn pending_handoffs(&self, session_id: &str) -> Result<Vec<(String, String)>> {
        self.rows(
            "SELECT id, recipient FROM handoffs WHERE session_id = ? AND status = 'pending' AND run_id IS NULL ORDER BY time_us",
            [session_id],
            |row| Ok((row.get(0)?, row.get(1)?)),
        )
    }

    /// Oldest first.
    pub fn handoffs_from(&self, execution_id: &str) -> Result<Vec<Handoff>> {
        self.handoffs_where("from_execution = ? ORDER BY rowid", [execution_id])
    }

    pub fn handoffs_of_run(&self, run_id: &str) -> Result<Vec<rpc::Handoff>> {
        Ok(self.handoffs_where("run_id = ?", [run_id])?.into_iter().map(Handoff::into_api).collect())
    }

    /// Those of a session that are pending, or whose row names this execution. Oldest first.
    pub fn handoffs_that_may_concern(&self, session_id: &str, execution_id: &str) -> Result<Vec<Handoff>> {
        self.handoffs_where(
            "session_id = ? AND (status = 'pending' OR instr(state, ?)) ORDER BY rowid",
            [session_id, execution_id],
        )
    }

    /// One page, and how many there are. A session's include those of the run that it drives, wherever
    /// they were made.
    pub fn handoffs(&self, among: &Among, page: Page) -> Result<(Vec<Handoff>, u64)> {
        let ((condition, key), (limit, offset)) = (among.condition(), limit_and_offset(page));
        let of_its_run = if matches!(among, Among::Session(_)) {
            "OR run_id IN (SELECT id FROM runs WHERE session_id = ?1)"
        } else {
            ""
        };
        let rows = format!("FROM handoffs WHERE {condition} {of_its_run}");
        let on_the_page =
            format!("rowid IN (SELECT rowid {rows} ORDER BY rowid DESC LIMIT ?2 OFFSET ?3) ORDER BY rowid");
        let handoffs = self.handoffs_where(&on_the_page, params![key, limit, offset])?;
        Ok((handoffs, self.count(&format!("SELECT count(*) {rows}"), [key])?))
    }

    /// A handoff that is already stored stays as it is.
    pub fn add_handoff(&self, project: &Path, handoff: &Handoff, report: &str) -> Result<()> {
        if self.handoff_row(&handoff.id)?.is_some() {
            return Ok(());
        }
        self.change(
            "INSERT INTO handoffs (id, session_id, project, from_execution, recipient, run_id, status, time_us, state)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
            params![
                handoff.id, handoff.session_id, project.to_string_lossy(), handoff.from_execution, handoff.to, handoff.run_id,
                handoff.state.status().to_string(), handoff.time.as_microsecond(), stored(&self.row_with_report(handoff, report)?)?,
            ],
        )?;
        Ok(())
    }

    pub fn replace_handoff_report(&self, handoff: &Handoff, report: &str) -> Result<()> {
        self.update_handoff_row(&self.row_with_report(handoff, report)?)
    }

    pub fn set_handoff_state(&self, id: &str, state: &HandoffState) -> Result<()> {
        let Some(mut row) = self.handoff_row(id)? else { return Ok(()) };
        row.handoff.status = state.status();
        row.handoff.to_execution = state.recipient().cloned();
        self.update_handoff_row(&row)
    }

    fn row_with_report(&self, handoff: &Handoff, report: &str) -> Result<HandoffRow> {
        if !handoff.carries_report() {
            return Ok(HandoffRow::new(handoff, StoredReport::Inline(String::new())));
        }
        let report_id = self.keep_report(&handoff.id, &redact(report))?;
        self.release_reports(&handoff.id, std::slice::from_ref(&report_id))?;
        Ok(HandoffRow::new(handoff, StoredReport::Kept { report_id }))
    }

    fn update_handoff_row(&self, row: &HandoffRow) -> Result<()> {
        self.change(
            "UPDATE handoffs SET status = ?, state = ? WHERE id = ?",
            params![row.handoff.status.to_string(), stored(row)?, row.handoff.id],
        )?;
        Ok(())
    }

    pub fn delete_handoff(&self, id: &str) -> Result<()> {
        self.change("DELETE FROM handoffs WHERE id = ?", [id]).map(drop)
    }
}
