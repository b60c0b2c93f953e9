//! One conversation's state.

use std::collections::BTreeSet;
use std::path::PathBuf;

use jiff::Timestamp;
use orchd_proto::envelope::WorkerStep;
use orchd_proto::rpc;
use orchd_proto::settings::Orchestration;
use serde::{Deserialize, Serialize};

use super::agent::Agent;
use super::ids::{ExecutionId, HandoffId, SessionId, ToolUseId};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Session {
    pub view: Overview,
    /// The first session of the chain of `/clear`s that led to this one.
    pub lineage: SessionId,
    pub start_folder: PathBuf,
    pub host_pid: Option<u32>,
    /// The settings in force when it started, or when it ended.
    pub orchestration: SettingsSnapshot,
    #[serde(flatten)]
    pub memory: Memory,
}

/// The part of a session that the API shows. Like all that is stored, it takes a new field only with a default.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Overview {
    pub session_id: SessionId,
    pub project: PathBuf,
    pub cwd: PathBuf,
    pub git_remote: Option<String>,
    pub git_branch: Option<String>,
    pub started_at: Timestamp,
    pub last_event_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    pub first_query: Option<String>,
    pub current_agent: Option<String>,
    pub domain: Option<String>,
    pub sprint: bool,
    pub worker: Option<WorkerStep>,
    pub events: u64,
    pub injected_bytes: u64,
}

/// A copy of the `[orchestration]` settings, in a type that a new settings key does not change.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SettingsSnapshot {
    version: u32,
    enabled: bool,
    spawn_patterns: Vec<String>,
    no_spawn_patterns: Vec<String>,
    tools: Vec<String>,
    workflow_hint: String,
    current_agent: Option<String>,
}

impl From<&Orchestration> for SettingsSnapshot {
    fn from(settings: &Orchestration) -> Self {
        let Orchestration {
            version,
            enabled,
            spawn_patterns,
            no_spawn_patterns,
            tools,
            workflow_hint,
            current_agent,
        } = settings.clone();
        Self { version, enabled, spawn_patterns, no_spawn_patterns, tools, workflow_hint, current_agent }
    }
}

impl From<&SettingsSnapshot> for Orchestration {
    fn from(snapshot: &SettingsSnapshot) -> Self {
        let SettingsSnapshot {
            version,
            enabled,
            spawn_patterns,
            no_spawn_patterns,
            tools,
            workflow_hint,
            current_agent,
        } = snapshot.clone();
        Self { version, enabled, spawn_patterns, no_spawn_patterns, tools, workflow_hint, current_agent }
    }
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
    /// When it was copied from another conversation, whose plans it has therefore read.
    pub forked_at: Option<Timestamp>,
    pub awaited_commands: Vec<AwaitedCommand>,
}

/// The command of a step or of a loop's `--until`, while it runs in the background.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AwaitedCommand {
    pub call_id: ToolUseId,
    pub task_id: String,
    pub output_file: Option<PathBuf>,
}

/// It is put into words when it is sent, so that it is never out of date.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Advice {
    Handoff(HandoffId),
    /// Check the files that this execution changed.
    Verify(ExecutionId),
    Plan,
    Mandate,
    Protocol,
    Sprint,
}

impl Session {
    pub fn id(&self) -> &SessionId {
        &self.view.session_id
    }

    /// Whether a headless run started it, so that its main agent is a worker.
    pub fn is_worker(&self) -> bool {
        self.view.worker.is_some()
    }

    /// `run_id` is the run that it drives.
    pub fn into_api(self, run_id: Option<String>, has_ended: bool) -> rpc::Session {
        let view = self.view;
        rpc::Session {
            session_id: view.session_id.to_string(),
            project: view.project,
            cwd: view.cwd,
            git_remote: view.git_remote,
            git_branch: view.git_branch,
            started_at: view.started_at,
            last_event_at: view.last_event_at,
            ended_at: view.ended_at,
            has_ended,
            first_query: view.first_query,
            current_agent: view.current_agent,
            domain: view.domain,
            sprint: view.sprint,
            run_id,
            worker: view.worker,
            events: view.events,
            injected_bytes: view.injected_bytes,
            failures: None,
        }
    }

    /// Whether to look for a cleared session that this one follows. Its start may come late or never,
    /// so its first event counts too.
    pub fn may_follow_a_clear(&self, started_by_clear: bool) -> bool {
        (self.view.events == 1 || started_by_clear) && self.lineage == *self.id()
    }

    /// Whether a `/clear` led from the host's `earlier` session to this one. The word of either is enough.
    pub fn succeeds(&self, earlier: &Self, started_by_clear: bool) -> bool {
        earlier.view.project == self.view.project && (started_by_clear || earlier.memory.awaits_successor)
    }

    /// Keeps the user's choices across a `/clear`. What the model was told is gone, and is said again.
    pub fn take_over_from(&mut self, earlier: &mut Self) {
        earlier.memory.awaits_successor = false;
        self.lineage = earlier.lineage.clone();
        self.memory.rewrites_are_lost = earlier.memory.rewrites_are_lost;
        self.memory.awaited_commands = std::mem::take(&mut earlier.memory.awaited_commands);
        self.view.current_agent = earlier.view.current_agent.clone();
        self.view.domain = earlier.view.domain.clone();
        self.view.sprint = earlier.view.sprint;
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

#[cfg(test)]
impl Session {
    pub fn example(id: &str, project: &str) -> Self {
        Self {
            view: Overview {
                session_id: SessionId::new(id),
                project: project.into(),
                events: 1,
                ..Overview::default()
            },
            lineage: SessionId::new(id),
            start_folder: project.into(),
            host_pid: None,
            orchestration: SettingsSnapshot::default(),
            memory: Memory::default(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn either_side_of_a_clear_links_the_sessions_of_one_project() {
        for (project, ended_in_clear, started_by_clear, linked) in [
            ("/a", true, false, true),
            ("/a", false, true, true),
            ("/a", false, false, false),
            ("/b", true, true, false),
        ] {
            let mut earlier = Session::example("s1", "/a");
            earlier.memory.awaits_successor = ended_in_clear;
            assert_eq!(Session::example("s2", project).succeeds(&earlier, started_by_clear), linked);
        }
    }

    #[test]
    fn a_successor_takes_over_once_and_gets_its_mandate_anew() {
        let (mut earlier, mut later) = (Session::example("s1", "/a"), Session::example("s2", "/a"));
        earlier.view.sprint = true;
        earlier.memory = Memory { awaits_successor: true, has_mandate: true, ..Memory::default() };
        assert!(later.may_follow_a_clear(false));
        later.take_over_from(&mut earlier);
        assert_eq!((&*later.lineage, later.view.sprint, later.memory.has_mandate), ("s1", true, false));
        assert!(!later.may_follow_a_clear(true));
        assert!(!Session::example("s3", "/a").succeeds(&earlier, false));
    }
}
