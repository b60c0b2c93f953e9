//! Has a coding agent do a step.

use std::path::PathBuf;
use std::process::Command;

use anyhow::ensure;
use orchd_hosts::headless::{AgentLimits, Permissions, Prompt, Request};
use orchd_hosts::headless_host;
use orchd_proto::pipeline::StepKind;
use orchd_proto::rpc::Outcome;

use super::context::StepContext;
use super::dialogue::Dialogue;
pub use super::dialogue::FollowUp;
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
    if context.follows_another_host() {
        instructions +=
            " Another agent began this step and was cut short, so look at what the files hold already.";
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
        model: context
            .run
            .models
            .of(&claim.definition, claim.model.as_deref(), claim.host)
            .map(str::to_owned),
        permissions,
        limits: AgentLimits::default(),
        max_cost_usd: None,
        output_schema: claim.definition.output.clone(),
        command_dir: None,
        survey: String::new(),
    }
}

/// Has the agent do the work within its limits, and adds what it used and said to `outcome`.
/// It is an error unless the agent states success.
pub fn ask(context: &StepContext, request: &Request, outcome: &mut Outcome) -> anyhow::Result<()> {
    ask_and_follow_up(context, request, None, outcome)
}

/// As `ask`, with at most one more question in the same session.
pub fn ask_and_follow_up(
    context: &StepContext,
    request: &Request,
    follow_up: Option<FollowUp>,
    outcome: &mut Outcome,
) -> anyhow::Result<()> {
    let (claim, abilities) = (context.claim, context.host().abilities());
    outcome.cost_unknown = !abilities.counts_dollars;
    if let Some(objection) = host_trial::objection(claim.host, &context.commands)? {
        return Err(StepError::blocked(objection).into());
    }
    let limits = host::limits(&claim.definition, claim.agent.as_ref())?;
    // The agent's file may have changed since the run was checked.
    if let Some((_, objection)) = context.host().objection(&claim.definition, &limits) {
        return Err(StepError::blocked(objection).into());
    }
    let mut request = Request { survey: survey(context, &limits)?, limits, ..request.clone() };
    request.permissions.git_folders = git_folders(context, &request)?;
    host::allow_checks(&mut request.permissions, &context.worker.settings);
    if let Prompt::SlashCommand(_) = request.prompt {
        request.instructions += ASK_FOR_STATUS;
        if !claim.notes.is_empty() {
            request.instructions += &format!("\n\nThe run's shared notes:\n{}\n\n", claim.notes);
        }
    }
    if abilities.waits_for_commands {
        request.instructions += ABOUT_WAITING;
    }
    let commands = commands_to_mention(context, &request);
    if !commands.is_empty() {
        request.instructions += "\nYou may check your work with these commands, each exactly as written:\n";
        request.instructions += &commands.join("\n");
    }
    if claim.definition.host.is_none() && claim.host != context.worker.settings.host {
        let (usual, name) = (headless_host(context.worker.settings.host).name(), context.host().name());
        context
            .worker
            .reporter
            .notice(&format!("{}: on {name}, since {usual} is at a usage limit", context.step_id));
    }
    outcome.host = Some(claim.host.to_string());
    Dialogue::new(context, &request, outcome).hold(follow_up)
}

/// Git's own folders, if the step's rules allow a commit and its host takes no such rule.
/// A built-in step gets none, since strangers' words reach it and orchd commits for it anyway.
fn git_folders(context: &StepContext, request: &Request) -> anyhow::Result<Vec<PathBuf>> {
    let by_rules = Permissions { sandbox: false, ..request.permissions.clone() };
    if context.host().abilities().takes_permission_rules
        || context.claim.definition.uses.is_some()
        || !host::DEFAULT.allows_command(&by_rules, &request.limits, "git commit -m")
    {
        return Ok(Vec::new());
    }
    let mut command = Command::new("git");
    command.args(["rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir"]);
    let found = context.commands.capture(&mut command)?;
    let mut folders: Vec<_> = found.stdout.lines().map(PathBuf::from).filter(|path| path.is_dir()).collect();
    folders.dedup();
    Ok(folders)
}

fn survey(context: &StepContext, limits: &AgentLimits) -> anyhow::Result<String> {
    let Some(mut command) = context.host().survey(limits) else { return Ok(String::new()) };
    let ended = context.commands.capture(&mut command)?;
    let name = context.host().name();
    ensure!(ended.status.success(), "cannot find out which tools {name} has: {}", ended.stderr.trim());
    Ok(ended.stdout)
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
    commands.retain(|command| context.host().allows_command(&request.permissions, &request.limits, command));
    commands.iter().map(|command| format!("- `{command}`")).collect()
}
