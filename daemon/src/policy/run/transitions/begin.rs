//! Starts an attempt at a step.

use jiff::Timestamp;
use orchd_proto::rpc::{AttemptStatus, RunStatus, StepStatus};

use crate::error::{Error, Result};
use crate::policy::ids::{ExecutionId, ToolUseId};
use crate::policy::run::Run;
use crate::policy::run::attempt::Attempt;
use crate::policy::run::graph::{NodeIndex, Shape};
use crate::policy::run::reminders::ReminderMode;
use crate::policy::run::stop::{Halt, Pause};

/// How an attempt begins.
#[derive(Debug, Clone)]
pub enum Start {
    /// Bound to a spawn that the host has yet to confirm.
    Offered(ExecutionId),
    Agent(ExecutionId),
    /// A shell call in a conversation.
    Call(ToolUseId),
    /// Work that has no execution and no call.
    Plain,
}

impl Run {
    /// Starts an attempt at a ready step. At a cap it pauses the run instead.
    pub fn begin(&mut self, index: NodeIndex, start: Start, now: Timestamp) -> Result<u32> {
        let refused = |why: &str| Err(Error::Conflict(why.to_owned()));
        let node = &self.nodes[index];
        if node.standing.is_called_off {
            return refused("the run was cancelled");
        }
        match node.shape {
            Shape::Single => {}
            Shape::List => return refused(&format!("its items are the steps, such as `{}[0]`", node.id)),
            Shape::Nested => return refused("it is a pipeline, whose own steps are the ones to do"),
        }
        match node.standing.status {
            StepStatus::Ready => {}
            StepStatus::Pending => return refused(&format!("it {}", self.why_pending(index))),
            StepStatus::Running => return refused("it is already running"),
            StepStatus::Completed => {
                return refused("it is already completed, and only the user can redo it");
            }
            StepStatus::Skipped => return refused("it was skipped, since its `when` is false"),
            StepStatus::AwaitingApproval => return refused("only the user can approve it"),
            StepStatus::Failed if node.standing.awaits_round => {
                return refused("it has failed, and the work goes back once the steps beside it have ended");
            }
            StepStatus::Failed | StepStatus::Blocked => {
                return refused("it has no tries left until the user resumes the run");
            }
        }
        if let Some(cap) = self.cap_before(node.kind, now) {
            if self.is_cancelled() {
                self.end_cleanup(now);
                return refused("the run was cancelled, and has reached its budget");
            }
            self.progress.halt = Some(Halt::Paused(Pause::Budget(cap)));
        }
        if self.status() == RunStatus::Paused {
            let reason = self.reason().unwrap_or_default();
            return refused(&format!("the run is paused. {}", reason.trim_end_matches('.')));
        }
        self.progress.reminders.mode = ReminderMode::Active;
        let number = self.add_attempt(index, start, now);
        self.derive_statuses();
        Ok(number)
    }

    /// Completes the sentence "it ...".
    pub fn why_pending(&self, index: NodeIndex) -> String {
        match self.unmet_needs(index)[..] {
            [] => "must wait its turn".to_owned(),
            ref needs => format!("needs {} first", needs.join(" and ")),
        }
    }

    pub(in crate::policy::run) fn add_attempt(
        &mut self,
        index: NodeIndex,
        start: Start,
        now: Timestamp,
    ) -> u32 {
        let number = self.nodes[index].history.attempts.len() as u32 + 1;
        let mut attempt = Attempt::new(number, self.round(index), AttemptStatus::Running, now);
        for need in self.nodes[index].needs.iter().map(|&need| &self.nodes[need]) {
            if let Some(built_on) = need.current_attempt() {
                attempt.built_on.insert(need.id.clone(), built_on.number);
            }
        }
        match start {
            Start::Offered(id) => (attempt.status, attempt.execution_id) = (AttemptStatus::Offered, Some(id)),
            Start::Agent(id) => attempt.execution_id = Some(id),
            Start::Call(id) => attempt.call_id = Some(id),
            Start::Plain => {}
        }
        self.edit_marks(index).attempts.push(attempt);
        number
    }

    pub fn attempt_of(&self, index: NodeIndex, execution_id: &str) -> Option<&Attempt> {
        let mut attempts = self.nodes[index].history.attempts.iter();
        attempts.rfind(|attempt| attempt.execution_id.as_deref() == Some(execution_id))
    }

    /// Notes that an offered attempt really runs.
    pub fn confirm(&mut self, index: NodeIndex, number: u32) {
        if self.nodes[index].attempt(number).is_some_and(|attempt| attempt.status == AttemptStatus::Offered) {
            self.edit_attempt(index, number).status = AttemptStatus::Running;
        }
    }

    /// Forgets an open attempt whose call never ran.
    pub fn withdraw(&mut self, index: NodeIndex, number: u32) {
        if self.nodes[index].open_attempt().is_some_and(|attempt| attempt.number == number) {
            self.edit(index, number as usize - 1).attempts.pop();
            self.derive_statuses();
        }
    }
}
