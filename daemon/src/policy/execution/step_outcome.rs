//! What an execution's end means for the step that it does.

use orchd_proto::rpc::{AttemptStatus, ExecutionStatus, Obstacle, Outcome, StatusSource};

use super::{Ending, Execution, Work};
use crate::policy::report;
use crate::policy::status_line::{StatedStatus, Statement, statement};
use crate::policy::step_result::Shortfall;

impl Execution {
    /// The status that its latest word states, else its whole report.
    pub fn statement(&self) -> Statement {
        match self.work.as_ref().and_then(Work::last_word).map(statement) {
            Some(Statement::Missing) | None => statement(&self.report().unwrap_or_default()),
            Some(latest) => latest,
        }
    }

    /// Whether the worker of its run said that it completed, which is a stated status.
    pub(super) fn was_completed_by_worker(&self) -> bool {
        self.is_scripted() && self.step().is_some() && self.has_ended_with_report()
    }

    fn has_ended_with_report(&self) -> bool {
        self.work.as_ref().is_some_and(|work| matches!(work.ending, Some((_, Ending::Report(_)))))
    }

    /// None if its status was not read from a report.
    pub(super) fn status_source(&self) -> Option<StatusSource> {
        let is_read = matches!(
            self.status(),
            ExecutionStatus::Completed | ExecutionStatus::Failed | ExecutionStatus::Blocked
        );
        if !is_read || !self.has_ended_with_report() {
            return None;
        }
        let last_word = self.work.as_ref().and_then(Work::last_word).unwrap_or_default();
        let stated = if last_word.trim().is_empty() { self.statement() } else { statement(last_word) };
        if self.was_completed_by_worker() || matches!(stated, Statement::Clear(_)) {
            return Some(StatusSource::Stated);
        }
        Some(StatusSource::Inferred)
    }

    /// The run then holds a completed outcome to the step's schema.
    pub fn step_outcome(&self) -> Outcome {
        let work = self.work.as_ref();
        let mut outcome = self.bare_outcome();
        // The host tells a conversation's tokens, and never its dollars.
        outcome.cost_unknown = true;
        outcome.report = self.report().unwrap_or_default();
        outcome.artifacts = work.map(|work| work.files_changed.iter().cloned().collect()).unwrap_or_default();
        outcome
    }

    fn bare_outcome(&self) -> Outcome {
        if self.status() == ExecutionStatus::Interrupted {
            return Outcome::new(AttemptStatus::Interrupted);
        }
        let summary = self.summary();
        // Prose only chooses between the two ways of not completing.
        let unfinished = match report::verdict(&summary) {
            ExecutionStatus::Blocked => AttemptStatus::Blocked,
            _ => AttemptStatus::Failed,
        };
        let work = match &self.work {
            Some(work) if work.error().is_none() && work.report().is_some() => work,
            Some(_) | None => return Outcome::fault(unfinished, summary),
        };
        let stated = self.statement();
        let has_done_the_work = work.had_a_tool_succeed && stated == Statement::Clear(StatedStatus::Done);
        if work.had_a_tool_denied && !has_done_the_work {
            let error = format!(
                "Its tools were refused. Allow them, or change the permission mode. It reported: {summary}"
            );
            let obstacle = Some(Obstacle::Permission { rules: Vec::new() });
            return Outcome { obstacle, ..Outcome::fault(AttemptStatus::Blocked, error) };
        }
        let without_status =
            |shortfall: Shortfall| Outcome::fault(unfinished, format!("{}: {summary}", shortfall.describe()));
        match stated {
            Statement::Clear(StatedStatus::Done) => Outcome::new(AttemptStatus::Completed),
            Statement::Clear(StatedStatus::Failed) => Outcome::fault(AttemptStatus::Failed, &summary),
            Statement::Clear(StatedStatus::Blocked) => Outcome::fault(AttemptStatus::Blocked, &summary),
            Statement::Unclear(_) => without_status(Shortfall::UnclearStatus),
            Statement::Missing => without_status(Shortfall::NoStatus),
        }
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::policy::session::Session;

    #[track_caller]
    fn check(expected: AttemptStatus, happen: impl FnOnce(&mut Work)) {
        let mut work = Work::new("a1", Timestamp::UNIX_EPOCH);
        happen(&mut work);
        assert_eq!(Execution::of_work(&Session::example("s1", "/a"), work).step_outcome().status, expected);
    }

    #[test]
    fn only_a_stated_success_from_an_agent_that_could_work_completes_a_step() {
        let time = Timestamp::UNIX_EPOCH;
        let report = || Ending::Report("STATUS: DONE".into());
        check(AttemptStatus::Failed, |work| work.end(time, Ending::Report("Done.".into())));
        check(AttemptStatus::Completed, |work| work.end(time, report()));
        check(AttemptStatus::Failed, |work| work.end(time, Ending::Error("overloaded".into())));
        check(AttemptStatus::Interrupted, |work| work.gone_at = Some(time));
        check(AttemptStatus::Blocked, |work| {
            work.had_a_tool_denied = true;
            work.end(time, report());
        });
        check(AttemptStatus::Completed, |work| {
            (work.had_a_tool_denied, work.had_a_tool_succeed) = (true, true);
            work.end(time, report());
        });
    }
}
