//! A tool call that has ended, and what it shows of a loop, a task, a run or an agent.

use orchd_proto::event::{CommandOutput, Event, OutputFile, Tool, ToolCall, ToolResult};

use super::written::project_files_written_by;
use crate::engine::context::Context;
use crate::engine::events::{agents, background};
use crate::engine::runs;
use crate::error::Result;
use crate::policy::commands;
use crate::policy::ids::ToolUseId;
use crate::policy::run::shell_calls::{CommandEnd, Exit};

struct FinishedCall<'a> {
    event: &'a Event,
    id: &'a str,
    tool: &'a Tool,
    result: &'a ToolResult,
    output: &'a CommandOutput,
}

/// A command that ran to its end, in the foreground and in the project.
struct FinishedCommand<'a> {
    text: &'a str,
    passed: bool,
}

impl<'a> FinishedCall<'a> {
    fn ran(&self) -> bool {
        matches!(self.result, ToolResult::Ran(_))
    }

    fn foreground_command(&self) -> Option<&'a str> {
        let Tool::Shell { command, in_background: false } = self.tool else { return None };
        match self.result {
            ToolResult::Ran(_) | ToolResult::Failed(_) | ToolResult::NonZeroExit => Some(command.trim()),
            ToolResult::Backgrounded | ToolResult::Interrupted | ToolResult::Denied(_) => None,
        }
    }

    /// A command that fails may have written before it did.
    fn may_have_written(&self) -> bool {
        self.ran() || self.foreground_command().is_some() || matches!(self.result, ToolResult::Backgrounded)
    }

    fn written_files(&self, context: &Context) -> Result<Vec<String>> {
        if !self.may_have_written() {
            return Ok(Vec::new());
        }
        let paths = project_files_written_by(context, self.event, self.tool)?;
        Ok(paths.iter().map(|path| path.display().to_string()).collect())
    }

    /// The same command proves nothing of this project when it runs elsewhere.
    fn is_in_project(&self, context: &Context) -> Result<bool> {
        let Some(cwd) = &self.event.cwd else { return Ok(true) };
        Ok(!context.facts.paths_in_project(cwd, vec!["file".to_owned()])?.is_empty())
    }

    fn command_in_project(&self, context: &Context) -> Result<Option<FinishedCommand<'a>>> {
        let Some(text) = self.foreground_command() else { return Ok(None) };
        if !self.is_in_project(context)? {
            return Ok(None);
        }
        Ok(Some(FinishedCommand { text, passed: self.ran() }))
    }

    /// A command of the main agent that goes on in the background, in the project.
    fn background_command(&self, context: &Context) -> Result<Option<&'a str>> {
        let (Tool::Shell { command, .. }, ToolResult::Backgrounded) = (self.tool, self.result) else {
            return Ok(None);
        };
        if self.event.agent_id.is_some() || !self.is_in_project(context)? {
            return Ok(None);
        }
        Ok(Some(command.trim()))
    }

    fn command_end(&self, context: &Context) -> Result<CommandEnd> {
        let CommandOutput { text, file, exit_code, .. } = self.output;
        let output = match file {
            Some(file) => context.facts.command_output(file)?,
            None => Some(OutputFile { text: text.clone(), is_whole: true, exit_code: None }),
        };
        Ok(CommandEnd { exit: if self.ran() { Exit::Success } else { Exit::Failure(*exit_code) }, output })
    }
}

pub fn finished(
    context: &mut Context,
    event: &Event,
    id: &str,
    call: &ToolCall,
    result: &ToolResult,
) -> Result<()> {
    let call = FinishedCall { event, id, tool: &call.tool, result, output: &call.output };
    follow_loop_condition(context, &call)?;
    match (call.tool, &event.agent_id) {
        (Tool::TaskUpdate(change), _) if call.ran() => context.tx.change_task(context.session.id(), change),
        (Tool::TaskList(tasks), None) if call.ran() => context.tx.replace_tasks(context.session.id(), tasks),
        (_, None) => finish_command_step(context, &call),
        (_, Some(agent_id)) => record_in_work(context, &call, agent_id),
    }
}

/// Keeps track of whether a loop's `--until` command has passed since the last edit.
fn follow_loop_condition(context: &mut Context, call: &FinishedCall) -> Result<()> {
    let Some(mut own_loop) = context.tx.loop_of(context.session.id())? else { return Ok(()) };
    if own_loop.has_ended() || own_loop.goal.until.is_none() {
        return Ok(());
    }
    let may_edit = matches!(call.tool, Tool::Shell { command, .. } if commands::may_edit(command));
    let edited = (may_edit && call.may_have_written()) || !call.written_files(context)?.is_empty();
    let until = own_loop.goal.until.as_deref();
    let (verified, until_call) = match call.command_in_project(context)? {
        Some(command) if until == Some(command.text) => (command.passed, None),
        _ if until == call.background_command(context)? => {
            background::wait_for(context, call.id, call.output);
            (false, Some(ToolUseId::new(call.id)))
        }
        // A command that is still running may have read the files before this edit.
        _ if edited => (false, None),
        _ => return Ok(()),
    };
    if own_loop.verified == verified && own_loop.until_call == until_call {
        return Ok(());
    }
    own_loop.verified = verified;
    own_loop.until_call = until_call;
    context.tx.save_loop(&own_loop)
}

fn finish_command_step(context: &mut Context, call: &FinishedCall) -> Result<()> {
    if !matches!(call.tool, Tool::Shell { .. }) || context.tx.open_run_id_of(context.session.id())?.is_none()
    {
        return Ok(());
    }
    if let Some(command) = call.background_command(context)? {
        if runs::command_backgrounded(context, call.id, command)? {
            background::wait_for(context, call.id, call.output);
        }
        return Ok(());
    }
    let Some(command) = call.command_in_project(context)? else { return Ok(()) };
    runs::command_finished(context, call.id, command.text, |context| call.command_end(context))
}

fn record_in_work(context: &mut Context, call: &FinishedCall, agent_id: &str) -> Result<()> {
    let mut execution = agents::execution_of(context, call.event, agent_id)?;
    let Some(work) = &mut execution.work else { return Ok(()) };
    work.files_changed.extend(call.written_files(context)?);
    match call.result {
        ToolResult::Failed(_) => _ = work.failed_tools.insert(call.id.to_owned()),
        ToolResult::Denied(_) => work.had_a_tool_denied = true,
        ToolResult::Ran(_) | ToolResult::NonZeroExit | ToolResult::Backgrounded | ToolResult::Interrupted => {
            work.had_a_tool_succeed |= matches!(call.tool, Tool::Write { .. } | Tool::Shell { .. });
        }
    }
    if call.foreground_command().is_some_and(commands::is_check)
        && let Some(check) = call.command_in_project(context)?
    {
        work.note_check(call.id, context.now, check.passed);
    }
    // Nothing follows from an agent's tools until it ends.
    if execution.status().is_open() {
        return context.tx.write_execution(&execution);
    }
    context.transaction.save_execution(&execution)
}
