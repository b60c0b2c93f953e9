//! What ends a wait early: Ctrl-C, SIGTERM, a cancel or a time limit.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use signal_hook::SigId;
use signal_hook::consts::{SIGINT, SIGTERM};

use super::clock::AwakeInstant;
use crate::error::StepError;

/// The orders that end all waiting.
pub struct StopSignal {
    /// The worker is to stop. That is never taken back.
    worker: Latch,
    /// The steps under way are to stop, and others may follow them.
    steps: Latch,
    handlers: Vec<SigId>,
}

/// A flag that can be awaited together with pipes.
struct Latch {
    is_set: Arc<AtomicBool>,
    /// No waiting thread reads from this pipe, so one byte in it wakes them all, now or later.
    reader: PipeReader,
    writer: PipeWriter,
}

impl Latch {
    fn new() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        Ok(Self { is_set: Arc::default(), reader, writer })
    }

    fn set(&self) {
        if !self.is_set.swap(true, Ordering::SeqCst) {
            _ = (&self.writer).write(&[0]);
        }
    }

    fn clear(&self) {
        if self.is_set.swap(false, Ordering::SeqCst) {
            _ = (&self.reader).read(&mut [0]);
        }
    }

    fn is_set(&self) -> bool {
        self.is_set.load(Ordering::SeqCst)
    }
}

impl StopSignal {
    /// Takes over Ctrl-C and SIGTERM.
    pub fn register() -> io::Result<Self> {
        let worker = Latch::new()?;
        let mut handlers = Vec::new();
        for signal in [SIGINT, SIGTERM] {
            handlers.push(signal_hook::flag::register(signal, Arc::clone(&worker.is_set))?);
            handlers.push(signal_hook::low_level::pipe::register(signal, worker.writer.try_clone()?)?);
        }
        Ok(Self { worker, steps: Latch::new()?, handlers })
    }

    pub fn raise(&self) {
        self.worker.set();
    }

    pub fn is_raised(&self) -> bool {
        self.worker.is_set()
    }

    /// Interrupts every step, until [`Self::allow_steps`].
    pub fn interrupt_steps(&self) {
        self.steps.set();
    }

    pub fn allow_steps(&self) {
        self.steps.clear();
    }

    pub fn stops_steps(&self) -> bool {
        self.worker.is_set() || self.steps.is_set()
    }
}

impl Drop for StopSignal {
    fn drop(&mut self) {
        for handler in self.handlers.drain(..) {
            signal_hook::low_level::unregister(handler);
        }
    }
}

/// How long some work may go on: until the worker stops, or its time is up. Time asleep does not count.
#[derive(Clone, Copy)]
pub struct Deadline<'a> {
    stop: &'a StopSignal,
    started: AwakeInstant,
    limit: Duration,
}

impl<'a> Deadline<'a> {
    pub fn after(seconds: u64, stop: &'a StopSignal) -> Self {
        Self { stop, started: AwakeInstant::now(), limit: Duration::from_secs(seconds) }
    }

    pub fn is_stopped(&self) -> bool {
        self.stop.stops_steps()
    }

    pub fn check(&self) -> Result<(), StepError> {
        if self.stop.stops_steps() {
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
        let began = AwakeInstant::now();
        loop {
            self.check()?;
            let patience_left = patience.saturating_sub(began.elapsed());
            let time_left = patience_left.min(self.limit.saturating_sub(self.started.elapsed()));
            // Rounding down would make the last millisecond a busy loop.
            let timeout = PollTimeout::try_from(time_left.as_millis() + 1).unwrap_or(PollTimeout::MAX);

            let mut watched: Vec<_> =
                pipes.iter().map(|pipe| PollFd::new(*pipe, PollFlags::POLLIN)).collect();
            for latch in [&self.stop.worker, &self.stop.steps] {
                watched.push(PollFd::new(latch.reader.as_fd(), PollFlags::POLLIN));
            }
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
