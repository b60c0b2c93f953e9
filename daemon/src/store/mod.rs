//! All SQL. Keys in well-known formats are redacted here, on the way in.

mod agent_reports;
mod capabilities;
mod compliance;
mod database;
mod decisions;
mod events;
mod executions;
mod handoffs;
mod ids;
mod known_runs;
mod loops;
mod notes;
mod pipelines;
mod reports;
mod runs;
mod search;
mod sessions;
mod tasks;
mod upkeep;
mod usage;

use std::borrow::Cow;
use std::path::PathBuf;

use jiff::Timestamp;
use orchd_proto::rpc::Page;
use rusqlite::{Params, Row};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use compliance::{Grouping, Period};
pub use database::Database;
pub use events::{Receipt, Sighting};
pub use runs::RunRow;

use crate::error::{Error, Result};
use crate::policy::redact::redact;

const DEFAULT_PAGE: u32 = 100;
const MAX_PAGE: u32 = 1_000;

/// One transaction. The files beside this one give it their queries.
pub struct Tx<'a>(&'a rusqlite::Connection);

/// The rows that a listing covers.
#[derive(Debug, Clone)]
pub enum Among {
    Session(String),
    Project(PathBuf),
    All,
}

impl Among {
    /// A condition on `?1`, and that parameter.
    fn condition(&self) -> (&'static str, Option<Cow<'_, str>>) {
        match self {
            Self::Session(id) => ("session_id = ?1", Some(id.into())),
            Self::Project(project) => ("project = ?1", Some(project.to_string_lossy())),
            Self::All => ("?1 IS NULL", None),
        }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Storage(error.into())
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Storage(error.into())
    }
}

impl Tx<'_> {
    /// Undoes what `work` wrote if it fails, and lets the transaction go on.
    pub fn all_or_nothing<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.0.execute_batch("SAVEPOINT part")?;
        let result = work();
        match &result {
            Ok(_) => self.0.execute_batch("RELEASE part")?,
            // The whole transaction is rolled back then, and may be gone already.
            Err(Error::Storage(_)) => {}
            Err(Error::Invalid(_) | Error::NotFound(_) | Error::Conflict(_)) => {
                self.0.execute_batch("ROLLBACK TO part; RELEASE part")?;
            }
        }
        result
    }

    /// Runs a statement, and counts the rows that it changed.
    fn change(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.0.prepare_cached(sql)?.execute(params)?)
    }

    fn rows<T>(&self, sql: &str, params: impl Params, read: impl FnMut(&Row) -> Result<T>) -> Result<Vec<T>> {
        self.0.prepare_cached(sql)?.query_and_then(params, read)?.collect()
    }

    fn first_value<T: rusqlite::types::FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        Ok(self.rows(sql, params, |row| Ok(row.get(0)?))?.into_iter().next())
    }

    /// The number that a `SELECT count(*)` gives.
    fn count(&self, sql: &str, params: impl Params) -> Result<u64> {
        Ok(self.first_value::<i64>(sql, params)?.unwrap_or(0).unsigned_abs())
    }

    /// The records in the JSON of the first column. One that cannot be read is logged and left out,
    /// so that it does not take a whole listing with it.
    fn records<T: DeserializeOwned>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        let rows = self.rows(sql, params, |row| Ok(readable(json_in(row))))?;
        Ok(rows.into_iter().flatten().collect())
    }

    /// The first record. It is an error if that cannot be read.
    fn record<T: DeserializeOwned>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        Ok(self.rows(sql, params, json_in)?.into_iter().next())
    }
}

fn json_in<T: DeserializeOwned>(row: &Row) -> Result<T> {
    Ok(serde_json::from_str(row.get_ref(0)?.as_str().map_err(anyhow::Error::from)?)?)
}

/// The error is not logged, since serde quotes the stored text in it.
fn readable<T>(record: Result<T>) -> Option<T> {
    if record.is_err() {
        tracing::warn!("left out a stored {} that cannot be read", std::any::type_name::<T>());
    }
    record.ok()
}

/// A record's JSON, redacted.
fn stored(record: &impl Serialize) -> Result<String> {
    stored_keeping(record, &[])
}

/// The same, but with these fields verbatim, since they must be run again.
fn stored_keeping(record: &impl Serialize, verbatim: &[&str]) -> Result<String> {
    let json = serde_json::to_string(record)?;
    let Cow::Owned(redacted) = redact(&json) else { return Ok(json) };
    if verbatim.is_empty() {
        return Ok(redacted);
    }
    let (mut original, mut redacted): (Value, Value) =
        (serde_json::from_str(&json)?, serde_json::from_str(&redacted)?);
    for &field in verbatim {
        redacted[field] = original[field].take();
    }
    Ok(redacted.to_string())
}

fn limit_and_offset(page: Page) -> (u32, u32) {
    (page.limit.unwrap_or(DEFAULT_PAGE).min(MAX_PAGE), page.offset.unwrap_or(0))
}

/// The part of a whole listing that `page` asks for.
pub fn page_of<T>(listing: &[T], page: Page) -> &[T] {
    let (limit, offset) = limit_and_offset(page);
    let rest = listing.get(offset as usize..).unwrap_or_default();
    &rest[..rest.len().min(limit as usize)]
}

fn time_in(row: &Row, column: usize) -> Result<Timestamp> {
    Ok(Timestamp::from_microsecond(row.get(column)?).map_err(anyhow::Error::from)?)
}

fn count_in(row: &Row, column: usize) -> Result<u64> {
    Ok(row.get::<_, Option<i64>>(column)?.unwrap_or(0).unsigned_abs())
}
