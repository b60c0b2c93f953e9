//! Tool calls other than spawns, and what they show of agents, runs and loops.

mod file_guard;
mod result;
mod written;

use orchd_proto::event::{Event, Tool, ToolCall};
use orchd_proto::rpc::Caller;
pub use result::finished;
pub use written::paths_written_by;

use super::agents;
use crate::engine::context::Context;
use crate::engine::{runs, tracking};
use crate::error::Result;
use crate::policy::redact::redact;

pub fn requested(context: &mut Context, event: &Event, id: &str, call: &ToolCall) -> Result<()> {
    match (&call.tool, event.agent_id.as_deref()) {
        (Tool::Orchd, agent_id) => {
            let execution =
                agent_id.map(|agent_id| tracking::of_agent(context, agent_id)).transpose()?.flatten();
            let role = execution.as_ref().map(|execution| execution.role()).filter(|role| !role.is_empty());
            let name = agent_id
                .map_or("orchestrator", |_| role.or(event.agent_type.as_deref()).unwrap_or("subagent"));
            let (session_id, cwd) = (context.session.id().to_string(), context.session.start_folder.clone());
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
            context.transaction.save_execution(&execution)
        }
        (Tool::Message { to, text }, _) => {
            let by_name = || context.tx.execution_named(context.session.id(), to);
            let Some(mut execution) =
                tracking::of_agent(context, to)?.map_or_else(by_name, |found| Ok(Some(found)))?
            else {
                return Ok(());
            };
            if let Some(work) = &mut execution.work {
                work.receive_message(id, context.now, &redact(text));
            }
            context.tx.write_execution(&execution)
        }
        (Tool::Shell { command, .. }, None) if runs::command_requested(context, id, command)? => Ok(()),
        (Tool::Write { .. } | Tool::Shell { .. }, None) => file_guard::check(context, event, id, call),
        _ => Ok(()),
    }
}
