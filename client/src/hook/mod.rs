//! `orch-hook`: forwards one event, and returns the answer.

mod input;
mod outage;

use std::time::{Duration, Instant};

use nix::sys::signal::{SigSet, Signal};
use orchd_proto::envelope::{Deadline, TRY_NEXT_DAEMON};
use orchd_proto::home::Home;
use orchd_proto::rpc::{CONFLICT, HookAnswer, HookEvent, Method, NOT_FOUND};

use crate::wire::{self, Wire};
use crate::{Error, Result, failures, launch, spool, switch};

const DEADLINE: Duration = Duration::from_secs(1);
/// How many deadlines a hook may take when it has to wait for a daemon to start.
const COLD_START_FACTOR: u32 = 3;
const INVALID_PARAMS: i32 = -32602;

/// Handles the payload on standard input, and returns the JSON object to print, if any.
pub fn run() -> Option<String> {
    let began = Instant::now();
    let patience = wire::chosen_deadline().unwrap_or(DEADLINE);
    // Even while off, so that the host never writes to a closed pipe.
    let envelope = input::read_envelope(began + patience);
    let home = Home::from_env().ok().filter(|home| switch::off(home).is_none())?;
    let mut event = match envelope {
        Ok(envelope) => HookEvent { envelope },
        Err(reason) => {
            survive_file_size_limit();
            _ = failures::record(&home, &reason, false);
            return None;
        }
    };
    match deliver(&home, &mut event, began, patience).inspect_err(|_| survive_file_size_limit()) {
        Ok(output) => {
            outage::end(&home);
            output
        }
        Err(Error::Rpc { code: INVALID_PARAMS | NOT_FOUND | CONFLICT, message }) => {
            _ = failures::record(&home, &format!("the daemon refused an event: {message}"), false);
            None
        }
        Err(error) => {
            let kept = spool::keep(&home, &event.envelope);
            let reason = match &kept {
                Ok(()) => error.to_string(),
                Err(also) => format!("{error}; {also}"),
            };
            _ = failures::record(&home, &reason, kept.is_ok());
            outage::announce(&home, &event.envelope, &reason, kept.is_ok())
        }
    }
}

/// Under `ulimit -f`, writing a file would kill the process instead of failing.
fn survive_file_size_limit() {
    _ = SigSet::from(Signal::SIGXFSZ).thread_block();
}

fn deliver(home: &Home, event: &mut HookEvent, began: Instant, patience: Duration) -> Result<Option<String>> {
    let mut deadline = began + patience;
    let mut attempt = || {
        let mut wire = match Wire::connect(home)? {
            Some(wire) => wire,
            None => {
                deadline = began + patience * COLD_START_FACTOR;
                launch::start(home, deadline)?
            }
        };
        wire.set_deadline(Some(deadline));
        event.envelope.deadline = Some(Deadline::after(deadline.saturating_duration_since(Instant::now())));
        wire.send(&wire::request(HookEvent::NAME, &*event)?)?;
        match wire.result::<HookAnswer>() {
            // Nothing more comes, and the connection closes when that daemon has let go of its files.
            Err(Error::Rpc { code: TRY_NEXT_DAEMON, .. }) => wire.result(),
            answer => answer,
        }
    };
    let answer = match attempt() {
        // The daemon was stopped or replaced. The envelope's id makes it safe to try the next one.
        Err(Error::Closed) => attempt(),
        answer => answer,
    }?;
    match answer.output {
        Some(output) if !output.get().starts_with('{') => Err(Error::Garbled("not a hook's output".into())),
        output => Ok(output.map(|output| output.get().to_owned())),
    }
}
