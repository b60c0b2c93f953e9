//! Progress: lines that stay, and in a terminal a live line for each running step.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use console::Term;
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use jiff::Timestamp;
use orchd_proto::host::Host;
use orchd_proto::rpc::{Outcome, Run, RunStep};
use orchd_runner::{Allowance, BatchLink, Reporter, Terms};

use super::news::News;
use super::preview;
use crate::output::{Format, printable};
use crate::views::runs::dollars;
use crate::views::words::time;

pub struct Progress {
    term: Term,
    display: MultiProgress,
    /// The live line of each running step. A line is cleared when it is dropped.
    live_lines: Mutex<HashMap<String, ProgressBar>>,
    news: Mutex<News>,
    /// The `orchd work` that started this worker.
    batch: Option<BatchLink>,
}

impl Progress {
    pub fn new(format: Format) -> Self {
        let term = if format.json { Term::stderr() } else { Term::stdout() };
        let display = MultiProgress::with_draw_target(ProgressDrawTarget::term(term.clone(), 10));
        Self { term, display, live_lines: Mutex::default(), news: Mutex::new(News::new()), batch: None }
    }

    pub fn in_batch(self, link: BatchLink) -> Self {
        Self { batch: Some(link), ..self }
    }

    pub fn say(&self, text: &str) {
        // A reader that has left is no reason to stop the run.
        self.display.suspend(|| _ = self.term.write_str(&(printable(text) + "\n")));
    }

    /// Says what the daemon has decided since the last line.
    pub fn catch_up(&self) {
        let lines = self.news().take_lines();
        for line in lines {
            self.say(&line);
        }
    }

    fn news(&self) -> MutexGuard<'_, News> {
        self.news.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn live_lines(&self) -> MutexGuard<'_, HashMap<String, ProgressBar>> {
        self.live_lines.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Reporter for Progress {
    fn run_started(&self, run: &Run, terms: &Terms) {
        self.say(&format!("Run {} of {}\n{}", run.run_id, run.pipeline, preview::terms(terms)));
        self.news().note_run(run);
    }

    fn run_followed(&self, run: &Run) {
        self.say(&format!(
            "Run {} of {} goes on in the background. This follows it, and Ctrl-C leaves it running.",
            run.run_id, run.pipeline
        ));
        self.news().note_run(run);
    }

    fn step_changed(&self, step: &RunStep) {
        self.news().note(step);
    }

    fn notice(&self, text: &str) {
        self.say(text);
    }

    fn step_started(&self, step_id: &str, attempt: u32) {
        self.catch_up();
        let again = self.news().which_try(step_id, attempt);
        self.say(&format!("{step_id}: started{again}"));
        if self.display.is_hidden() {
            return;
        }
        let style = ProgressStyle::with_template("{spinner:.cyan} {prefix:.bold} {elapsed} {wide_msg:.dim}");
        let line = self.display.add(ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear));
        line.set_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
        line.set_prefix(printable(step_id));
        line.enable_steady_tick(Duration::from_millis(120));
        self.live_lines().insert(step_id.to_owned(), line);
    }

    fn allowance(&self, host: Host) -> Allowance {
        self.batch.as_ref().map_or(Allowance::Unlimited, |batch| batch.allowance(host))
    }

    fn asleep(&self, until: Timestamp) {
        self.say(&format!("A usage limit was reached. Sleeping until {}; Ctrl-C stops.", time(until)));
    }

    fn step_activity(&self, step_id: &str, activity: &str) {
        if let Some(line) = self.live_lines().get(step_id) {
            line.set_message(activity.to_owned());
        }
    }

    fn step_ended(&self, step_id: &str, outcome: &Outcome, took: Duration) {
        self.live_lines().remove(step_id);
        for refusal in &outcome.refusals {
            self.say(&format!("{step_id}: refused {refusal}"));
        }
        let used = usage(outcome.tokens, outcome.cost_usd, outcome.cost_unknown);
        self.say(&format!("{step_id}: {} after {} s{used}", outcome.status, took.as_secs()));
        self.catch_up();
    }
}

/// The end of a line about work that used tokens. It is empty for other work.
pub fn usage(tokens: u64, cost_usd: f64, cost_unknown: bool) -> String {
    match (tokens, cost_unknown) {
        (0, _) => String::new(),
        (_, true) if cost_usd == 0.0 => format!(", {tokens} tokens, cost unknown"),
        (_, true) => format!(", {tokens} tokens, {}", dollars(cost_usd, true)),
        (_, false) => format!(", {tokens} tokens, ${cost_usd:.2}"),
    }
}
