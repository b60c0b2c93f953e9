//! Derives each step's status, and the run's, from the attempts.

use orchd_proto::pipeline::StepKind;
use orchd_proto::rpc::{AttemptStatus, Obstacle, RunStatus, StepStatus};

use super::Run;
use super::graph::{Node, NodeIndex, Shape};
use super::stop::Halt;

/// What follows for a step from the attempts. It is never stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Standing {
    pub status: StepStatus,
    /// The steps that need it may go on.
    pub is_met: bool,
    /// It goes no further unless the run is resumed. A step that only waits is not over.
    pub is_over: bool,
    /// It has failed, and will send the work back once the steps beside it have ended.
    pub awaits_round: bool,
    /// The run is cancelled, and this step is no part of its cleanup.
    pub is_called_off: bool,
}

impl Default for Standing {
    fn default() -> Self {
        Self {
            status: StepStatus::Pending,
            is_met: false,
            is_over: false,
            awaits_round: false,
            is_called_off: false,
        }
    }
}

impl Standing {
    /// Whether a driver is working on it, or could start to.
    pub fn is_moving(self) -> bool {
        matches!(self.status, StepStatus::Ready | StepStatus::Running) && !self.is_over
    }
}

/// What a level's steps take from their parent.
#[derive(Clone, Copy)]
struct Surroundings {
    /// The parent has an attempt under way.
    is_open: bool,
    /// The parent is an `always` step, or within one.
    is_cleanup: bool,
    /// How many more of the level's steps may be under way.
    free_slots: usize,
}

impl Run {
    pub(super) fn derive_statuses(&mut self) {
        let top = std::mem::take(&mut self.top.sorted);
        self.derive_level(&top, Surroundings { is_open: true, is_cleanup: false, free_slots: usize::MAX });
        self.top.sorted = top;
    }

    fn derive_level(&mut self, sorted: &[NodeIndex], mut around: Surroundings) {
        for &index in sorted {
            if self.nodes[index].shape != Shape::Single {
                self.derive_children(index, around);
            }
            let standing = self.standing_of(&self.nodes[index], around);
            if standing.status == StepStatus::Ready {
                around.free_slots -= 1;
            }
            let node = &mut self.nodes[index];
            if node.standing.status != standing.status {
                node.changed_in = self.revision + 1;
            }
            node.standing = standing;
        }
    }

    fn derive_children(&mut self, parent: NodeIndex, around: Surroundings) {
        let children = std::mem::take(&mut self.nodes[parent].children.sorted);
        let node = &self.nodes[parent];
        let mut free_slots = usize::MAX;
        if let (Shape::List, Some(parallel)) = (node.shape, node.step.parallel) {
            let under_way = children.iter().filter(|&&item| self.nodes[item].open_attempt().is_some());
            free_slots = (parallel as usize).saturating_sub(under_way.count());
        }
        let is_cleanup = around.is_cleanup || node.is_always();
        self.derive_level(
            &children,
            Surroundings { is_open: node.open_attempt().is_some(), is_cleanup, free_slots },
        );
        self.nodes[parent].children.sorted = children;
    }

    fn standing_of(&self, node: &Node, around: Surroundings) -> Standing {
        let needs_are_met = node.needs.iter().all(|&need| self.nodes[need].standing.is_met);
        let needs_are_over = node.needs.iter().all(|&need| self.nodes[need].standing.is_over);
        let may_start = if node.is_always() { needs_are_over } else { needs_are_met };
        let status = self.status_of(node, may_start, around);

        let is_cleanup = around.is_cleanup || node.is_always();
        let (is_cancelled, is_called_off) = match self.progress.halt {
            Some(Halt::Cancelled) => (true, true),
            Some(Halt::CleaningUp) => (true, !is_cleanup),
            Some(Halt::Paused(_)) | None => (false, false),
        };
        let has_rounds_left = node.on_failure().is_some_and(|rule| {
            // A step that a person could do by hand has a trouble of its own, which redoing others would not mend.
            let obstacle = node.current_attempt().and_then(|attempt| attempt.obstacle.as_ref());
            let is_its_own = matches!(obstacle, Some(Obstacle::ByHand { .. })) && rule.redo != node.step.id;
            node.history.rounds_caused < rule.max && !is_its_own
        });
        let awaits_round = status == StepStatus::Failed && has_rounds_left && around.is_open && !is_cancelled;
        let is_acceptable = match status {
            StepStatus::Completed | StepStatus::Skipped => true,
            StepStatus::Failed => node.allows_failure() && !awaits_round,
            StepStatus::Pending
            | StepStatus::Ready
            | StepStatus::Running
            | StepStatus::AwaitingApproval
            | StepStatus::Blocked => false,
        };
        let has_ended = match status {
            StepStatus::Completed | StepStatus::Skipped => true,
            StepStatus::Failed => !awaits_round,
            StepStatus::Pending => !may_start || is_called_off,
            StepStatus::Ready => is_called_off,
            // A list or a nested pipeline that was called off still has its own cleanup to do.
            StepStatus::Running => false,
            StepStatus::AwaitingApproval | StepStatus::Blocked => is_cancelled && node.shape == Shape::Single,
        };
        Standing {
            status,
            // An `always` step that ran after a failure must not let the steps behind it go on.
            is_met: is_acceptable && needs_are_met,
            is_over: has_ended && needs_are_over,
            awaits_round,
            is_called_off,
        }
    }

    fn status_of(&self, node: &Node, may_start: bool, around: Surroundings) -> StepStatus {
        let unforgiven = node.history.attempts.get(node.history.forgiven_through..).unwrap_or_default();
        let is_blocked = match node.current_attempt().map(|attempt| attempt.status) {
            Some(AttemptStatus::Completed) => return StepStatus::Completed,
            Some(AttemptStatus::Skipped) => return StepStatus::Skipped,
            Some(AttemptStatus::Offered | AttemptStatus::Running) => return self.status_while_open(node),
            Some(AttemptStatus::Blocked) => !unforgiven.is_empty(),
            Some(AttemptStatus::Failed | AttemptStatus::Interrupted) | None => false,
        };
        let failures = unforgiven.iter().filter(|attempt| attempt.status == AttemptStatus::Failed).count();
        if !may_start {
            StepStatus::Pending
        } else if is_blocked {
            StepStatus::Blocked
        } else if failures > node.retries() {
            StepStatus::Failed
        } else if !around.is_open || around.free_slots == 0 {
            StepStatus::Pending
        } else if node.kind == StepKind::Approval && node.shape == Shape::Single {
            StepStatus::AwaitingApproval
        } else {
            StepStatus::Ready
        }
    }

    /// A list or a nested pipeline in which nothing can move shows what it waits for.
    fn status_while_open(&self, node: &Node) -> StepStatus {
        let children = || node.children.written.iter().map(|&child| self.nodes[child].standing);
        if children().any(Standing::is_moving) {
            return StepStatus::Running;
        }
        let waits = [StepStatus::Blocked, StepStatus::AwaitingApproval];
        let waits_for = waits.into_iter().find(|&wait| children().any(|child| child.status == wait));
        waits_for.unwrap_or(StepStatus::Running)
    }

    pub fn status(&self) -> RunStatus {
        let top = || self.top.written.iter().map(|&index| self.nodes[index].standing);
        let has_failed = |&index: &NodeIndex| self.is_failure(index);
        if self.is_cancelled() {
            RunStatus::Cancelled
        } else if top().all(|step| step.is_met) {
            RunStatus::Completed
        } else if top().any(|step| step.is_moving() || step.awaits_round) {
            let is_driven = self.progress.halt.is_none() && self.progress.driver.is_some();
            if is_driven { RunStatus::Running } else { RunStatus::Paused }
        } else if self.top.written.iter().any(has_failed) {
            RunStatus::Failed
        } else if top().any(|step| step.status == StepStatus::Blocked) {
            RunStatus::Blocked
        } else {
            RunStatus::Waiting
        }
    }

    /// Whether it has ended, and has no cleanup left either.
    pub fn is_finished(&self) -> bool {
        self.progress.halt == Some(Halt::Cancelled) || self.status() == RunStatus::Completed
    }

    pub fn is_cancelled(&self) -> bool {
        matches!(self.progress.halt, Some(Halt::Cancelled | Halt::CleaningUp))
    }

    /// Whether the step has failed for good, in a way that counts against its pipeline.
    pub(super) fn is_failure(&self, index: NodeIndex) -> bool {
        let node = &self.nodes[index];
        node.standing.status == StepStatus::Failed && !node.allows_failure() && !node.standing.awaits_round
    }

    /// The steps of this status that a driver or a person does, in the run's order.
    pub fn steps_that_are(&self, status: StepStatus) -> Vec<NodeIndex> {
        let mut steps = self.live_steps();
        steps.retain(|&index| self.nodes[index].shape == Shape::Single);
        steps.retain(|&index| self.nodes[index].standing.status == status);
        steps
    }

    /// The steps that a driver may start.
    pub fn ready_steps(&self) -> Vec<NodeIndex> {
        let mut steps = self.steps_that_are(StepStatus::Ready);
        steps.retain(|&index| !self.nodes[index].standing.is_called_off);
        steps
    }

    /// As `steps`, without the children of steps that are not under way.
    pub(super) fn live_steps(&self) -> Vec<NodeIndex> {
        let mut ordered = Vec::new();
        let mut waiting: Vec<_> = self.top.written.iter().rev().copied().collect();
        while let Some(index) = waiting.pop() {
            ordered.push(index);
            if self.nodes[index].open_attempt().is_some() {
                waiting.extend(self.nodes[index].children.written.iter().rev());
            }
        }
        ordered
    }

    /// The steps whose failure failed this one: itself, or those within it.
    pub(super) fn causes_of_failure(&self, index: NodeIndex) -> Vec<NodeIndex> {
        let failed_children =
            self.nodes[index].children.written.iter().filter(|&&child| self.is_failure(child));
        let causes: Vec<_> = failed_children.flat_map(|&child| self.causes_of_failure(child)).collect();
        if causes.is_empty() { vec![index] } else { causes }
    }

    /// The ids of the steps that keep a pending step from starting.
    pub fn unmet_needs(&self, index: NodeIndex) -> Vec<&str> {
        for waiting in self.lineage(index) {
            let needs = self.nodes[waiting].needs.iter().map(|&need| &self.nodes[need]);
            let unmet: Vec<&str> = needs.filter(|need| !need.standing.is_met).map(|need| &*need.id).collect();
            if !unmet.is_empty() {
                return unmet;
            }
        }
        Vec::new()
    }

    /// How many of the pipeline's own steps are completed or skipped, and how many it has.
    pub fn tally(&self) -> (usize, usize) {
        let is_done = |&&index: &&NodeIndex| {
            matches!(self.nodes[index].standing.status, StepStatus::Completed | StepStatus::Skipped)
        };
        (self.top.written.iter().filter(is_done).count(), self.top.written.len())
    }
}
