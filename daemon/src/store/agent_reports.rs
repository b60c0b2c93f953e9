//! Each agent's present report, for the briefs of the agents that come after it.

use std::path::Path;

use rusqlite::{Params, Row, params};

use super::{Tx, time_in};
use crate::error::Result;
use crate::policy::brief::recent::{AgentReport, NewReport, Span};
use crate::policy::brief::records::{Record, file_name};
use crate::policy::ids::{ExecutionId, ReportId, SessionId};
use crate::policy::redact::redact;

const COLUMNS: &str = "number, execution_id, session_id, report_id, role, task, succeeded, time_us, batch";
/// The latest reports about files of one name, among which those about the same path are looked for.
const CANDIDATES: u32 = 12;

fn report_in(row: &Row) -> Result<AgentReport> {
    Ok(AgentReport {
        number: row.get(0)?,
        execution_id: ExecutionId::new(row.get::<_, String>(1)?),
        session_id: SessionId::new(row.get::<_, String>(2)?),
        report_id: ReportId::new(row.get::<_, String>(3)?),
        role: row.get(4)?,
        task: row.get(5)?,
        succeeded: row.get(6)?,
        time: time_in(row, 7)?,
        batch: row.get(8)?,
    })
}

impl Tx<'_> {
    fn agent_reports_where(&self, condition: &str, params: impl Params) -> Result<Vec<AgentReport>> {
        self.rows(&format!("SELECT {COLUMNS} FROM agent_reports WHERE {condition}"), params, report_in)
    }

    pub fn agent_report(&self, execution_id: &str) -> Result<Option<AgentReport>> {
        Ok(self.agent_reports_where("execution_id = ?", [execution_id])?.pop())
    }

    /// Newest first.
    pub fn last_agent_reports(&self, audience: &str, count: u32) -> Result<Vec<AgentReport>> {
        self.agent_reports_where("audience = ? ORDER BY number DESC LIMIT ?", params![audience, count])
    }

    /// The latest report of a parent's agent that has this role, type or name.
    pub fn agent_report_called(&self, audience: &str, name: &str) -> Result<Option<AgentReport>> {
        let condition = "audience = ?1 AND (role = ?2 COLLATE NOCASE OR EXISTS (
                 SELECT 1 FROM executions WHERE id = execution_id
                    AND lower(?2) IN (lower(state ->> '$.call.name'), lower(state ->> '$.call.subagent_type'))
             )) ORDER BY number DESC LIMIT 1";
        Ok(self.agent_reports_where(condition, [audience, name])?.pop())
    }

    /// A report whose text is unchanged keeps its place. Any other has just come in.
    pub fn save_agent_report(&self, report: &NewReport) -> Result<()> {
        let NewReport { execution_id, session_id, project, audience, role, succeeded, time, .. } = report;
        let text = redact(&report.text);
        let report_id = ReportId::of(&text);
        let known = self.rows(
            "UPDATE agent_reports SET role = ?, succeeded = ?
             WHERE execution_id = ? AND report_id = ? AND audience = ? RETURNING number",
            params![role, succeeded, execution_id, report_id, audience],
            |row| Ok(row.get::<_, i64>(0)?),
        )?;
        let number = match known.first() {
            Some(&number) => number,
            None => {
                self.delete_agent_report(execution_id)?;
                self.keep_report(&format!("{execution_id}/report"), &text)?;
                self.change(
                    "INSERT INTO agent_reports (execution_id, session_id, audience, report_id, role, task, succeeded, time_us)
                     VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                    params![execution_id, session_id, audience, report_id, role, redact(&report.task), succeeded, time.as_microsecond()],
                )?;
                self.0.last_insert_rowid()
            }
        };
        for (path, changed) in &report.files {
            let path = redact(path);
            self.change(
                "INSERT INTO report_files VALUES (?, ?, ?, ?, ?)
                 ON CONFLICT DO UPDATE SET changed = 1 WHERE excluded.changed AND NOT changed",
                params![number, path, project.to_string_lossy(), file_name(&path), changed],
            )?;
        }
        Ok(())
    }

    pub fn delete_agent_report(&self, execution_id: &str) -> Result<()> {
        self.change("DELETE FROM agent_reports WHERE execution_id = ?", [execution_id]).map(drop)
    }

    /// Notes that a spawn has run with these reports, and returns them.
    pub fn mark_reports_passed(&self, audience: &str, span: Span) -> Result<Vec<AgentReport>> {
        // A spawn in the foreground is confirmed late, maybe after a later batch.
        let sql = format!(
            "UPDATE agent_reports SET batch = max(coalesce(batch, 0), ?3)
             WHERE audience = ?1 AND number BETWEEN ?2 AND ?3 RETURNING {COLUMNS}"
        );
        self.rows(&sql, params![audience, span.first, span.last], report_in)
    }

    /// Adds a spawn to its parent's present batch, and returns the oldest report that the batch gets.
    /// It is `None` until the host has shown that it announces the end of a batch.
    pub fn join_spawn_batch(&self, audience: &str, first_report: i64) -> Result<Option<i64>> {
        self.first_value(
            "UPDATE spawn_batches SET first_report = coalesce(first_report, ?) WHERE audience = ? RETURNING first_report",
            params![first_report, audience],
        )
    }

    pub fn end_spawn_batch(&self, audience: &str, session_id: &str) -> Result<()> {
        self.change(
            "INSERT INTO spawn_batches VALUES (?, ?, NULL)
             ON CONFLICT DO UPDATE SET first_report = NULL WHERE first_report IS NOT NULL",
            [audience, session_id],
        )
        .map(drop)
    }

    /// The latest reports of other conversations about a file of this name, newest first.
    pub fn records_about(&self, project: &Path, name: &str, other_than: &str) -> Result<Vec<Record>> {
        let sql = format!(
            "SELECT {COLUMNS}, path, changed FROM report_files JOIN agent_reports USING (number)
             WHERE project = ? AND name = ? AND session_id <> ? AND succeeded ORDER BY number DESC LIMIT ?"
        );
        self.rows(&sql, params![project.to_string_lossy(), name, other_than, CANDIDATES], |row| {
            Ok(Record { report: report_in(row)?, path: row.get(9)?, changed: row.get(10)? })
        })
    }
}
