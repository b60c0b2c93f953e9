//! Records an attempt that begins and ends at once, such as a person's answer or work done by hand.

use jiff::Timestamp;
use orchd_proto::rpc::{AttemptStatus, Outcome, StepStatus};

use super::Start;
use crate::error::{Error, Result};
use crate::policy::run::Run;
use crate::policy::run::graph::NodeIndex;
use crate::policy::run::judge::Judged;
use crate::policy::run::reminders::ReminderMode;

/// A person's answer to an approval.
pub enum Verdict {
    Approve,
    Reject { message: String },
}

impl Run {
    /// Records a whole attempt at once, for work that orchd learns of only when it is over.
    /// That may also be another try at a step that has failed.
    pub fn record(&mut self, index: NodeIndex, start: Start, result: Judged, now: Timestamp) -> Result<()> {
        self.check_recordable(index)?;
        // The cleanup that followed its failure is due again.
        for later in self.descendants(index) {
            self.undo(later, now);
        }
        if result.status() == AttemptStatus::Completed {
            self.complete_steps_within(index, &result, now);
        }
        let number = self.add_attempt(index, start, now);
        self.end_attempt(index, number, result, now);
        self.derive_statuses();
        Ok(())
    }

    /// A list or a nested pipeline that a person did by hand has no unfinished step left in it.
    fn complete_steps_within(&mut self, group: NodeIndex, result: &Judged, now: Timestamp) {
        for child in self.nodes[group].children.sorted.clone() {
            if !self.nodes[child].standing.is_met {
                self.complete_steps_within(child, result, now);
                let number = self.add_attempt(child, Start::Plain, now);
                self.end_attempt(child, number, result.clone(), now);
            }
        }
    }

    pub(in crate::policy::run) fn check_recordable(&self, index: NodeIndex) -> Result<()> {
        let node = &self.nodes[index];
        let (id, status) = (&node.id, node.standing.status);
        let is_within_ended_step =
            node.parent.is_some_and(|parent| self.nodes[parent].open_attempt().is_none());
        let why = if self.is_cancelled() {
            "the run was cancelled".to_owned()
        } else if status == StepStatus::Pending {
            format!("step `{id}` {}", self.why_pending(index))
        } else if node.open_attempt().is_some() {
            format!("step `{id}` is already running")
        } else if node.standing.is_met
            || node.standing.awaits_round
            || is_within_ended_step
            || matches!(status, StepStatus::Completed | StepStatus::Skipped)
        {
            format!("step `{id}` is already {status}")
        } else {
            return Ok(());
        };
        Err(Error::Conflict(why))
    }

    /// Answers the step that awaits approval, and returns it.
    pub fn answer(
        &mut self,
        id: Option<&str>,
        question_id: Option<&str>,
        verdict: Verdict,
        now: Timestamp,
    ) -> Result<NodeIndex> {
        let waiting = self.steps_that_are(StepStatus::AwaitingApproval);
        let named = waiting.iter().copied().find(|&index| Some(&*self.nodes[index].id) == id);
        let chosen = match (id, named, &waiting[..]) {
            (_, _, []) => {
                return Err(Error::Conflict(format!("no step of run {} waits for approval", self.id)));
            }
            (_, Some(index), _) | (None, _, &[index]) => index,
            (_, None, _) => {
                let verb = if matches!(verdict, Verdict::Approve) { "approve" } else { "reject" };
                let ids: Vec<&str> = waiting.iter().take(20).map(|&index| &*self.nodes[index].id).collect();
                return Err(Error::Conflict(format!("name the step to {verb}: {}", ids.join(" or "))));
            }
        };
        if question_id.is_some_and(|asked| asked != self.question_id(chosen)) {
            let step = &self.nodes[chosen].id;
            return Err(Error::Conflict(format!(
                "step `{step}` asks anew since then; read its question again"
            )));
        }
        let outcome = match verdict {
            Verdict::Approve => {
                Outcome { report: "Approved by the user.".into(), ..Outcome::new(AttemptStatus::Completed) }
            }
            Verdict::Reject { message } => {
                let error = format!("Rejected by the user: {message}");
                Outcome { report: message, ..Outcome::fault(AttemptStatus::Failed, error) }
            }
        };
        self.record(chosen, Start::Plain, Judged::as_it_is(outcome), now)?;
        self.progress.reminders.mode = ReminderMode::Active;
        Ok(chosen)
    }
}
