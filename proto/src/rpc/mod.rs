//! The JSON-RPC API: each method's name, params and result.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Gives the types of the API their common traits.
macro_rules! wire {
    ($($item:item)*) => {
        $(#[derive(Debug, Clone, serde::Serialize, serde::Deserialize, schemars::JsonSchema)] $item)*
    };
}

/// Enums whose variants are snake-case words on the wire and when displayed.
macro_rules! words {
    ($($(#[$doc:meta])* pub enum $name:ident { $($(#[$about:meta])* $variant:ident,)* })*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "snake_case")]
        pub enum $name { $($(#[$about])* $variant,)* }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, formatter)
            }
        }
    )*};
}

mod agent;
mod compliance;
mod continuation;
mod daemon;
mod execution;
mod handoff;
mod listing;
mod note;
mod outline;
mod pipeline;
mod queue;
mod run;
mod session;
mod usage;
mod worker;

pub use agent::*;
pub use compliance::*;
pub use continuation::*;
pub use daemon::*;
pub use execution::*;
pub use handoff::*;
pub use listing::*;
pub use note::*;
pub use outline::*;
pub use pipeline::*;
pub use queue::*;
pub use run::*;
pub use session::*;
pub use usage::*;
pub use worker::*;

/// Error codes beside JSON-RPC's own.
pub const NOT_FOUND: i32 = -32001;
/// The request is well formed, but the present state does not allow it.
pub const CONFLICT: i32 = -32002;

/// The params of a method.
pub trait Method: Serialize + DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &'static str;
    type Output: Serialize + DeserializeOwned + JsonSchema + Clone + Send + 'static;
}

pub trait MethodVisitor {
    fn visit<M: Method>(&mut self);
}

macro_rules! methods {
    ($($name:literal: $params:ty => $output:ty,)*) => {
        $(impl Method for $params {
            const NAME: &'static str = $name;
            type Output = $output;
        })*

        pub fn each_method(visitor: &mut impl MethodVisitor) {
            $(visitor.visit::<$params>();)*
        }
    };
}

methods! {
    "activity.get": ActivityGet => Activity,
    "agent.find": AgentFind => AgentMatches,
    "agent.list": AgentList => Agents,
    "caller.get": CallerGet => Caller,
    "capability.find": CapabilityFind => Capabilities,
    "capability.list": CapabilityList => Capabilities,
    "capability.register": CapabilityRegister => Capability,
    "capability.remove": CapabilityRemove => Removed,
    "compliance.get": ComplianceGet => ComplianceReport,
    "config.get": ConfigGet => Config,
    "daemon.check": DaemonCheck => Health,
    "daemon.status": DaemonStatus => Status,
    "daemon.stop": DaemonStop => Status,
    "data.backup": DataBackup => Backup,
    "data.forget": DataForget => Removed,
    "decision.list": DecisionList => Decisions,
    "directive.detect": DirectiveDetect => DetectedDirectives,
    "directive.format": DirectiveFormat => Text,
    "execution.complete": ExecutionComplete => Execution,
    "execution.get": ExecutionGet => ExecutionDetail,
    "execution.list": ExecutionList => Executions,
    "execution.start": ExecutionStart => ExecutionDetail,
    "handoff.list": HandoffList => Handoffs,
    "hook.event": HookEvent => HookAnswer,
    "inbox.dismiss": InboxDismiss => RunSummary,
    "inbox.list": InboxList => Inbox,
    "loop.cancel": LoopCancel => Loop,
    "loop.list": LoopList => Loops,
    "note.list": NoteList => Notes,
    "note.set": NoteSet => Note,
    "pipeline.check": PipelineCheck => Pipelines,
    "pipeline.define": PipelineDefine => PipelineEntry,
    "pipeline.generate": PipelineGenerate => PipelineEntry,
    "pipeline.get": PipelineGet => PipelineEntry,
    "pipeline.list": PipelineList => Pipelines,
    "pipeline.metrics": PipelineMetricsGet => PipelineMetricsList,
    "project.list": ProjectList => Projects,
    "prompt.build": PromptBuild => BuiltPrompt,
    "protocol.get": ProtocolGet => Text,
    "queue.add": QueueAdd => RunSummary,
    "queue.list": QueueList => Queue,
    "queue.remove": QueueRemove => RunSummary,
    "run.advance": RunAdvance => RunProgress,
    "run.approve": RunApprove => Run,
    "run.cancel": RunCancel => Run,
    "run.claim": RunClaim => Claim,
    "run.finish": RunFinish => Run,
    "run.get": RunGet => Run,
    "run.judge": RunJudge => Judgement,
    "run.list": RunList => Runs,
    "run.outline": RunOutline => Outline,
    "run.reject": RunReject => Run,
    "run.release": RunRelease => Run,
    "run.resume": RunResume => Run,
    "run.search": RunSearch => RunSummaries,
    "run.start": RunStart => Run,
    "run.summary": RunSummaryGet => RunSummary,
    "run.update": RunUpdate => Run,
    "session.get": SessionGet => SessionDetail,
    "session.list": SessionList => Sessions,
    "session.update": SessionUpdate => SessionDetail,
    "spawn.decide": SpawnDecide => SpawnDecision,
    "usage.get": UsageGet => Usage,
}

/// Narrows a listing. With no member set, it covers all projects.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Scope {
    pub session_id: Option<String>,
    /// Any folder of the project.
    pub cwd: Option<PathBuf>,
}

/// A part of a listing, which is newest first.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
pub struct Page {
    /// 100 by default, and 1,000 at most.
    pub limit: Option<u32>,
    pub offset: Option<u32>,
}

wire! {
    /// A fault in one of the user's files.
    #[derive(PartialEq, Eq)]
    pub struct Problem {
        pub path: PathBuf,
        pub line: Option<usize>,
        pub message: String,
    }

    pub struct Text {
        pub text: String,
    }

    pub struct Removed {
        pub removed: u64,
    }
}

impl std::fmt::Display for Problem {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(formatter, "{}{line}: {}", self.path.display(), self.message)
    }
}
