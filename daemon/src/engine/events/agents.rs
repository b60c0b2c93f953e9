//! A subagent's own start and end.

use orchd_proto::event::{BackgroundTask, Event, Notification, NotificationStatus, Stop};
use orchd_proto::rpc::{AttemptStatus, ExecutionStatus};
use orchd_proto::settings::BriefMode;

use crate::engine::briefing::{self, Request};
use crate::engine::context::Context;
use crate::engine::tracking;
use crate::error::Result;
use crate::host::transcript;
use crate::policy::execution::{Ending, Execution};
use crate::policy::message::message;
use crate::policy::redact::redact;
use crate::policy::{fence, output, report};

const MAX_SEND_BACKS: u32 = 2;

/// The execution of the agent whose event this is, tied to its call if the host's files tell which.
pub fn execution_of(context: &mut Context, event: &Event, agent_id: &str) -> Result<Execution> {
    let mut execution = tracking::of_agent_or_new(context, agent_id)?;
    let Some(work) = &mut execution.work else { return Ok(execution) };
    if work.agent_type.is_empty() {
        work.agent_type = event.agent_type.clone().unwrap_or_default();
    }
    let transcript = event.transcript.as_ref().filter(|_| !work.link_confirmed);
    let Some(tool_use_id) = transcript.and_then(|transcript| transcript::call_of_agent(transcript, agent_id))
    else {
        return Ok(execution);
    };
    context.tx.save_execution(&execution)?;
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
    tracking::settle(context, &mut execution)?;
    tracking::pair_up(context)?;
    match tracking::of_agent(context, agent_id)? {
        Some(execution) if is_new_work && context.speaks && !execution.is_hidden() => {
            brief_at_start(context, execution, is_first)
        }
        _ => Ok(()),
    }
}

/// Sends what no rewritten prompt can: a whole brief, or the handoffs for an agent that has no new call.
fn brief_at_start(context: &mut Context, mut execution: Execution, is_first: bool) -> Result<()> {
    let (session, files) = (&context.session, context.files);
    let run = execution.step().map(|of_step| context.tx.run(&of_step.run_id)).transpose()?.flatten();
    let request = match execution.call.as_ref().filter(|_| is_first) {
        Some(call) if call.brief_at_start => {
            let step = run
                .as_ref()
                .zip(call.step.as_ref())
                .and_then(|(run, of_step)| Some((run, run.definition.step(&of_step.step)?)));
            Request { step, ..Request::for_call(call, session, files) }
        }
        None if matches!(files.settings().briefs.mode, BriefMode::Repair | BriefMode::Block) => Request {
            with_context: false,
            session: Some(session),
            ..Request::for_task("", execution.role(), &session.start_folder)
        },
        _ => return Ok(()),
    };
    let (text, handoffs) = briefing::for_start(context.tx, files, &request)?;
    let Some(work) = execution.work.as_mut().filter(|_| !text.is_empty()) else { return Ok(()) };
    work.start_context =
        Some(work.start_context.iter().chain([&text]).cloned().collect::<Vec<_>>().join("\n\n"));
    work.start_handoffs.extend(handoffs);
    context.answer.context.push(text);
    tracking::settle(context, &mut execution)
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
    let waits = waits_for_shell || waits_for_a_child(context, agent_id, stop)?;
    let rejection = if waits { None } else { reject_output(context, &execution, &message)? };
    let Some(work) = &mut execution.work else { return Ok(()) };
    work.measure(stop.agent_transcript.as_deref().and_then(transcript::agent_tokens), None);
    match rejection {
        Some(_) => work.send_back(),
        None => {
            work.end(context.now, if waits { Ending::Placeholder(message) } else { Ending::Report(message) })
        }
    }
    context.answer.refusal = rejection;
    tracking::settle(context, &mut execution)?;
    tracking::pair_up(context)
}

fn waits_for_a_child(context: &Context, agent_id: &str, stop: &Stop) -> Result<bool> {
    let is_child = |execution: &Execution| {
        execution.call.as_ref().is_some_and(|call| call.parent.as_deref() == Some(agent_id))
    };
    let Some(background) = &stop.background else {
        let unsettled = context.tx.unsettled_executions(&context.session.lineage)?;
        return Ok(unsettled
            .iter()
            .any(|execution| is_child(execution) && execution.status() == ExecutionStatus::Running));
    };
    for task in background {
        if let BackgroundTask::Subagent(id) = task
            && context.tx.executions_of_agent(id)?.iter().any(is_child)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Why a step's agent is sent back, if its output breaks the schema and it has a try left.
fn reject_output(context: &Context, execution: &Execution, last_message: &str) -> Result<Option<String>> {
    let (Some(of_step), Some(work)) = (execution.step(), &execution.work) else { return Ok(None) };
    let report = work.sent_report().unwrap_or_else(|| last_message.to_owned());
    let has_given_up = matches!(report::verdict(&report), ExecutionStatus::Failed | ExecutionStatus::Blocked);
    if !context.speaks || has_given_up || work.sent_back >= MAX_SEND_BACKS {
        return Ok(None);
    }
    let Some(run) = context.tx.run(&of_step.run_id)? else { return Ok(None) };
    let attempt = run.attempt_of(&of_step.step, &execution.id).map(|attempt| attempt.outcome.status);
    let is_awaited = matches!(attempt, Some(AttemptStatus::Offered | AttemptStatus::Running));
    let schema =
        run.definition.step(&of_step.step).and_then(|step| step.output.as_ref()).filter(|_| is_awaited);
    Ok(schema.and_then(|schema| {
        let fault = output::checked_output(output::output_in(&report), schema).err()?;
        Some(message!("output_rejected", "fault": fence::defuse(&fault), "schema": schema.to_string()))
    }))
}

pub fn failed(context: &mut Context, event: &Event, agent_id: &str, error: &str) -> Result<()> {
    let mut execution = execution_of(context, event, agent_id)?;
    if let Some(work) = &mut execution.work {
        work.end(context.now, Ending::Error(redact(error).into_owned()));
    }
    tracking::settle(context, &mut execution)?;
    tracking::pair_up(context)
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
        NotificationStatus::Completed => work.end_by_hearsay(
            context.now,
            Ending::Report(text(notification.result.as_deref().unwrap_or_default())),
        ),
        NotificationStatus::Failed => {
            work.end_by_hearsay(context.now, Ending::Error(text(&notification.summary)))
        }
        NotificationStatus::Killed if is_open => execution.abandon(context.now, true),
        NotificationStatus::Killed | NotificationStatus::Interim => {}
    }
    tracking::settle(context, &mut execution)?;
    tracking::pair_up(context)
}
