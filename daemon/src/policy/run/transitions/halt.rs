//! Stops a run from outside: its driver leaves or is lost, or a person cancels it.

use jiff::Timestamp;
use orchd_proto::rpc::{AttemptStatus, RunStatus};

use crate::error::{Error, Result};
use crate::policy::run::Run;
use crate::policy::run::graph::{NodeIndex, Shape};
use crate::policy::run::stop::{Halt, Pause};

impl Run {
    /// Ends the attempts that a driver had under way.
    pub fn interrupt_attempts(&mut self, now: Timestamp) {
        for index in 0..self.nodes.len() {
            if self.nodes[index].shape == Shape::Single {
                self.interrupt(index, now);
            }
        }
        self.derive_statuses();
    }

    pub(in crate::policy::run) fn interrupt(&mut self, index: NodeIndex, now: Timestamp) {
        if let Some(number) = self.nodes[index].open_attempt().map(|attempt| attempt.number) {
            let attempt = self.edit_attempt(index, number);
            attempt.status = AttemptStatus::Interrupted;
            attempt.ended_at = Some(now);
        }
    }

    /// The driver has left, and its attempts with it.
    pub fn release(&mut self, pause: Option<Pause>, now: Timestamp) {
        self.interrupt_attempts(now);
        self.progress.driver = None;
        match self.progress.halt {
            Some(Halt::CleaningUp) => self.end_cleanup(now),
            Some(Halt::Cancelled | Halt::Paused(_)) => {}
            None => self.progress.halt = pause.map(Halt::Paused),
        }
    }

    /// A worker was killed at an unknown time, so the clock stops where the run last moved.
    pub fn lose_worker(&mut self) {
        self.progress.clock.running_since = None;
        self.release(Some(Pause::WorkerGone), self.progress.updated_at);
    }

    /// Cancels the run for good. A worker still runs the `always` steps, unless it is cancelled again.
    pub fn cancel(&mut self, now: Timestamp) -> Result<()> {
        if self.status() == RunStatus::Completed {
            return Err(Error::Conflict(format!("run {} is already completed", self.id)));
        }
        if self.worker().is_none() || self.is_cancelled() {
            self.end_cleanup(now);
            return Ok(());
        }
        self.progress.halt = Some(Halt::CleaningUp);
        self.interrupt_attempts(now);
        Ok(())
    }

    pub(in crate::policy::run) fn end_cleanup(&mut self, now: Timestamp) {
        self.progress.halt = Some(Halt::Cancelled);
        for index in 0..self.nodes.len() {
            self.interrupt(index, now);
        }
        self.derive_statuses();
    }
}
