//! Applies one hook event.

mod advice;
mod agents;
mod background;
mod commands;
mod lifecycle;
mod prompts;
mod spawns;
mod stops;
mod tools;

use orchd_proto::envelope::Envelope;
use orchd_proto::event::{Event, EventKind, Tool, ToolCall, ToolResult};

pub use lifecycle::ended as session_ended;
pub use tools::paths_written_by;

use super::context::Context;
use super::{passing, tracking};
use crate::error::Result;
use crate::policy::redact::redact;
use crate::policy::text::gist;

/// Applies an event to its session, and leaves the answer in the context.
pub fn handle(context: &mut Context, envelope: &Envelope, event: &Event, shows_notices: bool) -> Result<()> {
    context.verbatim_reports = reports_with_secrets(&event.kind);
    lifecycle::note_event(context, envelope, event)?;
    apply(context, event, &envelope.id)?;
    // Settling may leave advice, which can go out with this very answer.
    tracking::settle(context)?;
    advice::deliver(context, event)?;
    if shows_notices {
        lifecycle::show_settings_problems(context)?;
    }
    let answer = &context.answer;
    let mut injected: usize = answer.context.iter().map(String::len).sum();
    // A refused slash command is shown to the user alone.
    if !matches!(event.kind, EventKind::Command(_)) {
        injected += answer.refusal.as_ref().map_or(0, String::len);
    }
    context.count_injection(injected)?;
    if !context.transaction.has_announced() {
        context.announce(describe(event));
    }
    Ok(())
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
    if matches!(event.kind, EventKind::BatchEnded { .. }) {
        passing::batch_ended(context, agent)?;
        if let Some(agent_id) = agent {
            agents::batch_ended(context, agent_id)?;
        }
    }
    match (&event.kind, agent) {
        (EventKind::SessionStarted(cause), None) => lifecycle::started(context, event, *cause),
        (EventKind::SessionEnded { cleared }, None) => lifecycle::ended(context, *cleared),
        (EventKind::Prompt(prompt), None) => prompts::submitted(context, prompt),
        (EventKind::Notifications(all), _) => all.iter().try_for_each(|one| {
            background::notified(context, one)?;
            agents::notified(context, one)
        }),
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
        // Only the main agent has these.
        (
            EventKind::SessionStarted(_)
            | EventKind::SessionEnded { .. }
            | EventKind::Prompt(_)
            | EventKind::Command(_)
            | EventKind::Stopped(_)
            | EventKind::Interrupted,
            Some(_),
        ) => Ok(()),
        (EventKind::AgentStarted | EventKind::AgentStopped(_), None) | (EventKind::Other, _) => Ok(()),
    }
}

fn reports_with_secrets(event: &EventKind) -> Vec<String> {
    let mut reports = Vec::new();
    if let EventKind::AgentStopped(stop) = event {
        reports.push(&stop.message);
    } else if let EventKind::ToolRequested(ToolCall { tool: Tool::Report(report), .. }) = event {
        reports.push(report);
    } else if let EventKind::ToolFinished(_, ToolResult::Ran(response)) = event {
        reports.extend(&response.report);
    } else if let EventKind::Notifications(all) = event {
        reports.extend(all.iter().flat_map(|one| &one.result));
    }
    reports.into_iter().filter(|report| redact(report) != report.as_str()).cloned().collect()
}

fn describe(event: &Event) -> &str {
    match &event.kind {
        EventKind::ToolRequested(call) | EventKind::ToolFinished(call, _) => &call.name,
        EventKind::Prompt(prompt) => &prompt.text,
        EventKind::Command(command) => &command.name,
        EventKind::Task(change) => change.subject.as_deref().unwrap_or_default(),
        EventKind::SessionStarted(_)
        | EventKind::SessionEnded { .. }
        | EventKind::Notifications(_)
        | EventKind::BatchEnded { .. }
        | EventKind::AgentStarted
        | EventKind::AgentStopped(_)
        | EventKind::Stopped(_)
        | EventKind::ApiError(_)
        | EventKind::Interrupted
        | EventKind::Other => "",
    }
}
