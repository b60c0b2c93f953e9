//! Which host does a step, and how a step goes on with another one during a usage limit.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use orchd_proto::host::Host;
use orchd_proto::pipeline::{Step, StepKind};
use orchd_proto::rpc::{AttemptStatus, Obstacle, StepStatus, UsageLimit};

use super::Run;
use super::attempt::Attempt;
use super::graph::{MAX_NESTING, Node, NodeIndex, Shape};
use super::queue::limit_met_by;

/// The hosts of the steps that name none. Each start and each resume decides them anew.
#[derive(Debug, Clone, Default)]
pub struct HostPlan {
    /// What a person chose for this run, in place of the setting.
    pub chosen: Option<Host>,
    pub usual: Host,
    pub fallback: Option<Host>,
    /// The steps with a limit that the fallback cannot keep, by `WrittenStep::key`.
    pub without_fallback: BTreeSet<String>,
    /// When a person last resumed the run. They may have lifted any limit that was met before.
    pub resumed_at: Option<Timestamp>,
}

/// A step as its pipeline has it, which stands for all its items.
pub struct WrittenStep<'a> {
    /// Its id, after the name of its pipeline if that is a nested one.
    pub key: String,
    pub step: &'a Step,
}

/// The last usage limit of each host, unless the host was tried again since.
pub type KnownLimits = BTreeMap<Host, UsageLimit>;

fn key_of(pipeline: Option<&str>, step: &Step) -> String {
    pipeline.map_or_else(|| step.id.clone(), |name| format!("{name}/{}", step.id))
}

fn host_of(attempt: &Attempt) -> Option<Host> {
    attempt.host.as_ref()?.parse().ok()
}

impl Run {
    /// Every step that a model does, or did.
    pub fn model_steps(&self) -> Vec<WrittenStep<'_>> {
        let nested = self.setup.nested.iter().map(|(name, pipeline)| (Some(name.as_str()), pipeline));
        let mut steps = Vec::new();
        for (name, pipeline) in nested.chain([(None, &self.setup.definition)]) {
            let asking = pipeline.steps.iter().filter(|step| step.kind().is_some_and(StepKind::asks_a_model));
            steps.extend(asking.map(|step| WrittenStep { key: key_of(name, step), step }));
        }
        steps
    }

    /// Those of them that are still to be done.
    pub fn unfinished_model_steps(&self) -> Vec<WrittenStep<'_>> {
        self.model_steps_to_do(&BTreeSet::new())
    }

    /// Those, and the finished ones to which a later failure would send the work back.
    pub fn model_steps_that_may_run(&self) -> Vec<WrittenStep<'_>> {
        let mut redone = BTreeSet::new();
        // A step that is done again may fail in its turn, and send the work further back.
        loop {
            let known = redone.len();
            for index in self.steps() {
                if self.is_to_do(index, &redone)
                    && let Some(rule) = self.nodes[index].on_failure()
                    && let Some(target) = self.sibling(index, &rule.redo)
                {
                    redone.insert(target);
                    redone.extend(self.descendants(target));
                }
            }
            if redone.len() == known {
                return self.model_steps_to_do(&redone);
            }
        }
    }

    fn is_to_do(&self, index: NodeIndex, redone: &BTreeSet<NodeIndex>) -> bool {
        let is_done = |outer: NodeIndex| {
            matches!(self.nodes[outer].standing.status, StepStatus::Completed | StepStatus::Skipped)
        };
        !self.lineage(index).any(is_done) || self.lineage(index).any(|outer| redone.contains(&outer))
    }

    fn model_steps_to_do(&self, redone: &BTreeSet<NodeIndex>) -> Vec<WrittenStep<'_>> {
        let mut keys = BTreeSet::new();
        for index in self.steps() {
            let node = &self.nodes[index];
            if !self.is_to_do(index, redone) {
                continue;
            }
            keys.insert(self.key_of(index));
            if node.shape != Shape::Single && node.children.written.is_empty() {
                self.add_keys_within(&node.step, MAX_NESTING, &mut keys);
            }
        }
        let mut steps = self.model_steps();
        steps.retain(|written| keys.contains(&written.key));
        steps
    }

    fn add_keys_within(&self, outer: &Step, depth_left: usize, keys: &mut BTreeSet<String>) {
        let Some(name) = outer.pipeline.as_deref().filter(|_| depth_left > 0) else { return };
        for step in self.setup.nested.get(name).iter().flat_map(|pipeline| &pipeline.steps) {
            if keys.insert(key_of(Some(name), step)) {
                self.add_keys_within(step, depth_left - 1, keys);
            }
        }
    }

    fn key_of(&self, index: NodeIndex) -> String {
        let outer = self.lineage(index).filter(|&outer| outer != index).map(|outer| &self.nodes[outer]);
        let mut pipelines = outer.filter(|outer| outer.shape == Shape::Nested);
        key_of(pipelines.next().and_then(|outer| outer.step.pipeline.as_deref()), &self.nodes[index].step)
    }

    /// A host that is at a limit comes after one that is not.
    fn in_order(&self, written: &WrittenStep, limits: &KnownLimits, now: Timestamp) -> Vec<Host> {
        if let Some(named) = written.step.host {
            return vec![named];
        }
        let plan = &self.progress.hosts;
        let fallback = plan.fallback.filter(|_| !plan.without_fallback.contains(&written.key));
        let mut hosts: Vec<_> = [plan.usual].into_iter().chain(fallback).collect();
        hosts.sort_by_key(|host| limits.get(host).map_or(now, |limit| limit.retry_at.max(now)));
        hosts
    }

    /// The hosts that may do a step, in the order in which to try them. None may if no model does it.
    pub fn hosts_for(&self, index: NodeIndex, limits: &KnownLimits, now: Timestamp) -> Vec<Host> {
        let node = &self.nodes[index];
        if !node.kind.asks_a_model() || self.setup.stub {
            return Vec::new();
        }
        self.in_order(&WrittenStep { key: self.key_of(index), step: &node.step }, limits, now)
    }

    /// The hosts of the steps that a worker would go on with. If one of those needs no model, the hosts
    /// of all that are left, since it is not worth starting a run that can only get as far as its agents.
    pub fn awaited_hosts(&self, now: Timestamp) -> Vec<Vec<Host>> {
        if self.setup.stub {
            return Vec::new();
        }
        let limits = self.known_limits();
        let mut next = self.steps_that_are(StepStatus::Blocked);
        next.retain(|&index| {
            match self.nodes[index].current_attempt().and_then(|attempt| attempt.obstacle.as_ref()) {
                Some(Obstacle::Limit { .. }) => true,
                Some(Obstacle::Wait { until }) => *until <= now,
                Some(_) | None => false,
            }
        });
        next.extend(self.ready_steps());
        let mut lists: BTreeSet<_> = next.iter().map(|&index| self.hosts_for(index, &limits, now)).collect();
        if lists.is_empty() || lists.contains(&Vec::new()) {
            let left = self.unfinished_model_steps();
            lists = left.iter().map(|written| self.in_order(written, &limits, now)).collect();
        }
        Vec::from_iter(lists)
    }

    pub fn known_limits(&self) -> KnownLimits {
        let mut limits = KnownLimits::new();
        for (node, attempt) in self.all_attempts() {
            if let Some(limit) = limit_met_by(node, attempt)
                && let Some(host) = host_of(attempt)
                && self.progress.hosts.resumed_at.is_none_or(|resumed| limit.met_at > resumed)
                && limits.get(&host).is_none_or(|known| known.met_at <= limit.met_at)
            {
                limits.insert(host, limit);
            }
        }
        limits.retain(|host, limit| {
            !self.all_attempts().any(|(_, attempt)| {
                attempt.started_at > limit.met_at
                    && attempt.status != AttemptStatus::Interrupted
                    && host_of(attempt) == Some(*host)
            })
        });
        limits
    }

    /// Notes who does an attempt, so that it is known also if the worker never reports.
    pub fn assign(&mut self, index: NodeIndex, number: u32, host: Host, is_cost_known: bool) {
        let attempt = self.edit_attempt(index, number);
        attempt.host = Some(host.to_string());
        if !is_cost_known {
            attempt.cost_usd = None;
        }
    }

    /// Makes a step that has just met a usage limit ready again, if another of its hosts is not at one.
    pub(super) fn fall_back(&mut self, index: NodeIndex, now: Timestamp) {
        let Some(limited) = limited_host(&self.nodes[index]) else { return };
        let limits = self.known_limits();
        let is_free = |host: &Host| limits.get(host).is_none_or(|limit| limit.retry_at <= now);
        if self.hosts_for(index, &limits, now).iter().any(|host| *host != limited && is_free(host)) {
            let history = self.edit_marks(index);
            history.forgiven_through = history.attempts.len();
        }
    }
}

fn limited_host(node: &Node) -> Option<Host> {
    let attempt = node.current_attempt().filter(|attempt| attempt.status == AttemptStatus::Blocked)?;
    limit_met_by(node, attempt).and(host_of(attempt))
}
