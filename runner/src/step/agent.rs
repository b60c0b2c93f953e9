//! Has a coding agent do a step.

use std::collections::BTreeSet;
use std::process::ExitStatus;

use anyhow::bail;
use orchd_hosts::headless::{EndStatus, Event, Invocation, Prompt, RefusedCall, Request};
use orchd_proto::pipeline::StepKind;
use orchd_proto::rpc::{Obstacle, Outcome};

use super::context::StepContext;
use crate::error::StepError;
use crate::host;
use crate::process::Stream;
use crate::text::{one_line, tail};

/// The request for the step as its pipeline words it.
pub fn request(context: &StepContext) -> Request {
    let (worker, claim) = (context.worker, context.claim);
    let state_file = worker.files.state_file();
    let mut permissions = host::permissions(&claim.definition, &worker.settings, Vec::new());
    permissions.readable_files.push(state_file.to_owned());
    let mut instructions = format!(
        "This is step {} of a headless orchd run, so nobody can answer a question. The run's state is in {}.",
        context.step_id,
        state_file.display()
    );
    if let Some(log) = context.failed_attempts_log() {
        instructions += &format!(" An earlier attempt fell short; the end of {} says why.", log.display());
        permissions.readable_files.push(log);
    }
    instructions += &context.run.workplaces.told_to_agent(&claim.worktrees);
    let prompt = if claim.kind == StepKind::SlashCommand {
        Prompt::SlashCommand(claim.input.clone())
    } else {
        Prompt::Text(claim.input.clone())
    };
    Request {
        prompt,
        instructions,
        model: worker.options.model(claim.model.as_deref(), &worker.settings).map(str::to_owned),
        permissions,
        output_schema: claim.definition.output.clone(),
        command_dir: None,
    }
}

/// Runs the host until it answers, and adds what it used and said to `outcome`.
pub fn ask(context: &StepContext, request: &Request, outcome: &mut Outcome) -> anyhow::Result<()> {
    context.commands.retry(|| {
        let mut invocation = host::DEFAULT.invocation(request);
        let exit = run_host(context, &mut invocation, outcome.tokens);

        // A host that was stopped has still used tokens, and may have written files.
        let ending = invocation.reader.ending();
        outcome.tokens += ending.tokens;
        outcome.cost_usd += ending.cost_usd.unwrap_or_default();
        outcome.report = ending.report;
        outcome.output = ending.output;
        outcome.artifacts.extend(context.existing_files(&ending.written_files));

        let HostExit { status, stderr } = exit?;
        match ending.status {
            EndStatus::Answered => Ok(()),
            EndStatus::Refused(calls) => bail!(refusal(&calls)),
            EndStatus::NoAnswer => {
                let program = invocation.command.get_program().display();
                bail!("{program} ended without an answer, with {status}\n{}", stderr.trim())
            }
            EndStatus::TransientFault(message) => bail!(StepError::Transient(message)),
            EndStatus::UsageLimit { message, resets_at } => {
                bail!(StepError::blocked_by(Obstacle::Limit { resets_at }, message))
            }
            EndStatus::SignedOut(message) => bail!(StepError::blocked_by(Obstacle::SignIn, message)),
            EndStatus::Failed(message) => bail!(message),
        }
    })
}

struct HostExit {
    status: ExitStatus,
    /// The end of its standard error.
    stderr: String,
}

/// `earlier_tokens` are those that the attempt used before this invocation.
fn run_host(
    context: &StepContext,
    invocation: &mut Invocation,
    earlier_tokens: u64,
) -> anyhow::Result<HostExit> {
    let Invocation { command, stdin, reader } = invocation;
    let log = &context.commands.log;
    let mut stderr = String::new();
    let status = context.commands.stream(command, stdin, &mut |stream, lines| {
        if stream == Stream::Err {
            log.write(lines);
            stderr = format!("{}{lines}", tail(&stderr, 1000));
            return Ok(());
        }
        for line in lines.lines() {
            for event in reader.read_line(line) {
                match event {
                    Event::Log(text) => log.write(&text),
                    Event::ToolCall(activity) => {
                        context.show_activity(&activity);
                        check_budget(context, earlier_tokens + reader.tokens())?;
                    }
                    Event::Abort(reason) => bail!(reason),
                }
            }
        }
        Ok(())
    })?;
    Ok(HostExit { status, stderr })
}

/// The daemon checks the budget between steps. This stops one step that would run far past it.
fn check_budget(context: &StepContext, attempt_tokens: u64) -> Result<(), StepError> {
    let total = context.claim.run_tokens + attempt_tokens;
    if let Some(cap) = context.run.budget.tokens
        && total >= cap
    {
        return Err(StepError::blocked_by(
            Obstacle::Budget,
            format!("the run has used {total} of its {cap} tokens"),
        ));
    }
    Ok(())
}

fn refusal(calls: &[RefusedCall]) -> StepError {
    let lines: BTreeSet<_> =
        calls.iter().map(|call| one_line(&format!("- {}", call.description), 200)).collect();
    let rules: BTreeSet<_> = calls.iter().flat_map(|call| call.rules.clone()).collect();
    let message = format!(
        "{} refused these calls:\n{}\nIf you trust them, allow them for this run or add them to `runs.allowed_tools`.",
        host::DEFAULT.name(),
        Vec::from_iter(lines).join("\n"),
    );
    StepError::blocked_by(Obstacle::Permission { rules: Vec::from_iter(rules) }, message)
}
