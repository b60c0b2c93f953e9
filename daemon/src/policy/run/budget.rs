//! What a run has used, and the caps on that.

use std::fmt;

use jiff::Timestamp;
use orchd_proto::pipeline::StepKind;
use orchd_proto::rpc::{AttemptStatus, RunStatus};

use super::Run;
use super::graph::Shape;

/// The time for which a run was running. It stands still while the run waits.
#[derive(Debug, Clone, Copy, Default)]
pub struct Clock {
    pub seconds: f64,
    pub running_since: Option<Timestamp>,
}

impl Clock {
    pub fn read(self, now: Timestamp) -> f64 {
        let ongoing = self.running_since.map_or(0.0, |since| now.duration_since(since).as_secs_f64());
        self.seconds + ongoing.max(0.0)
    }

    /// Takes back time in which the driver was suspended.
    pub fn discount(&mut self, seconds: f64, now: Timestamp) {
        if self.running_since.is_some() {
            *self = Self { seconds: (self.read(now) - seconds).max(0.0), running_since: Some(now) };
        }
    }
}

/// A cap that a run has reached.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ReachedCap {
    Tokens { cap: u64, used: u64 },
    Spawns { cap: u32, used: u32 },
    Seconds { cap: u64, used: u64 },
    Dollars { cap: f64, used: f64 },
}

impl ReachedCap {
    /// Only time limits a step that no model does.
    fn holds_back(self, kind: StepKind) -> bool {
        matches!(self, Self::Seconds { .. }) || kind.asks_a_model()
    }

    /// The flag that gives the run as much again.
    pub fn raising_flag(self) -> String {
        let doubled = |amount: u64| amount.max(1).saturating_mul(2);
        match self {
            Self::Tokens { cap, used } => format!("--budget-tokens {}", doubled(used.max(cap))),
            Self::Spawns { cap, used } => format!("--budget-spawns {}", doubled(used.max(cap).into())),
            Self::Seconds { cap, used } => format!("--budget-seconds {}", doubled(used.max(cap))),
            Self::Dollars { cap, used } => format!("--budget-usd {:.2}", (used.max(cap) * 2.0).max(0.01)),
        }
    }
}

impl fmt::Display for ReachedCap {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (cap, used, unit) = match *self {
            Self::Tokens { cap, used } => (cap, used, "token"),
            Self::Spawns { cap, used } => (cap.into(), used.into(), "spawn"),
            Self::Seconds { cap, used } => (cap, used, "second"),
            Self::Dollars { cap, used } => return write!(formatter, "${cap} (${used:.2} used)"),
        };
        write!(formatter, "{cap} {unit}{} ({used} used)", if cap == 1 { "" } else { "s" })
    }
}

impl Run {
    pub fn tokens(&self) -> u64 {
        self.all_attempts().fold(0, |sum, (_, attempt)| sum.saturating_add(attempt.tokens))
    }

    /// The dollars that are known.
    pub fn cost_usd(&self) -> f64 {
        self.all_attempts().fold(0.0, |sum, (_, attempt)| sum + attempt.cost_usd.unwrap_or(0.0))
    }

    pub fn spawns(&self) -> u32 {
        let spawns = self.all_attempts().filter(|(node, attempt)| {
            node.shape == Shape::Single
                && node.kind.asks_a_model()
                && attempt.status != AttemptStatus::Skipped
        });
        spawns.count() as u32
    }

    pub fn estimated_tokens(&self) -> Option<u64> {
        let steps = self.steps().into_iter().map(|index| &self.nodes[index]);
        // A list's estimate is that of one item, and stands for itself until the items are known.
        let counted = steps.filter(|node| node.shape != Shape::List || node.children.written.is_empty());
        counted.filter_map(|node| node.step.estimated_tokens).reduce(u64::saturating_add)
    }

    pub(super) fn reached_caps(&self, now: Timestamp) -> Vec<ReachedCap> {
        let budget = self.progress.budget;
        let mut reached = Vec::new();
        if let Some(cap) = budget.tokens
            && let used = self.tokens()
            && used >= cap
        {
            reached.push(ReachedCap::Tokens { cap, used });
        }
        if let Some(cap) = budget.spawns
            && let used = self.spawns()
            && used >= cap
        {
            reached.push(ReachedCap::Spawns { cap, used });
        }
        if let Some(cap) = budget.seconds
            && let used = self.progress.clock.read(now) as u64
            && used >= cap
        {
            reached.push(ReachedCap::Seconds { cap, used });
        }
        if let Some(cap) = budget.usd
            && let used = self.cost_usd()
            && used >= cap
        {
            reached.push(ReachedCap::Dollars { cap, used });
        }
        reached
    }

    /// The cap that keeps a step of this kind from starting.
    pub(super) fn cap_before(&self, kind: StepKind, now: Timestamp) -> Option<ReachedCap> {
        self.reached_caps(now).into_iter().find(|cap| cap.holds_back(kind))
    }

    /// Notes that the run has changed, and keeps its clock running only while it does.
    pub(super) fn keep_time(&mut self, now: Timestamp) {
        let running_since = if self.status() == RunStatus::Running { Some(now) } else { None };
        self.progress.clock = Clock { seconds: self.progress.clock.read(now), running_since };
        self.progress.updated_at = now;
    }
}
