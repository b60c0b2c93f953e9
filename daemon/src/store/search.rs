//! Searches the decision log.
//!
//! The index knows whole words and their stems, in the start of a task and of a report. The rest is found
//! by reading the texts where they are stored. That costs a hook nothing, and makes no copy which
//! redaction, `forget` or retention would have to reach.

use std::collections::{HashMap, HashSet};

use rusqlite::Params;

use super::Tx;
use crate::error::Result;
use crate::policy::search::{Query, Word};

/// All that is stored of a decision's task, reports and error. Release 0.1.0 kept reports in the execution.
const TEXT: &str = "concat_ws(char(10),
    (SELECT state ->> '$.call.task' FROM executions WHERE executions.id = execution_id AND json_valid(state)),
    (SELECT group_concat(text, char(10)) FROM report_owners JOIN reports ON reports.id = report_id
     WHERE owner = execution_id),
    (SELECT group_concat(atom, char(10)) FROM executions, json_tree(iif(json_valid(state), state, '{}'), '$.work')
     WHERE executions.id = execution_id AND type = 'text'
         AND (key IN ('report', 'earlier_report', 'error') OR path = '$.work.sent')),
    (SELECT words FROM decision_words WHERE decision_words.rowid = number))";

/// A word as an FTS5 string, so that it is never read as query syntax.
fn quoted(word: &Word) -> String {
    format!("\"{}\"", word.text.replace('"', "\"\"").replace('\0', " "))
}

impl Tx<'_> {
    /// The numbers of the decisions that meet `condition` and hold every word: first those that the index
    /// finds, by its rank, and then the others from the newest.
    pub(super) fn search_decisions(
        &self,
        condition: &str,
        params: impl Params,
        query: &Query,
    ) -> Result<Vec<i64>> {
        let ranks: HashMap<i64, usize> = self.indexed_under(&query.words)?.into_iter().zip(0..).collect();
        let mut words = Vec::new();
        for word in &query.words {
            let indexed: HashSet<i64> = self.indexed_under(std::slice::from_ref(word))?.into_iter().collect();
            words.push((word, indexed));
        }
        let sql = format!("SELECT number FROM decisions WHERE {condition} ORDER BY number DESC");
        let mut found = Vec::new();
        for number in self.rows(&sql, params, |row| Ok(row.get::<_, i64>(0)?))? {
            if !ranks.contains_key(&number) {
                let text = self.searched_text(number)?;
                if !words
                    .iter()
                    .all(|(word, indexed)| indexed.contains(&number) || word.find_in(&text).is_some())
                {
                    continue;
                }
            }
            found.push(number);
        }
        found.sort_by_key(|number| ranks.get(number).copied().unwrap_or(usize::MAX));
        Ok(found)
    }

    /// Best first.
    fn indexed_under(&self, words: &[Word]) -> Result<Vec<i64>> {
        let words: Vec<_> = words.iter().map(quoted).collect();
        self.rows(
            "SELECT rowid FROM decision_words WHERE decision_words MATCH ? ORDER BY rank",
            [format!("words: ({})", words.join(" "))],
            |row| Ok(row.get(0)?),
        )
    }

    pub(super) fn searched_text(&self, number: i64) -> Result<String> {
        let sql = format!("SELECT {TEXT} FROM decisions WHERE number = ?");
        Ok(self.first_value(&sql, [number])?.unwrap_or_default())
    }
}
