//! What the queue needs to know of a run: whether it goes on without a person, and when.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use orchd_proto::rpc::{Need, Obstacle, RunState, RunStatus, StepStatus, UsageLimit};

use super::Run;
use super::attempt::Attempt;
use super::graph::{Node, Shape};
use super::stop::{Halt, Pause};
use crate::error::{Error, Result};

/// The wait after a limit that names no reset, and the longest after one whose reset did not help.
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_mins(15);

/// What decides a run's state. The store has it without loading the run.
#[derive(Debug, Clone, Copy)]
pub struct Position {
    pub status: RunStatus,
    pub need: Option<Need>,
    pub is_queued: bool,
    pub has_worker: bool,
}

impl Position {
    pub fn state(self) -> RunState {
        let will_be_woken = self.is_queued || self.has_worker;
        match self.status {
            RunStatus::Paused if self.is_queued && self.need.is_none() => RunState::Queued,
            RunStatus::Blocked if will_be_woken && self.need == Some(Need::Limit) => RunState::Asleep,
            RunStatus::Blocked if self.is_queued && self.need.is_none() => RunState::Asleep,
            RunStatus::Running => RunState::Running,
            RunStatus::Waiting => RunState::Waiting,
            RunStatus::Paused => RunState::Paused,
            RunStatus::Blocked => RunState::Blocked,
            RunStatus::Failed => RunState::Failed,
            RunStatus::Completed => RunState::Completed,
            RunStatus::Cancelled => RunState::Cancelled,
        }
    }
}

impl Run {
    pub fn state(&self) -> RunState {
        let (is_queued, has_worker) = (self.progress.queued, self.worker().is_some());
        Position { status: self.status(), need: self.need(), is_queued, has_worker }.state()
    }

    /// The limit that its blocked steps wait for: of each host's the last to end, and of those the first.
    pub fn usage_limit(&self) -> Option<UsageLimit> {
        if self.is_cancelled() {
            return None;
        }
        let known = self.known_limits();
        let mut by_host: BTreeMap<Option<String>, UsageLimit> = BTreeMap::new();
        for index in self.steps_that_are(StepStatus::Blocked) {
            let node = &self.nodes[index];
            let Some(own) = node.current_attempt().and_then(|attempt| limit_met_by(node, attempt)) else {
                continue;
            };
            let hosts = self.hosts_for(index, &known, self.progress.updated_at);
            for limit in hosts.iter().filter_map(|host| known.get(host)).chain([&own]) {
                if by_host.get(&limit.host).is_none_or(|other| other.retry_at <= limit.retry_at) {
                    by_host.insert(limit.host.clone(), limit.clone());
                }
            }
        }
        by_host.into_values().min_by_key(|limit| limit.retry_at)
    }

    /// When the first of the steps that wait for something outside is to look again.
    pub fn waits_until(&self) -> Option<Timestamp> {
        if self.is_cancelled() {
            return None;
        }
        let blocked = self.steps_that_are(StepStatus::Blocked).into_iter();
        let times = blocked.filter_map(|index| {
            let Some(Obstacle::Wait { until }) = self.nodes[index].current_attempt()?.obstacle else {
                return None;
            };
            Some(until)
        });
        times.min()
    }

    /// Whether `orchd work` drives it, or will with no help from a person.
    pub fn is_in_queue(&self) -> bool {
        match self.state() {
            RunState::Queued => true,
            RunState::Running => self.progress.queued,
            RunState::Asleep | RunState::Blocked | RunState::Failed => {
                self.progress.queued && (self.usage_limit().is_some() || self.waits_until().is_some())
            }
            RunState::Waiting | RunState::Paused | RunState::Completed | RunState::Cancelled => false,
        }
    }

    /// A run that sleeps needs nobody, as long as a process is there to wake it at a known time.
    pub fn needs_a_person(&self, queue_is_worked: bool) -> bool {
        if self.state() != RunState::Asleep || self.need().is_none() {
            return self.need().is_some();
        }
        let has_reset = self.usage_limit().is_some_and(|limit| limit.resets_at.is_some());
        !(has_reset && (queue_is_worked || self.worker().is_some()))
    }

    /// Whether one of its unfinished steps uses a model, or may: a nested pipeline's steps come later.
    pub fn will_use_a_model(&self) -> bool {
        if self.setup.stub {
            return false;
        }
        self.steps().into_iter().map(|index| &self.nodes[index]).any(|node| {
            let is_done = matches!(node.standing.status, StepStatus::Completed | StepStatus::Skipped);
            let is_unopened = node.shape != Shape::Single && node.children.written.is_empty();
            !is_done && (node.kind.asks_a_model() || (is_unopened && node.step.pipeline.is_some()))
        })
    }

    pub fn enqueue(&mut self) -> Result<()> {
        if self.status().has_ended() {
            return Err(Error::Conflict(format!("run {} is {}", self.id, self.status())));
        }
        if self.conversation().is_some() {
            return Err(Error::Conflict(format!(
                "a conversation drives run {0}; `orchd resume {0} --queue` takes it over",
                self.id
            )));
        }
        self.progress.queued = true;
        Ok(())
    }

    pub fn dequeue(&mut self, reason: Option<String>) {
        if let Some(reason) = reason
            && self.state() == RunState::Queued
        {
            self.progress.halt = Some(Halt::Paused(Pause::WorkerFailed(reason)));
        }
        self.progress.queued = false;
    }
}

pub(super) fn limit_met_by(node: &Node, attempt: &Attempt) -> Option<UsageLimit> {
    let Some(Obstacle::Limit { resets_at }) = attempt.obstacle else { return None };
    let met_at = attempt.ended_at?;
    let met_a_limit = |attempt: &&Attempt| matches!(attempt.obstacle, Some(Obstacle::Limit { .. }));
    let in_a_row =
        node.history.attempts.iter().take(attempt.number as usize).rev().take_while(met_a_limit).count();
    let after = |pause: SignedDuration| met_at.checked_add(pause.min(LONGEST_PAUSE)).unwrap_or(met_at);
    // A reset in the past, as from a clock that is off, must not make a worker ask without pause.
    let retry_at = match resets_at {
        Some(reset) => reset.max(after(SignedDuration::from_secs(1 << in_a_row.min(10)))),
        None => after(LONGEST_PAUSE),
    };
    Some(UsageLimit { host: attempt.host.clone(), met_at, resets_at, retry_at })
}
