//! Tokens, time, retries, rounds and success, by pipeline and by step.

use std::collections::BTreeMap;

use orchd_proto::rpc::{AttemptStatus, Metrics, PipelineMetrics, RunStatus};

use super::Run;
use super::graph::{Node, Shape};
use crate::policy::compliance::percentage;

/// The figures of every pipeline. Runs are added one at a time, so that any number of them fits in memory.
#[derive(Default)]
pub struct Tally {
    pipelines: BTreeMap<String, PipelineSums>,
}

struct PipelineSums {
    totals: Sums,
    /// The steps of its newest run. All the items of a list count as `ID[]`.
    steps: Vec<Sums>,
}

#[derive(Default)]
struct Sums {
    name: String,
    estimated_tokens: Option<u64>,
    runs: u64,
    successes: u64,
    tries: u64,
    retries: u32,
    rounds: u32,
    skipped: u32,
    tokens: u64,
    duration_ms: u64,
}

impl Sums {
    fn add_attempts(&mut self, node: &Node) {
        let attempts = &node.history.attempts;
        for (position, attempt) in attempts.iter().enumerate() {
            let Some(ended_at) = attempt.ended_at else { continue };
            if attempt.status == AttemptStatus::Skipped {
                self.skipped += 1;
                continue;
            }
            self.successes += u64::from(attempt.status == AttemptStatus::Completed);
            self.tries += u64::from(attempt.status != AttemptStatus::Interrupted);
            if let Some(earlier) = attempts[..position].last() {
                if earlier.round < attempt.round {
                    self.rounds += 1;
                } else if !matches!(earlier.status, AttemptStatus::Completed | AttemptStatus::Skipped) {
                    self.retries += 1;
                }
            }
            self.tokens = self.tokens.saturating_add(attempt.tokens);
            self.duration_ms +=
                u64::try_from(ended_at.duration_since(attempt.started_at).as_millis()).unwrap_or(0);
        }
    }

    /// Adds what one run did, if anything of it has ended.
    fn add_run(&mut self, run: &Self) {
        self.skipped += run.skipped;
        if run.tries == 0 {
            return;
        }
        self.runs += 1;
        self.successes += run.successes;
        self.tries += run.tries;
        self.retries += run.retries;
        self.rounds += run.rounds;
        self.tokens = self.tokens.saturating_add(run.tokens);
        self.duration_ms = self.duration_ms.saturating_add(run.duration_ms);
    }

    fn into_metrics(self) -> Metrics {
        Metrics {
            runs: self.runs as u32,
            success_rate: if self.runs == 0 { 0.0 } else { percentage(self.successes, self.tries) },
            retries: self.retries,
            rounds: self.rounds,
            skipped: self.skipped,
            mean_tokens: self.tokens / self.runs.max(1),
            estimated_tokens: self.estimated_tokens,
            mean_duration_ms: self.duration_ms / self.runs.max(1),
            name: self.name,
        }
    }
}

/// `port[3]/checks` becomes `port[]/checks`.
fn without_positions(id: &str) -> String {
    let mut parts = id.split('[');
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |name, part| {
        name + "[" + part.trim_start_matches(|letter: char| letter.is_ascii_digit())
    })
}

impl Tally {
    /// Runs must come newest first.
    pub fn add(&mut self, run: &Run) {
        if run.setup.stub {
            return;
        }
        let status = run.status();
        let mut whole = Sums {
            successes: u64::from(status == RunStatus::Completed),
            tries: u64::from(matches!(status, RunStatus::Completed | RunStatus::Failed | RunStatus::Blocked)),
            rounds: run
                .top
                .written
                .iter()
                .map(|&index| run.nodes[index].history.rounds_past)
                .max()
                .unwrap_or(0),
            tokens: run.tokens(),
            duration_ms: (run.progress.clock.seconds * 1000.0) as u64,
            ..Sums::default()
        };
        let mut steps: Vec<Sums> = Vec::new();
        for node in run.steps().into_iter().map(|index| &run.nodes[index]) {
            let name = without_positions(&node.id);
            let position = steps.iter().position(|step| step.name == name).unwrap_or_else(|| {
                steps.push(Sums { name, estimated_tokens: node.step.estimated_tokens, ..Sums::default() });
                steps.len() - 1
            });
            let step = &mut steps[position];
            let (retries, skipped) = (step.retries, step.skipped);
            step.add_attempts(node);
            whole.skipped += step.skipped - skipped;
            if node.shape == Shape::Single {
                whole.retries += step.retries - retries;
            }
        }
        let sums = self.pipelines.entry(run.name().to_owned()).or_insert_with(|| {
            let empty = |name: &str, estimated_tokens| Sums {
                name: name.to_owned(),
                estimated_tokens,
                ..Sums::default()
            };
            PipelineSums {
                totals: empty(run.name(), run.estimated_tokens()),
                steps: steps.iter().map(|step| empty(&step.name, step.estimated_tokens)).collect(),
            }
        });
        sums.totals.add_run(&whole);
        for known in &mut sums.steps {
            if let Some(step) = steps.iter().find(|step| step.name == known.name) {
                known.add_run(step);
            }
        }
    }

    pub fn into_metrics(self) -> Vec<PipelineMetrics> {
        let metrics = self.pipelines.into_values().map(|sums| PipelineMetrics {
            totals: sums.totals.into_metrics(),
            steps: sums.steps.into_iter().map(Sums::into_metrics).collect(),
        });
        metrics.collect()
    }
}
