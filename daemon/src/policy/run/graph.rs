//! The tree of a run's steps, and the needs between the steps of each level.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use orchd_proto::pipeline::{OnFailure, Pipeline, Step, StepKind};
use orchd_proto::rpc::AttemptStatus;
use petgraph::algo::toposort;
use petgraph::graphmap::DiGraphMap;
use serde_json::Value;

use super::Run;
use super::attempt::Attempt;
use super::status::Standing;
use crate::error::{Error, Result};
use crate::policy::ids::StepId;

pub const MAX_ITEMS: usize = 1_000;
/// With all items and nested steps.
pub const MAX_STEPS_IN_ALL: usize = 10_000;
/// Pipelines within pipelines.
pub const MAX_NESTING: usize = 4;

/// The id of the step that merges a nested pipeline's worktree back. No user's step can have it.
const MERGE_STEP: &str = "(merge)";

pub type NodeIndex = usize;

/// One step of a run: a step as it is written, or one item of it.
#[derive(Debug)]
pub struct Node {
    pub id: StepId,
    pub step: Arc<Step>,
    pub kind: StepKind,
    pub shape: Shape,
    /// An item's position in its list.
    pub index: Option<usize>,
    pub parent: Option<NodeIndex>,
    /// Steps of the same level.
    pub needs: Vec<NodeIndex>,
    pub children: Level,
    pub history: History,
    pub standing: Standing,
    /// Whether its `when` was found true since it last became ready. This only saves work.
    pub(super) admitted: bool,
    /// The parsed input of its latest attempt.
    pub(super) input: OnceLock<Value>,
    /// The run's revision in which it last changed.
    pub(super) changed_in: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// A driver or a person does it.
    Single,
    /// Its children are the items of its `for_each`.
    List,
    /// Its children are the steps of its `pipeline`.
    Nested,
}

/// Steps that have one parent.
#[derive(Debug, Clone, Default)]
pub struct Level {
    pub written: Vec<NodeIndex>,
    /// The same steps, each after its needs.
    pub sorted: Vec<NodeIndex>,
}

#[derive(Debug, Clone, Default)]
pub struct History {
    pub attempts: Vec<Attempt>,
    /// The attempts up to this number were undone by a redo.
    pub redone_through: usize,
    /// The attempts up to this number came before the last resume, so their failures are forgiven.
    pub forgiven_through: usize,
    /// How often a failure has sent the work back past this step.
    pub rounds_past: u32,
    /// How often its own failure has done so since the last resume.
    pub rounds_caused: u32,
    /// The failed attempts that last sent the work back to it.
    pub feedback: Vec<(StepId, u32)>,
}

impl Node {
    /// Its last attempt, unless a redo undid it.
    pub fn current_attempt(&self) -> Option<&Attempt> {
        self.history.attempts.get(self.history.redone_through..)?.last()
    }

    /// The attempt that completed it.
    pub fn checkpoint(&self) -> Option<&Attempt> {
        self.current_attempt().filter(|attempt| attempt.status == AttemptStatus::Completed)
    }

    pub fn open_attempt(&self) -> Option<&Attempt> {
        self.current_attempt().filter(|attempt| attempt.is_open())
    }

    pub fn attempt(&self, number: u32) -> Option<&Attempt> {
        self.history.attempts.get((number as usize).checked_sub(1)?)
    }

    pub fn is_item(&self) -> bool {
        self.index.is_some()
    }

    // The keys that say when a step runs and what its failure means belong to a list as a whole.
    // Those that say how it is done belong to each item.

    pub fn is_always(&self) -> bool {
        self.step.always && !self.is_item()
    }

    pub fn allows_failure(&self) -> bool {
        self.step.allow_failure && !self.is_item()
    }

    pub fn on_failure(&self) -> Option<&OnFailure> {
        if self.is_item() { None } else { self.step.on_failure.as_ref() }
    }

    pub fn retries(&self) -> usize {
        if self.shape == Shape::List { 0 } else { self.step.retries.unwrap_or(0) as usize }
    }
}

impl Run {
    /// Adds a pipeline's steps under `parent`, each with its stored history.
    pub(super) fn add_pipeline(
        &mut self,
        pipeline: &Pipeline,
        parent: Option<NodeIndex>,
        histories: &mut HashMap<StepId, History>,
    ) -> Result<Level> {
        let mut by_name = HashMap::new();
        let mut written = Vec::new();
        for step in &pipeline.steps {
            let id = match parent {
                Some(parent) => format!("{}/{}", self.nodes[parent].id, step.id),
                None => step.id.clone(),
            };
            let index = self.add_node(StepId::new(id), Arc::new(step.clone()), parent, None, histories)?;
            by_name.insert(step.id.as_str(), index);
            written.push(index);
        }
        let mut graph = DiGraphMap::<NodeIndex, ()>::new();
        for (step, &index) in pipeline.steps.iter().zip(&written) {
            graph.add_node(index);
            for &need in step.needs.iter().filter_map(|need| by_name.get(need.as_str())) {
                self.nodes[index].needs.push(need);
                graph.add_edge(need, index, ());
            }
        }
        let sorted = toposort(&graph, None)
            .map_err(|_| Error::Invalid(format!("the needs of {} form a cycle", pipeline.name)))?;
        Ok(Level { written, sorted })
    }

    fn add_node(
        &mut self,
        id: StepId,
        step: Arc<Step>,
        parent: Option<NodeIndex>,
        item: Option<usize>,
        histories: &mut HashMap<StepId, History>,
    ) -> Result<NodeIndex> {
        let kind = if step.id == MERGE_STEP { Some(StepKind::Merge) } else { step.kind() };
        let kind = kind.ok_or_else(|| Error::Invalid(format!("step `{id}` has no single kind")))?;
        if self.nodes.len() >= MAX_STEPS_IN_ALL {
            return Err(Error::Invalid(too_many_steps()));
        }
        let shape = if step.for_each.is_some() && item.is_none() {
            Shape::List
        } else if kind == StepKind::Pipeline {
            Shape::Nested
        } else {
            Shape::Single
        };
        let index = self.nodes.len();
        self.by_id.insert(id.clone(), index);
        self.nodes.push(Node {
            history: histories.remove(&id).unwrap_or_default(),
            id,
            step: Arc::clone(&step),
            kind,
            shape,
            index: item,
            parent,
            needs: Vec::new(),
            children: Level::default(),
            standing: Standing::default(),
            admitted: false,
            input: OnceLock::new(),
            changed_in: self.revision + 1,
        });
        match shape {
            Shape::Single => {}
            Shape::Nested => {
                let mut pipeline = self.nested_pipeline(&step)?.clone();
                if step.worktree {
                    pipeline.steps.push(merge_step(&pipeline));
                }
                self.nodes[index].children = self.add_pipeline(&pipeline, Some(index), histories)?;
            }
            Shape::List => {
                // Items of a longer list in an earlier round keep their attempts, which were paid for.
                let lengths: Vec<_> =
                    self.nodes[index].history.attempts.iter().filter_map(|attempt| attempt.items).collect();
                for length in [lengths.iter().max(), lengths.last()].into_iter().flatten() {
                    self.set_items(index, *length as usize, histories)?;
                }
            }
        }
        Ok(index)
    }

    pub(super) fn nested_pipeline(&self, step: &Step) -> Result<&Pipeline> {
        let name = step.pipeline.as_deref().unwrap_or_default();
        self.setup.nested.get(name).ok_or_else(|| Error::Invalid(format!("there is no pipeline `{name}`")))
    }

    /// Gives a list this many items. Those that it had before keep their histories.
    pub(super) fn set_items(
        &mut self,
        list: NodeIndex,
        count: usize,
        histories: &mut HashMap<StepId, History>,
    ) -> Result<()> {
        let mut items = Vec::new();
        for position in 0..count {
            let id = StepId::new(format!("{}[{position}]", self.nodes[list].id));
            let item = match self.by_id.get(&id) {
                Some(&known) => known,
                None => {
                    let step = Arc::clone(&self.nodes[list].step);
                    self.add_node(id, step, Some(list), Some(position), histories)?
                }
            };
            items.push(item);
        }
        self.nodes[list].children = Level { sorted: items.clone(), written: items };
        Ok(())
    }

    /// Refuses a list that would take the run past a limit, before any of its items is added.
    pub(super) fn check_room_for_items(&self, list: NodeIndex, count: usize) -> Result<()> {
        if count > MAX_ITEMS {
            return Err(Error::Invalid(format!("its list has {count} items, over the limit of {MAX_ITEMS}")));
        }
        let Node { id, step, .. } = &self.nodes[list];
        let is_new = |position: &usize| !self.by_id.contains_key(format!("{id}[{position}]").as_str());
        let added = (0..count).filter(is_new).count().saturating_mul(self.size_of_one(step)?);
        if self.nodes.len().saturating_add(added) > MAX_STEPS_IN_ALL {
            return Err(Error::Invalid(too_many_steps()));
        }
        Ok(())
    }

    /// How many steps one item of `step` adds, before any list within it is known.
    fn size_of_one(&self, step: &Step) -> Result<usize> {
        let mut size: usize = 1;
        if step.pipeline.is_some() {
            size += usize::from(step.worktree);
            for inner in &self.nested_pipeline(step)?.steps {
                size += if inner.for_each.is_some() { 1 } else { self.size_of_one(inner)? };
            }
        }
        Ok(size)
    }

    /// False for an item that the present list is too short to have, and for the steps within it.
    pub(super) fn is_attached(&self, index: NodeIndex) -> bool {
        self.lineage(index).all(|index| match (self.nodes[index].index, self.nodes[index].parent) {
            (Some(position), Some(list)) => position < self.nodes[list].children.written.len(),
            _ => true,
        })
    }

    /// The step, its parent, that one's parent, and so on.
    pub fn lineage(&self, index: NodeIndex) -> impl Iterator<Item = NodeIndex> {
        std::iter::successors(Some(index), |&index| self.nodes[index].parent)
    }

    /// The step as it is written: an item's list, and otherwise the step itself.
    pub fn written_step(&self, index: NodeIndex) -> NodeIndex {
        match (self.nodes[index].index, self.nodes[index].parent) {
            (Some(_), Some(list)) => list,
            _ => index,
        }
    }

    pub(super) fn level_of(&self, index: NodeIndex) -> &Level {
        self.nodes[index].parent.map_or(&self.top, |parent| &self.nodes[parent].children)
    }

    /// The step of the same level that has this id in its own pipeline.
    pub(super) fn sibling(&self, index: NodeIndex, name: &str) -> Option<NodeIndex> {
        let level = self.level_of(self.written_step(index));
        level.written.iter().copied().find(|&other| self.nodes[other].step.id == name)
    }

    /// The steps of the same level that need this one, directly or not.
    pub(super) fn descendants(&self, index: NodeIndex) -> Vec<NodeIndex> {
        let mut found = Vec::new();
        if self.nodes[index].is_item() {
            return found;
        }
        for &other in &self.level_of(index).sorted {
            if self.nodes[other].needs.iter().any(|need| *need == index || found.contains(need)) {
                found.push(other);
            }
        }
        found
    }

    /// All the run's steps in the written order, each followed by its children.
    pub fn steps(&self) -> Vec<NodeIndex> {
        self.with_children(&self.top.written)
    }

    pub(super) fn with_children(&self, steps: &[NodeIndex]) -> Vec<NodeIndex> {
        let mut ordered = Vec::new();
        let mut waiting: Vec<_> = steps.iter().rev().copied().collect();
        while let Some(index) = waiting.pop() {
            ordered.push(index);
            waiting.extend(self.nodes[index].children.written.iter().rev());
        }
        ordered
    }

    /// The ids of the steps with their own worktree that this one is, or is within, outermost first.
    pub fn worktrees_of(&self, index: NodeIndex) -> Vec<String> {
        let lineage = self.lineage(index).map(|outer| &self.nodes[outer]);
        let owners = lineage.filter(|node| node.step.worktree && node.shape != Shape::List);
        let mut ids: Vec<_> = owners.map(|node| node.id.to_string()).collect();
        ids.reverse();
        ids
    }

    pub fn round(&self, index: NodeIndex) -> u32 {
        self.nodes[self.written_step(index)].history.rounds_past + 1
    }
}

/// It follows the pipeline's last steps.
fn merge_step(pipeline: &Pipeline) -> Step {
    let is_needed = |id: &String| pipeline.steps.iter().any(|step| step.needs.contains(id));
    let last = pipeline.steps.iter().map(|step| step.id.clone()).filter(|id| !is_needed(id));
    Step { id: MERGE_STEP.to_owned(), needs: last.collect(), ..Step::default() }
}

fn too_many_steps() -> String {
    format!("the run would have more than {MAX_STEPS_IN_ALL} steps in all, with its items and nested steps")
}
