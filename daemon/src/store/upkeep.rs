//! Checking, pruning and forgetting what is stored.

use orchd_proto::rpc::Health;
use rusqlite::types::FromSql;
use rusqlite::{ErrorCode, Params, params};

use super::Tx;
use crate::error::Result;

/// Rows or pages that one transaction of pruning removes. A hook may have to wait for it.
const BATCH: u32 = 100;

/// The tables in which a session can have very many rows, each with its key.
const BULKY_TABLES: [(&str, &str); 6] = [
    ("events", "id"),
    ("direct_writes", "session_id, tool_use_id, path"),
    ("injections", "rowid"),
    ("counted_calls", "rowid"),
    ("handoffs", "rowid"),
    ("executions", "rowid"),
];

/// Something that retention may drop, as it was when it was chosen.
pub struct Idle {
    kind: String,
    id: String,
    since_us: i64,
}

impl Idle {
    pub fn run_id(&self) -> Option<&str> {
        (self.kind == "run").then_some(&self.id)
    }
}

impl Tx<'_> {
    pub fn health(&self) -> Result<Health> {
        let mut faults = match self.column_of::<String>("PRAGMA integrity_check(20)", []) {
            Err(damage) if damage.sqlite_error_code() == Some(ErrorCode::DatabaseCorrupt) => {
                vec![damage.to_string()]
            }
            checked => checked?,
        };
        faults.retain(|line| line != "ok");
        let mut events = 0;
        if faults.is_empty() {
            let orphans =
                "SELECT DISTINCT `table` || ' has rows whose session is gone' FROM pragma_foreign_key_check";
            faults = self.column_of(orphans, [])?;
            events = self.number_from("SELECT count(*) FROM events")?;
        }
        Ok(Health {
            schema_version: self.number_from("PRAGMA user_version")? as u32,
            database_bytes: self
                .number_from("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")?,
            events,
            faults,
        })
    }

    /// The database's size without its free pages.
    pub fn used_bytes(&self) -> Result<u64> {
        self.number_from(
            "SELECT (page_count - freelist_count) * page_size
             FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
        )
    }

    /// The oldest sessions and finished runs that nothing has touched since `cutoff_us`.
    pub fn idle_work(&self, cutoff_us: i64) -> Result<Vec<Idle>> {
        self.idle(
            &format!(
                "SELECT 'session', id, last_event_us FROM sessions WHERE last_event_us < ?1 AND {}
                 UNION ALL
                 SELECT 'run', id, updated_us FROM runs WHERE updated_us < ?1 AND status IN ('completed', 'cancelled')
                     AND NOT has_worker
                 ORDER BY 3 LIMIT ?2",
                is_free_of_runs()
            ),
            cutoff_us,
        )
    }

    /// The oldest decisions from before `cutoff_us` whose session is gone.
    pub fn idle_decisions(&self, cutoff_us: i64) -> Result<Vec<Idle>> {
        self.idle(
            "SELECT 'decision', id, time_us FROM decisions
             WHERE time_us < ?1 AND session_id NOT IN (SELECT id FROM sessions) ORDER BY number LIMIT ?2",
            cutoff_us,
        )
    }

    /// Drops one batch of `idle`, and returns whether more is left. What has woken since is spared.
    pub fn drop_some(&self, Idle { kind, id, since_us }: &Idle) -> Result<bool> {
        let unchanged = params![id, since_us];
        match kind.as_str() {
            "run" => self.0.execute("DELETE FROM runs WHERE id = ? AND updated_us = ?", unchanged)?,
            "decision" => self.0.execute("DELETE FROM decisions WHERE id = ? AND time_us = ?", unchanged)?,
            _ => {
                let idle = format!(
                    "SELECT 1 FROM sessions WHERE id = ? AND last_event_us = ? AND {}",
                    is_free_of_runs()
                );
                if !self.0.prepare_cached(&idle)?.exists(unchanged)? {
                    return Ok(false);
                }
                for (table, key) in BULKY_TABLES {
                    let some = format!(
                        "DELETE FROM {table} WHERE ({key}) IN (SELECT {key} FROM {table} WHERE session_id = ? LIMIT {BATCH})"
                    );
                    if self.0.prepare_cached(&some)?.execute([id])? > 0 {
                        return Ok(true);
                    }
                }
                self.0.execute("DELETE FROM sessions WHERE id = ?", [id])?
            }
        };
        Ok(false)
    }

    /// Gives one batch of free pages back to the file system, and returns whether more may be left.
    pub fn release_some_pages(&self) -> Result<bool> {
        let mut vacuum = self.0.prepare_cached(&format!("PRAGMA incremental_vacuum({BATCH})"))?;
        let released = vacuum.query_map([], |_| Ok(()))?.collect::<rusqlite::Result<Vec<()>>>()?;
        Ok(released.len() == BATCH as usize)
    }

    /// The runs that would go with a session or project, each with its status.
    /// One that a worker still works on counts as running, as when it cleans up after a cancel.
    pub fn runs_to_forget(
        &self,
        session_id: Option<&str>,
        project: Option<&str>,
    ) -> Result<Vec<(String, String)>> {
        let query = format!(
            "SELECT id, iif(has_worker, 'running', status) FROM runs AS candidate
             WHERE id = ?1 OR project = ?2 OR id IN (SELECT run_id FROM run_sessions WHERE session_id = ?1)
                OR EXISTS (SELECT 1 FROM sessions WHERE sessions.id = ?1 AND {})",
            takes_part_in("id = candidate.id")
        );
        let mut query = self.0.prepare(&query)?;
        Ok(query.query_map([session_id, project], |row| row.try_into())?.collect::<rusqlite::Result<_>>()?)
    }

    pub fn is_run_gone(&self, run_id: &str) -> Result<bool> {
        Ok(!self.0.prepare_cached("SELECT 1 FROM runs WHERE id = ?")?.exists([run_id])?)
    }

    pub fn forget_run(&self, run_id: &str) -> Result<()> {
        self.0.execute("DELETE FROM handoffs WHERE run_id = ?", [run_id])?;
        self.0.execute("DELETE FROM runs WHERE id = ?", [run_id])?;
        Ok(())
    }

    /// Deletes a session or a project, apart from its runs. Returns the number of sessions.
    pub fn forget(&self, session_id: Option<&str>, project: Option<&str>) -> Result<u64> {
        let scope = [session_id, project];
        // An agent that lived through a `/clear` holds text of the session that started it.
        self.0.execute(
            "DELETE FROM decisions WHERE session_id = ?1 OR project = ?2
                OR execution_id IN (SELECT id FROM executions WHERE first_session_id = ?1)",
            scope,
        )?;
        self.0.execute("DELETE FROM executions WHERE first_session_id = ?1 OR project = ?2", scope)?;
        for table in ["pipelines", "capabilities", "notices"] {
            self.0.execute(&format!("DELETE FROM {table} WHERE project = ?"), [project])?;
        }
        Ok(self.0.execute("DELETE FROM sessions WHERE id = ?1 OR project = ?2", scope)? as u64)
    }

    fn idle(&self, query: &str, cutoff_us: i64) -> Result<Vec<Idle>> {
        let mut query = self.0.prepare_cached(query)?;
        let rows = query.query_map(params![cutoff_us, BATCH], |row| {
            Ok(Idle { kind: row.get(0)?, id: row.get(1)?, since_us: row.get(2)? })
        });
        Ok(rows?.collect::<rusqlite::Result<_>>()?)
    }

    fn column_of<T: FromSql>(&self, query: &str, params: impl Params) -> rusqlite::Result<Vec<T>> {
        self.0.prepare(query)?.query_map(params, |row| row.get(0))?.collect()
    }

    fn number_from(&self, query: &str) -> Result<u64> {
        Ok(self.0.prepare_cached(query)?.query_row([], |row| row.get::<_, i64>(0))? as u64)
    }
}

/// A condition on `sessions`: it drives, or works on a step of, a run that `runs` selects.
fn takes_part_in(runs: &str) -> String {
    format!(
        "(sessions.state ->> '$.view.run_id' IN (SELECT id FROM runs WHERE {runs})
          OR sessions.state ->> '$.view.worker.run_id' IN (SELECT id FROM runs WHERE {runs})
          OR sessions.id IN (SELECT session_id FROM runs WHERE {runs})) IS TRUE"
    )
}

/// A condition on `sessions`: no unfinished run needs it.
fn is_free_of_runs() -> String {
    format!("NOT {}", takes_part_in("has_worker OR status NOT IN ('completed', 'cancelled')"))
}
