//! Results that the daemon could not take. They wait in the run's folder for the next worker.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::Context;
use orchd_proto::home::Home;
use orchd_proto::rpc::{AttemptStatus, FinishedAttempt};

use crate::run_files::{Durability, write_json};

fn path(run_id: &str) -> anyhow::Result<PathBuf> {
    Ok(Home::from_env()?.runs().join(run_id).join("unreported.json"))
}

pub fn load(run_id: &str) -> anyhow::Result<Vec<FinishedAttempt>> {
    let path = path(run_id)?;
    let results = match fs::read(&path) {
        Ok(json) => serde_json::from_slice(&json).map_err(anyhow::Error::from),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        Err(error) => Err(error.into()),
    };
    results.with_context(|| format!("cannot read {}; without that file, its steps run again", path.display()))
}

/// Adds to the results that wait already. Only completed attempts are kept, since a resume repeats the others.
pub fn keep(run_id: &str, mut results: Vec<FinishedAttempt>) -> anyhow::Result<()> {
    results.retain(|finished| finished.outcome.status == AttemptStatus::Completed);
    if results.is_empty() {
        return Ok(());
    }
    let mut waiting = load(run_id)?;
    waiting.extend(results);
    write_json(&path(run_id)?, &waiting, Durability::Synced)
}

pub fn discard(run_id: &str) {
    if let Ok(path) = path(run_id) {
        _ = fs::remove_file(path);
    }
}
