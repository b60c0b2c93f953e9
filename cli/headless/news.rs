//! The lines of progress for what the daemon decides by itself: rounds, lists and skipped steps.

use std::collections::HashMap;

use jiff::Timestamp;
use orchd_proto::rpc::{Attempt, AttemptStatus, Run, RunStep};

use crate::output::one_line;
use crate::views::steps::{holds_steps, is_item, name_some};
use crate::views::words::count;

/// Lines wait here, since the daemon tells what follows from a step's end before the worker tells of that end.
pub struct News {
    since: Timestamp,
    steps: HashMap<String, Seen>,
    lines: Vec<String>,
    rounds: Vec<Round>,
}

#[derive(Default)]
struct Seen {
    round: u32,
    /// The number of its last attempt, and whether that had ended.
    attempt: (u32, bool),
    /// How many of its attempts belong to earlier rounds.
    earlier_attempts: u32,
    error: Option<String>,
}

struct Round {
    number: u32,
    failed: Vec<String>,
    redone: Vec<String>,
}

impl News {
    pub fn new() -> Self {
        Self { since: Timestamp::now(), steps: HashMap::new(), lines: Vec::new(), rounds: Vec::new() }
    }

    pub fn note_run(&mut self, run: &Run) {
        for step in &run.steps {
            self.note(step);
        }
    }

    pub fn note(&mut self, step: &RunStep) {
        let last = step.attempts.last();
        let seen = Seen {
            round: step.round,
            attempt: last.map_or((0, false), |attempt| (attempt.number, attempt.ended_at.is_some())),
            earlier_attempts: step.attempts.iter().filter(|attempt| attempt.round != step.round).count()
                as u32,
            error: last.and_then(|attempt| attempt.outcome.error.clone()),
        };
        let attempt = seen.attempt;
        let before = self.steps.insert(step.id.clone(), seen);
        let has_new_round = before.as_ref().is_some_and(|before| before.round < step.round);
        if has_new_round && !is_item(step) && !step.feedback.is_empty() {
            self.note_round(step);
        }
        let has_moved = before.is_none_or(|before| before.attempt != attempt);
        if let Some(last) = last
            && has_moved
            && last.ended_at.unwrap_or(last.started_at) >= self.since
        {
            self.lines.extend(line_for(step, last));
        }
    }

    fn note_round(&mut self, step: &RunStep) {
        let failed: Vec<_> = step.feedback.iter().map(|failure| failure.step.clone()).collect();
        match self.rounds.iter_mut().find(|round| round.failed == failed) {
            Some(round) => {
                round.number = round.number.max(step.round);
                round.redone.push(step.id.clone());
            }
            None => self.rounds.push(Round { number: step.round, failed, redone: vec![step.id.clone()] }),
        }
    }

    pub fn take_lines(&mut self) -> Vec<String> {
        let mut lines = Vec::new();
        for Round { number, failed, redone } in self.rounds.drain(..) {
            let error = failed.last().and_then(|id| self.steps.get(id)?.error.as_deref());
            let error = error.map(|error| format!(": {}", one_line(error, 160))).unwrap_or_default();
            lines.push(format!(
                "Round {number} of {}, since {} failed{error}",
                name_some(&redone),
                name_some(&failed)
            ));
        }
        lines.append(&mut self.lines);
        lines
    }

    /// Such as ` (round 2)`. It is empty for a first try.
    pub fn which_try(&self, step_id: &str, attempt: u32) -> String {
        let (round, earlier) =
            self.steps.get(step_id).map_or((1, 0), |seen| (seen.round, seen.earlier_attempts));
        match (round, attempt.saturating_sub(earlier)) {
            (..=1, _) if attempt <= 1 => String::new(),
            (..=1, _) => format!(" (attempt {attempt})"),
            (_, ..=1) => format!(" (round {round})"),
            (_, _) => format!(" (round {round}, attempt {attempt})"),
        }
    }
}

fn line_for(step: &RunStep, attempt: &Attempt) -> Option<String> {
    let id = &step.id;
    match attempt.outcome.status {
        AttemptStatus::Skipped => Some(format!("{id}: skipped")),
        // The worker tells of the steps that it does itself.
        _ if !holds_steps(step) => None,
        AttemptStatus::Offered | AttemptStatus::Running => {
            step.items.map(|items| format!("{id}: {}", count(items as usize, "item")))
        }
        AttemptStatus::Completed if step.items == Some(0) => Some(format!("{id}: its list is empty")),
        status @ (AttemptStatus::Completed
        | AttemptStatus::Failed
        | AttemptStatus::Blocked
        | AttemptStatus::Interrupted) => Some(format!("{id}: {status}")),
    }
}
