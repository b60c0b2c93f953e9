//! The calls that list runs in brief: the search, and the inbox.

use std::fs::File;

use orchd_proto::rpc::{
    Inbox, InboxDismiss, InboxList, Method, Need, RunSearch, RunState, RunStatus, RunSummaries, RunSummary,
    RunSummaryGet, RunTotals,
};

use super::liveness::Deserted;
use super::state::{self, unless_unreadable};
use crate::engine::executor::{Call, Engine};
use crate::error::{Error, Result};
use crate::policy::redact::redact;
use crate::policy::run::{Detail, Run};
use crate::store::{Among, RunRow, Tx, page_of};

pub(super) fn load_listed(tx: &Tx, run_id: &str, deserted: &Deserted) -> Result<Option<Run>> {
    let mut run = unless_unreadable(run_id, state::load(tx, run_id))?;
    if let Some(run) = &mut run {
        deserted.apply_to(run);
    }
    Ok(run)
}

fn summaries(tx: &Tx, rows: &[&RunRow], deserted: &Deserted) -> Result<Vec<RunSummary>> {
    let mut summaries = Vec::new();
    for row in rows {
        if let Some(run) = load_listed(tx, &row.id, deserted)? {
            summaries.extend(unless_unreadable(&row.id, run.summary(tx))?);
        }
    }
    Ok(summaries)
}

/// Release 0.1.0 stored no need, so that of a run which it left stopped is derived.
fn need_of(tx: &Tx, row: &RunRow) -> Result<Option<Need>> {
    let position = row.position;
    let has_stopped = position.status != RunStatus::Running && !position.status.has_ended();
    if position.need.is_none() && has_stopped && !position.is_queued {
        return Ok(load_listed(tx, &row.id, &Deserted::default())?.and_then(|run| run.need()));
    }
    Ok(position.need)
}

fn is_match(tx: &Tx, search: &RunSearch, row: &RunRow) -> Result<bool> {
    if !search.states.is_empty() && !search.states.contains(&row.position.state()) {
        return Ok(false);
    }
    if !search.needs.is_empty() && !need_of(tx, row)?.is_some_and(|need| search.needs.contains(&need)) {
        return Ok(false);
    }
    let Some(query) = &search.query else { return Ok(true) };
    let words = redact(&tx.run_words(&row.id)?).to_lowercase();
    Ok(query.to_lowercase().split_whitespace().all(|word| words.contains(word)))
}

fn totals(tx: &Tx, rows: &[&RunRow]) -> Result<RunTotals> {
    let mut totals = RunTotals { runs: rows.len() as u64, ..RunTotals::default() };
    for row in rows {
        let usage = tx.run_usage(&row.id)?;
        *totals.by_state.entry(row.position.state()).or_default() += 1;
        totals.tokens = totals.tokens.saturating_add(usage.tokens);
        totals.cost_usd += usage.cost_usd;
        totals.cost_unknown |= usage.cost_unknown;
    }
    Ok(totals)
}

impl Call for RunSummaryGet {
    fn call(self, engine: &Engine) -> Result<RunSummary> {
        let deserted = engine.notice_departed_workers()?;
        engine.database.read(|tx| {
            let mut run = state::load(tx, &self.run_id)?;
            deserted.apply_to(&mut run);
            run.summary(tx)
        })
    }
}

impl Call for RunSearch {
    fn call(self, engine: &Engine) -> Result<RunSummaries> {
        engine.notice_departed_hosts();
        let deserted = engine.notice_departed_workers()?;
        let among = engine.among_project(self.cwd.clone())?;
        let mut found = engine.database.read(|tx| {
            let rows = tx.run_rows(&among, self.since, self.until)?;
            let mut matches = Vec::new();
            for row in &rows {
                if is_match(tx, &self, row)? {
                    matches.push(row);
                }
            }
            let runs = summaries(tx, page_of(&matches, self.page), &deserted)?;
            Ok(RunSummaries { runs, totals: totals(tx, &matches)? })
        })?;
        if self.with_steps {
            for summary in &mut found.runs {
                let run = engine.run_view(&summary.run_id, Detail::WithoutReports, &deserted);
                summary.run = unless_unreadable(&summary.run_id, run)?.map(Box::new);
            }
        }
        Ok(found)
    }
}

impl Engine {
    /// Every `orchd work` holds a shared lock on this file.
    fn queue_is_worked(&self) -> bool {
        File::open(self.database.home().work_lock()).is_ok_and(|file| file.try_lock().is_err())
    }
}

fn needs_a_person(tx: &Tx, row: &RunRow, queue_is_worked: bool) -> Result<bool> {
    if row.position.state() != RunState::Asleep {
        return Ok(need_of(tx, row)?.is_some());
    }
    let run = load_listed(tx, &row.id, &Deserted::default())?;
    Ok(run.is_some_and(|run| run.needs_a_person(queue_is_worked)))
}

impl Call for InboxList {
    fn call(self, engine: &Engine) -> Result<Inbox> {
        engine.notice_departed_hosts();
        let deserted = engine.notice_departed_workers()?;
        let among = engine.among_project(self.cwd.clone())?;
        let is_here = |row: &RunRow| match &among {
            Among::Project(project) => row.project == *project,
            Among::Session(_) | Among::All => true,
        };
        let queue_is_worked = engine.queue_is_worked();
        engine.database.read(|tx| {
            let rows = tx.stopped_run_rows()?;
            let mut inbox = Inbox { queue_is_worked, ..Inbox::default() };
            let mut listed = Vec::new();
            for row in &rows {
                let is_waiting = matches!(row.position.state(), RunState::Queued | RunState::Asleep);
                if is_waiting && row.position.is_queued && is_here(row) {
                    inbox.queued += 1;
                }
                if !needs_a_person(tx, row, queue_is_worked)? {
                    continue;
                }
                if is_here(row) {
                    listed.push(row);
                } else {
                    inbox.elsewhere += 1;
                }
            }
            inbox.total = listed.len() as u64;
            inbox.runs = summaries(tx, page_of(&listed, self.page), &deserted)?;
            Ok(inbox)
        })
    }
}

impl Call for InboxDismiss {
    fn call(self, engine: &Engine) -> Result<RunSummary> {
        engine.notice_departed_workers()?;
        engine.commit(Self::NAME, |transaction| {
            let run = state::load(transaction.tx, &self.run_id)?;
            if run.need().is_none() {
                return Err(Error::Conflict(format!("run {} is not in the inbox", run.id)));
            }
            transaction.tx.dismiss_run(&run.id)?;
            let summary = format!("run of {} was dismissed from the inbox", run.name());
            transaction.announce(Some(&run.project), None, Some(&run.id), &summary);
            run.summary(transaction.tx)
        })
    }
}
