//! Finding and counting runs without loading them.

use std::path::PathBuf;

use jiff::Timestamp;
use rusqlite::{Row, params};
use serde::de::DeserializeOwned;

use crate::error::Result;
use crate::policy::ids::RunId;
use crate::policy::run::queue::Position;
use crate::store::{Among, Tx};

/// SQLite fails a whole query at one malformed document, so each is tested first.
const IS_QUEUED: &str = "iif(json_valid(state), state ->> 'queued', 0) IS TRUE";

pub struct RunRow {
    pub id: RunId,
    pub project: PathBuf,
    /// Its `need` is absent if release 0.1.0 last saved it.
    pub position: Position,
}

pub struct Usage {
    pub tokens: u64,
    pub cost_usd: f64,
    pub cost_unknown: bool,
}

impl Tx<'_> {
    /// The first few ids that start with `prefix`.
    pub fn run_ids_from(&self, prefix: &str) -> Result<Vec<RunId>> {
        let sql = "SELECT id FROM runs WHERE id >= ?1 AND id < ?1 || char(1114111) ORDER BY id LIMIT 10";
        self.rows(sql, [prefix], |row| Ok(row.get(0)?))
    }

    pub fn count_runs(&self, among: &Among) -> Result<u64> {
        let (condition, key) = among.condition();
        self.count(&format!("SELECT count(*) FROM runs WHERE {condition}"), [key])
    }

    /// The runs whose life touches the period, newest first.
    pub fn run_rows(
        &self,
        among: &Among,
        since: Option<Timestamp>,
        until: Option<Timestamp>,
    ) -> Result<Vec<RunRow>> {
        let (condition, key) = among.condition();
        let since = since.map_or(i64::MIN, Timestamp::as_microsecond);
        let until = until.map_or(i64::MAX, Timestamp::as_microsecond);
        self.run_rows_where(
            &format!("{condition} AND updated_us >= ?2 AND started_us <= ?3 ORDER BY started_us DESC"),
            params![key, since, until],
        )
    }

    /// The runs that have stopped or need something and were not dismissed, the last changed first.
    pub fn stopped_run_rows(&self) -> Result<Vec<RunRow>> {
        self.run_rows_where(
            "(need IS NOT NULL OR status NOT IN ('running', 'completed', 'cancelled'))
             AND dismissed_revision IS NOT revision ORDER BY updated_us DESC",
            [],
        )
    }

    /// The queued runs that have not ended, oldest first.
    pub fn queued_run_rows(&self) -> Result<Vec<RunRow>> {
        let condition =
            format!("status NOT IN ('completed', 'cancelled') AND {IS_QUEUED} ORDER BY started_us");
        self.run_rows_where(&condition, [])
    }

    fn run_rows_where(&self, condition: &str, params: impl rusqlite::Params) -> Result<Vec<RunRow>> {
        let sql =
            format!("SELECT id, project, status, need, {IS_QUEUED}, has_worker FROM runs WHERE {condition}");
        let rows = self.rows(&sql, params, |row| Ok(crate::store::readable(run_row(row))))?;
        Ok(rows.into_iter().flatten().collect())
    }

    /// An agent with no tokens and no dollars still works or was cut short, so its cost is not known.
    pub fn run_usage(&self, id: &RunId) -> Result<Usage> {
        let sql = "SELECT total(record ->> 'tokens'), total(record ->> 'cost_usd'),
                          total(record ->> 'cost_unknown' IS TRUE OR (record ->> 'execution_id' IS NOT NULL
                              AND record ->> 'tokens' IS NOT TRUE AND record ->> 'cost_usd' IS NOT TRUE))
                   FROM attempts WHERE run_id = ? AND json_valid(record)";
        let (tokens, cost_usd, unknown): (f64, f64, f64) =
            self.0.prepare_cached(sql)?.query_row([id], |row| row.try_into())?;
        Ok(Usage { tokens: tokens as u64, cost_usd, cost_unknown: unknown > 0.0 })
    }

    /// A run's id, pipeline, branch and task, verbatim.
    pub fn run_words(&self, id: &RunId) -> Result<String> {
        let sql =
            "SELECT concat_ws(' ', run_id, record ->> '$.definition.name', record ->> '$.vars.branch_name',
                                    record ->> 'task')
                   FROM run_setups WHERE run_id = ? AND json_valid(record)";
        Ok(self.first_value(sql, [id])?.unwrap_or_default())
    }

    pub fn dismiss_run(&self, id: &RunId) -> Result<()> {
        self.change("UPDATE runs SET dismissed_revision = revision WHERE id = ?", [id]).map(drop)
    }
}

fn run_row(row: &Row) -> Result<RunRow> {
    let position = Position {
        status: word(row.get(2)?)?,
        need: row.get::<_, Option<String>>(3)?.map(word).transpose()?,
        is_queued: row.get(4)?,
        has_worker: row.get(5)?,
    };
    Ok(RunRow { id: row.get(0)?, project: row.get::<_, String>(1)?.into(), position })
}

fn word<T: DeserializeOwned>(text: String) -> Result<T> {
    Ok(serde_json::from_value(text.into())?)
}
