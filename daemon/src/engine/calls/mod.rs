//! The methods of the API, a file for each noun.

mod activity;
mod agent;
mod capability;
mod compliance;
mod data;
mod departed;
mod execution;
mod handoff;
mod loops;
mod note;
mod session;
mod usage;

use std::path::PathBuf;

use orchd_proto::rpc::{self, Scope};

use super::executor::{CallVisitor, Engine};
use crate::error::Result;
use crate::store::Among;

/// Visits the methods that the engine carries out. The server has the rest.
pub fn each_call(visitor: &mut impl CallVisitor) {
    macro_rules! visit {
        ($($method:ident)*) => { $(visitor.visit::<rpc::$method>();)* };
    }
    visit! {
        ActivityGet
        AgentFind AgentList PromptBuild SpawnDecide
        CapabilityFind CapabilityList CapabilityRegister CapabilityRemove
        ComplianceGet ProjectList UsageGet
        DaemonCheck DataBackup DataForget
        DecisionList ExecutionComplete ExecutionGet ExecutionList ExecutionStart HandoffList
        InboxDismiss InboxList QueueAdd QueueList QueueRemove RunSearch RunSummaryGet
        NoteList NoteSet
        PipelineCheck PipelineDefine PipelineGenerate PipelineGet PipelineList PipelineMetricsGet RunOutline
        LoopCancel LoopList RunApprove RunCancel RunGet RunList RunResume RunStart
        CallerGet ConfigGet DirectiveDetect DirectiveFormat ProtocolGet SessionGet SessionList SessionUpdate
        RunAdvance RunClaim RunFinish RunJudge RunReject RunRelease RunUpdate
    }
}

impl Engine {
    fn among(&self, scope: Scope) -> Result<Among> {
        scope.session_id.map_or_else(|| self.among_project(scope.cwd), |id| Ok(Among::Session(id)))
    }

    pub(super) fn among_project(&self, cwd: Option<PathBuf>) -> Result<Among> {
        cwd.map_or(Ok(Among::All), |cwd| Ok(Among::Project(self.files(&cwd)?.key().to_owned())))
    }
}
