//! `issue.pr`: pushes the branch, and sees that it has exactly one pull request.

use anyhow::{Context, bail, ensure};
use orchd_hosts::headless::Prompt;
use orchd_proto::rpc::{AttemptStatus, Outcome};
use serde_json::{Value, json};

use super::outputs::step_of;
use super::step::{IssueStep, Phase};
use super::ticket::Ticket;
use super::{build, prose, slash};
use crate::error::StepError;
use crate::github::{GitHub, Pull, clipped};
use crate::process::CommandRunner;
use crate::workflow::Fields;

const TO_DRAFT: &str = "mutation($id: ID!) {
  convertPullRequestToDraft(input: {pullRequestId: $id}) { clientMutationId }
}";

pub fn perform(step: &IssueStep, outcome: &mut Outcome) -> anyhow::Result<Value> {
    let pull = find_or_open(step, outcome)?;
    let output = accept(&pull)?;
    // In a later round, the pull request is as people have made it since.
    let mut attempts = step_of(step.run, Phase::PullRequest).into_iter().flat_map(|own| &own.attempts);
    let was_opened_before = attempts.any(|attempt| attempt.outcome.status == AttemptStatus::Completed);
    if !was_opened_before && pull.merged_at.is_none() {
        apply_choices(step, &pull)?;
    }
    Ok(output)
}

/// A project's own command knows nothing of `--base` and `--draft`.
fn apply_choices(step: &IssueStep, pull: &Pull) -> anyhow::Result<()> {
    let (github, ticket) = (step.github(), step.ticket);
    let default_branch = pull.base.repo.as_ref().and_then(|repository| repository.default_branch.as_ref());
    // Any base but the default is the command's own choice.
    if pull.base.branch != ticket.base_branch && Some(&pull.base.branch) == default_branch {
        let path = format!("repos/{}/pulls/{}", ticket.repository, pull.number);
        github.patch(&path, &json!({"base": ticket.base_branch}))?;
    }
    if is_draft(&step.run.vars)? && !pull.draft {
        github.graphql(TO_DRAFT, &json!({"id": pull.node_id}))?;
    }
    Ok(())
}

fn find_or_open(step: &IssueStep, outcome: &mut Outcome) -> anyhow::Result<Pull> {
    let (commands, ticket) = (step.commands, step.ticket);
    step.push()?;
    // An earlier attempt may have opened it, whether or not it lived to say so.
    if let Some(pull) = of_branch(commands, ticket)? {
        outcome.report = format!("The branch is pushed to its pull request, {}.", pull.html_url);
        return Ok(pull);
    }
    let prompt = slash::ask(step, &step.issue_argument(), outcome)?;

    let said = outcome.output.clone().unwrap_or_default();
    let in_output = said["pr_url"].as_str().into_iter().flat_map(prose::pull_numbers);
    for number in
        said["pr_number"].as_u64().into_iter().chain(in_output).chain(prose::pull_numbers(&outcome.report))
    {
        // The text may as well mention somebody else's.
        if let Some(pull) = numbered(commands, ticket, number)?.filter(|pull| is_ours(pull, ticket)) {
            return Ok(pull);
        }
    }
    commands.retry(|| match of_branch(commands, ticket)? {
        Some(pull) => Ok(pull),
        // A project's own command opens the pull request itself.
        None if matches!(prompt, Prompt::SlashCommand(_)) => {
            let message =
                format!("{} has no pull request. Open one, and give its number.", ticket.branch_name);
            bail!(StepError::blocked_by(Phase::PullRequest.by_hand(), message))
        }
        None => {
            let request = opening_request(ticket, &said, outcome, is_draft(&step.run.vars)?);
            step.github().post(&format!("repos/{}/pulls", ticket.repository), &request)
        }
    })
}

pub fn by_hand(commands: &CommandRunner, ticket: &Ticket, given: &Value) -> anyhow::Result<Value> {
    let in_url = given["pr_url"].as_str().and_then(|url| prose::pull_numbers(url).next());
    let pull = match given["pr_number"].as_u64().or(in_url) {
        Some(number) => numbered(commands, ticket, number)?,
        None => of_branch(commands, ticket)?,
    };
    let pull = pull.filter(|pull| pull.head.branch == ticket.branch_name);
    accept(&pull.with_context(|| format!("name a pull request of the branch {}", ticket.branch_name))?)
}

pub fn numbered(commands: &CommandRunner, ticket: &Ticket, number: u64) -> anyhow::Result<Option<Pull>> {
    GitHub::new(commands, &ticket.github_host).find(&format!("repos/{}/pulls/{number}", ticket.repository))
}

/// The run's pull request. One that is open wins over one that somebody closed.
pub fn of_branch(commands: &CommandRunner, ticket: &Ticket) -> anyhow::Result<Option<Pull>> {
    let github = GitHub::new(commands, &ticket.github_host);
    let pulls = github.pulls(&ticket.repository, &ticket.head_owner, &ticket.branch_name)?;
    Ok(pulls.into_iter().filter(|pull| is_ours(pull, ticket)).min_by_key(|pull| pull.state != "open"))
}

fn is_ours(pull: &Pull, ticket: &Ticket) -> bool {
    pull.head.branch == ticket.branch_name && !ticket.earlier_pulls.contains(&pull.number)
}

fn accept(pull: &Pull) -> anyhow::Result<Value> {
    ensure!(
        pull.state == "open" || pull.merged_at.is_some(),
        StepError::blocked(format!("{0} was closed. To go on, reopen it: gh pr reopen {0}", pull.html_url))
    );
    Ok(json!({"pr_number": pull.number, "pr_url": pull.html_url}))
}

/// `--draft` sets `vars.draft`.
pub fn is_draft(vars: &Fields) -> anyhow::Result<bool> {
    match vars.get("draft") {
        None => Ok(false),
        Some(value) if value == true || value == "true" => Ok(true),
        Some(value) if value == false || value == "false" => Ok(false),
        Some(value) => bail!("`vars.draft` is true or false, not {value}"),
    }
}

/// The request that opens it, in the model's words where it gave any.
fn opening_request(ticket: &Ticket, said: &Value, outcome: &Outcome, is_draft: bool) -> Value {
    let written = |name: &str| said[name].as_str().filter(|text| !text.trim().is_empty());
    let title = written("title").map_or_else(|| build::own_subject(ticket), |title| clipped(title, 250));
    let body = clipped(written("body").unwrap_or(&outcome.report), 60_000);
    let closes = ticket.issue_number.map(|number| format!("\n\nCloses #{number}")).unwrap_or_default();
    json!({
        "title": title,
        "body": body + &closes,
        "draft": is_draft,
        "head": format!("{}:{}", ticket.head_owner, ticket.branch_name),
        "base": ticket.base_branch,
    })
}
