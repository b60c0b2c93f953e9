//! The user's slash commands. They are the only events that start work.

mod loops;

use orchd_proto::event::{Command, Event};

use crate::engine::context::Context;
use crate::engine::lookup::known_agent;
use crate::engine::loops::cancel as cancel_loop;
use crate::engine::reply::{Reply, usage};
use crate::engine::runs;
use crate::error::{Error, Result};
use crate::policy::handoff::how_to_spawn;
use crate::policy::message::message;

pub fn typed(context: &mut Context, event: &Event, command: &Command) -> Result<()> {
    let Some(verb) = &command.orchd_verb else { return Ok(()) };
    let (tx, arguments) = (context.tx, command.arguments.trim());
    let reply = match verb.as_str() {
        "cancel" => cancel(context, arguments),
        _ if !context.facts.settings().orchestration.enabled => {
            Err(Error::Conflict("it is disabled by `orchestration.enabled` in the settings".into()))
        }
        // A replay may stop work, but nobody would hear of what it started.
        _ if !context.is_heard => return Ok(()),
        "spawn" => spawn(context, arguments),
        "sprint" => sprint(context, arguments),
        "agent" => agent(context, arguments),
        "status" => status(context),
        "run" => tx.all_or_nothing(|| runs::run_command(context, arguments)),
        "reject" => runs::reject_command(context, arguments),
        "approve" => runs::approve_command(context, arguments),
        "loop" => loops::start(context, event, arguments),
        _ => return Ok(()),
    };
    match reply {
        Ok(Reply::ToModel(text)) => context.answer.context.push(text),
        Ok(Reply::ToUser(text)) => context.answer.refusal = Some(text),
        Err(error @ Error::Storage(_)) => return Err(error),
        Err(refusal) => context.answer.refusal = Some(format!("orchd: {refusal}")),
    }
    Ok(())
}

fn spawn(context: &Context, task: &str) -> Result<Reply> {
    if task.is_empty() {
        return Err(usage("/orch:spawn TASK"));
    }
    let catalog = context.facts.catalog()?;
    let agent = catalog.choose(task, context.session.view.current_agent.as_deref());
    Ok(Reply::ToModel(message!("spawn_command", "agent": how_to_spawn(&agent.name, catalog))))
}

fn sprint(context: &mut Context, switch: &str) -> Result<Reply> {
    match switch.to_lowercase().as_str() {
        "on" => context.session.switch_sprint(true),
        "off" => context.session.switch_sprint(false),
        "" => {}
        _ => return Err(usage("/orch:sprint on|off")),
    }
    Ok(Reply::ToUser(format!(
        "orchd: sprint mode is {}.",
        if context.session.view.sprint { "on" } else { "off" }
    )))
}

fn agent(context: &mut Context, name: &str) -> Result<Reply> {
    match name.to_lowercase().as_str() {
        "" => {}
        "off" | "none" => context.session.switch_agent(None),
        _ => context.session.switch_agent(Some(known_agent(context.facts.catalog()?, name)?)),
    }
    let current = context.session.view.current_agent.as_ref();
    Ok(Reply::ToUser(current.map_or_else(
        || "orchd: there is no current agent.".to_owned(),
        |name| format!("orchd: the current agent is {name}."),
    )))
}

/// With no argument, it cancels both the conversation's loop and its run.
fn cancel(context: &Context, run_id: &str) -> Result<Reply> {
    let mut lines = Vec::new();
    if run_id.is_empty() {
        let cancelled = cancel_loop(context.transaction, context.session.id(), context.is_heard)?;
        lines.extend(cancelled.map(|own_loop| own_loop.describe()));
    }
    lines.extend(runs::cancel_command(context, run_id)?);
    if lines.is_empty() {
        return Err(Error::NotFound("this conversation has no run or loop to cancel".into()));
    }
    Ok(Reply::ToUser(lines.join("\n")))
}

fn status(context: &Context) -> Result<Reply> {
    let (tx, session) = (context.tx, &context.session);
    let mut lines = runs::status_lines(context)?;
    lines.extend(tx.loop_of(session.id())?.map(|own_loop| own_loop.describe()));
    if lines.is_empty() {
        lines.push("orchd: this conversation has no run or loop.".to_owned());
    }
    let unsettled = tx.unsettled_executions(&session.lineage)?;
    let at_work: Vec<_> = unsettled
        .iter()
        .filter(|execution| !execution.is_hidden())
        .map(|execution| execution.role())
        .collect();
    let waiting: Vec<_> =
        tx.pending_handoffs(session.id())?.into_iter().map(|(_, recipient)| recipient).collect();
    let facts = [
        ("Agents at work", at_work.join(", ")),
        ("Handoffs wait for", waiting.join(", ")),
        ("Current agent", session.view.current_agent.clone().unwrap_or_default()),
        ("Sprint mode", if session.view.sprint { "on" } else { "" }.to_owned()),
    ];
    lines.extend(
        facts
            .into_iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(label, value)| format!("{label}: {value}")),
    );
    Ok(Reply::ToUser(lines.join("\n")))
}
