//! `state.json`: a view of a run for scripts and steps. Nothing reads it back.
//!
//! Any step may read it, so it is written whole before each one starts. To keep that cheap, a step's
//! lines are serialised only when the step changes. The one exception is a quick run of items: no item
//! builds on another, and writing them all for each would make a list's cost grow with its square.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use jiff::Timestamp;
use orchd_proto::rpc::{Attempt, AttemptStatus, Run, RunStatus, RunStep, StepStatus};
use serde_json::{Value, json};

use crate::remedy::Remedy;
use crate::run_files::{Durability, replace_file};
use crate::workflow::Fields;

/// While only items change, the file is written at most this often.
const ITEM_INTERVAL: Duration = Duration::from_millis(200);

pub struct StateFile {
    path: PathBuf,
    run_id: String,
    pipeline: String,
    stub: bool,
    steps: IndexMap<String, StepLines>,
    durability: Durability,
    /// What the file holds now.
    written: String,
    /// When that was written, unless a step other than an item has changed since.
    current_for_items_since: Option<Instant>,
    /// Whether the last write was put off.
    is_behind: bool,
}

/// One step's lines in the file, as JSON.
struct StepLines {
    phase_status: String,
    output: Option<String>,
    /// Only after its first round.
    round: Option<String>,
    items: Option<String>,
    checkpoints: Vec<(Timestamp, String)>,
}

impl StateFile {
    pub fn new(path: PathBuf, run: &Run, durability: Durability) -> Self {
        let (run_id, pipeline) = (run.run_id.clone(), run.pipeline.clone());
        let mut file = Self {
            path,
            run_id,
            pipeline,
            stub: run.stub,
            steps: IndexMap::new(),
            durability,
            written: String::new(),
            current_for_items_since: None,
            is_behind: false,
        };
        for step in &run.steps {
            file.update(step);
        }
        file
    }

    pub fn update(&mut self, step: &RunStep) {
        let checkpoints = step.attempts.iter().filter_map(|attempt| self.checkpoint(&step.id, attempt));
        let lines = StepLines {
            phase_status: phase_line(&step.id, step.status),
            output: match &step.output_text {
                Some(text) => Some(format!("{}: {text}", json!(step.id))),
                None => step.output.as_ref().map(|output| member(&step.id, output)),
            },
            round: if step.round > 1 { Some(member(&step.id, &json!(step.round))) } else { None },
            items: step.items.map(|items| member(&step.id, &json!(items))),
            checkpoints: checkpoints.collect(),
        };
        self.steps.insert(step.id.clone(), lines);
        self.note_change(&step.id);
    }

    pub fn mark_running(&mut self, step_id: &str) {
        if let Some(lines) = self.steps.get_mut(step_id) {
            lines.phase_status = phase_line(step_id, StepStatus::Running);
        }
        self.note_change(step_id);
    }

    fn note_change(&mut self, step_id: &str) {
        let is_item = step_id.ends_with(']');
        if !is_item {
            self.current_for_items_since = None;
        }
    }

    pub fn remove(&mut self, step_id: &str) {
        self.steps.shift_remove(step_id);
    }

    /// Replaces the file, unless nothing in it has changed.
    pub fn write(&mut self, status: RunStatus, workflow_state: &Fields) -> anyhow::Result<()> {
        self.is_behind = self.current_for_items_since.is_some_and(|since| since.elapsed() < ITEM_INTERVAL);
        if self.is_behind {
            return Ok(());
        }
        self.current_for_items_since = Some(Instant::now());
        let text = self.render(status, workflow_state);
        if text != self.written {
            replace_file(&self.path, &text, self.durability)?;
            self.written = text;
        }
        Ok(())
    }

    /// How long until a write that was put off is due.
    pub fn next_write_in(&self) -> Option<Duration> {
        if !self.is_behind {
            return None;
        }
        Some(ITEM_INTERVAL.saturating_sub(self.current_for_items_since?.elapsed()))
    }

    fn render(&self, status: RunStatus, workflow_state: &Fields) -> String {
        let mut text = String::with_capacity(self.written.len() + 1024);
        text.push_str("{\n");
        let own = [
            ("adw_id", json!(self.run_id)),
            ("pipeline", json!(self.pipeline)),
            ("status", json!(status)),
            ("stub", json!(self.stub)),
        ];
        let own = own.iter().map(|(name, value)| (*name, value));
        for (name, value) in own.chain(workflow_state.iter().map(|(name, value)| (name.as_str(), value))) {
            text += &format!("  {},\n", member(name, value));
        }

        let mut checkpoints: Vec<_> = self.steps.values().flat_map(|step| &step.checkpoints).collect();
        checkpoints.sort_by_key(|(ended_at, _)| *ended_at);
        text.push_str("  \"phase_status\": {");
        push_lines(&mut text, self.steps.values().map(|step| &step.phase_status));
        text.push_str("},\n  \"rounds\": {");
        push_lines(&mut text, self.steps.values().filter_map(|step| step.round.as_ref()));
        text.push_str("},\n  \"items\": {");
        push_lines(&mut text, self.steps.values().filter_map(|step| step.items.as_ref()));
        text.push_str("},\n  \"outputs\": {");
        push_lines(&mut text, self.steps.values().filter_map(|step| step.output.as_ref()));
        text.push_str("},\n  \"checkpoints\": [");
        push_lines(&mut text, checkpoints.into_iter().map(|(_, line)| line));
        text.push_str("]\n}\n");
        text
    }

    /// None for an attempt that has not ended.
    fn checkpoint(&self, step_id: &str, attempt: &Attempt) -> Option<(Timestamp, String)> {
        let ended_at = attempt.ended_at?;
        let mut next_action = attempt.next_action.clone();
        if !matches!(attempt.outcome.status, AttemptStatus::Completed | AttemptStatus::Skipped) {
            next_action.get_or_insert_with(|| Remedy::Resume.command(&self.run_id));
        }
        let checkpoint = json!({
            "timestamp": ended_at,
            "phase": step_id,
            "round": attempt.round,
            "status": attempt.outcome.status,
            "artifacts": attempt.outcome.artifacts,
            "next_action": next_action,
        });
        Some((ended_at, checkpoint.to_string()))
    }
}

fn phase_line(step_id: &str, status: StepStatus) -> String {
    let word = match status {
        StepStatus::Pending | StepStatus::Ready => "pending",
        StepStatus::Running | StepStatus::AwaitingApproval => "in_progress",
        StepStatus::Completed => "completed",
        StepStatus::Failed | StepStatus::Blocked => "failed",
        StepStatus::Skipped => "skipped",
    };
    member(step_id, &json!(word))
}

fn member(name: &str, value: &Value) -> String {
    format!("{}: {value}", json!(name))
}

/// Adds the inside of an object or an array.
fn push_lines<'a>(text: &mut String, lines: impl Iterator<Item = &'a String>) {
    let mut is_empty = true;
    for line in lines {
        text.push_str(if is_empty { "\n    " } else { ",\n    " });
        text.push_str(line);
        is_empty = false;
    }
    if !is_empty {
        text.push_str("\n  ");
    }
}
