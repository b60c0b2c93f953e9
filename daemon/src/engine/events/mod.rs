//! Applies one hook event.

mod advice;
mod agents;
mod commands;
mod lifecycle;
mod prompts;
mod spawns;
mod stops;
mod tools;

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use orchd_proto::envelope::Envelope;
use orchd_proto::event::{Answer, Event, EventKind, Tool, ToolCall};

pub use lifecycle::ended as session_ended;

use super::context::{Context, Files};
use super::{Arrival, Engine, tracking};
use crate::error::{Error, Result};
use crate::policy::redact::redact;
use crate::policy::text::{digest, gist};
use crate::store::{Receipt, Sighting};

impl Engine {
    /// Applies one hook event, and returns its answer. It may block.
    pub fn hook(&self, envelope: &Envelope, event: &Event, arrival: Arrival) -> Result<Answer> {
        let now = Timestamp::from_microsecond(envelope.time_us)
            .map_err(|error| Error::Invalid(error.to_string()))?;
        let start_folder = self.start_folder(envelope, event)?;
        let files = Files::new(self.projects.open(&start_folder));
        preload(&files, event);
        let receipt = Receipt {
            envelope,
            session_id: &event.session_id,
            name: &event.name,
            digest: digest(envelope.payload.get()),
        };

        let reaches_user = arrival == Arrival::Live && envelope.worker.is_none() && event.shows_notices;

        let mut answer = self.commit(&event.name, now, |unit| {
            let mut context = Context::open(unit, &files, &event.session_id, &start_folder)?;
            if unit.tx.receive(&receipt)? == Sighting::Again {
                return Ok(Answer::default());
            }
            context.speaks = arrival == Arrival::Live && files.settings().orchestration.enabled;
            lifecycle::note_event(&mut context, envelope, event)?;
            apply(&mut context, event, &envelope.id)?;
            advice::deliver(&mut context, event)?;
            if reaches_user {
                lifecycle::show_settings_problems(&mut context)?;
            }
            let answer = &context.answer;
            // A refused slash command is shown to the user alone.
            let refusal = answer.refusal.iter().filter(|_| !matches!(event.kind, EventKind::Command(_)));
            context.count_injection(answer.context.iter().chain(refusal).map(String::len).sum())?;
            if !unit.has_announced() {
                context.announce(describe(event));
            }
            context.close()
        })?;
        answer.notices.extend(reaches_user.then(|| self.notice.take()).flatten());
        Ok(answer)
    }

    /// A payload's `cwd` follows `cd`, so it decides only when nothing else does.
    fn start_folder(&self, envelope: &Envelope, event: &Event) -> Result<PathBuf> {
        if let Some(folder) =
            envelope.project_dir.as_ref().map(PathBuf::from).filter(|folder| folder.is_absolute())
        {
            return Ok(folder);
        }
        let known =
            self.database.read(|tx| tx.session(&event.session_id))?.map(|session| session.start_folder);
        Ok(known.or_else(|| event.cwd.clone()).unwrap_or_else(|| Path::new("/").into()))
    }
}

/// Reads the files that the event will need before the writer is taken, so that a slow project stalls no other.
fn preload(files: &Files, event: &Event) {
    match &event.kind {
        EventKind::Prompt(_) | EventKind::Command(_) => _ = (files.library(), files.pipelines()),
        EventKind::ToolRequested(ToolCall { tool: Tool::Spawn(_), .. }) | EventKind::AgentStarted => {
            _ = (files.library(), files.stack())
        }
        EventKind::ToolRequested(call) | EventKind::ToolFinished(call, _)
            if !matches!(call.tool, Tool::Spawn(_) | Tool::Report(_)) => {}
        EventKind::BatchEnded { .. } | EventKind::Task(_) | EventKind::Other => {}
        _ => _ = files.library(),
    }
}

/// `fallback_id` stands for a tool call that has no id of its own.
fn apply(context: &mut Context, event: &Event, fallback_id: &str) -> Result<()> {
    let agent = event.agent_id.as_deref();
    let id_of = |call: &ToolCall| call.id.clone().unwrap_or_else(|| fallback_id.to_owned());
    let is_tool_use = matches!(
        event.kind,
        EventKind::ToolRequested(_) | EventKind::ToolFinished(..) | EventKind::BatchEnded { .. }
    );
    context.session.memory.used_tools |= is_tool_use && agent.is_none();
    match (&event.kind, agent) {
        (EventKind::SessionStarted(cause), None) => lifecycle::started(context, event, *cause),
        (EventKind::SessionEnded { cleared }, None) => lifecycle::ended(context, *cleared),
        (EventKind::Prompt(prompt), None) => prompts::submitted(context, prompt),
        (EventKind::Notifications(all), _) => all.iter().try_for_each(|one| agents::notified(context, one)),
        (EventKind::Command(command), None) => commands::typed(context, event, command),
        (EventKind::ToolRequested(call), _) => match &call.tool {
            Tool::Spawn(spawn) => spawns::requested(context, agent, &id_of(call), spawn),
            _ => tools::requested(context, event, &id_of(call), call),
        },
        (EventKind::ToolFinished(call, result), _) => match &call.tool {
            Tool::Spawn(spawn) => spawns::finished(context, agent, &id_of(call), spawn, result),
            _ => tools::finished(context, event, &id_of(call), call, result),
        },
        // A call that another hook denied gives no other sign of it.
        (EventKind::BatchEnded { tool_use_ids }, _) => tracking::abandon(context, |execution| {
            execution.work.is_none()
                && execution
                    .call
                    .as_ref()
                    .is_some_and(|call| call.launch.is_none() && tool_use_ids.contains(&call.tool_use_id))
        }),
        (EventKind::AgentStarted, Some(id)) => agents::started(context, event, id),
        (EventKind::AgentStopped(stop), Some(id)) => agents::stopped(context, event, id, stop),
        (EventKind::ApiError(error), Some(id)) => agents::failed(context, event, id, error),
        (EventKind::Stopped(stop), None) => stops::stopped(context, event, stop),
        (EventKind::ApiError(error), None) => {
            stops::cut_short(context, &format!("the API failed ({})", gist(&redact(error), 120)))
        }
        (EventKind::Interrupted, None) => stops::cut_short(context, "the user interrupted it"),
        (EventKind::Task(change), _) => context.tx.change_task(context.session.id(), change),
        _ => Ok(()),
    }
}

fn describe(event: &Event) -> &str {
    match &event.kind {
        EventKind::ToolRequested(call) | EventKind::ToolFinished(call, _) => &call.name,
        EventKind::Prompt(prompt) => &prompt.text,
        EventKind::Command(command) => &command.name,
        EventKind::Task(change) => change.subject.as_deref().unwrap_or_default(),
        _ => "",
    }
}
