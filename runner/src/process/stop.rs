//! What ends a wait early: Ctrl-C, SIGTERM, a cancel or a time limit.

use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::error::StepError;

/// The worker's order to stop. Once given, it is never taken back.
pub struct StopSignal {
    is_raised: Arc<AtomicBool>,
    /// Nobody reads from this pipe, so one byte in it wakes every thread that waits, now or later.
    reader: PipeReader,
    writer: PipeWriter,
}

impl StopSignal {
    /// Takes over Ctrl-C and SIGTERM.
    pub fn register() -> io::Result<Self> {
        let is_raised = Arc::default();
        let (reader, writer) = io::pipe()?;
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, Arc::clone(&is_raised))?;
            signal_hook::low_level::pipe::register(signal, writer.try_clone()?)?;
        }
        Ok(Self { is_raised, reader, writer })
    }

    pub fn raise(&self) {
        if !self.is_raised.swap(true, Ordering::SeqCst) {
            _ = (&self.writer).write(&[0]);
        }
    }

    pub fn is_raised(&self) -> bool {
        self.is_raised.load(Ordering::SeqCst)
    }
}

/// How long some work may go on: until the worker stops, or its time is up.
#[derive(Clone, Copy)]
pub struct Deadline<'a> {
    stop: &'a StopSignal,
    started: Instant,
    limit: Duration,
}

impl<'a> Deadline<'a> {
    pub fn after(seconds: u64, stop: &'a StopSignal) -> Self {
        Self { stop, started: Instant::now(), limit: Duration::from_secs(seconds) }
    }

    pub fn check(&self) -> Result<(), StepError> {
        if self.stop.is_raised() {
            return Err(StepError::Interrupted);
        }
        if self.started.elapsed() >= self.limit {
            return Err(StepError::TimedOut { seconds: self.limit.as_secs() });
        }
        Ok(())
    }

    /// Waits until one of `pipes` can be read, and tells for each whether it can.
    /// None can if `patience` has run out first.
    pub fn wait_for(&self, pipes: &[BorrowedFd], patience: Duration) -> anyhow::Result<Vec<bool>> {
        let began = Instant::now();
        loop {
            self.check()?;
            let patience_left = patience.saturating_sub(began.elapsed());
            let time_left = patience_left.min(self.limit.saturating_sub(self.started.elapsed()));
            // Rounding down would make the last millisecond a busy loop.
            let timeout = PollTimeout::try_from(time_left.as_millis() + 1).unwrap_or(PollTimeout::MAX);

            let mut watched: Vec<_> =
                pipes.iter().map(|pipe| PollFd::new(*pipe, PollFlags::POLLIN)).collect();
            watched.push(PollFd::new(self.stop.reader.as_fd(), PollFlags::POLLIN));
            match poll(&mut watched, timeout) {
                Ok(_) => {}
                Err(Errno::EINTR) => continue,
                Err(error) => return Err(error.into()),
            }
            let is_ready: Vec<_> =
                watched[..pipes.len()].iter().map(|pipe| pipe.any() != Some(false)).collect();
            if is_ready.contains(&true) || began.elapsed() >= patience {
                return Ok(is_ready);
            }
        }
    }

    pub fn sleep(&self, pause: Duration) -> anyhow::Result<()> {
        self.wait_for(&[], pause)?;
        Ok(())
    }
}
