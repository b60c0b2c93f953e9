//! What an execution's end means for the step that it does.

use orchd_proto::rpc::{AttemptStatus, ExecutionStatus, Outcome};

use super::Execution;
use crate::policy::report;

impl Execution {
    /// The run then judges a completed outcome by its report and by the step's schema.
    pub fn step_outcome(&self) -> Outcome {
        let work = self.work.as_ref();
        let summary = self.summary();
        let mut outcome = match (self.status(), self.report()) {
            (ExecutionStatus::Interrupted, _) => Outcome::new(AttemptStatus::Interrupted),
            (_, None) if report::verdict(&summary) == ExecutionStatus::Blocked => {
                Outcome::fault(AttemptStatus::Blocked, summary)
            }
            (_, None) => Outcome::fault(AttemptStatus::Failed, summary),
            _ if work.is_some_and(|work| work.had_a_tool_denied && !work.had_a_tool_succeed) => {
                Outcome::fault(
                    AttemptStatus::Blocked,
                    "Its tools were refused. Allow them, or change the permission mode",
                )
            }
            _ => Outcome::new(AttemptStatus::Completed),
        };
        // The host tells a conversation's tokens, and never its dollars.
        outcome.cost_unknown = true;
        outcome.report = self.report().unwrap_or_default();
        outcome.artifacts = work.map(|work| work.files_changed.iter().cloned().collect()).unwrap_or_default();
        outcome
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::policy::execution::{Ending, Work};
    use crate::policy::session::Session;

    #[track_caller]
    fn check(expected: AttemptStatus, happen: impl FnOnce(&mut Work)) {
        let mut work = Work::new("a1", Timestamp::UNIX_EPOCH);
        happen(&mut work);
        assert_eq!(Execution::of_work(&Session::example("s1", "/a"), work).step_outcome().status, expected);
    }

    #[test]
    fn only_a_report_from_an_agent_that_could_work_completes_a_step() {
        let time = Timestamp::UNIX_EPOCH;
        let report = || Ending::Report("Done.".into());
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
