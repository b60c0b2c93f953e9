//! What an agent's answer means for its step: it is stated, or it has to be asked for.

use std::collections::BTreeSet;

use orchd_daemon::{Shortfall, StatedStatus, Statement};
use orchd_hosts::headless::{
    Answer, AnswerStatus, CallTally, Ending, HeadlessHost, Permissions, RefusedCall,
};
use orchd_proto::rpc::Obstacle;
use serde_json::Value;

use crate::error::StepError;
use crate::text::{one_line, sanitized};

/// An outcome lists no more refusals than this.
const MAX_LISTED: usize = 50;

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Done,
    /// With the agent's own reason.
    Failed(String),
    Blocked(String),
    AskAgain(Shortfall),
}

/// `schema` is that of an output that the agent has to give.
pub fn verdict(report: &str, answer: Option<&Answer>, schema: Option<&Value>) -> Verdict {
    let in_report = orchd_daemon::statement(report);
    let status = match (answer.map(|answer| answer.status), in_report) {
        (Some(AnswerStatus::Failed), _) => StatedStatus::Failed,
        (Some(AnswerStatus::Blocked), _) => StatedStatus::Blocked,
        (Some(AnswerStatus::Done), Statement::Missing | Statement::Clear(StatedStatus::Done)) => {
            StatedStatus::Done
        }
        (None, Statement::Clear(status)) => status,
        (None, Statement::Missing) => return Verdict::AskAgain(Shortfall::NoStatus),
        (Some(AnswerStatus::Done), Statement::Clear(_)) | (_, Statement::Unclear(_)) => {
            return Verdict::AskAgain(Shortfall::UnclearStatus);
        }
    };
    let reason = || match answer {
        Some(answer) if !answer.reason.trim().is_empty() => summary(&answer.reason),
        Some(_) | None => summary(report),
    };
    match (status, schema) {
        (StatedStatus::Failed, _) => Verdict::Failed(reason()),
        (StatedStatus::Blocked, _) => Verdict::Blocked(reason()),
        (StatedStatus::Done, None) => Verdict::Done,
        (StatedStatus::Done, Some(schema)) => {
            let given = answer.and_then(|answer| answer.output.clone());
            match orchd_daemon::checked_output(given.or_else(|| orchd_daemon::output_in(report)), schema) {
                Ok(_) => Verdict::Done,
                Err(fault) => Verdict::AskAgain(Shortfall::Output(fault)),
            }
        }
    }
}

/// It is redacted first, since a summary could cut a key short of its pattern.
pub fn summary(report: &str) -> String {
    orchd_daemon::summary(&sanitized(report))
}

/// The calls that the host refused in all of an attempt's invocations.
#[derive(Default)]
pub struct Refusals {
    refused: Vec<RefusedCall>,
    calls: CallTally,
    notices: BTreeSet<String>,
}

impl Refusals {
    pub fn add(&mut self, ending: &Ending) {
        self.refused.extend(ending.refused.iter().cloned());
        self.notices.extend(ending.notices.iter().cloned());
        self.calls.any_ran |= ending.calls.any_ran;
        self.calls.any_change_ran |= ending.calls.any_change_ran;
        self.calls.any_change_was_refused |= ending.calls.any_change_was_refused;
    }

    pub fn is_empty(&self) -> bool {
        self.refused.is_empty()
    }

    /// Whether they left the agent no way to do the work, whatever it says.
    pub fn stopped_all_work(&self) -> bool {
        if self.calls.any_change_was_refused {
            return !self.calls.any_change_ran;
        }
        !self.is_empty() && !self.calls.any_ran
    }

    pub fn lines(&self) -> Vec<String> {
        let mut seen = BTreeSet::new();
        let lines = self.refused.iter().map(|call| one_line(&sanitized(&call.description), 200));
        lines.filter(|line| seen.insert(line.clone())).take(MAX_LISTED).collect()
    }

    pub fn obstacle(&self, host: &dyn HeadlessHost, permissions: &Permissions, report: &str) -> StepError {
        // To offer a rule that the step had already could not help.
        let in_force = host.rules(permissions);
        let mut rules: BTreeSet<_> = self.refused.iter().flat_map(|call| call.rules.clone()).collect();
        rules.retain(|rule| !in_force.contains(rule));
        let mut lines = vec![format!("{} refused these calls:", host.name())];
        lines.extend(self.lines().iter().map(|line| format!("- {line}")));
        if !rules.is_empty() {
            lines.push(
                "If you trust them, allow them for this run or add them to `runs.allowed_tools`.".into(),
            );
        }
        let some_have_no_rule = rules.is_empty() || self.refused.iter().any(|call| call.rules.is_empty());
        if some_have_no_rule && host.abilities().takes_permission_rules {
            lines.push(
                "No allow rule lifts a deny rule, a hook or a protected path, or fits a command with a loop, a \
                 variable or a redirection. Put such a command in a script or in `runs.checks`. The step's log \
                 has the host's reasons."
                    .into(),
            );
        }
        lines.extend(self.notices.iter().cloned());
        lines.push(format!("The agent reported: {}", summary(report)));
        StepError::blocked_by(Obstacle::Permission { rules: Vec::from_iter(rules) }, lines.join("\n"))
    }
}
