//! Ends an attempt with its result, and counts what it used.

use jiff::Timestamp;
use orchd_proto::rpc::{AttemptStatus, Outcome};

use crate::policy::continuation::Pace;
use crate::policy::redact::redact;
use crate::policy::run::Run;
use crate::policy::run::graph::{NodeIndex, Shape};
use crate::policy::run::judge::Judged;
use crate::policy::run::secrets::Secrecy;

impl Run {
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

    pub(in crate::policy::run) fn end_attempt(
        &mut self,
        index: NodeIndex,
        number: u32,
        result: Judged,
        now: Timestamp,
    ) {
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
}
