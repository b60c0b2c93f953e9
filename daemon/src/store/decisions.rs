use std::path::Path;

use orchd_proto::rpc::Page;
use rusqlite::params;

use super::{Among, Tx, limit_and_offset, stored};
use crate::error::Result;
use crate::policy::decision::Decision;
use crate::policy::redact::redact;
use crate::policy::text::head;

/// How much of a report can be searched, in characters.
const SEARCHED: usize = 8_000;

/// A word as an FTS5 string, so that it is never read as query syntax.
fn quoted(word: &str) -> String {
    format!("\"{}\"", word.replace('"', "\"\"").replace('\0', " "))
}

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
        let words = format!("{id} {agent} {category} {task} {summary} {}", head(report, SEARCHED));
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

    /// Newest first, or best first when there is a query.
    pub fn decisions(&self, among: &Among, query: &str, page: Page) -> Result<Vec<Decision>> {
        let ((condition, key), (limit, offset)) = (among.condition(), limit_and_offset(page));
        let words: Vec<_> = query.split_whitespace().map(quoted).collect();
        if words.is_empty() {
            let sql = format!(
                "SELECT record FROM decisions WHERE {condition} ORDER BY number DESC LIMIT ?2 OFFSET ?3"
            );
            return self.records(&sql, params![key, limit, offset]);
        }
        let sql = format!(
            "SELECT record FROM decision_words CROSS JOIN decisions ON number = decision_words.rowid
             WHERE decision_words MATCH ?4 AND {condition} ORDER BY rank LIMIT ?2 OFFSET ?3"
        );
        self.records(&sql, params![key, limit, offset, format!("words: ({})", words.join(" "))])
    }
}
