//! Hook events, from the socket and from the spool.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use orchd_proto::rpc::{HookAnswer, HookEvent};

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

/// Replays the spool if it can. Queries are still answered while nothing can be written.
pub fn catch_up(shared: &Shared) {
    if let Err(error) = drain_spool(shared) {
        tracing::warn!("cannot replay the spool: {}", log::safe(&error));
    }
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
