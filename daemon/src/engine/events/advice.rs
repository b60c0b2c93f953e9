//! Tells the main agent, at its own next event, what has happened since its last.

use orchd_proto::event::{Event, EventKind, PromptKind, Tool, ToolResult};
use orchd_proto::profile::Profile;

use crate::engine::context::Context;
use crate::engine::runs;
use crate::error::Result;
use crate::policy::message::message;
use crate::policy::session::Advice;
use crate::policy::text::length;
use crate::policy::{guard, guidance};

/// The limit on the mandate, with all that comes with it.
const AT_SESSION_START: usize = 5_900;

/// How much context the host passes on at this event.
fn room_at(event: &EventKind, host: &Profile) -> usize {
    match event {
        EventKind::SessionStarted(_) => AT_SESSION_START,
        // A spawn may be the very thing that the advice would ask for, and a command says its own piece.
        EventKind::ToolRequested(call) if matches!(call.tool, Tool::Spawn(_)) => 0,
        EventKind::Prompt(prompt) if prompt.kind == PromptKind::OrchdCommand => 0,
        EventKind::ToolFinished(_, ToolResult::Denied(_) | ToolResult::Interrupted) => 0,
        EventKind::Prompt(_)
        | EventKind::Notifications(_)
        | EventKind::ToolRequested(_)
        | EventKind::ToolFinished(..)
        | EventKind::BatchEnded { .. } => host.max_context,
        _ => 0,
    }
}

pub fn deliver(context: &mut Context, event: &Event) -> Result<()> {
    if context.session.is_worker() || !context.facts.settings().orchestration.enabled {
        context.session.memory.outbox.clear();
    }
    let said: usize = context.answer.context.iter().map(|text| length(text) + 2).sum();
    let mut room = room_at(&event.kind, context.facts.host).saturating_sub(said);
    if !context.is_heard || event.agent_id.is_some() || context.answer.refusal.is_some() || room == 0 {
        return Ok(());
    }
    for advice in std::mem::take(&mut context.session.memory.outbox) {
        match words_for(context, &advice)? {
            Some(text) if length(&text) > room => context.session.memory.outbox.push(advice),
            Some(text) => {
                room = room.saturating_sub(length(&text) + 2);
                context.answer.context.push(text);
            }
            None => {}
        }
    }
    Ok(())
}

/// `None` when it no longer applies.
fn words_for(context: &Context, advice: &Advice) -> Result<Option<String>> {
    let view = &context.session.view;
    Ok(match advice {
        Advice::Handoff(id) => {
            let open = context.tx.handoff(id)?.filter(|handoff| handoff.state.is_unsent());
            open.map(|handoff| format!("orchd: {}", handoff.suggestion))
        }
        Advice::Verify(id) => {
            let execution = context.tx.execution(id)?.map(|execution| execution.view());
            execution
                .map(|execution| guard::verification_reminder(&execution.agent, &execution.files_changed))
        }
        Advice::Plan => runs::plan(context)?,
        Advice::Mandate => {
            let catalog = context.facts.catalog()?;
            let agent = view.current_agent.as_ref().and_then(|name| catalog.get(name));
            Some(agent.map_or_else(|| message!("mandate_cleared"), guidance::mandate))
        }
        Advice::Protocol if context.session.memory.forked_at.is_some() => {
            let settings = context.facts.settings();
            Some(guidance::protocol(settings) + &message!("forked", "mode": settings.briefs.mode))
        }
        Advice::Protocol => Some(guidance::protocol(context.facts.settings())),
        Advice::Sprint => Some(message!(if view.sprint { "sprint_on" } else { "sprint_off" })),
    })
}
