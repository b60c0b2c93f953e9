//! A pipeline as users write it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::host::Host;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pipeline {
    pub name: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// Phrases in a user's prompt that suggest this pipeline.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub triggers: Vec<String>,
    #[serde(default, skip_serializing_if = "Budget::is_unlimited")]
    pub budget: Budget,
    /// A JSON Schema for each value in `vars`. One with no `default` is required.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inputs: Option<Map<String, Value>>,
    /// A headless run of it has its own worktree and branch.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub worktree: bool,
    pub steps: Vec<Step>,
}

/// One of `agent`, `run`, `approval`, `command`, `pipeline` and `uses: checks` gives the step's kind.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub id: String,
    /// Steps that must complete first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<String>,
    /// The agent that does the step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// A shell command. Templated values reach it as data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    /// A question that a person must answer with yes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<String>,
    /// A slash command with its arguments, for headless runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// Another pipeline, whose steps join the run. `prompt` is its task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pipeline: Option<String>,
    /// That pipeline's inputs. A string is a template.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub with: Map<String, Value>,
    /// Built-in logic: the project's checks, or a headless run's work with git and GitHub.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uses: Option<Uses>,
    /// The agent's task, as a template. By default, the run's task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The coding agent that does a headless step. By default, the run's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<Host>,
    /// A JSON Schema that the step's output must meet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
    /// How often the step is tried again after it fails.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retries: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimated_tokens: Option<u64>,
    /// Seconds that the step may take in a headless run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<u64>,
    /// Tools that the step may use without asking in a headless run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allowed_tools: Vec<String>,
    /// The only tools that a headless agent step has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<Vec<String>>,
    /// A headless step, or each of its items, has its own worktree, which is merged back when it completes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub worktree: bool,
    /// Where a headless step works, relative to the run's folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    /// Environment variables of a command, as templates.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, Value>,
    /// An expression. The step is skipped unless it is true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub when: Option<Expression>,
    /// An expression over the step's `output`. The step fails unless it is true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expect: Option<Expression>,
    /// What to do again when the step has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_failure: Option<OnFailure>,
    /// The step's failure counts as a met need, and does not fail the run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allow_failure: bool,
    /// The step runs once nothing before it can go further, also after a failure.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub always: bool,
    /// An expression that gives a list, or a list. The step is done for each item.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub for_each: Option<Expression>,
    /// How many items may be under way at once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parallel: Option<u32>,
}

/// A MiniJinja expression without its braces. YAML reads `when: false` and `for_each: [a, b]` as values.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected an expression without braces, true, false or a list")]
pub enum Expression {
    Flag(bool),
    List(Vec<Value>),
    Source(String),
}

impl std::fmt::Display for Expression {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Flag(flag) => flag.fmt(formatter),
            Self::List(items) => Value::from(items.clone()).fmt(formatter),
            Self::Source(source) => source.fmt(formatter),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OnFailure {
    /// The step itself, or one that it builds on.
    pub redo: String,
    /// How often the work may go back.
    pub max: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Uses {
    #[serde(rename = "checks")]
    Checks,
    #[serde(rename = "issue.plan")]
    IssuePlan,
    #[serde(rename = "issue.build")]
    IssueBuild,
    #[serde(rename = "issue.pr")]
    IssuePullRequest,
    #[serde(rename = "issue.review")]
    IssueReview,
    /// As `issue.plan`, for a run whose task is a sentence and not an issue.
    #[serde(rename = "task.plan")]
    TaskPlan,
    #[serde(rename = "pr.inspect")]
    PullInspect,
    #[serde(rename = "pr.fix")]
    PullFix,
    #[serde(rename = "pr.push")]
    PullPush,
    #[serde(rename = "pr.wait")]
    PullWait,
}

impl Uses {
    /// The kind that it gives its step. `None` if it runs around the step's `agent`.
    fn kind(self) -> Option<StepKind> {
        match self {
            Self::Checks => Some(StepKind::Checks),
            // The worker runs git and `gh` for these, and no model.
            Self::PullInspect | Self::PullPush | Self::PullWait => Some(StepKind::Shell),
            Self::IssuePlan
            | Self::IssueBuild
            | Self::IssuePullRequest
            | Self::IssueReview
            | Self::TaskPlan
            | Self::PullFix => None,
        }
    }

    pub fn wraps_an_agent(self) -> bool {
        self.kind().is_none()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepKind {
    Agent,
    Shell,
    Approval,
    SlashCommand,
    Checks,
    Pipeline,
    /// orchd adds it to a nested pipeline that has its own worktree, to merge that back.
    Merge,
}

impl StepKind {
    /// Whether a model does it, so that it counts as a spawn.
    pub fn asks_a_model(self) -> bool {
        match self {
            Self::Agent | Self::SlashCommand => true,
            Self::Shell | Self::Approval | Self::Checks | Self::Pipeline | Self::Merge => false,
        }
    }

    /// Whether a shell does it.
    pub fn is_command(self) -> bool {
        match self {
            Self::Shell | Self::Checks => true,
            Self::Agent | Self::SlashCommand | Self::Approval | Self::Pipeline | Self::Merge => false,
        }
    }
}

/// Caps on a run. At a cap the run pauses.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Budget {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spawns: Option<u32>,
    /// Counted while the run is not paused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds: Option<u64>,
    /// Dollars, which only some drivers can count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usd: Option<f64>,
}

impl Budget {
    fn is_unlimited(&self) -> bool {
        *self == Self::default()
    }

    /// These caps, with the gaps filled from `other`.
    pub fn or(self, other: Self) -> Self {
        Self {
            tokens: self.tokens.or(other.tokens),
            spawns: self.spawns.or(other.spawns),
            seconds: self.seconds.or(other.seconds),
            usd: self.usd.or(other.usd),
        }
    }
}

impl Pipeline {
    pub fn step(&self, id: &str) -> Option<&Step> {
        self.steps.iter().find(|step| step.id == id)
    }
}

impl Step {
    /// Each key that gives the step a kind. A valid step has exactly one.
    pub fn kinds(&self) -> Vec<(&'static str, StepKind)> {
        let keys = [
            ("agent", self.agent.is_some(), StepKind::Agent),
            ("run", self.run.is_some(), StepKind::Shell),
            ("approval", self.approval.is_some(), StepKind::Approval),
            ("command", self.command.is_some(), StepKind::SlashCommand),
            ("pipeline", self.pipeline.is_some(), StepKind::Pipeline),
        ];
        let given = keys.into_iter().filter(|(_, is_given, _)| *is_given).map(|(key, _, kind)| (key, kind));
        given.chain(self.uses.and_then(Uses::kind).map(|kind| ("uses", kind))).collect()
    }

    /// `None` for a step that the checks refuse.
    pub fn kind(&self) -> Option<StepKind> {
        match self.kinds()[..] {
            [(_, kind)] => Some(kind),
            _ => None,
        }
    }
}
