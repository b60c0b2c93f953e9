//! What a driver or a person does to a run. A refusal is a sentence without its full stop.

use jiff::Timestamp;
use orchd_proto::pipeline::Budget;
use orchd_proto::rpc::{AttemptStatus, Obstacle, Outcome, RunStatus, StepStatus};
use serde_json::{Map, Value};

use super::Run;
use super::attempt::Attempt;
use super::driver::Driver;
use super::graph::{NodeIndex, Shape};
use super::judge::Judged;
use super::reminders::{ReminderMode, Reminders};
use super::secrets::{Redacted, Secrecy};
use super::stop::{Halt, Pause};
use crate::error::{Error, Result};
use crate::policy::continuation::Pace;
use crate::policy::ids::{ExecutionId, ToolUseId};
use crate::policy::redact::redact;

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

/// A person's answer to an approval.
pub enum Verdict {
    Approve,
    Reject { message: String },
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

    pub(super) fn add_attempt(&mut self, index: NodeIndex, start: Start, now: Timestamp) -> u32 {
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

    /// The host tells an agent's tokens after its report.
    pub fn count_tokens(&mut self, index: NodeIndex, number: u32, tokens: u64) {
        if self.nodes[index].attempt(number).is_some_and(|attempt| attempt.tokens < tokens) {
            self.edit_attempt(index, number).tokens = tokens;
        }
    }

    /// Whether a result with this status would end the attempt.
    /// An interrupted one takes a late result, as long as nothing has replaced it.
    pub fn awaits_result(&self, index: NodeIndex, number: u32, status: AttemptStatus) -> bool {
        let node = &self.nodes[index];
        let Some(attempt) = node.current_attempt() else { return false };
        if attempt.number != number || node.shape != Shape::Single || node.standing.is_called_off {
            return false;
        }
        if attempt.is_open() {
            return true;
        }
        let is_late = attempt.status == AttemptStatus::Interrupted && status != AttemptStatus::Interrupted;
        is_late && !self.is_cancelled()
    }

    /// Ends an attempt, and says whether that changed anything.
    pub fn finish(&mut self, index: NodeIndex, number: u32, result: Judged, now: Timestamp) -> bool {
        if !self.awaits_result(index, number, result.outcome.status) {
            self.count_spending(index, number, &result.outcome);
            return false;
        }
        self.end_attempt(index, number, result, now);
        self.fall_back(index, now);
        self.derive_statuses();
        true
    }

    /// An attempt that was cut short from outside has still been paid for.
    fn count_spending(&mut self, index: NodeIndex, number: u32, outcome: &Outcome) {
        let Some(attempt) = self.nodes[index].attempt(number) else { return };
        if attempt.status == AttemptStatus::Interrupted && attempt.tokens < outcome.tokens {
            let attempt = self.edit_attempt(index, number);
            attempt.tokens = outcome.tokens;
            attempt.cost_usd = if outcome.cost_unknown { None } else { Some(outcome.cost_usd) };
        }
    }

    pub(super) fn end_attempt(&mut self, index: NodeIndex, number: u32, result: Judged, now: Timestamp) {
        let Judged { outcome, output } = result;
        if outcome.status == AttemptStatus::Completed {
            self.progress.reminders.pace = Pace::default();
        }
        // An output that is the whole report has been looked at with it.
        let own_output = output.as_deref().filter(|output| *output != outcome.report);
        let texts = [Some(outcome.report.as_str()), own_output, outcome.error.as_deref()];
        let secrecy = Secrecy::of(texts.into_iter().flatten());
        let error = outcome.error.as_deref().map(|error| redact(error).into_owned());
        let verbatim_error = if outcome.error == error { None } else { outcome.error };
        let verbatim_error = verbatim_error.map(|error| self.keep_text(error));
        let report = if outcome.report.is_empty() { None } else { Some(self.keep_text(outcome.report)) };
        let output = output.map(|output| self.keep_text(output));
        let attempt = self.edit_attempt(index, number);
        attempt.status = outcome.status;
        attempt.ended_at = Some(now);
        attempt.next_action = None;
        attempt.report = report;
        attempt.output = output;
        attempt.secrecy = attempt.secrecy.max(secrecy);
        attempt.error = error;
        attempt.verbatim_error = verbatim_error;
        attempt.obstacle = outcome.obstacle;
        attempt.artifacts = outcome.artifacts;
        attempt.tokens = outcome.tokens;
        attempt.cost_usd = if outcome.cost_unknown { None } else { Some(outcome.cost_usd) };
        attempt.refusals = outcome.refusals;
        attempt.host = outcome.host.or(attempt.host.take());
        attempt.host_session = outcome.host_session;
    }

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

    pub(super) fn check_recordable(&self, index: NodeIndex) -> Result<()> {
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

    /// Ends the attempts that a driver had under way.
    pub fn interrupt_attempts(&mut self, now: Timestamp) {
        for index in 0..self.nodes.len() {
            if self.nodes[index].shape == Shape::Single {
                self.interrupt(index, now);
            }
        }
        self.derive_statuses();
    }

    pub(super) fn interrupt(&mut self, index: NodeIndex, now: Timestamp) {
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

    pub(super) fn end_cleanup(&mut self, now: Timestamp) {
        self.progress.halt = Some(Halt::Cancelled);
        for index in 0..self.nodes.len() {
            self.interrupt(index, now);
        }
        self.derive_statuses();
    }

    /// Gives the run to `driver`. Steps that met a usage limit, or that only wait, are ready again.
    pub fn take_over(&mut self, driver: Driver, budget: Budget) -> Result<()> {
        if self.is_cancelled() {
            return Err(Error::Conflict(format!("run {} was cancelled; start a new one", self.id)));
        }
        for index in self.steps_that_are(StepStatus::Blocked) {
            let obstacle = self.nodes[index].current_attempt().and_then(|attempt| attempt.obstacle.as_ref());
            if matches!(obstacle, Some(Obstacle::Limit { .. } | Obstacle::Wait { .. })) {
                let history = self.edit_marks(index);
                history.forgiven_through = history.attempts.len();
            }
        }
        self.progress.budget = budget.or(self.progress.budget);
        if matches!(driver, Driver::Conversation(_)) {
            self.progress.queued = false;
        }
        self.progress.driver = Some(driver);
        self.progress.halt = None;
        self.progress.reminders = Reminders { told: self.progress.reminders.told, ..Reminders::default() };
        self.derive_statuses();
        Ok(())
    }

    /// Gives each unfinished step fresh tries, and each step fresh rounds.
    pub fn forgive_failures(&mut self) {
        self.forgive(&self.top.written.clone());
        self.derive_statuses();
    }

    pub(super) fn forgive(&mut self, steps: &[NodeIndex]) {
        for &index in steps {
            let node = &self.nodes[index];
            // Later steps may have built on a failure that was allowed, so it stands.
            let stands = node.standing.status == StepStatus::Failed && !self.is_failure(index);
            if node.history.attempts.is_empty() || stands {
                continue;
            }
            let children =
                if node.checkpoint().is_some() { Vec::new() } else { node.children.written.clone() };
            let history = self.edit_marks(index);
            history.forgiven_through = history.attempts.iter().filter(|attempt| !attempt.is_open()).count();
            history.rounds_caused = 0;
            self.forgive(&children);
        }
    }

    /// Undoes a step and all that built on it, also beyond the list or pipeline that it is in.
    pub fn redo(&mut self, index: NodeIndex, now: Timestamp) {
        self.undo(index, now);
        for outer in self.lineage(index).collect::<Vec<_>>() {
            if outer != index && self.nodes[outer].open_attempt().is_none() {
                self.undo_own_attempts(outer, now);
            }
            for later in self.descendants(outer) {
                self.undo(later, now);
            }
            // A failure that was allowed kept its count at the resume, and now starts afresh too.
            for redone in self.descendants(outer).into_iter().chain([outer]) {
                if self.nodes[redone].history.rounds_caused > 0 {
                    self.edit_marks(redone).rounds_caused = 0;
                }
            }
        }
        self.derive_statuses();
    }

    /// Merges values into the run's `vars`.
    pub fn set_vars(&mut self, vars: Map<String, Value>) {
        for (name, value) in vars {
            self.setup.redacted.remove(&Redacted::Var(name.clone()));
            if self.setup.vars.get(&name) != Some(&value) {
                self.setup.vars.insert(name, value);
                self.unsaved.setup = true;
            }
        }
    }

    /// Replaces the commands of `uses: checks`, so that a resume sees mended settings.
    pub fn set_checks(&mut self, checks: &std::collections::BTreeMap<String, String>) {
        if self.setup.checks != *checks {
            self.setup.checks = checks.clone();
            self.unsaved.setup = true;
        }
    }
}
