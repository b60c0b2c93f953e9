//! Hook events, from the socket and from the spool.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use orchd_proto::rpc::{HookAnswer, HookEvent};
use serde::Serialize;

use super::methods::guarded;
use super::spool::{self, Lane};
use super::{Shared, log};
use crate::engine::Arrival;
use crate::error::{Error, Result};
use crate::host::Payload;
use crate::store::Database;

/// Carries out `hook.event`. If its project's older events cannot be stored, this one must wait behind them.
pub fn receive(HookEvent { envelope }: HookEvent, shared: &Shared) -> Result<HookAnswer> {
    let payload = Payload::parse(envelope.payload.get()).map_err(Error::Invalid)?;
    let mut waiting = shared.spool.waiting(&shared.engine);
    if !waiting.is_empty() {
        let own = shared.spool.lane(Some(&shared.engine.start_folder(&envelope, &payload.event)?));
        waiting.retain(|(_, lane)| Arc::ptr_eq(lane, &own));
        replay_all(shared, waiting)?;
    }
    let answer = shared.engine.hook(&envelope, &payload.event, Arrival::Live)?;
    shared.pruning.count_event();
    let output = payload.output(answer).as_ref().map(serde_json::value::to_raw_value).transpose();
    Ok(HookAnswer { output: output.map_err(anyhow::Error::from)? })
}

/// Replays the events that a call could see: those of the project that its params name, or else all.
/// Queries are still answered while nothing can be written.
pub fn catch_up(shared: &Shared, params: &impl Serialize) {
    let mut waiting = shared.spool.waiting(&shared.engine);
    if waiting.is_empty() {
        return;
    }
    if let Some(folder) = folder_named_by(shared, params) {
        let own = shared.spool.lane(Some(&folder));
        waiting.retain(|(_, lane)| Arc::ptr_eq(lane, &own));
    }
    if let Err(error) = replay_all(shared, waiting) {
        tracing::warn!("cannot replay the spool: {}", log::safe(&error));
    }
}

/// `None` also for a session that is not known, since its first event may be in any project's spool.
fn folder_named_by(shared: &Shared, params: &impl Serialize) -> Option<PathBuf> {
    let params = serde_json::to_value(params).ok()?;
    let database = &shared.engine.database;
    if let Some(run_id) = params["run_id"].as_str() {
        return database.read(|tx| tx.run_folder(run_id)).ok()?;
    }
    if let Some(session_id) = params["session_id"].as_str() {
        return Some(database.read(|tx| tx.session(session_id)).ok()??.start_folder);
    }
    params["cwd"].as_str().map(PathBuf::from).filter(|cwd| cwd.is_absolute())
}

pub fn drain_spool(shared: &Shared) -> Result<()> {
    replay_all(shared, shared.spool.waiting(&shared.engine))
}

/// Several threads may do this at once. Each goes from the oldest file on, so a project's order is kept.
fn replay_all(shared: &Shared, waiting: Vec<(PathBuf, Lane)>) -> Result<()> {
    for (file, lane) in waiting {
        let _turn = lane.lock();
        // Another thread may have replayed it since the spool was listed.
        if file.symlink_metadata().is_err() {
            continue;
        }
        match guarded(shared, || replay(shared, &file)) {
            Ok(()) => {}
            Err(error) if Database::is_outage(&error) => return Err(error),
            // It would fail again, and hold up all the events behind it.
            Err(error) => tracing::warn!("dropped {}: {}", file.display(), log::safe(&error)),
        }
        _ = fs::remove_file(&file);
    }
    Ok(())
}

fn replay(shared: &Shared, file: &Path) -> Result<()> {
    let envelope = spool::read_envelope(file)?;
    let payload = Payload::parse(envelope.payload.get()).map_err(Error::Invalid)?;
    shared.engine.hook(&envelope, &payload.event, Arrival::Replay).map(drop)
}
