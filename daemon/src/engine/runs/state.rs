//! Loading and saving a run, whoever drives it.

use orchd_proto::rpc::{AttemptStatus, HandoffStatus};

use crate::engine::transaction::Transaction;
use crate::error::{Error, Result};
use crate::policy::ids::RunId;
use crate::policy::run::Run;
use crate::store::{Database, Tx};

pub fn no_such_run(id: &str) -> Error {
    Error::NotFound(format!("there is no run `{id}`; `orchd runs` lists them"))
}

/// The id of the one run that starts with `given`, with or without its `run-`. Else `given` itself.
pub fn expand_prefix(tx: &Tx, given: &str) -> Result<RunId> {
    if given.is_empty() {
        return Ok(RunId::new(given));
    }
    let mut ids = tx.run_ids_from(given)?;
    if ids.is_empty() {
        ids = tx.run_ids_from(&format!("run-{given}"))?;
    }
    match ids.as_slice() {
        [] => Ok(RunId::new(given)),
        [id] => Ok(id.clone()),
        several => {
            let ids: Vec<&str> = several.iter().map(|id| &**id).collect();
            Err(Error::Invalid(format!("several runs start with `{given}`, such as {}", ids.join(", "))))
        }
    }
}

/// The run that `id` is the id of, or the start of it.
pub fn load(tx: &Tx, id: &str) -> Result<Run> {
    tx.run(&expand_prefix(tx, id)?)?.ok_or_else(|| no_such_run(id))
}

/// One unreadable run must not hide all the others. `run.get` tells what is wrong with it.
pub fn unless_unreadable<T>(run_id: &str, read: Result<T>) -> Result<Option<T>> {
    match read {
        Ok(value) => Ok(Some(value)),
        Err(error) if Database::is_outage(&error) => Err(error),
        Err(_) => {
            tracing::warn!("{run_id} cannot be read, and is left out of a listing");
            Ok(None)
        }
    }
}

/// Makes the moves that follow from a change, and stores the run with all that follows from those.
pub fn save(transaction: &Transaction, run: &mut Run) -> Result<()> {
    run.advance(transaction.tx, transaction.now)?;
    end_interrupted_executions(transaction, run)?;
    drop_stale_handoffs(transaction, run)?;
    let (completed, total) = run.tally();
    let summary = format!("run of {} is {}, {completed}/{total} steps", run.name(), run.status());
    transaction.announce(Some(&run.project), None, Some(&run.id), &summary);
    if transaction.tx.save_run(run)? {
        transaction.scrub();
    }
    Ok(())
}

fn end_interrupted_executions(transaction: &Transaction, run: &Run) -> Result<()> {
    for attempt in run.changed_attempts().filter(|attempt| attempt.status == AttemptStatus::Interrupted) {
        let Some(id) = &attempt.execution_id else { continue };
        let Some(mut execution) = transaction.tx.execution(id)? else { continue };
        // Cancelling does not stop a conversation's agents, so they still end by themselves.
        let goes_on = run.is_cancelled() && !execution.is_scripted();
        if execution.status().is_open() && !goes_on {
            execution.abandon(transaction.now, true);
            transaction.save_execution(&execution)?;
        }
    }
    Ok(())
}

/// Drops the handoffs that can no longer be delivered.
fn drop_stale_handoffs(transaction: &Transaction, run: &Run) -> Result<()> {
    if !run.status().has_ended() && !run.has_undone_or_skipped_a_step() {
        return Ok(());
    }
    for handoff in transaction.tx.handoffs_of_run(&run.id)? {
        let is_current = |step: &String| run.is_current_handoff(&handoff.id, step);
        if handoff.status == HandoffStatus::Pending && !handoff.step.as_ref().is_some_and(is_current) {
            transaction.tx.delete_handoff(&handoff.id)?;
        }
    }
    Ok(())
}
