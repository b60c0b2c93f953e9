//! The lasting record of an execution that has ended.

use jiff::Timestamp;
use orchd_proto::rpc::{self, ExecutionStatus, QualityPart};
use serde::{Deserialize, Serialize};

use super::agent::GENERAL_CATEGORY;
use super::catalog::Catalog;
use super::execution::Execution;
use super::ids::{ExecutionId, RunId, SessionId, StepId};
use super::quality;

/// It is stored as it is, so it takes a new field only with a default.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Decision {
    /// Empty until the store has numbered it.
    pub id: String,
    pub time: Timestamp,
    pub execution_id: ExecutionId,
    pub session_id: SessionId,
    pub agent: String,
    pub category: String,
    pub status: ExecutionStatus,
    #[serde(default)]
    status_source: Option<rpc::StatusSource>,
    pub summary: String,
    pub task: String,
    run_id: Option<RunId>,
    step: Option<StepId>,
    pub downstream_agents: Vec<String>,
    quality_score: i32,
    quality_parts: Vec<Observation>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Observation {
    observed: String,
    points: i32,
}

impl Decision {
    pub fn of(
        execution: &Execution,
        downstream_agents: Vec<String>,
        catalog: &Catalog,
        now: Timestamp,
    ) -> Self {
        let view = execution.view();
        let (quality_score, parts) = quality::score(execution);
        Self {
            id: String::new(),
            time: view.ended_at.unwrap_or(now),
            execution_id: ExecutionId::new(view.id),
            session_id: SessionId::new(view.session_id),
            category: catalog.get(&view.agent).map_or(GENERAL_CATEGORY, |agent| &agent.category).to_owned(),
            agent: view.agent,
            status: view.status,
            status_source: view.status_source,
            summary: view.summary,
            task: view.task,
            run_id: view.run_id.map(RunId::new),
            step: view.step.map(StepId::new),
            downstream_agents,
            quality_score,
            quality_parts: parts
                .into_iter()
                .map(|QualityPart { observed, points }| Observation { observed, points })
                .collect(),
        }
    }

    pub fn into_api(self, is_pruned: bool, excerpt: Option<String>) -> rpc::Decision {
        let parts = self.quality_parts.into_iter();
        rpc::Decision {
            id: self.id,
            time: self.time,
            execution_id: self.execution_id.to_string(),
            session_id: self.session_id.to_string(),
            agent: self.agent,
            category: self.category,
            status: self.status,
            status_source: self.status_source,
            summary: self.summary,
            task: self.task,
            run_id: self.run_id.map(|id| id.to_string()),
            step: self.step.map(|id| id.to_string()),
            downstream_agents: self.downstream_agents,
            quality_score: self.quality_score,
            quality_parts: parts
                .map(|Observation { observed, points }| QualityPart { observed, points })
                .collect(),
            is_pruned,
            excerpt,
        }
    }
}
