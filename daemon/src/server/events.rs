//! Hook events, from the socket and from the spool.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use orchd_proto::envelope::Envelope;
use orchd_proto::home::Home;
use orchd_proto::rpc::{HookAnswer, HookEvent};
use parking_lot::Mutex;
use serde_json::Value;

use super::methods::guarded;
use super::{Shared, log};
use crate::engine::Arrival;
use crate::error::{Error, Result};
use crate::host::Payload;
use crate::store::Database;

pub struct Intake {
    home: Home,
    /// Held while the spool is replayed, so that later requests wait their turn.
    replaying: Mutex<()>,
}

impl Intake {
    pub fn new(home: &Home) -> Self {
        Self { home: home.clone(), replaying: Mutex::new(()) }
    }
}

/// Carries out `hook.event`. If older events cannot be stored, this one must wait behind them.
pub fn receive(HookEvent { envelope }: HookEvent, shared: &Shared) -> Result<HookAnswer> {
    drain_spool(shared)?;
    let output = apply(shared, &envelope, Arrival::Live)?;
    shared.pruning.count_event();
    let output = output.as_ref().map(serde_json::value::to_raw_value).transpose();
    Ok(HookAnswer { output: output.map_err(anyhow::Error::from)? })
}

/// Has the engine apply the event in a host's payload, and returns what the hook should print.
fn apply(shared: &Shared, envelope: &Envelope, arrival: Arrival) -> Result<Option<Value>> {
    let payload = Payload::parse(envelope.payload.get()).map_err(Error::Invalid)?;
    let answer = shared.engine.hook(envelope, &payload.event, arrival)?;
    Ok(payload.output(answer))
}

/// Replays the spool if it can. Queries are still answered while nothing can be written.
pub fn catch_up(shared: &Shared) {
    if let Err(error) = drain_spool(shared) {
        tracing::warn!("cannot replay the spool: {}", log::safe(&error));
    }
}

pub fn drain_spool(shared: &Shared) -> Result<()> {
    let _turn = shared.intake.replaying.lock();
    for file in shared.intake.home.spooled() {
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
    let is_plain =
        file.metadata().is_ok_and(|file| file.is_file() && file.len() <= super::MAX_REQUEST_BYTES as u64);
    let bytes = if is_plain { fs::read(file) } else { Err(ErrorKind::InvalidData.into()) };
    let envelope = serde_json::from_slice(&bytes.map_err(anyhow::Error::from)?);
    let envelope = envelope.map_err(|error| Error::Invalid(error.to_string()))?;
    apply(shared, &envelope, Arrival::Replay).map(drop)
}
