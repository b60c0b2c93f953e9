//! The moves that need no driver: skipping a step, opening and closing lists and nested pipelines,
//! and starting a round. Saving a run makes them, so no caller has to remember to.

use std::collections::HashMap;
use std::sync::OnceLock;

use jiff::Timestamp;
use orchd_proto::pipeline::StepKind;
use orchd_proto::rpc::{AttemptStatus, Obstacle, Outcome, StepStatus};
use serde_json::Value;

use super::attempt::Reports;
use super::graph::{NodeIndex, Shape};
use super::judge::Judged;
use super::plan::LISTED_STEPS;
use super::secrets::Secrecy;
use super::stop::Halt;
use super::{Run, Start};
use crate::error::{Error, Result};
use crate::policy::text::gist;

const NAMED_STEPS: usize = 10;

impl Run {
    pub fn advance(&mut self, reports: &dyn Reports, now: Timestamp) -> Result<()> {
        while self.undo_early_cleanup(now)
            || self.close_ended_groups(now)
            || self.admit_ready_steps(reports, now)?
            || self.start_due_rounds(now)
        {
            self.derive_statuses();
        }
        let is_cleaning_up = self.progress.halt == Some(Halt::CleaningUp);
        if is_cleaning_up && !self.top.written.iter().any(|&index| self.nodes[index].standing.is_moving()) {
            self.end_cleanup(now);
        }
        self.note_next_action();
        self.keep_time(now);
        self.redact_if_ended(reports)
    }

    /// An `always` step runs again if what came before it is under way again.
    fn undo_early_cleanup(&mut self, now: Timestamp) -> bool {
        let mut undid = false;
        for index in self.live_steps() {
            let node = &self.nodes[index];
            if node.is_always()
                && node.current_attempt().is_some()
                && node.needs.iter().any(|&need| !self.nodes[need].standing.is_over)
                && !self.is_cancelled()
            {
                self.undo(index, now);
                for later in self.descendants(index) {
                    self.undo(later, now);
                }
                undid = true;
            }
        }
        undid
    }

    fn close_ended_groups(&mut self, now: Timestamp) -> bool {
        let mut closed = false;
        for index in self.live_steps() {
            let node = &self.nodes[index];
            let Some(attempt) = node.open_attempt() else { continue };
            let children = || node.children.written.iter().map(|&child| self.nodes[child].standing);
            if node.shape == Shape::Single || !children().all(|child| child.is_over) {
                continue;
            }
            let outcome = if children().all(|child| child.is_met) {
                Outcome::new(AttemptStatus::Completed)
            } else if node.standing.is_called_off {
                Outcome::new(AttemptStatus::Interrupted)
            } else {
                Outcome::fault(AttemptStatus::Failed, self.failure_within(index))
            };
            self.end_attempt(index, attempt.number, Judged::as_it_is(outcome), now);
            closed = true;
        }
        closed
    }

    fn failure_within(&self, group: NodeIndex) -> String {
        let causes = self.causes_of_failure(group);
        let error = self.nodes[causes[0]].current_attempt().and_then(|attempt| attempt.error.as_deref());
        let error = gist(error.unwrap_or("no reason was given"), 400);
        match causes[..] {
            [only] => format!("{} failed: {error}", self.nodes[only].id),
            _ => format!("{} failed. The first says: {error}", self.name_some(&causes)),
        }
    }

    /// Decides `when` for each step that has become ready, and opens those that hold other steps.
    fn admit_ready_steps(&mut self, reports: &dyn Reports, now: Timestamp) -> Result<bool> {
        let mut moved = false;
        let (mut ready_commands, mut ready_agents) = (0, 0);
        for index in self.live_steps() {
            let node = &self.nodes[index];
            let is_due = matches!(node.standing.status, StepStatus::Ready | StepStatus::AwaitingApproval)
                && node.open_attempt().is_none()
                && !node.standing.is_called_off;
            if !is_due {
                continue;
            }
            // A hook has no time to render a long list, so a step is rendered once a plan could name it.
            let mut is_in_plan = true;
            if node.shape == Shape::Single && node.standing.status == StepStatus::Ready {
                let count = if node.kind.is_command() { &mut ready_commands } else { &mut ready_agents };
                *count += 1;
                is_in_plan = *count <= LISTED_STEPS;
            }
            if node.admitted && node.shape == Shape::Single {
                continue;
            }
            let outcome = match self.admit(index, is_in_plan, reports, now) {
                Ok(Admission::Waits) => continue,
                Ok(Admission::Opened) => None,
                Ok(Admission::Skipped) => Some(Outcome::new(AttemptStatus::Skipped)),
                Err(error @ Error::Storage(_)) => return Err(error),
                Err(fault) => Some(Outcome::fault(AttemptStatus::Failed, fault.to_string())),
            };
            if let Some(outcome) = outcome {
                let number = self.add_attempt(index, Start::Plain, now);
                self.end_attempt(index, number, Judged::as_it_is(outcome), now);
            }
            moved = true;
        }
        Ok(moved)
    }

    fn admit(
        &mut self,
        index: NodeIndex,
        is_in_plan: bool,
        reports: &dyn Reports,
        now: Timestamp,
    ) -> Result<Admission> {
        let node = &self.nodes[index];
        if let Some(when) = &node.step.when
            && !node.is_item()
            && !self.is_true(index, "when", when, None, reports)?
        {
            return Ok(Admission::Skipped);
        }
        match node.shape {
            Shape::List => self.open_list(index, reports, now)?,
            Shape::Nested => {
                let input = self.nested_input(index, reports)?;
                self.start_over_after_conflict(index, now);
                self.open_group(index, input, None, now);
            }
            Shape::Single => {
                if self.conversation().is_some() && !is_in_plan {
                    return Ok(Admission::Waits);
                }
                // Neither a model nor a person could supply a value that a template lacks.
                // A worker finds that out when it claims the step.
                if self.conversation().is_some() || node.kind == StepKind::Approval {
                    self.input_of(index, reports)?;
                }
                self.nodes[index].admitted = true;
                return Ok(Admission::Waits);
            }
        }
        Ok(Admission::Opened)
    }

    /// Work that could not be merged is done again from the merged state, and is told of the conflict.
    fn start_over_after_conflict(&mut self, group: NodeIndex, now: Timestamp) {
        let Some(&last) = self.nodes[group].children.written.last() else { return };
        let merge = &self.nodes[last];
        let Some(attempt) = merge.current_attempt() else { return };
        if merge.kind != StepKind::Merge || !matches!(attempt.obstacle, Some(Obstacle::Conflict { .. })) {
            return;
        }
        let conflict = (merge.id.clone(), attempt.number);
        for child in self.nodes[group].children.written.clone() {
            self.undo(child, now);
        }
        let feedback = &mut self.edit_marks(group).feedback;
        feedback.retain(|(step, _)| *step != conflict.0);
        feedback.push(conflict);
    }

    pub(super) fn open_list(&mut self, list: NodeIndex, reports: &dyn Reports, now: Timestamp) -> Result<()> {
        let items = self.evaluate_list(list, reports)?;
        self.check_room_for_items(list, items.len())?;
        // After a resume the finished items stand, unless the list now has something else in their place.
        let earlier = self.group_input(list, reports)?.as_array().cloned().unwrap_or_default();
        for (position, item) in self.nodes[list].children.written.clone().into_iter().enumerate() {
            if earlier.get(position) != items.get(position) {
                self.undo(item, now);
            }
        }
        self.set_items(list, items.len(), &mut HashMap::new())?;
        let count = items.len() as u32;
        self.open_group(list, Value::Array(items), Some(count), now);
        Ok(())
    }

    pub(super) fn open_group(&mut self, group: NodeIndex, input: Value, items: Option<u32>, now: Timestamp) {
        let json = input.to_string();
        let secrecy = Secrecy::of([json.as_str()]);
        let stored = self.keep_text(json);
        let number = self.add_attempt(group, Start::Plain, now);
        let attempt = self.edit_attempt(group, number);
        attempt.input = Some(stored);
        attempt.items = items;
        attempt.secrecy = secrecy;
        self.nodes[group].input = OnceLock::from(input);
        let children = self.nodes[group].children.written.clone();
        self.forgive(&children);
        for inner in self.with_children(&children) {
            self.nodes[inner].changed_in = self.revision + 1;
        }
    }

    /// Tells each attempt that has just ended what comes next.
    fn note_next_action(&mut self) {
        let mut next_action = None;
        for index in self.unsaved.steps.keys().copied().collect::<Vec<_>>() {
            let Some(attempt) = self.nodes[index].history.attempts.last() else { continue };
            if attempt.is_open()
                || attempt.status == AttemptStatus::Interrupted
                || attempt.next_action.is_some()
            {
                continue;
            }
            let number = attempt.number;
            let action = next_action.get_or_insert_with(|| self.next_action()).clone();
            self.edit_attempt(index, number).next_action = Some(action);
        }
    }

    fn next_action(&self) -> String {
        let actions = [
            ("start", self.ready_steps()),
            ("approve", self.steps_that_are(StepStatus::AwaitingApproval)),
            ("wait for", self.steps_that_are(StepStatus::Running)),
            ("resume to retry", self.failed_steps()),
            ("unblock and resume", self.steps_that_are(StepStatus::Blocked)),
        ];
        match actions.iter().find(|(_, steps)| !steps.is_empty()) {
            Some((verb, steps)) => format!("{verb} {}", self.name_some(steps)),
            None => format!("none: the run is {}", self.status()),
        }
    }

    /// The first few ids, and how many more there are.
    pub(super) fn name_some(&self, steps: &[NodeIndex]) -> String {
        let named: Vec<&str> = steps.iter().take(NAMED_STEPS).map(|&index| &*self.nodes[index].id).collect();
        match steps.len() - named.len() {
            0 => named.join(", "),
            more => format!("{} and {more} more", named.join(", ")),
        }
    }
}

enum Admission {
    /// For a driver or a person.
    Waits,
    Opened,
    Skipped,
}
