//! A step's history as it is stored. Every field that a release adds needs a default.

use std::collections::BTreeMap;

use jiff::Timestamp;
use orchd_proto::rpc::{AttemptStatus, Obstacle};
use serde::{Deserialize, Serialize};

use crate::policy::ids::{ExecutionId, ReportId, StepId, ToolUseId};
use crate::policy::run::attempt::Attempt;
use crate::policy::run::graph::History;
use crate::policy::run::secrets::Secrecy;

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StepRecord {
    redone_through: usize,
    forgiven_through: usize,
    rounds_past: u32,
    rounds_caused: u32,
    feedback: Vec<(StepId, u32)>,
}

impl StepRecord {
    pub fn of(history: &History) -> Self {
        Self {
            redone_through: history.redone_through,
            forgiven_through: history.forgiven_through,
            rounds_past: history.rounds_past,
            rounds_caused: history.rounds_caused,
            feedback: history.feedback.clone(),
        }
    }
}

impl From<StepRecord> for History {
    fn from(record: StepRecord) -> Self {
        let StepRecord { redone_through, forgiven_through, rounds_past, rounds_caused, feedback } = record;
        Self { attempts: Vec::new(), redone_through, forgiven_through, rounds_past, rounds_caused, feedback }
    }
}

#[derive(Serialize, Deserialize)]
pub struct AttemptRecord {
    number: u32,
    #[serde(default = "first_round")]
    round: u32,
    status: AttemptStatus,
    built_on: BTreeMap<StepId, u32>,
    execution_id: Option<ExecutionId>,
    call_id: Option<ToolUseId>,
    started_at: Timestamp,
    ended_at: Option<Timestamp>,
    next_action: Option<String>,
    input: Option<ReportId>,
    items: Option<u32>,
    report: Option<ReportId>,
    output: Option<ReportId>,
    secret: Option<SecretRecord>,
    error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    verbatim_error: Option<ReportId>,
    obstacle: Option<ObstacleRecord>,
    artifacts: Vec<String>,
    tokens: u64,
    cost_usd: f64,
    cost_unknown: bool,
    #[serde(default)]
    refusals: Vec<String>,
    host: Option<String>,
    host_session: Option<String>,
}

fn first_round() -> u32 {
    1
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum SecretRecord {
    Verbatim,
    Redacted,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ObstacleRecord {
    Permission { rules: Vec<String> },
    Limit { resets_at: Option<Timestamp> },
    Wait { until: Timestamp },
    SignIn,
    Question,
    Budget,
    ByHand { set: Vec<String>, worth_retrying: bool },
    Review { redo: String },
    Conflict { files: Vec<String>, branch: String },
}

impl AttemptRecord {
    pub fn of(attempt: &Attempt) -> Self {
        let attempt = attempt.clone();
        Self {
            number: attempt.number,
            round: attempt.round,
            status: attempt.status,
            built_on: attempt.built_on,
            execution_id: attempt.execution_id,
            call_id: attempt.call_id,
            started_at: attempt.started_at,
            ended_at: attempt.ended_at,
            next_action: attempt.next_action,
            input: attempt.input,
            items: attempt.items,
            report: attempt.report,
            output: attempt.output,
            secret: match attempt.secrecy {
                Secrecy::Plain => None,
                Secrecy::Verbatim => Some(SecretRecord::Verbatim),
                Secrecy::Redacted => Some(SecretRecord::Redacted),
            },
            error: attempt.error,
            verbatim_error: attempt.verbatim_error,
            obstacle: attempt.obstacle.map(ObstacleRecord::from),
            artifacts: attempt.artifacts,
            tokens: attempt.tokens,
            cost_usd: attempt.cost_usd.unwrap_or(0.0),
            cost_unknown: attempt.cost_usd.is_none(),
            refusals: attempt.refusals,
            host: attempt.host,
            host_session: attempt.host_session,
        }
    }
}

impl From<AttemptRecord> for Attempt {
    fn from(record: AttemptRecord) -> Self {
        Self {
            number: record.number,
            round: record.round,
            status: record.status,
            built_on: record.built_on,
            execution_id: record.execution_id,
            call_id: record.call_id,
            started_at: record.started_at,
            ended_at: record.ended_at,
            next_action: record.next_action,
            input: record.input,
            items: record.items,
            report: record.report,
            output: record.output,
            secrecy: match record.secret {
                None => Secrecy::Plain,
                Some(SecretRecord::Verbatim) => Secrecy::Verbatim,
                Some(SecretRecord::Redacted) => Secrecy::Redacted,
            },
            error: record.error,
            verbatim_error: record.verbatim_error,
            obstacle: record.obstacle.map(Obstacle::from),
            artifacts: record.artifacts,
            tokens: record.tokens,
            cost_usd: if record.cost_unknown { None } else { Some(record.cost_usd) },
            refusals: record.refusals,
            host: record.host,
            host_session: record.host_session,
        }
    }
}

impl From<Obstacle> for ObstacleRecord {
    fn from(obstacle: Obstacle) -> Self {
        match obstacle {
            Obstacle::Permission { rules } => Self::Permission { rules },
            Obstacle::Limit { resets_at } => Self::Limit { resets_at },
            Obstacle::Wait { until } => Self::Wait { until },
            Obstacle::SignIn => Self::SignIn,
            Obstacle::Question => Self::Question,
            Obstacle::Budget => Self::Budget,
            Obstacle::ByHand { set, worth_retrying } => Self::ByHand { set, worth_retrying },
            Obstacle::Review { redo } => Self::Review { redo },
            Obstacle::Conflict { files, branch } => Self::Conflict { files, branch },
        }
    }
}

impl From<ObstacleRecord> for Obstacle {
    fn from(record: ObstacleRecord) -> Self {
        match record {
            ObstacleRecord::Permission { rules } => Self::Permission { rules },
            ObstacleRecord::Limit { resets_at } => Self::Limit { resets_at },
            ObstacleRecord::Wait { until } => Self::Wait { until },
            ObstacleRecord::SignIn => Self::SignIn,
            ObstacleRecord::Question => Self::Question,
            ObstacleRecord::Budget => Self::Budget,
            ObstacleRecord::ByHand { set, worth_retrying } => Self::ByHand { set, worth_retrying },
            ObstacleRecord::Review { redo } => Self::Review { redo },
            ObstacleRecord::Conflict { files, branch } => Self::Conflict { files, branch },
        }
    }
}
