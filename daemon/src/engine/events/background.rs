//! The commands that a run or a loop waits for, once the host has moved them to the background.

use orchd_proto::event::{CommandOutput, Notification, NotificationStatus};

use crate::engine::context::Context;
use crate::engine::runs;
use crate::error::Result;
use crate::policy::ids::ToolUseId;
use crate::policy::run::shell_calls::{CommandEnd, Exit};
use crate::policy::session::AwaitedCommand;

pub fn wait_for(context: &mut Context, call_id: &str, output: &CommandOutput) {
    let Some(task_id) = output.task_id.clone() else { return };
    let awaited = &mut context.session.memory.awaited_commands;
    if !awaited.iter().any(|command| command.task_id == task_id) {
        awaited.push(AwaitedCommand {
            call_id: ToolUseId::new(call_id),
            task_id,
            output_file: output.file.clone(),
        });
    }
}

pub fn notified(context: &mut Context, notification: &Notification) -> Result<()> {
    let awaited = &mut context.session.memory.awaited_commands;
    let Some(position) = awaited.iter().position(|command| command.task_id == notification.task_id) else {
        return Ok(());
    };
    let exit = match (notification.status, notification.exit_code) {
        (NotificationStatus::Interim, _) => return Ok(()),
        (NotificationStatus::Killed, _) => Some(Exit::Stopped),
        (NotificationStatus::Completed | NotificationStatus::Failed, Some(code)) => {
            Some(Exit::with_code(code))
        }
        (NotificationStatus::Failed, None) => Some(Exit::Failure(None)),
        (NotificationStatus::Completed, None) => None,
    };
    let command = awaited.remove(position);
    end(context, &command, exit)
}

/// Ends the commands that the host no longer runs. Its word of them may be on its way, or never come.
pub fn end_all_but(context: &mut Context, task_ids: &[String]) -> Result<()> {
    for command in std::mem::take(&mut context.session.memory.awaited_commands) {
        if task_ids.contains(&command.task_id) {
            context.session.memory.awaited_commands.push(command);
        } else {
            end(context, &command, None)?;
        }
    }
    Ok(())
}

/// Without `exit`, the host's note in the output file decides.
fn end(context: &mut Context, command: &AwaitedCommand, exit: Option<Exit>) -> Result<()> {
    let output = match &command.output_file {
        Some(file) => context.facts.command_output(file)?,
        None => None,
    };
    let noted = output.as_ref().and_then(|output| output.exit_code).map(Exit::with_code);
    let exit = exit.or(noted).unwrap_or(Exit::Stopped);
    if let Some(mut own_loop) = context.tx.loop_of(context.session.id())?
        && own_loop.until_call.as_ref() == Some(&command.call_id)
    {
        own_loop.until_call = None;
        own_loop.verified = exit == Exit::Success;
        context.tx.save_loop(&own_loop)?;
    }
    runs::background_command_ended(context, &command.call_id, CommandEnd { exit, output })
}
