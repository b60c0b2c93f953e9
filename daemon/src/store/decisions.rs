use std::path::Path;

use orchd_proto::rpc::{self, Decisions, ExecutionStatus, Page, SessionFailures};
use rusqlite::params;

use super::{Among, Tx, limit_and_offset, page_of, stored};
use crate::error::Result;
use crate::policy::decision::Decision;
use crate::policy::redact::redact;
use crate::policy::search::Query;
use crate::policy::text::head;

/// How much of a report is indexed, in characters. That part outlives the execution.
const INDEXED: usize = 8_000;

/// A decision's status. SQLite fails a whole query at one malformed document, so each is tested first.
const STATUS: &str = "iif(json_valid(record), record ->> 'status', NULL)";
/// The end of a query for failed decisions. SQLite accepts it only while it repeats the index's condition.
pub(super) const FROM_FAILURES: &str = "FROM decisions INDEXED BY failed_decisions
    WHERE iif(json_valid(record), json_extract(record, '$.status'), NULL)
        IN ('failed', 'blocked', 'interrupted', 'no_result')";

impl Tx<'_> {
    /// Stores an execution's decision. It keeps the id that it got first.
    pub fn save_decision(&self, project: &Path, mut decision: Decision, report: &str) -> Result<()> {
        let known = self.rows(
            "SELECT number, id, record FROM decisions WHERE execution_id = ?",
            [&decision.execution_id],
            |row| Ok((row.get::<_, i64>(0)?, row.get::<_, String>(1)?, row.get::<_, String>(2)?)),
        )?;
        let (number, old_record);
        (number, decision.id, old_record) = match known.into_iter().next() {
            Some(known) => known,
            None => self.next_decision_id(&decision).map(|(number, id)| (number, id, String::new()))?,
        };
        let record = stored(&decision)?;
        if record == old_record {
            return Ok(());
        }
        self.delete_decision(&decision.execution_id)?;
        let Decision { id, execution_id, session_id, time, agent, category, task, summary, .. } = &decision;
        self.change(
            "INSERT INTO decisions (number, id, execution_id, session_id, project, time_us, record) VALUES (?, ?, ?, ?, ?, ?, ?)",
            params![number, id, execution_id, session_id, project.to_string_lossy(), time.as_microsecond(), record],
        )?;
        let words = format!("{id} {agent} {category} {task} {summary} {}", head(report, INDEXED));
        self.change(
            "INSERT INTO decision_words (rowid, words) VALUES (?, ?)",
            params![number, redact(&words)],
        )?;
        Ok(())
    }

    /// Four digits, unless one day uses them all.
    fn next_decision_id(&self, decision: &Decision) -> Result<(i64, String)> {
        let number =
            self.first_value("SELECT seq FROM sqlite_sequence WHERE name = 'decisions'", [])?.unwrap_or(0)
                + 1;
        let id = |digits: i64| format!("DEC-{}-{digits:04}", decision.time.strftime("%Y%m%d"));
        let is_taken = self
            .first_value::<i64>("SELECT number FROM decisions WHERE id = ?", [id(number % 10_000)])?
            .is_some();
        Ok((number, id(if is_taken { number } else { number % 10_000 })))
    }

    pub fn delete_decision(&self, execution_id: &str) -> Result<()> {
        self.change("DELETE FROM decisions WHERE execution_id = ?", [execution_id]).map(drop)
    }

    /// Newest first, or best first when there is a query. No `statuses` means any.
    pub fn decisions(
        &self,
        among: &Among,
        statuses: &[ExecutionStatus],
        query: Option<&Query>,
        page: Page,
    ) -> Result<Decisions> {
        let ((condition, key), (limit, offset)) = (among.condition(), limit_and_offset(page));
        let condition =
            format!("{condition} AND (?2 = '[]' OR {STATUS} IN (SELECT value FROM json_each(?2)))");
        let statuses = serde_json::to_string(statuses)?;
        let (numbers, total) = match query {
            Some(query) => {
                let found = self.search_decisions(&condition, params![key, statuses], query)?;
                (page_of(&found, page).to_vec(), found.len() as u64)
            }
            None => {
                let rows = format!("FROM decisions WHERE {condition}");
                let sql = format!("SELECT number {rows} ORDER BY number DESC LIMIT ?3 OFFSET ?4");
                let numbers =
                    self.rows(&sql, params![key, statuses, limit, offset], |row| Ok(row.get(0)?))?;
                (numbers, self.count(&format!("SELECT count(*) {rows}"), params![key, statuses])?)
            }
        };
        let mut decisions = Vec::new();
        for number in numbers {
            decisions.extend(self.listed_decision(number, query)?);
        }
        Ok(Decisions { decisions, total })
    }

    fn listed_decision(&self, number: i64, query: Option<&Query>) -> Result<Option<rpc::Decision>> {
        let mut found =
            self.records::<Decision>("SELECT record FROM decisions WHERE number = ?", [number])?;
        let Some(decision) = found.pop() else { return Ok(None) };
        let is_pruned =
            self.count("SELECT count(*) FROM executions WHERE id = ?", [&decision.execution_id])? == 0;
        let excerpt = match query {
            Some(query) => query.excerpt(&self.searched_text(number)?),
            None => None,
        };
        Ok(Some(decision.into_api(is_pruned, excerpt)))
    }

    pub fn failures_of_session(&self, session_id: &str) -> Result<Option<SessionFailures>> {
        let rows = format!("{FROM_FAILURES} AND session_id = ?");
        let count = self.count(&format!("SELECT count(*) {rows}"), [session_id])?;
        let sql = format!("SELECT record {rows} ORDER BY time_us DESC, number DESC LIMIT 1");
        let mut latest: Vec<Decision> = self.records(&sql, [session_id])?;
        Ok(latest.pop().map(|Decision { execution_id, agent, status, summary, .. }| SessionFailures {
            count,
            execution_id: execution_id.to_string(),
            agent,
            status,
            summary,
        }))
    }
}
