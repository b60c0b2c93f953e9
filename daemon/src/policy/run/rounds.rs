//! Going back after a failure: `on_failure`, and what undoing a step means.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::Run;
use super::graph::NodeIndex;
use crate::policy::ids::StepId;

/// The most that `on_failure.max` may be.
pub const MAX_ROUNDS: u32 = 100;

/// Failed steps that go back together, and the steps that this undoes.
struct Round {
    failed: Vec<NodeIndex>,
    undone: BTreeSet<NodeIndex>,
}

impl Run {
    /// Starts each round that is due, and says whether there was one.
    pub(super) fn start_due_rounds(&mut self, now: Timestamp) -> bool {
        let mut rounds = self.awaited_rounds();
        rounds.retain(|round| !round.undone.iter().any(|&index| self.nodes[index].standing.is_moving()));
        // A round within a step that an outer round undoes is no longer due, so each is looked at anew.
        let Some(round) = rounds.into_iter().next() else { return false };
        self.start_round(&round, now);
        true
    }

    /// Failures that would undo any of the same steps make one round.
    fn awaited_rounds(&self) -> Vec<Round> {
        let mut rounds: Vec<Round> = Vec::new();
        for failed in self.live_steps().into_iter().filter(|&index| self.nodes[index].standing.awaits_round) {
            let rule = self.nodes[failed].on_failure();
            let target = rule.and_then(|rule| self.sibling(failed, &rule.redo)).unwrap_or(failed);
            let mut round = Round { failed: vec![failed], undone: BTreeSet::from([target, failed]) };
            round.undone.extend(self.descendants(target));
            let (overlapping, apart): (Vec<_>, Vec<_>) =
                rounds.into_iter().partition(|other| !other.undone.is_disjoint(&round.undone));
            for other in overlapping {
                round.failed.extend(other.failed);
                round.undone.extend(other.undone);
            }
            rounds = apart;
            rounds.push(round);
        }
        rounds
    }

    fn start_round(&mut self, round: &Round, now: Timestamp) {
        // A step beside them that failed with no rule of its own is undone too, so it is heard too.
        let mut feedback: Vec<(StepId, u32)> = Vec::new();
        for &index in
            round.undone.iter().filter(|&&index| round.failed.contains(&index) || self.is_failure(index))
        {
            for cause in self.causes_of_failure(index) {
                let cause = &self.nodes[cause];
                feedback.extend(cause.current_attempt().map(|attempt| (cause.id.clone(), attempt.number)));
            }
        }
        for &index in &round.failed {
            self.edit_marks(index).rounds_caused += 1;
        }
        for &index in &round.undone {
            let has_run = self.nodes[index].current_attempt().is_some();
            self.undo(index, now);
            let history = self.edit_marks(index);
            history.rounds_past += 1;
            if has_run {
                history.feedback = feedback.clone();
            }
        }
    }

    /// Undoes a step's attempts. The steps within it start as if for the first time.
    pub(super) fn undo(&mut self, index: NodeIndex, now: Timestamp) {
        self.undo_own_attempts(index, now);
        for inner in self.with_children(&self.nodes[index].children.written) {
            self.undo_own_attempts(inner, now);
            let history = &self.nodes[inner].history;
            if history.rounds_past > 0 || history.rounds_caused > 0 {
                let history = self.edit_marks(inner);
                history.rounds_past = 0;
                history.rounds_caused = 0;
                history.feedback.clear();
            }
        }
    }

    pub(super) fn undo_own_attempts(&mut self, index: NodeIndex, now: Timestamp) {
        self.nodes[index].admitted = false;
        if self.nodes[index].current_attempt().is_none() {
            return;
        }
        self.interrupt(index, now);
        let history = self.edit_marks(index);
        history.redone_through = history.attempts.len();
        history.forgiven_through = history.attempts.len();
    }
}
