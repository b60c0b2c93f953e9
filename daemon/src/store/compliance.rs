use jiff::Timestamp;
use orchd_proto::rpc::{CountedCall, CounterGroup, Counters, SessionCompliance, UnmatchedSpawn};
use rusqlite::{ToSql, params};

use super::{Among, Tx, count_in, stored, time_in};
use crate::error::Result;
use crate::policy::agent::GENERALIST;
use crate::policy::compliance::with_rates;
use crate::policy::execution::Execution;
use crate::policy::redact::redact;

const HISTORY: usize = 20;
const HOUR_US: i64 = 3_600_000_000;

/// The calls that a report covers.
pub struct Period {
    pub among: Among,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

pub enum Grouping {
    Day,
    Agent,
    Project,
}

impl Period {
    fn query<T>(&self, run: impl FnOnce(&str, &[&dyn ToSql]) -> T) -> T {
        let (condition, key) = self.among.condition();
        let since = self.since.map_or(i64::MIN, Timestamp::as_microsecond);
        let until = self.until.map_or(i64::MAX, Timestamp::as_microsecond);
        run(&format!("{condition} AND time_us >= ?2 AND time_us < ?3"), params![key, since, until])
    }
}

/// The counts are in columns 1 to 5.
fn counters_in(row: &rusqlite::Row) -> Result<Counters> {
    Ok(with_rates(Counters {
        total_task_calls: count_in(row, 1)?,
        compliant_calls: count_in(row, 2)?,
        repaired_calls: count_in(row, 3)?,
        named_agent_calls: count_in(row, 4)?,
        generalist_repairs: count_in(row, 5)?,
        ..Counters::default()
    }))
}

impl Tx<'_> {
    /// Adds up whole hours from their totals, and reads single calls only in the hour that `since` cuts.
    pub fn counters_since(&self, among: &Among, since: Option<Timestamp>) -> Result<Counters> {
        let (condition, key) = among.condition();
        let since = since.map_or(0, Timestamp::as_microsecond);
        let first_whole_hour = (since + HOUR_US - 1).div_euclid(HOUR_US);
        let sql = format!(
            "SELECT '', sum(calls), sum(compliant), sum(repaired), sum(named), sum(generalist) FROM (
                 SELECT calls, compliant, repaired, named, generalist FROM call_totals WHERE {condition} AND hour >= ?3
                 UNION ALL
                 SELECT 1, compliant, repaired, named, repaired AND agent = '{GENERALIST}' FROM counted_calls
                 WHERE {condition} AND time_us >= ?2 AND time_us < ?3 * {HOUR_US})"
        );
        Ok(self.rows(&sql, params![key, since, first_whole_hour], counters_in)?.pop().unwrap_or_default())
    }

    /// `task` is what an agent was sought for. It is empty if a pipeline named the agent.
    pub fn count_call(&self, execution: &Execution, task: &str, call: &CountedCall) -> Result<()> {
        self.change(
            "INSERT INTO counted_calls (execution_id, session_id, project, time_us, agent, compliant, repaired, named, task, record)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
            params![
                execution.id,
                execution.first_session_id,
                execution.project.to_string_lossy(),
                call.time.as_microsecond(),
                redact(&call.agent),
                call.compliant,
                call.repaired,
                call.named_agent,
                redact(task),
                stored(call)?,
            ],
        )?;
        Ok(())
    }

    fn counted(&self, period: &Period, name: &str) -> Result<Vec<CounterGroup>> {
        let group = |row: &rusqlite::Row| Ok(CounterGroup { name: row.get(0)?, counters: counters_in(row)? });
        period.query(|condition, params| {
            let sql = format!(
                "SELECT {name}, count(*), sum(compliant), sum(repaired), sum(named), sum(repaired AND agent = '{GENERALIST}')
                 FROM counted_calls WHERE {condition} GROUP BY 1 ORDER BY 1"
            );
            self.rows(&sql, params, group)
        })
    }

    pub fn compliance_by(&self, period: &Period, grouping: Grouping) -> Result<Vec<CounterGroup>> {
        let name = match grouping {
            Grouping::Day => "date(time_us / 1000000, 'unixepoch')",
            Grouping::Agent => "agent",
            Grouping::Project => "project",
        };
        self.counted(period, name)
    }

    pub fn compliance(&self, period: &Period) -> Result<SessionCompliance> {
        let total = self.counted(period, "''")?.pop();
        let mut history = period.query(|condition, params| {
            self.records(
                &format!(
                    "SELECT record FROM counted_calls WHERE {condition} ORDER BY time_us DESC LIMIT {HISTORY}"
                ),
                params,
            )
        })?;
        history.reverse();
        Ok(SessionCompliance {
            counters: total.map_or_else(|| with_rates(Counters::default()), |all| all.counters),
            history,
        })
    }

    /// Newest first.
    pub fn unmatched_spawns(&self, period: &Period) -> Result<Vec<UnmatchedSpawn>> {
        period.query(|condition, params| {
            let sql = format!(
                "SELECT time_us, task FROM counted_calls WHERE {condition} AND repaired AND agent = '{GENERALIST}'
                 AND task <> '' ORDER BY time_us DESC"
            );
            self.rows(&sql, params, |row| Ok(UnmatchedSpawn { time: time_in(row, 0)?, task: row.get(1)? }))
        })
    }

    pub fn injected_bytes(&self, period: &Period) -> Result<u64> {
        let sums = period.query(|condition, params| {
            self.rows(&format!("SELECT sum(bytes) FROM injections WHERE {condition}"), params, |row| {
                count_in(row, 0)
            })
        })?;
        Ok(sums.iter().sum())
    }
}
