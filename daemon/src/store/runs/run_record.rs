//! A run's setup and progress as they are stored. Every field that a release adds needs a default.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use jiff::Timestamp;
use orchd_proto::host::Host;
use orchd_proto::pipeline::{Budget, Pipeline};
use orchd_proto::rpc::RunStatus;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::policy::continuation::Pace;
use crate::policy::ids::{SessionId, ToolUseId};
use crate::policy::run::budget::{Clock, ReachedCap};
use crate::policy::run::driver::{Driver, Worker};
use crate::policy::run::hosts::HostPlan;
use crate::policy::run::reminders::{ReminderMode, Reminders};
use crate::policy::run::secrets::Redacted;
use crate::policy::run::stop::{Halt, Pause};
use crate::policy::run::{Progress, Run, Setup};

/// Pipelines are kept in the format that users write, which every release must read anyway.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SetupRecord {
    pub started_at: Timestamp,
    version: String,
    definition: Pipeline,
    nested: BTreeMap<String, Pipeline>,
    task: String,
    cwd: PathBuf,
    vars: Map<String, Value>,
    checks: BTreeMap<String, String>,
    stub: bool,
    redacted: Vec<RedactedRecord>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum RedactedRecord {
    Task,
    Definition,
    Var(String),
}

impl SetupRecord {
    pub fn of(run: &Run) -> Self {
        let Setup { version, definition, nested, task, cwd, vars, checks, stub, redacted } =
            run.setup().clone();
        let redacted = redacted.into_iter().map(|part| match part {
            Redacted::Task => RedactedRecord::Task,
            Redacted::Definition => RedactedRecord::Definition,
            Redacted::Var(name) => RedactedRecord::Var(name),
        });
        let (started_at, redacted) = (run.started_at, redacted.collect());
        Self { started_at, version, definition, nested, task, cwd, vars, checks, stub, redacted }
    }
}

impl From<SetupRecord> for Setup {
    fn from(record: SetupRecord) -> Self {
        let SetupRecord {
            started_at: _,
            version,
            definition,
            nested,
            task,
            cwd,
            vars,
            checks,
            stub,
            redacted,
        } = record;
        let redacted = redacted.into_iter().map(|part| match part {
            RedactedRecord::Task => Redacted::Task,
            RedactedRecord::Definition => Redacted::Definition,
            RedactedRecord::Var(name) => Redacted::Var(name),
        });
        Self { version, definition, nested, task, cwd, vars, checks, stub, redacted: redacted.collect() }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ProgressRecord {
    driver: Option<DriverRecord>,
    lock: Option<u32>,
    halt: Option<HaltRecord>,
    queued: bool,
    budget: Budget,
    chosen_host: Option<Host>,
    host: Host,
    fallback_host: Option<Host>,
    without_fallback: BTreeSet<String>,
    resumed_at: Option<Timestamp>,
    updated_at: Timestamp,
    active_seconds: f64,
    active_since: Option<Timestamp>,
    pace: Pace,
    #[serde(alias = "hushed")]
    silenced: bool,
    told: Option<RunStatus>,
    #[serde(alias = "spent_calls")]
    early_calls: BTreeSet<ToolUseId>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum DriverRecord {
    Session(SessionId),
    Worker(u32),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum HaltRecord {
    /// Schema 1 kept every reason for a pause as a sentence.
    #[serde(alias = "paused")]
    Released(String),
    #[serde(alias = "suspended")]
    ConversationEnded,
    WorkerGone,
    WorkerFailed(String),
    NoProgress(u32),
    Stalled(u32),
    TokenCap {
        cap: u64,
        used: u64,
    },
    SpawnCap {
        cap: u32,
        used: u32,
    },
    SecondCap {
        cap: u64,
        used: u64,
    },
    DollarCap {
        cap: f64,
        used: f64,
    },
    CleaningUp,
    Cancelled,
}

impl ProgressRecord {
    pub fn of(progress: &Progress) -> Self {
        let (driver, lock) = match &progress.driver {
            Some(Driver::Conversation(id)) => (Some(DriverRecord::Session(id.clone())), None),
            Some(Driver::Worker(worker)) => (Some(DriverRecord::Worker(worker.pid)), worker.lock),
            None => (None, None),
        };
        Self {
            driver,
            lock,
            halt: progress.halt.clone().map(HaltRecord::from),
            queued: progress.queued,
            budget: progress.budget,
            chosen_host: progress.hosts.chosen,
            host: progress.hosts.usual,
            fallback_host: progress.hosts.fallback,
            without_fallback: progress.hosts.without_fallback.clone(),
            resumed_at: progress.hosts.resumed_at,
            updated_at: progress.updated_at,
            active_seconds: progress.clock.seconds,
            active_since: progress.clock.running_since,
            pace: progress.reminders.pace,
            silenced: progress.reminders.mode == ReminderMode::Silenced,
            told: progress.reminders.told,
            early_calls: progress.early_calls.clone(),
        }
    }

    pub fn driver(&self) -> Option<Driver> {
        Some(match self.driver.as_ref()? {
            DriverRecord::Session(id) => Driver::Conversation(id.clone()),
            DriverRecord::Worker(pid) => Driver::Worker(Worker { pid: *pid, lock: self.lock }),
        })
    }
}

impl From<ProgressRecord> for Progress {
    fn from(record: ProgressRecord) -> Self {
        let mode = if record.silenced { ReminderMode::Silenced } else { ReminderMode::Active };
        Self {
            driver: record.driver(),
            halt: record.halt.map(Halt::from),
            queued: record.queued,
            budget: record.budget,
            hosts: HostPlan {
                chosen: record.chosen_host,
                usual: record.host,
                fallback: record.fallback_host,
                without_fallback: record.without_fallback,
                resumed_at: record.resumed_at,
            },
            updated_at: record.updated_at,
            clock: Clock { seconds: record.active_seconds, running_since: record.active_since },
            reminders: Reminders { mode, pace: record.pace, told: record.told },
            early_calls: record.early_calls,
        }
    }
}

impl From<Halt> for HaltRecord {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Paused(Pause::Released(reason)) => Self::Released(reason),
            Halt::Paused(Pause::ConversationEnded) => Self::ConversationEnded,
            Halt::Paused(Pause::WorkerGone) => Self::WorkerGone,
            Halt::Paused(Pause::WorkerFailed(error)) => Self::WorkerFailed(error),
            Halt::Paused(Pause::NoProgress { reminders }) => Self::NoProgress(reminders),
            Halt::Paused(Pause::Stalled { rounds }) => Self::Stalled(rounds),
            Halt::Paused(Pause::Budget(ReachedCap::Tokens { cap, used })) => Self::TokenCap { cap, used },
            Halt::Paused(Pause::Budget(ReachedCap::Spawns { cap, used })) => Self::SpawnCap { cap, used },
            Halt::Paused(Pause::Budget(ReachedCap::Seconds { cap, used })) => Self::SecondCap { cap, used },
            Halt::Paused(Pause::Budget(ReachedCap::Dollars { cap, used })) => Self::DollarCap { cap, used },
            Halt::CleaningUp => Self::CleaningUp,
            Halt::Cancelled => Self::Cancelled,
        }
    }
}

impl From<HaltRecord> for Halt {
    fn from(record: HaltRecord) -> Self {
        let at_cap = |cap| Self::Paused(Pause::Budget(cap));
        match record {
            HaltRecord::Released(reason) => Self::Paused(Pause::Released(reason)),
            HaltRecord::ConversationEnded => Self::Paused(Pause::ConversationEnded),
            HaltRecord::WorkerGone => Self::Paused(Pause::WorkerGone),
            HaltRecord::WorkerFailed(error) => Self::Paused(Pause::WorkerFailed(error)),
            HaltRecord::NoProgress(reminders) => Self::Paused(Pause::NoProgress { reminders }),
            HaltRecord::Stalled(rounds) => Self::Paused(Pause::Stalled { rounds }),
            HaltRecord::TokenCap { cap, used } => at_cap(ReachedCap::Tokens { cap, used }),
            HaltRecord::SpawnCap { cap, used } => at_cap(ReachedCap::Spawns { cap, used }),
            HaltRecord::SecondCap { cap, used } => at_cap(ReachedCap::Seconds { cap, used }),
            HaltRecord::DollarCap { cap, used } => at_cap(ReachedCap::Dollars { cap, used }),
            HaltRecord::CleaningUp => Self::CleaningUp,
            HaltRecord::Cancelled => Self::Cancelled,
        }
    }
}
