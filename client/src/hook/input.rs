//! The envelope, made of a hook's standard input, argument and environment.

use std::env;
use std::io::{self, Read};
use std::time::{Instant, SystemTime};

use orchd_hosts::claude::variables;
use orchd_proto::envelope::{
    ENVELOPE_VERSION, Envelope, MAX_PAYLOAD_BYTES, RUN_VARIABLE, STEP_VARIABLE, WorkerStep,
};
use serde_json::value::RawValue;

use crate::wire::Timed;

pub fn read_envelope(deadline: Instant) -> Result<Envelope, String> {
    let time_us = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as i64;
    let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
    let registration = env::args_os().nth(1).and_then(|name| name.into_string().ok());
    Ok(Envelope {
        deadline: None,
        version: ENVELOPE_VERSION,
        // Ids that rise with time keep the database's writes on its last pages.
        id: format!("{time_us:013x}{:06x}{:08x}", std::process::id(), fastrand::u32(..)),
        time_us,
        registration: registration.filter(|name| !name.starts_with('-')).unwrap_or_default(),
        host_pid: variable(variables::PID).and_then(|pid| pid.parse().ok()),
        project_dir: variable(variables::PROJECT_DIR),
        worker: variable(RUN_VARIABLE)
            .zip(variable(STEP_VARIABLE))
            .map(|(run_id, step)| WorkerStep { run_id, step }),
        payload: read_payload(Timed { inner: io::stdin(), deadline: Some(deadline) })?,
    })
}

fn read_payload(input: impl Read) -> Result<Box<RawValue>, String> {
    let mut bytes = Vec::with_capacity(16 << 10);
    let mut input = input.take(MAX_PAYLOAD_BYTES as u64 + 1);
    input.read_to_end(&mut bytes).map_err(|error| format!("cannot read the payload: {error}"))?;
    if bytes.len() > MAX_PAYLOAD_BYTES {
        return Err(format!("the payload is larger than {} MiB", MAX_PAYLOAD_BYTES >> 20));
    }
    let text = String::from_utf8_lossy(&bytes);
    match serde_json::from_str::<Box<RawValue>>(text.trim_start_matches('\u{feff}')) {
        Ok(payload) if payload.get().starts_with('{') => Ok(payload),
        Ok(_) => Err("the payload is not a JSON object".into()),
        Err(error) => Err(format!("the payload is not JSON: {error}")),
    }
}
