//! One conversation's state.

use std::collections::BTreeSet;
use std::path::PathBuf;

use orchd_proto::rpc;
use orchd_proto::settings::Orchestration;
use serde::{Deserialize, Serialize};

use super::agent::Agent;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Session {
    pub view: rpc::Session,
    /// The first session of the chain of `/clear`s that led to this one.
    pub lineage: String,
    pub start_folder: PathBuf,
    pub host_pid: Option<u32>,
    /// The settings in force when it started, or when it ended.
    pub orchestration: Orchestration,
    #[serde(flatten)]
    pub memory: Memory,
}

/// What orchd remembers in order to say each thing once, and at the right time.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    /// Whether it ended in a `/clear` whose new session is yet to be seen.
    pub awaits_successor: bool,
    /// Whether its host's pid was that of a live process when it was first seen.
    pub host_is_visible: bool,
    pub has_mandate: bool,
    /// The user's prompts so far.
    pub turn: u32,
    pub guard_warned_in_turn: Option<u32>,
    pub suggested_pipelines: BTreeSet<String>,
    /// Whether the main agent has used a tool since its last stop was answered.
    pub used_tools: bool,
    /// Whether the last rewritten prompt was replaced by another hook's.
    pub rewrites_are_lost: bool,
    /// What to tell the main agent at its next event.
    pub outbox: Vec<Advice>,
}

/// It is put into words when it is sent, so that it is never out of date.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Advice {
    Handoff(String),
    /// Check the files that this execution changed.
    Verify(String),
    Plan,
    Mandate,
    Protocol,
    Sprint,
}

impl Session {
    pub fn id(&self) -> &str {
        &self.view.session_id
    }

    /// Whether a headless run started it, so that its main agent is a worker.
    pub fn is_worker(&self) -> bool {
        self.view.worker.is_some()
    }

    pub fn set_current_agent(&mut self, agent: Option<&Agent>) {
        (self.view.current_agent, self.view.domain) =
            agent.map(|agent| (agent.name.clone(), agent.category.clone())).unzip();
    }

    /// Makes the user's choice of agent, and has the main agent told.
    pub fn switch_agent(&mut self, agent: Option<&Agent>) {
        if self.view.current_agent.as_ref() != agent.map(|agent| &agent.name) {
            self.set_current_agent(agent);
            self.advise(Advice::Mandate);
        }
    }

    pub fn switch_sprint(&mut self, on: bool) {
        if std::mem::replace(&mut self.view.sprint, on) != on {
            self.advise(Advice::Sprint);
        }
    }

    /// A worker has its task and nothing else, so it gets no advice.
    pub fn advise(&mut self, advice: Advice) {
        if !self.is_worker() && !self.memory.outbox.contains(&advice) {
            self.memory.outbox.push(advice);
        }
    }
}
