//! One hook event, from its envelope to its answer.

use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use orchd_proto::envelope::{Deadline, Envelope};
use orchd_proto::event::{Answer, Event, EventKind, Tool, ToolCall};

use super::context::Context;
use super::events;
use super::executor::Engine;
use super::facts::{Facts, Need, Restart};
use super::gather::Gatherer;
use crate::error::{Error, Result};
use crate::policy::brief::staging;
use crate::policy::guard;
use crate::policy::ids::AgentId;
use crate::policy::text::digest;
use crate::store::{Receipt, Sighting};

/// What the commit, the report files and the answer's way back to the hook may take.
const TIME_TO_ANSWER: Duration = Duration::from_millis(25);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arrival {
    /// A hook waits for the answer, until the envelope's deadline.
    Live,
    /// From the spool. Nobody reads the answer.
    Replay,
}

impl Engine {
    /// Applies one hook event, and returns its answer. It may block.
    pub fn hook(&self, envelope: &Envelope, event: &Event, arrival: Arrival) -> Result<Answer> {
        let now = Timestamp::from_microsecond(envelope.time_us)
            .map_err(|error| Error::Invalid(error.to_string()))?;
        let start_folder = self.start_folder(envelope, event)?;
        let mut gatherer = Gatherer::new(&self.projects);
        for need in likely_needs(event, gatherer.open(&start_folder)) {
            gatherer.gather(&start_folder, need);
        }
        let receipt = Receipt {
            envelope,
            session_id: &event.session_id,
            name: &event.name,
            digest: digest(envelope.payload.get()),
        };
        if matches!(event.kind, EventKind::Command { .. }) {
            self.notice_departed_workers()?;
        }
        let is_too_close = |deadline: Deadline| deadline.time_left() < TIME_TO_ANSWER;
        let hook_waits = || arrival == Arrival::Live && !envelope.deadline.is_some_and(is_too_close);
        let shows_notices = envelope.worker.is_none() && event.shows_notices;

        let mut answer = self.commit_with(gatherer, &event.name, now, |transaction| {
            let mut context = Context::open(transaction, &event.session_id, &start_folder)?;
            if transaction.tx.receive(&receipt)? == Sighting::Again {
                return Ok(Answer::default());
            }
            let is_live = hook_waits();
            context.is_heard = is_live && context.facts.settings().orchestration.enabled;
            events::handle(&mut context, envelope, event, is_live && shows_notices)?;
            let answer = context.close()?;
            if !is_live {
                return Ok(Answer::default());
            }
            if !hook_waits() {
                return Err(Restart::PastDeadline.into());
            }
            Ok(answer)
        })?;
        if shows_notices && hook_waits() {
            answer.notices.extend(self.notice.take());
        }
        Ok(answer)
    }

    /// A payload's `cwd` follows `cd`, so it decides only when nothing else does.
    pub fn start_folder(&self, envelope: &Envelope, event: &Event) -> Result<PathBuf> {
        if let Some(folder) = &envelope.project_dir
            && Path::new(folder).is_absolute()
        {
            return Ok(folder.into());
        }
        let known =
            self.database.read(|tx| tx.session(&event.session_id))?.map(|session| session.start_folder);
        Ok(known.or_else(|| event.cwd.clone()).unwrap_or_else(|| Path::new("/").into()))
    }
}

/// What to read ahead for an event. Leaving something out costs a restart, and changes no result.
fn likely_needs(event: &Event, facts: &Facts) -> Vec<Need> {
    let written_by = |call: &ToolCall| {
        let paths = events::paths_written_by(&call.tool);
        match &event.cwd {
            Some(cwd) if !paths.is_empty() => vec![Need::PathsInProject { cwd: cwd.clone(), paths }],
            _ => Vec::new(),
        }
    };
    let is_subagent = event.agent_id.is_some();
    match &event.kind {
        EventKind::SessionStarted(_) => vec![Need::Library, Need::Git],
        EventKind::Prompt(_) | EventKind::Command(_) => vec![Need::Library, Need::Pipelines],
        EventKind::ToolRequested(ToolCall { tool: Tool::Spawn(spawn), .. }) => {
            let mut needs = vec![Need::Library, Need::Stack, Need::ReportFolder(facts.folder.clone())];
            if facts.host.lacks_rules(&spawn.subagent_type) {
                needs.push(Need::Rules);
            }
            needs.extend(staging::issue_numbers(&spawn.prompt).into_iter().map(Need::IssueFile));
            needs
        }
        EventKind::ToolFinished(ToolCall { tool: Tool::Spawn(_), .. }, _) => {
            vec![Need::Library, Need::ReportFolder(facts.folder.clone())]
        }
        EventKind::Notifications(_) => vec![Need::Library],
        EventKind::ToolRequested(call) if !is_subagent && guard::applies(&facts.settings().guard, false) => {
            written_by(call)
        }
        EventKind::ToolFinished(call, _) if is_subagent => written_by(call),
        EventKind::AgentStarted => {
            let mut needs = vec![Need::Library];
            if let (Some(transcript), Some(id)) = (&event.transcript, &event.agent_id) {
                needs.push(Need::CallOfAgent { transcript: transcript.clone(), agent_id: AgentId::new(id) });
            }
            needs
        }
        EventKind::AgentStopped(stop) => {
            let mut needs = vec![Need::Library];
            needs.extend(stop.agent_transcript.clone().map(|transcript| Need::AgentTokens { transcript }));
            needs
        }
        EventKind::SessionEnded { .. }
        | EventKind::ToolRequested(_)
        | EventKind::ToolFinished(..)
        | EventKind::BatchEnded { .. }
        | EventKind::Stopped(_)
        | EventKind::ApiError(_)
        | EventKind::Interrupted
        | EventKind::Task(_)
        | EventKind::Other => Vec::new(),
    }
}
