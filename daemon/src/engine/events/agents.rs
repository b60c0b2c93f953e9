//! A subagent's own start and end.

use orchd_proto::event::{BackgroundTask, Event, Notification, NotificationStatus, Stop};
use orchd_proto::rpc::ExecutionStatus;
use orchd_proto::settings::BriefMode;

use crate::engine::briefing::{self, Request};
use crate::engine::context::Context;
use crate::engine::{runs, tracking};
use crate::error::Result;

use crate::policy::execution::{Call, Ending, Execution};

use crate::policy::redact::redact;
use crate::policy::report;

/// The execution of the agent whose event this is, tied to its call if the host's files tell which.
pub fn execution_of(context: &mut Context, event: &Event, agent_id: &str) -> Result<Execution> {
    let mut execution = tracking::of_agent_or_new(context, agent_id)?;
    let Some(work) = &mut execution.work else { return Ok(execution) };
    if work.agent_type.is_empty() {
        work.agent_type = event.agent_type.clone().unwrap_or_default();
    }
    if work.link_confirmed {
        return Ok(execution);
    }
    let Some(transcript) = &event.transcript else { return Ok(execution) };
    let Some(tool_use_id) = context.facts.call_of_agent(transcript, agent_id)? else { return Ok(execution) };
    context.tx.write_execution(&execution)?;
    let Some(mut caller) = context.tx.execution_of_call(&execution.lineage, &tool_use_id)? else {
        return Ok(execution);
    };
    tracking::link(context, &mut caller, agent_id).map(|()| caller)
}

pub fn started(context: &mut Context, event: &Event, agent_id: &str) -> Result<()> {
    let mut execution = execution_of(context, event, agent_id)?;
    let Some(work) = &mut execution.work else { return Ok(()) };
    let (is_first, is_new_work) = (!work.started, work.start());
    execution.unmatched |= is_first && execution.call.is_none();
    context.transaction.save_execution(&execution)?;
    // Its brief depends on the call that it is paired with.
    tracking::settle(context)?;
    match tracking::of_agent(context, agent_id)? {
        Some(execution) if is_new_work && context.is_heard && !execution.is_hidden() => {
            brief_at_start(context, execution, is_first)
        }
        _ => Ok(()),
    }
}

/// Sends what no rewritten prompt can: a whole brief, or the handoffs for an agent that has no new call.
fn brief_at_start(context: &mut Context, mut execution: Execution, is_first: bool) -> Result<()> {
    let (session, facts) = (&context.session, context.facts);
    let step = runs::step_brief(context.tx, &execution)?;
    let request = match &execution.call {
        Some(call) if is_first && call.brief_at_start => {
            Request { step: step.as_ref(), ..Request::for_call(call, session, facts)? }
        }
        Some(_) if is_first => return Ok(()),
        _ if matches!(facts.settings().briefs.mode, BriefMode::Repair | BriefMode::Block) => Request {
            with_context: false,
            session: Some(session),
            ..Request::for_task("", execution.role(), &session.start_folder)
        },
        _ => return Ok(()),
    };
    let (text, handoffs) = briefing::for_start(context.transaction, facts, &request)?;
    let Some(work) = execution.work.as_mut().filter(|_| !text.is_empty()) else { return Ok(()) };
    work.start_context =
        Some(work.start_context.iter().chain([&text]).cloned().collect::<Vec<_>>().join("\n\n"));
    work.start_handoffs.extend(handoffs);
    context.answer.context.push(text);
    context.transaction.save_execution(&execution)
}

pub fn stopped(context: &mut Context, event: &Event, agent_id: &str, stop: &Stop) -> Result<()> {
    // Compaction stops agents that never started.
    if event.agent_type.is_none() && tracking::of_agent(context, agent_id)?.is_none() {
        return Ok(());
    }
    let mut execution = execution_of(context, event, agent_id)?;
    let message = redact(&stop.message).into_owned();
    // A test run and a dev server look alike, so only its words tell whether it waits for a command.
    let waits_for_shell = stop.background.iter().flatten().any(|task| *task == BackgroundTask::Shell)
        && report::speaks_of_waiting(&message);
    // A child that ended during this reply is off the list, and the host will wake its parent at once.
    let will_be_woken = execution.work.as_ref().is_some_and(|work| work.has_unheard_child)
        && report::may_be_interim(&message);
    let is_held_by_host = will_be_woken || waits_for_a_child(context, agent_id, stop)?;
    let waits = waits_for_shell || is_held_by_host;
    let rejection = if waits { None } else { runs::reject_output(context, &execution, &message)? };
    let Some(work) = &mut execution.work else { return Ok(()) };
    if let Some(transcript) = &stop.agent_transcript {
        work.measure(context.facts.agent_tokens(transcript)?, None);
    }
    match rejection {
        Some(_) => work.send_back(),
        None => {
            work.end(context.now, if waits { Ending::Placeholder(message) } else { Ending::Report(message) })
        }
    }
    // The host tells the parent of a child that waits only for a command as if it had ended.
    if rejection.is_none() && !is_held_by_host {
        note_end_with_parent(context, &execution)?;
    }
    context.answer.refusal = rejection;
    context.transaction.save_execution(&execution)
}

fn waits_for_a_child(context: &Context, agent_id: &str, stop: &Stop) -> Result<bool> {
    let Some(background) = &stop.background else {
        let unsettled = context.tx.unsettled_executions(&context.session.lineage)?;
        return Ok(unsettled.iter().any(|child| parent_of(child) == Some(agent_id) && child.is_at_work()));
    };
    // A child that waits in turn is off the list, but the agent that it waits for is on it.
    for task in background {
        if let BackgroundTask::Subagent(id) = task
            && agents_held_by(context, id)?.iter().any(|held| held == agent_id)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

fn parent_of(execution: &Execution) -> Option<&str> {
    execution.call.as_ref()?.parent.as_deref()
}

/// The ids of the agents that the host holds while this one works: its parent, and the parent of each of those
/// that waits. An agent that failed or was stopped holds nobody, even if its child goes on.
fn agents_held_by(context: &Context, agent_id: &str) -> Result<Vec<String>> {
    let mut held = Vec::new();
    let mut holders = context.tx.executions_of_agent(agent_id)?;
    while let Some(holder) = holders.pop() {
        let Some(parent) = parent_of(&holder).map(str::to_owned) else { continue };
        if !held.contains(&parent) {
            let executions = context.tx.executions_of_agent(&parent)?;
            holders.extend(executions.into_iter().filter(|it| it.status() == ExecutionStatus::Waiting));
            held.push(parent);
        }
    }
    Ok(held)
}

/// Notes the end of a child in the background with its parent, if that is in the middle of a reply.
fn note_end_with_parent(context: &Context, child: &Execution) -> Result<()> {
    let is_in_background = |call: &&Call| call.launch.as_ref().is_some_and(|launch| launch.in_background);
    match child.call.as_ref().filter(is_in_background).and_then(|call| call.parent.as_ref()) {
        Some(parent_id) => set_unheard_child(context, parent_id, true),
        None => Ok(()),
    }
}

/// With the results of its tools, an agent hears of the children that have ended.
pub fn batch_ended(context: &Context, agent_id: &str) -> Result<()> {
    set_unheard_child(context, agent_id, false)
}

fn set_unheard_child(context: &Context, agent_id: &str, is_unheard: bool) -> Result<()> {
    let Some(mut execution) = tracking::of_agent(context, agent_id)? else { return Ok(()) };
    let is_running = execution.status() == ExecutionStatus::Running;
    match &mut execution.work {
        Some(work) if is_running && work.has_unheard_child != is_unheard => {
            work.has_unheard_child = is_unheard
        }
        Some(_) | None => return Ok(()),
    }
    context.tx.write_execution(&execution)
}

pub fn failed(context: &mut Context, event: &Event, agent_id: &str, error: &str) -> Result<()> {
    let mut execution = execution_of(context, event, agent_id)?;
    if let Some(work) = &mut execution.work {
        work.end(context.now, Ending::Error(redact(error).into_owned()));
    }
    note_end_with_parent(context, &execution)?;
    context.transaction.save_execution(&execution)
}

/// The host's word to the main agent that a background task has ended.
pub fn notified(context: &mut Context, notification: &Notification) -> Result<()> {
    let agent_id = &notification.task_id;
    let caller = notification
        .tool_use_id
        .as_ref()
        .map(|id| context.tx.execution_of_call(&context.session.lineage, id));
    let mut execution = match (tracking::of_agent(context, agent_id)?, caller.transpose()?.flatten()) {
        (Some(execution), _) if execution.work.as_ref().is_some_and(|work| work.link_confirmed) => execution,
        (_, Some(mut caller)) => tracking::link(context, &mut caller, agent_id).map(|()| caller)?,
        (Some(execution), None) => execution,
        // A shell or a workflow.
        (None, None) => return Ok(()),
    };
    let is_open = execution.status().is_open();
    let Some(work) = &mut execution.work else { return Ok(()) };
    work.measure(notification.tokens, notification.duration_ms);
    let text = |text: &str| redact(text).into_owned();
    match notification.status {
        NotificationStatus::Completed => work.end_as_parent_reports(
            context.now,
            Ending::Report(text(notification.result.as_deref().unwrap_or_default())),
        ),
        NotificationStatus::Failed => {
            work.end_as_parent_reports(context.now, Ending::Error(text(&notification.summary)))
        }
        NotificationStatus::Killed if is_open => execution.abandon(context.now, true),
        NotificationStatus::Killed | NotificationStatus::Interim => {}
    }
    context.transaction.save_execution(&execution)
}
