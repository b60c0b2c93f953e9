//! The state machine of a pipeline's run, in a conversation or headless.
//!
//! A run is a tree of steps: a step with `for_each` holds its items, and a step with `pipeline` holds
//! that pipeline's steps. Only attempts are stored. Every status is derived from them, in `status`.
//! Drivers change a run through `transitions`, and `advance` then makes the moves that need no driver.

mod advance;
pub mod attempt;
pub mod binding;
pub mod budget;
pub mod driver;
pub mod generate;
pub mod graph;
pub mod handoffs;
pub mod hosts;
mod inputs;
mod judge;
pub mod metrics;
mod outline;
mod plan;
pub mod queue;
pub mod reminders;
mod rounds;
pub mod secrets;
pub mod shell_calls;
mod status;
pub mod stop;
mod summary;
#[cfg(test)]
mod tests;
mod transitions;
pub mod typed_inputs;
mod values;
mod view;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use jiff::Timestamp;
use orchd_proto::pipeline::{Budget, Pipeline};
use orchd_proto::rpc::AttemptStatus;
use serde_json::{Map, Value};

use self::attempt::{Attempt, Reports};
use self::budget::Clock;
use self::driver::Driver;
use self::graph::{History, Node, NodeIndex};
use self::hosts::HostPlan;
use self::reminders::Reminders;
use self::secrets::Redacted;
use self::stop::Halt;
use super::ids::{ReportId, RunId, StepId, ToolUseId};
use crate::error::{Error, Result};

pub use judge::{Judged, MAX_DEPTH, depth_of};
pub use rounds::MAX_ROUNDS;
pub use transitions::{Start, Verdict};
pub use view::Detail;

#[derive(Debug)]
pub struct Run {
    pub id: RunId,
    pub project: PathBuf,
    pub started_at: Timestamp,
    pub progress: Progress,
    /// Rises with each save.
    pub revision: u64,
    setup: Setup,
    nodes: Vec<Node>,
    /// The pipeline's own steps.
    top: graph::Level,
    by_id: HashMap<StepId, NodeIndex>,
    unsaved: Unsaved,
}

/// What a run was started with. It seldom changes, and so is stored apart from its progress.
#[derive(Debug, Clone, Default)]
pub struct Setup {
    pub version: String,
    pub definition: Pipeline,
    /// The pipelines that its steps name, by the name that they use.
    pub nested: BTreeMap<String, Pipeline>,
    pub task: String,
    pub cwd: PathBuf,
    pub vars: Map<String, Value>,
    /// The commands of `uses: checks`, by name.
    pub checks: BTreeMap<String, String>,
    pub stub: bool,
    pub redacted: BTreeSet<Redacted>,
}

#[derive(Debug, Clone, Default)]
pub struct Progress {
    pub driver: Option<Driver>,
    pub halt: Option<Halt>,
    /// Whether `orchd work` takes it up whenever it can go on.
    pub queued: bool,
    pub budget: Budget,
    pub hosts: HostPlan,
    pub updated_at: Timestamp,
    pub clock: Clock,
    pub reminders: Reminders,
    /// Shell calls that began before their step was ready, and so do not count when they end.
    pub early_calls: BTreeSet<ToolUseId>,
}

/// What has changed since the run was last stored.
#[derive(Debug, Default)]
pub struct Unsaved {
    pub setup: bool,
    /// Each changed step, with the position of its first changed attempt.
    pub steps: BTreeMap<NodeIndex, usize>,
    pub reports: HashMap<ReportId, String>,
    /// Whether a stored text with a secret was replaced, so that its old row must go.
    pub erased_secret: bool,
}

impl Run {
    /// A new run, or with `histories` a stored one.
    pub fn new(
        id: RunId,
        project: PathBuf,
        started_at: Timestamp,
        setup: Setup,
        progress: Progress,
        stored: Option<(u64, HashMap<StepId, History>)>,
    ) -> Result<Self> {
        let unsaved = Unsaved { setup: stored.is_none(), ..Unsaved::default() };
        let (revision, mut histories) = stored.unwrap_or_default();
        let mut run = Self {
            id,
            project,
            started_at,
            progress,
            revision,
            setup,
            nodes: Vec::new(),
            top: graph::Level::default(),
            by_id: HashMap::new(),
            unsaved,
        };
        run.top = run.add_pipeline(&run.setup.definition.clone(), None, &mut histories)?;
        run.derive_statuses();
        for node in &mut run.nodes {
            node.changed_in = revision;
        }
        Ok(run)
    }

    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    pub fn name(&self) -> &str {
        &self.setup.definition.name
    }

    /// Hands the changes to the store, under the next revision.
    pub fn take_unsaved(&mut self) -> Unsaved {
        self.revision += 1;
        std::mem::take(&mut self.unsaved)
    }

    pub fn node(&self, index: NodeIndex) -> &Node {
        &self.nodes[index]
    }

    pub fn find(&self, id: &str) -> Option<NodeIndex> {
        self.by_id.get(id).copied().filter(|&index| self.is_attached(index))
    }

    /// The step of that id, or an error that lists the pipeline's steps.
    pub fn step(&self, id: &str) -> Result<NodeIndex> {
        self.find(id).ok_or_else(|| {
            let known: Vec<&str> = self.top.written.iter().map(|&index| &*self.nodes[index].id).collect();
            Error::Invalid(format!("run {} has no step `{id}`; its steps are {}", self.id, known.join(", ")))
        })
    }

    /// Every attempt that was ever made, with its step.
    pub fn all_attempts(&self) -> impl Iterator<Item = (&Node, &Attempt)> {
        self.nodes.iter().flat_map(|node| node.history.attempts.iter().map(move |attempt| (node, attempt)))
    }

    /// The attempts that have changed since the run was last stored.
    pub fn changed_attempts(&self) -> impl Iterator<Item = &Attempt> {
        let changed = self.unsaved.steps.iter();
        changed.flat_map(|(&index, &first)| self.nodes[index].history.attempts.iter().skip(first))
    }

    /// Whether that has happened since the run was last stored.
    pub fn has_undone_or_skipped_a_step(&self) -> bool {
        self.unsaved.steps.keys().any(|&index| {
            self.nodes[index].current_attempt().is_none_or(|attempt| attempt.status == AttemptStatus::Skipped)
        })
    }

    /// Opens a step's history for a change to its attempts from position `first` on.
    fn edit(&mut self, index: NodeIndex, first: usize) -> &mut History {
        let earliest = self.unsaved.steps.entry(index).or_insert(first);
        *earliest = first.min(*earliest);
        self.nodes[index].changed_in = self.revision + 1;
        &mut self.nodes[index].history
    }

    /// Opens a step's history for a change that leaves its present attempts alone.
    fn edit_marks(&mut self, index: NodeIndex) -> &mut History {
        self.edit(index, self.nodes[index].history.attempts.len())
    }

    fn edit_attempt(&mut self, index: NodeIndex, number: u32) -> &mut Attempt {
        let position = number as usize - 1;
        &mut self.edit(index, position).attempts[position]
    }

    fn keep_text(&mut self, text: String) -> ReportId {
        let id = ReportId::of(&text);
        self.unsaved.reports.insert(id.clone(), text);
        id
    }

    /// A report or an output, verbatim. An absent one is empty.
    fn text(&self, id: Option<&ReportId>, reports: &dyn Reports) -> Result<String> {
        let Some(id) = id else { return Ok(String::new()) };
        match self.unsaved.reports.get(id) {
            Some(text) => Ok(text.clone()),
            None => reports.report(id),
        }
    }

    /// A stored JSON value. One that is absent, or too deep to read, is null.
    fn json(&self, id: Option<&ReportId>, reports: &dyn Reports) -> Result<Value> {
        Ok(serde_json::from_str(&self.text(id, reports)?).unwrap_or_default())
    }
}
