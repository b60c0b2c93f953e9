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
    /// The error of each attempt.
    errors: Vec<Option<String>>,
    /// With that of the steps around it.
    feedback: Vec<Failure>,
}

/// A step's id, and the number of its attempt.
type Failure = (String, u32);

struct Round {
    number: u32,
    failed: Vec<Failure>,
    redone: Vec<String>,
    /// A round that had ended before its steps were first seen is no news.
    is_news: bool,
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
            errors: step.attempts.iter().map(|attempt| attempt.outcome.error.clone()).collect(),
            feedback: failures_of(step),
        };
        let attempt = seen.attempt;
        let before = self.steps.insert(step.id.clone(), seen);
        let has_new_round = before.as_ref().is_none_or(|before| before.round < step.round);
        let was_undone = step.attempts.iter().any(|attempt| attempt.round + 1 == step.round);
        if has_new_round && was_undone && !is_item(step) {
            let has_ended = last.is_some_and(|last| last.round == step.round && last.ended_at.is_some());
            self.note_round(step, before.is_some() || !has_ended);
        }
        let has_moved = before.is_none_or(|before| before.attempt != attempt);
        if let Some(last) = last
            && has_moved
            && last.ended_at.unwrap_or(last.started_at) >= self.since
        {
            self.lines.extend(line_for(step, last));
        }
    }

    fn note_round(&mut self, step: &RunStep, is_news: bool) {
        let mut failed = failures_of(step);
        if let Some(outer) = step.parent.as_ref().and_then(|parent| self.steps.get(parent)) {
            failed.retain(|failure| !outer.feedback.contains(failure));
        }
        if failed.is_empty() {
            return;
        }
        match self.rounds.iter_mut().find(|round| round.failed == failed) {
            Some(round) => {
                round.number = round.number.max(step.round);
                round.redone.push(step.id.clone());
                round.is_news |= is_news;
            }
            None => {
                self.rounds.push(Round { number: step.round, failed, redone: vec![step.id.clone()], is_news })
            }
        }
    }

    fn error_of(&self, (id, attempt): &Failure) -> Option<&str> {
        self.steps.get(id)?.errors.get((*attempt as usize).checked_sub(1)?)?.as_deref()
    }

    pub fn take_lines(&mut self) -> Vec<String> {
        let mut lines = Vec::new();
        for Round { number, failed, redone, is_news } in std::mem::take(&mut self.rounds) {
            if !is_news {
                continue;
            }
            let error = failed.last().and_then(|failure| self.error_of(failure));
            let error = error.map(|error| format!(": {}", one_line(error, 160))).unwrap_or_default();
            let failed: Vec<_> = failed.into_iter().map(|(id, _)| id).collect();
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

fn failures_of(step: &RunStep) -> Vec<Failure> {
    step.feedback.iter().map(|failure| (failure.step.clone(), failure.attempt)).collect()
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
