//! One subagent, as two sets of facts: the call that asked for it, and the work that it did.
//!
//! The host reports the two apart and links them late. Everything else is derived from the facts,
//! so it does not depend on the order in which they arrived.

pub mod pairing;
mod step_outcome;
mod verification;
mod view;
mod work;

use std::path::PathBuf;

use jiff::Timestamp;
use orchd_proto::event::BackgroundTask;
use orchd_proto::profile::Profile;
use orchd_proto::rpc::ExecutionStatus;
use serde::{Deserialize, Serialize};
pub use verification::Reminder;
pub use work::{Ending, Work};

use super::brief::Additions;
use super::brief::recent::Offer;
use super::brief::reports;
use super::ids::{ExecutionId, SessionId};
use super::report;
use super::session::Session;
use super::text::derived_id;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Execution {
    pub id: ExecutionId,
    /// The session that it reports to, which a `/clear` changes.
    pub session_id: SessionId,
    pub first_session_id: SessionId,
    pub lineage: SessionId,
    pub project: PathBuf,
    pub call: Option<Call>,
    pub work: Option<Work>,
    /// Work that belongs to one of several calls. It is hidden until the host says which.
    pub unmatched: bool,
    /// A digest of the changes that the main agent was last told to check.
    pub reminded_of: Option<u64>,
    /// Looked up on loading, since the parent's id changes when it is linked to its own call.
    #[serde(skip)]
    pub parent_execution: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Call {
    pub tool_use_id: String,
    pub time: Timestamp,
    /// The id of the agent that made the call.
    pub parent: Option<String>,
    pub subagent_type: String,
    pub name: Option<String>,
    /// The caller's own prompt.
    pub task: String,
    /// The role that orchd gives it, unless its type or its prompt already has one.
    pub role_to_give: Option<String>,
    /// The role that its type or its prompt already has.
    pub own_role: Option<String>,
    /// Whether its prompt was built elsewhere, or by orchd before.
    pub self_briefed: bool,
    /// Whether the settings leave it out of the compliance figures.
    pub uncounted: bool,
    pub additions: Additions,
    /// Whether its brief is also sent when the agent starts.
    pub brief_at_start: bool,
    pub model: Option<String>,
    pub model_recommendation: Option<String>,
    pub step: Option<StepRef>,
    /// The agents whose declarations led to it.
    pub chain: Vec<String>,
    /// The reports of its parent's earlier agents that its brief holds.
    pub offer: Offer,
    /// Made over RPC, so no event of the host speaks of it.
    pub scripted: bool,
    pub launch: Option<Launch>,
    /// How it ended, if it did so without running to a stop.
    pub fault: Option<Fault>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepRef {
    pub run_id: String,
    pub step: String,
}

/// The host's word that a call ran.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Launch {
    /// The prompt that ran, if it is not the one that orchd sent.
    pub other_prompt: Option<String>,
    pub in_background: bool,
    pub is_teammate: bool,
    /// The handoffs that were in the prompt.
    pub handoffs: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Fault {
    pub time: Timestamp,
    pub status: ExecutionStatus,
    pub message: String,
}

impl Call {
    /// The prompt that ran, or that was sent if the host has not said.
    pub fn prompt(&self) -> String {
        let other = self.launch.as_ref().and_then(|launch| launch.other_prompt.clone());
        other.unwrap_or_else(|| self.additions.around(&self.task))
    }

    /// Whether orchd's additions are in the prompt, as far as is known.
    pub fn additions_landed(&self) -> bool {
        let other = self.launch.as_ref().and_then(|launch| launch.other_prompt.as_ref());
        !self.additions.is_empty() && other.is_none_or(|prompt| self.additions.are_in(prompt))
    }
}

impl Execution {
    pub fn id_for_call(session: &Session, tool_use_id: &str) -> ExecutionId {
        ExecutionId::new(derived_id("E", &[&session.lineage, "call", tool_use_id]))
    }

    pub fn of_call(session: &Session, call: Call) -> Self {
        let id = Self::id_for_call(session, &call.tool_use_id);
        Self { call: Some(call), ..Self::empty(id, session) }
    }

    pub fn of_work(session: &Session, work: Work) -> Self {
        let id = ExecutionId::new(derived_id("E", &[&session.lineage, "agent", &work.agent_id]));
        Self { work: Some(work), ..Self::empty(id, session) }
    }

    fn empty(id: ExecutionId, session: &Session) -> Self {
        Self {
            id,
            session_id: session.id().clone(),
            first_session_id: session.id().clone(),
            lineage: session.lineage.clone(),
            project: session.view.project.clone(),
            call: None,
            work: None,
            unmatched: false,
            reminded_of: None,
            parent_execution: None,
        }
    }

    /// Work with no call is shown only once it is known to have started, and to have no call.
    pub fn is_hidden(&self) -> bool {
        self.call.is_none() && (self.unmatched || self.work.as_ref().is_none_or(|work| !work.started))
    }

    /// Whether later events are expected to change it.
    pub fn is_unsettled(&self) -> bool {
        self.unmatched || (self.status().is_open() && !self.is_hidden())
    }

    /// Whether the host will wake the main agent on its account.
    pub fn is_at_work(&self) -> bool {
        let is_busy = match self.status() {
            ExecutionStatus::Running => true,
            ExecutionStatus::Waiting => !self.awaits_answer(),
            _ => false,
        };
        is_busy && !self.is_scripted()
    }

    pub fn is_scripted(&self) -> bool {
        self.call.as_ref().is_some_and(|call| call.scripted)
    }

    pub fn agent_id(&self) -> Option<&str> {
        self.work.as_ref().map(|work| work.agent_id.as_str())
    }

    pub fn step(&self) -> Option<&StepRef> {
        self.call.as_ref()?.step.as_ref()
    }

    pub fn subagent_type(&self) -> &str {
        let of_work = || self.work.as_ref().map_or("", |work| &work.agent_type);
        self.call.as_ref().map_or_else(of_work, |call| &call.subagent_type)
    }

    /// The role that it really got, else its type.
    pub fn role(&self) -> &str {
        let briefed_at_start = self.work.as_ref().is_some_and(|work| work.start_context.is_some());
        let role = self.call.as_ref().and_then(|call| {
            let given = call.role_to_give.as_ref().filter(|_| briefed_at_start || call.additions_landed());
            given.or(call.own_role.as_ref())
        });
        role.map_or(self.subagent_type(), String::as_str)
    }

    /// The handoffs that the host showed in its prompt, or that it was sent at its start.
    pub fn known_handoffs(&self) -> impl Iterator<Item = &String> {
        let in_prompt = self.call.iter().flat_map(|call| &call.launch).flat_map(|launch| &launch.handoffs);
        in_prompt.chain(self.work.iter().flat_map(|work| &work.start_handoffs))
    }

    /// The host confirms a foreground call only at its end, and a failed one never.
    pub fn unconfirmed_call(&self) -> Option<&Call> {
        self.call.as_ref().filter(|call| call.launch.is_none() && self.status() != ExecutionStatus::Denied)
    }

    /// Whether its brief held this handoff, as far as is known.
    pub fn was_given(&self, handoff_id: &str) -> bool {
        let was_added = |Call { additions, .. }: &Call| {
            reports::is_in(&additions.before, handoff_id) || reports::is_in(&additions.after, handoff_id)
        };
        self.known_handoffs().any(|id| id == handoff_id) || self.unconfirmed_call().is_some_and(was_added)
    }

    pub fn started_at(&self) -> Timestamp {
        let of_work = || self.work.as_ref().map(|work| work.first_seen);
        self.call.as_ref().map(|call| call.time).or_else(of_work).unwrap_or_default()
    }

    pub fn report(&self) -> Option<String> {
        self.work.as_ref()?.report()
    }

    /// What its latest word says of the work. Silence after a report takes nothing back.
    pub fn verdict(&self) -> ExecutionStatus {
        if self.was_completed_by_worker() {
            return ExecutionStatus::Completed;
        }
        let last_word = self.work.as_ref().and_then(Work::last_word).filter(|word| !word.trim().is_empty());
        last_word.map_or_else(|| report::verdict(&self.report().unwrap_or_default()), report::verdict)
    }

    /// Whether its report is one to build on. A script or a worker may fail one that says it is done.
    pub fn has_succeeded(&self) -> bool {
        let was_failed = self.is_scripted() && self.work.as_ref().is_some_and(|work| work.error().is_some());
        self.verdict() == ExecutionStatus::Completed && !was_failed
    }

    /// Whether it has sent a report as a message, which neither asks a question nor says that it waits.
    pub fn has_sent_final_report(&self) -> bool {
        let Some(work) = &self.work else { return false };
        let is_final = |word: &str| !report::is_question(word) && !report::speaks_of_waiting(word);
        work.sent_report().is_some() && work.last_word().is_some_and(is_final)
    }

    /// Whether it is a teammate whose last word to its lead was a question.
    pub fn awaits_answer(&self) -> bool {
        let is_teammate = self.call.iter().flat_map(|call| &call.launch).any(|launch| launch.is_teammate);
        is_teammate && self.work.as_ref().and_then(Work::last_word).is_some_and(report::is_question)
    }

    pub fn status(&self) -> ExecutionStatus {
        let (call, work) = (self.call.as_ref(), self.work.as_ref());
        let ending = work.filter(|work| !work.restarted).and_then(|work| work.ending.as_ref());
        match ending.map(|(_, ending)| ending) {
            Some(Ending::Report(_)) if !self.awaits_answer() => self.verdict(),
            Some(Ending::Error(_)) => ExecutionStatus::Failed,
            Some(Ending::Blocked(_)) => ExecutionStatus::Blocked,
            _ if work.is_some_and(|work| work.gone_at.is_some()) => ExecutionStatus::Interrupted,
            Some(Ending::Placeholder(_) | Ending::Report(_)) => ExecutionStatus::Waiting,
            None if work.is_some_and(|work| work.restarted) => ExecutionStatus::Running,
            None => match call.and_then(|call| call.fault.as_ref()) {
                Some(fault) => fault.status,
                None if work.is_some() || call.is_some_and(|call| call.launch.is_some()) => {
                    ExecutionStatus::Running
                }
                None => ExecutionStatus::Requested,
            },
        }
    }

    /// Whether it can still be at work, when the main agent has stopped and these tasks remain.
    ///
    /// The host makes its list before it runs the hook, and the agents on it go on meanwhile.
    /// They may have started a child since, or woken a parent.
    pub fn can_be_among(&self, background: &[BackgroundTask], host: &Profile) -> bool {
        let launch = self.call.as_ref().and_then(|call| call.launch.as_ref());
        let made_by_main_agent = self.call.as_ref().is_some_and(|call| call.parent.is_none());
        let has_busy_agent = background
            .iter()
            .any(|task| matches!(task, BackgroundTask::Subagent(_) | BackgroundTask::Workflow));
        match (launch, self.agent_id()) {
            (Some(launch), _) if launch.is_teammate => background.contains(&BackgroundTask::Teammate),
            // The host does not list an agent while it waits for a command or a child.
            _ if self.status() == ExecutionStatus::Waiting && background.contains(&BackgroundTask::Shell) => {
                true
            }
            _ if has_busy_agent && self.work.as_ref().is_some_and(Work::stopped_to_wait) => true,
            (Some(launch), Some(id)) if launch.in_background => {
                let may_be_newer = has_busy_agent && !made_by_main_agent;
                may_be_newer || background.contains(&BackgroundTask::Subagent(id.to_owned()))
            }
            _ if host.is_workflow_agent(self.subagent_type()) => {
                background.contains(&BackgroundTask::Workflow)
            }
            (None, None) if made_by_main_agent => false,
            // The host does not list the foreground children of a background agent.
            _ => background.iter().any(|task| *task != BackgroundTask::Shell),
        }
    }

    /// Ends it for want of any further word. A late stop still completes it.
    pub fn abandon(&mut self, time: Timestamp, may_have_started: bool) {
        if let Some(work) = &mut self.work {
            work.gone_at.get_or_insert(time);
        } else if let Some(call) = &mut self.call {
            let (status, message) = match may_have_started || call.launch.is_some() {
                true => (ExecutionStatus::Interrupted, "Interrupted before it reported"),
                false => (ExecutionStatus::Denied, "The call never ran"),
            };
            call.fault = Some(Fault { time, status, message: message.to_owned() });
        }
    }
}
