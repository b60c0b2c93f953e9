//! The wrapper that `orch-hook` puts around a host payload, on the socket and in the spool.

use std::time::Duration;

use nix::libc;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub const ENVELOPE_VERSION: u32 = 1;

/// The largest host payload. After a file write, the host sends the content up to three times.
pub const MAX_PAYLOAD_BYTES: usize = 64 << 20;

/// The error code by which a daemon that is about to exit asks a hook to try the next one.
pub const TRY_NEXT_DAEMON: i32 = -32003;

/// Variables by which `orchd run` marks the host processes that it starts.
pub const RUN_VARIABLE: &str = "ORCHD_RUN";
pub const STEP_VARIABLE: &str = "ORCHD_STEP";

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Envelope {
    pub version: u32,
    /// Unique to this hook process. An id is applied once, however often it arrives.
    pub id: String,
    /// Microseconds since the Unix epoch.
    pub time_us: i64,
    /// Where the hook was registered, such as `local` or `plugin`.
    #[serde(default)]
    pub registration: String,
    pub host_pid: Option<u32>,
    /// The folder in which the host was started.
    pub project_dir: Option<String>,
    pub worker: Option<WorkerStep>,
    /// When the hook stops waiting. Without it, the daemon takes it that every answer is heard.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deadline: Option<Deadline>,
    /// The host's payload, as it was on the hook's standard input.
    pub payload: Box<RawValue>,
}

/// A moment in microseconds of `CLOCK_MONOTONIC`, which all of a machine's processes share and nobody sets.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Deadline(u64);

impl Deadline {
    pub fn after(wait: Duration) -> Self {
        Self(monotonic_time().saturating_add(wait).as_micros().try_into().unwrap_or(u64::MAX))
    }

    /// Zero once it has passed.
    pub fn time_left(self) -> Duration {
        Duration::from_micros(self.0).saturating_sub(monotonic_time())
    }
}

/// An `Instant` is on such a clock too, but it cannot be sent to another process.
#[allow(unsafe_code)]
fn monotonic_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live `timespec`, and the call only writes to that.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// The step of a headless run that a host process works on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct WorkerStep {
    pub run_id: String,
    pub step: String,
}
