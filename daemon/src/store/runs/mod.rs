//! Runs. A save writes only the rows that have changed, so its cost does not grow with the run.

mod attempt_record;
mod listing;
mod run_record;

use std::collections::HashMap;
use std::path::PathBuf;

use orchd_proto::rpc::{Page, RunStatus};
use rusqlite::params;

use self::attempt_record::{AttemptRecord, StepRecord};
use self::run_record::{ProgressRecord, SetupRecord};
use super::{Among, Tx, limit_and_offset, stored};
use crate::error::Result;
use crate::policy::ids::{ReportId, RunId, StepId};
use crate::policy::run::attempt::Reports;
use crate::policy::run::driver::{Driver, Worker};
use crate::policy::run::graph::{History, Node};
use crate::policy::run::{Run, Unsaved};

pub use listing::RunRow;

impl Reports for Tx<'_> {
    fn report(&self, id: &ReportId) -> Result<String> {
        Tx::report(self, id)
    }
}

impl Tx<'_> {
    /// The run with all its attempts. Their reports are read when they are needed.
    pub fn run(&self, id: &str) -> Result<Option<Run>> {
        let found = self.rows(
            "SELECT project, revision, state, record FROM runs JOIN run_setups ON run_id = id WHERE id = ?",
            [id],
            |row| {
                let progress: ProgressRecord = serde_json::from_str(&row.get::<_, String>(2)?)?;
                let setup: SetupRecord = serde_json::from_str(&row.get::<_, String>(3)?)?;
                Ok((PathBuf::from(row.get::<_, String>(0)?), row.get::<_, i64>(1)? as u64, progress, setup))
            },
        )?;
        let Some((project, revision, progress, setup)) = found.into_iter().next() else { return Ok(None) };
        let stored = Some((revision, self.histories(id)?));
        Run::new(RunId::new(id), project, setup.started_at, setup.into(), progress.into(), stored).map(Some)
    }

    fn histories(&self, run_id: &str) -> Result<HashMap<StepId, History>> {
        let mut histories: HashMap<StepId, History> = HashMap::new();
        self.rows("SELECT step, record FROM run_steps WHERE run_id = ?", [run_id], |row| {
            let record: StepRecord = serde_json::from_str(&row.get::<_, String>(1)?)?;
            histories.insert(row.get(0)?, record.into());
            Ok(())
        })?;
        self.rows(
            "SELECT step, record FROM attempts WHERE run_id = ? ORDER BY step, number",
            [run_id],
            |row| {
                let record: AttemptRecord = serde_json::from_str(&row.get::<_, String>(1)?)?;
                histories.entry(row.get(0)?).or_default().attempts.push(record.into());
                Ok(())
            },
        )?;
        Ok(histories)
    }

    pub fn run_revision(&self, id: &str) -> Result<Option<u64>> {
        let revision: Option<i64> = self.first_value("SELECT revision FROM runs WHERE id = ?", [id])?;
        Ok(revision.map(i64::unsigned_abs))
    }

    /// The folder in which a run was started.
    pub fn run_folder(&self, id: &str) -> Result<Option<PathBuf>> {
        let cwd: Option<String> =
            self.first_value("SELECT record ->> 'cwd' FROM run_setups WHERE run_id = ?", [id])?;
        Ok(cwd.map(PathBuf::from))
    }

    /// The run that a conversation drives, or last drove.
    pub fn run_of(&self, session_id: &str) -> Result<Option<Run>> {
        self.run_status_of(session_id)?.map_or(Ok(None), |(id, _)| self.run(&id))
    }

    /// That run's id and status, without reading its attempts.
    pub fn run_status_of(&self, session_id: &str) -> Result<Option<(RunId, RunStatus)>> {
        let read =
            |row: &rusqlite::Row| Ok((row.get(0)?, serde_json::from_value(row.get::<_, String>(1)?.into())?));
        Ok(self.rows("SELECT id, status FROM runs WHERE session_id = ?", [session_id], read)?.pop())
    }

    /// That run's id, unless it has ended.
    pub fn open_run_id_of(&self, session_id: &str) -> Result<Option<RunId>> {
        Ok(self.run_status_of(session_id)?.filter(|(_, status)| !status.has_ended()).map(|(id, _)| id))
    }

    /// That run, unless it has ended.
    pub fn open_run_of(&self, session_id: &str) -> Result<Option<Run>> {
        self.open_run_id_of(session_id)?.map_or(Ok(None), |id| self.run(&id))
    }

    /// Newest first. With no page, all of them.
    pub fn run_ids(&self, among: &Among, page: Option<Page>) -> Result<Vec<RunId>> {
        let (condition, key) = among.condition();
        let (limit, offset) = page.map_or((u32::MAX, 0), limit_and_offset);
        let sql =
            format!("SELECT id FROM runs WHERE {condition} ORDER BY started_us DESC LIMIT ?2 OFFSET ?3");
        self.rows(&sql, params![key, limit, offset], |row| Ok(row.get(0)?))
    }

    /// The runs that a worker is at work on, as far as is stored.
    pub fn run_workers(&self) -> Result<Vec<(RunId, Worker)>> {
        let drivers = self.rows("SELECT id, state FROM runs WHERE has_worker", [], |row| {
            let progress = serde_json::from_str::<ProgressRecord>(&row.get::<_, String>(1)?).ok();
            Ok((row.get(0)?, progress.and_then(|progress| progress.driver())))
        })?;
        let workers = drivers.into_iter().filter_map(|(id, driver)| match driver? {
            Driver::Worker(worker) => Some((id, worker)),
            Driver::Conversation(_) => None,
        });
        Ok(workers.collect())
    }

    /// Writes what has changed, and says whether that erased a secret, which the log may still hold.
    pub fn save_run(&self, run: &mut Run) -> Result<bool> {
        let Unsaved { setup, steps, reports, erased_secret } = run.take_unsaved();
        self.save_progress(run)?;
        if setup {
            let record = serde_json::to_string(&SetupRecord::of(run))?;
            self.change("REPLACE INTO run_setups (run_id, record) VALUES (?, ?)", params![run.id, record])?;
        }
        for text in reports.values() {
            self.keep_report(&run.id, text)?;
        }
        for (index, first_changed) in steps {
            self.save_step(&run.id, run.node(index), first_changed)?;
        }
        if erased_secret {
            let used: Vec<_> = run.all_attempts().flat_map(|(_, attempt)| attempt.texts()).cloned().collect();
            self.release_reports(&run.id, &used)?;
        }
        Ok(erased_secret)
    }

    fn save_progress(&self, run: &Run) -> Result<()> {
        let (status, need) = (run.status().to_string(), run.need().map(|need| need.to_string()));
        let updated_us = run.progress.updated_at.as_microsecond();
        let (state, revision) = (stored(&ProgressRecord::of(&run.progress))?, run.revision as i64);
        let has_worker = run.worker().is_some() && !run.is_finished();
        // Indexed columns are written only when they change, which saves a page for each index.
        let changed = self.change(
            "UPDATE runs SET status = ?, need = ?, updated_us = ?, state = ?, revision = ?
             WHERE id = ? AND session_id IS ? AND has_worker = ?",
            params![status, need, updated_us, state, revision, run.id, run.conversation(), has_worker],
        )?;
        if changed > 0 {
            return Ok(());
        }
        self.change(
            "INSERT INTO runs (id, project, version, started_us, session_id, has_worker, status, need, updated_us, state, revision)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
             ON CONFLICT DO UPDATE SET session_id = excluded.session_id, has_worker = excluded.has_worker,
                 status = excluded.status, need = excluded.need, updated_us = excluded.updated_us,
                 state = excluded.state, revision = excluded.revision",
            params![
                run.id,
                run.project.to_string_lossy(),
                run.setup().version,
                run.started_at.as_microsecond(),
                run.conversation(),
                has_worker,
                status,
                need,
                updated_us,
                state,
                revision,
            ],
        )?;
        if let Some(session_id) = run.conversation() {
            self.change("INSERT OR IGNORE INTO run_sessions VALUES (?, ?)", params![session_id, run.id])?;
        }
        Ok(())
    }

    fn save_step(&self, run_id: &RunId, node: &Node, first_changed: usize) -> Result<()> {
        let history = &node.history;
        let marks = StepRecord::of(history);
        if marks == StepRecord::default() {
            self.change("DELETE FROM run_steps WHERE run_id = ? AND step = ?", params![run_id, node.id])?;
        } else {
            self.change(
                "REPLACE INTO run_steps VALUES (?, ?, ?)",
                params![run_id, node.id, stored(&marks)?],
            )?;
        }
        // An offer that was withdrawn leaves no attempt.
        self.change(
            "DELETE FROM attempts WHERE run_id = ? AND step = ? AND number > ?",
            params![run_id, node.id, history.attempts.len() as u32],
        )?;
        for attempt in history.attempts.iter().skip(first_changed) {
            let record = stored(&AttemptRecord::of(attempt))?;
            self.change(
                "REPLACE INTO attempts VALUES (?, ?, ?, ?)",
                params![run_id, node.id, attempt.number, record],
            )?;
        }
        Ok(())
    }
}
