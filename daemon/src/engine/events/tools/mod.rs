//! Tool calls other than spawns, and what they show of agents, runs and loops.

mod command_steps;
mod file_guard;

use std::path::PathBuf;

use orchd_proto::event::{Event, Tool, ToolCall, ToolResult};
use orchd_proto::rpc::Caller;

use super::agents;
use crate::engine::context::Context;
use crate::engine::tracking;
use crate::error::Result;
use crate::policy::continuation::Loop;
use crate::policy::redact::redact;
use crate::policy::{commands, shell};

/// The project's files that a call writes, from the top of their checkout.
fn written_paths(context: &Context, event: &Event, tool: &Tool) -> Vec<PathBuf> {
    let written = match tool {
        Tool::Write { path } => vec![path.clone()],
        Tool::Shell { command, .. } => shell::written_paths(command),
        _ => Vec::new(),
    };
    let cwd = event.cwd.as_ref().unwrap_or(&context.session.view.cwd);
    written.iter().filter_map(|path| context.files.project.place.path_within(cwd, path)).collect()
}

pub fn requested(context: &mut Context, event: &Event, id: &str, call: &ToolCall) -> Result<()> {
    match (&call.tool, event.agent_id.as_deref()) {
        (Tool::Orchd, agent_id) => {
            let execution =
                agent_id.map(|agent_id| tracking::of_agent(context, agent_id)).transpose()?.flatten();
            let role = execution.as_ref().map(|execution| execution.role()).filter(|role| !role.is_empty());
            let name = agent_id
                .map_or("orchestrator", |_| role.or(event.agent_type.as_deref()).unwrap_or("subagent"));
            let (session_id, cwd) = (context.session.id().to_owned(), context.session.start_folder.clone());
            context.tx.add_caller(
                id,
                &Caller { session_id, cwd, agent_id: event.agent_id.clone(), name: name.to_owned() },
            )
        }
        (Tool::Report(report), Some(agent_id)) => {
            let mut execution = agents::execution_of(context, event, agent_id)?;
            if let Some(work) = &mut execution.work {
                work.send_report(id, redact(report).into_owned());
            }
            tracking::settle(context, &mut execution)
        }
        (Tool::Message { to }, _) => {
            let by_name = || context.tx.execution_named(context.session.id(), to);
            let Some(mut execution) =
                tracking::of_agent(context, to)?.map_or_else(by_name, |found| Ok(Some(found)))?
            else {
                return Ok(());
            };
            if let Some(work) = &mut execution.work {
                work.receive_message(id);
            }
            context.tx.save_execution(&execution)
        }
        (Tool::Shell { command, .. }, None) if command_steps::requested(context, id, command)? => Ok(()),
        (Tool::Write { .. } | Tool::Shell { .. }, None) => file_guard::check(context, event, id, call),
        _ => Ok(()),
    }
}

pub fn finished(
    context: &mut Context,
    event: &Event,
    id: &str,
    call: &ToolCall,
    result: &ToolResult,
) -> Result<()> {
    let ran = matches!(result, ToolResult::Ran(_));
    // A command that ran to its end in the foreground, and whether it succeeded.
    let command = match (&call.tool, result) {
        (
            Tool::Shell { command, in_background: false },
            ToolResult::Ran(_) | ToolResult::Failed(_) | ToolResult::NonZeroExit,
        ) => Some((command.trim(), ran)),
        _ => None,
    };
    // A command that fails may have written before it did.
    let may_have_written = ran || command.is_some() || matches!(result, ToolResult::Backgrounded);
    let watching_loop = context
        .tx
        .loop_of(context.session.id())?
        .filter(|state| !state.has_ended() && state.view.until.is_some());
    let matters = may_have_written && (event.agent_id.is_some() || watching_loop.is_some());
    let written = if matters { written_paths(context, event, &call.tool) } else { Vec::new() };

    // The same command proves nothing of this project when it runs elsewhere.
    let is_in_project = || {
        event.cwd.as_ref().is_none_or(|cwd| context.files.project.place.path_within(cwd, "file").is_some())
    };
    let command = command.filter(|_| is_in_project());

    if let Some(state) = watching_loop {
        let may_edit = matches!(&call.tool, Tool::Shell { command, .. } if may_have_written && commands::may_edit(command));
        follow_until(context, state, may_edit || !written.is_empty(), command)?;
    }
    match (&call.tool, &event.agent_id) {
        (Tool::TaskUpdate(change), _) if ran => context.tx.change_task(context.session.id(), change),
        (Tool::TaskList(tasks), None) if ran => context.tx.replace_tasks(context.session.id(), tasks),
        (_, None) => {
            command.map_or(Ok(()), |(command, _)| command_steps::finished(context, id, command, result))
        }
        (_, Some(agent_id)) => {
            let mut execution = agents::execution_of(context, event, agent_id)?;
            let Some(work) = &mut execution.work else { return Ok(()) };
            work.files_changed.extend(written.iter().map(|path| path.display().to_string()));
            match result {
                ToolResult::Failed(_) => _ = work.failed_tools.insert(id.to_owned()),
                ToolResult::Denied(_) => work.had_a_tool_denied = true,
                _ => work.had_a_tool_succeed |= matches!(call.tool, Tool::Write { .. } | Tool::Shell { .. }),
            }
            if let Some((_, passed)) = command.filter(|(command, _)| commands::is_check(command)) {
                work.note_check(id, context.now, passed);
            }
            // Nothing follows from an agent's tools until it ends.
            match execution.status().is_open() {
                true => context.tx.save_execution(&execution),
                false => tracking::settle(context, &mut execution),
            }
        }
    }
}

fn follow_until(
    context: &Context,
    mut state: Loop,
    edited: bool,
    command: Option<(&str, bool)>,
) -> Result<()> {
    let result =
        command.filter(|(command, _)| state.view.until.as_deref() == Some(command)).map(|(_, passed)| passed);
    let verified = result.unwrap_or(state.verified && !edited);
    if std::mem::replace(&mut state.verified, verified) == verified {
        Ok(())
    } else {
        context.tx.save_loop(&state)
    }
}
