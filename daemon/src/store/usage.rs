//! What agents have used, across runs and conversations.

use jiff::Timestamp;
use orchd_proto::rpc::Usage;
use rusqlite::params;

use super::{Among, Tx, count_in};
use crate::error::Result;

impl Tx<'_> {
    /// A step's agent is counted by its attempt, which has the dollars. No model works for no tokens, so
    /// an attempt with none was cut short before its host gave a figure.
    pub fn usage_since(&self, among: &Among, since: Timestamp) -> Result<Usage> {
        let (condition, key) = among.condition();
        let sql = format!(
            "SELECT count(*), total(cost), sum(cost IS NULL OR is_partial), total(tokens), sum(tokens IS NULL) FROM (
                 SELECT nullif(record ->> 'tokens', 0) AS tokens,
                        iif(record ->> 'tokens' > 0 OR record ->> 'cost_usd' > 0, record ->> 'cost_usd', NULL) AS cost,
                        record ->> 'cost_unknown' IS TRUE AS is_partial
                 FROM attempts
                 WHERE run_id IN (SELECT id FROM runs WHERE {condition} AND (updated_us >= ?2 OR status = 'running'))
                     AND json_valid(record) AND record ->> 'execution_id' IS NOT NULL
                     AND record ->> 'status' <> 'offered'
                     AND coalesce(unixepoch(record ->> 'ended_at', 'subsec') * 1000000 >= ?2, TRUE)
                 UNION ALL
                 SELECT state ->> '$.work.tokens', NULL, TRUE FROM executions
                 WHERE session_id IN (SELECT id FROM sessions WHERE {condition} AND last_event_us >= ?2)
                     AND started_us >= ?2 AND NOT hidden AND json_valid(state)
                     AND state ->> '$.work' IS NOT NULL AND state ->> '$.call.step' IS NULL)"
        );
        let mut sums = self.rows(&sql, params![key, since.as_microsecond()], |row| {
            Ok(Usage {
                agents: count_in(row, 0)?,
                cost_usd: row.get(1)?,
                cost_unknown: count_in(row, 2)?,
                tokens: row.get::<_, f64>(3)? as u64,
                tokens_unknown: count_in(row, 4)?,
            })
        })?;
        Ok(sums.pop().unwrap_or_default())
    }
}
