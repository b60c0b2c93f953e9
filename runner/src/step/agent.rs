//! Has a coding agent do a step.

use anyhow::Context;
use orchd_hosts::headless::{AgentLimits, Prompt, Request};
use orchd_proto::pipeline::StepKind;
use orchd_proto::rpc::{Claim, Outcome, Source};

use super::context::StepContext;
use super::dialogue::Dialogue;
use super::host_trial;
use crate::error::StepError;
use crate::host;

/// A slash command gets no brief, which would say this.
const ASK_FOR_STATUS: &str = " Start your final message with the line `STATUS: DONE` if all the work is done, \
    `STATUS: FAILED` if it is not, or `STATUS: BLOCKED` if a person must first clear the way.";
const ABOUT_WAITING: &str = " While a command of yours runs in the background, a short message with no status \
    means that you wait for it. Once you give a status, such commands are stopped.";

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
        session: None,
        instructions,
        model: worker.options.model(claim.model.as_deref(), &worker.settings).map(str::to_owned),
        permissions,
        limits: AgentLimits::default(),
        max_cost_usd: None,
        output_schema: claim.definition.output.clone(),
        command_dir: None,
    }
}

/// Has the agent do the work within its limits, and adds what it used and said to `outcome`.
/// It is an error unless the agent states success.
pub fn ask(context: &StepContext, request: &Request, outcome: &mut Outcome) -> anyhow::Result<()> {
    if let Some(objection) = host_trial::objection(&context.commands)? {
        return Err(StepError::blocked(objection).into());
    }
    let mut request = Request { limits: limits(context.claim)?, ..request.clone() };
    host::allow_checks(&mut request.permissions, &context.worker.settings);
    if let Prompt::SlashCommand(_) = request.prompt {
        request.instructions += ASK_FOR_STATUS;
    }
    request.instructions += ABOUT_WAITING;
    let commands = commands_to_mention(context, &request);
    if !commands.is_empty() {
        request.instructions += "\nYou may check your work with these commands, each exactly as written:\n";
        request.instructions += &commands.join("\n");
    }
    outcome.host = Some(host::DEFAULT_ID.to_owned());
    Dialogue::new(context, &request, outcome).hold()
}

fn limits(claim: &Claim) -> anyhow::Result<AgentLimits> {
    let mut limits = AgentLimits {
        name: claim.definition.agent.clone().unwrap_or_default(),
        step_tools: claim.definition.tools.clone(),
        ..AgentLimits::default()
    };
    if let Some(agent) = &claim.agent {
        limits.fields = orchd_daemon::agent_fields(agent)
            .with_context(|| format!("cannot read the limits of the agent in {}", agent.path))?;
        limits.is_trusted = matches!(agent.source, Source::Project | Source::User);
    }
    Ok(limits)
}

/// The configured checks and the project's test command, as far as the agent can run them.
/// Only the worker knows all of a step's permissions, so a brief leaves them out.
fn commands_to_mention(context: &StepContext, request: &Request) -> Vec<String> {
    let mut commands: Vec<_> =
        context.worker.settings.checks.values().map(|check| check.trim().to_owned()).collect();
    if let Some(tests) = orchd_daemon::test_command(&context.commands.dir)
        && !commands.contains(&tests)
    {
        commands.push(tests);
    }
    commands.retain(|command| host::DEFAULT.allows_command(&request.permissions, &request.limits, command));
    commands.iter().map(|command| format!("- `{command}`")).collect()
}
