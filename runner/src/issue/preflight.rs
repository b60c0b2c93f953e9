//! What has to hold before work on an issue or a task starts. It only reads.

use std::collections::BTreeSet;

use anyhow::{Context, bail, ensure};

use super::prose;
use super::ticket::{self, Ticket};
use crate::git::{check_identity, has_branch};
use crate::github::{
    Checkout, GitHub, HeadRemote, Issue, Push, Reference, Section, Trust, check_label, check_push,
};
use crate::process::CommandRunner;
use crate::text::{one_line, quoted, sanitized};
use crate::trees::worktrees_dir;

/// With a `label`, the issue must have that on a trusted word.
pub fn of_issue(
    commands: &CommandRunner,
    input: &str,
    force: bool,
    label: Option<&str>,
) -> anyhow::Result<Ticket> {
    let Reference { address, number } = Reference::parse(input, Section::Issues)?;
    let checkout = Checkout::locate(commands, address.as_ref())?;
    let (github, repository) = (GitHub::new(commands, &checkout.host), &checkout.repository.full_name);
    let issue: Issue = github
        .find(&format!("repos/{repository}/issues/{number}"))?
        .with_context(|| format!("{repository} has no issue {number}"))?;
    ensure!(issue.pull_request.is_none(), "#{number} is a pull request, not an issue; fix-pr works on those");
    ensure!(
        issue.is_in(repository) && issue.number == number,
        "issue {number} was transferred to {}. Work on it in a checkout of that repository.",
        issue.html_url
    );
    if let Some(label) = label {
        let trust = Trust::new(&github, &commands.settings.trusted_bots)?;
        check_label(&github, &trust, repository, &issue, label)
            .with_context(|| format!("issue {number} is not taken"))?;
    }
    if !force {
        ensure!(issue.is_open(), "issue {number} is closed; add --force to work on it anyway");
        let list = Vec::from_iter(open_dependencies(&github, repository, &issue)?).join("\n  ");
        ensure!(
            list.is_empty(),
            "issue {number} depends on open issues:\n  {list}\nClose them, or add --force."
        );
    }

    let labels: Vec<_> = issue.labels.iter().map(|label| label.name.as_str()).collect();
    let kind = ticket::issue_type(&labels, &issue.title);
    let name = ticket::branch_name(kind, number, &issue.title);
    Ok(Ticket {
        issue_number: Some(number),
        issue_body: issue.text(),
        ..ticket_for(commands, &checkout, kind, name, &issue.title)?
    })
}

pub fn of_task(commands: &CommandRunner, task: &str) -> anyhow::Result<Ticket> {
    // The title ends up in a branch's name and a commit's subject.
    let public = sanitized(task);
    let line = public.lines().find(|line| !line.trim().is_empty());
    let title = one_line(line.context("give the task, as a sentence")?.trim_start_matches('#'), 200);
    let checkout = Checkout::locate(commands, None)?;
    let kind = ticket::issue_type(&[], &title);
    let name = ticket::task_branch_name(kind, &title, task);
    Ok(Ticket { issue_body: task.to_owned(), ..ticket_for(commands, &checkout, kind, name, &title)? })
}

/// Finds what would fail at the push, or at the opening of the pull request.
fn ticket_for(
    commands: &CommandRunner,
    checkout: &Checkout,
    kind: &str,
    name: String,
    title: &str,
) -> anyhow::Result<Ticket> {
    let Checkout { host, base_remote, .. } = checkout;
    let repository = &checkout.repository.full_name;
    let (push_remote, head) = checkout.push_target(commands)?;
    let head_owner = head.split('/').next().unwrap_or_default().to_owned();
    let github = GitHub::new(commands, host);
    let earlier = github.pulls(repository, &head_owner, &name)?;
    if let Some(open) = earlier.iter().find(|pull| pull.state == "open") {
        bail!("the branch {name} has an open pull request already: {}", open.html_url);
    }
    let chosen_base = commands.settings.base_branch.as_deref();
    let chosen_base = chosen_base.map(|name| name.strip_prefix(&format!("{base_remote}/")).unwrap_or(name));
    let ticket = Ticket {
        issue_number: None,
        issue_title: title.to_owned(),
        issue_body: String::new(),
        issue_type: kind.to_owned(),
        github_host: host.clone(),
        repository: repository.clone(),
        head_owner,
        push_remote,
        base_remote: base_remote.clone(),
        base_branch: chosen_base.unwrap_or(&checkout.repository.default_branch).to_owned(),
        worktree_path: worktrees_dir()?.join(repository).join(&name),
        branch_name: name.clone(),
        worktree_name: name,
        earlier_pulls: earlier.iter().map(|pull| pull.number).collect(),
    };
    check_free(commands, &ticket, &HeadRemote::find(commands, &head, repository, base_remote)?)?;
    if chosen_base.is_some() {
        ticket.worktree().base.check_exists(commands)?;
    }
    check_identity(commands)?;
    check_push(commands, &ticket.push_remote)?;
    Push { repository: &head, branch: &ticket.branch_name, creates_branch: true }
        .check_rules(commands, &github)?;
    Ok(ticket)
}

/// The URLs of the open issues that GitHub records as blocking this one, or that its text names.
pub fn open_dependencies(
    github: &GitHub,
    repository: &str,
    issue: &Issue,
) -> anyhow::Result<BTreeSet<String>> {
    // Older servers lack this endpoint.
    let recorded = format!("repos/{repository}/issues/{}/dependencies/blocked_by", issue.number);
    let mut issues: Vec<Issue> = github.list_optional(&recorded, "")?;
    for (elsewhere, other) in prose::dependencies(&issue.text()) {
        if elsewhere.is_some() || other != issue.number {
            issues.extend(github.find(&format!("repos/{}/issues/{other}", elsewhere.unwrap_or(repository)))?);
        }
    }
    Ok(issues.into_iter().filter(Issue::is_open).map(|issue| issue.html_url).collect())
}

fn check_free(commands: &CommandRunner, ticket: &Ticket, head: &HeadRemote) -> anyhow::Result<()> {
    let (name, path, remote) =
        (&ticket.branch_name, quoted(&ticket.worktree_path), quoted(&ticket.push_remote));
    let resume = "If an earlier run made it, resume that run. Or discard it:";
    ensure!(
        !ticket.worktree_path.exists(),
        "the worktree {path} exists. {resume}\n  git worktree remove {path} && git branch -D {name}"
    );
    ensure!(!has_branch(commands, name)?, "the branch {name} exists. {resume}\n  git branch -D {name}");
    ensure!(
        head.tip(commands, name)?.is_none(),
        "{remote} has a branch {name}. {resume}\n  git push {remote} --delete {name}"
    );
    Ok(())
}
