//! What has to hold before work on a pull request starts. It only reads.

use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::git::{check_identity, has_branch};
use crate::github::{
    Checkout, GitHub, HeadRemote, Pull, Push, Reference, Repository, Section, Trust, check_push,
};
use crate::process::CommandRunner;
use crate::text::quoted;
use crate::trees::worktrees_dir;

/// A pull request and the names that its run works under. They are kept in the run's `vars`.
#[derive(Serialize, Deserialize)]
pub struct PullNames {
    pub github_host: String,
    pub repository: String,
    pub pr_number: u64,
    pub pr_url: String,
    pub pr_title: String,
    pub base_remote: String,
    pub base_branch: String,
    /// The run's own, since the user may have the pull request's branch checked out.
    pub branch_name: String,
    pub worktree_path: PathBuf,
}

pub fn preflight(commands: &CommandRunner, input: &str, force: bool) -> anyhow::Result<PullNames> {
    let Reference { address, number } = Reference::parse(input, Section::Pulls)?;
    let checkout = Checkout::locate(commands, address.as_ref())?;
    let github = GitHub::new(commands, &checkout.host);
    let repository = &checkout.repository.full_name;
    let pull: Pull = github
        .find(&format!("repos/{repository}/pulls/{number}"))?
        .with_context(|| format!("{repository} has no pull request {number}"))?;
    let url = &pull.html_url;
    ensure!(pull.merged_at.is_none(), "{url} is merged already");
    ensure!(pull.state == "open", "{url} is closed. To work on it, reopen it: gh pr reopen {url}");

    let trust = Trust::new(&github, &commands.settings.trusted_bots)?;
    if !force && !trust.trusts(&pull.author) && !trust.is_viewer(&pull.author) {
        bail!(
            "{url} is by {}, who is no collaborator, and the checks would run its code on this machine. \
             Read it, and then add --force.",
            pull.author.login()
        );
    }
    check_identity(commands)?;
    check_right_to_push(commands, &checkout, &pull)?;

    let worktree_path = worktrees_dir()?.join(repository).join(format!("pr-{number}"));
    let path = quoted(&worktree_path);
    ensure!(
        !worktree_path.exists(),
        "the worktree {path} exists. If an earlier run made it, resume that run. Or discard it:\n  \
         git worktree remove {path}"
    );
    // An earlier run's branch may hold commits that were since taken out of the pull request.
    let (mut branch_name, mut count) = (format!("orchd/pr-{number}"), 1);
    while has_branch(commands, &branch_name)? {
        count += 1;
        branch_name = format!("orchd/pr-{number}-{count}");
    }
    Ok(PullNames {
        repository: repository.clone(),
        github_host: checkout.host,
        pr_number: number,
        pr_url: pull.html_url,
        pr_title: pull.title,
        base_remote: checkout.base_remote,
        base_branch: pull.base.branch,
        branch_name,
        worktree_path,
    })
}

fn check_right_to_push(commands: &CommandRunner, checkout: &Checkout, pull: &Pull) -> anyhow::Result<()> {
    let base = &checkout.repository;
    let name = &pull.head.repo.as_ref().context("the pull request's fork was deleted")?.full_name;
    let github = GitHub::new(commands, &checkout.host);
    let head: Repository = github.get(&format!("repos/{name}"))?;
    ensure!(!head.archived, "{name} is archived, so it takes no pushes");
    ensure!(
        !head.refuses_pushes() || (pull.maintainer_can_modify && !base.refuses_pushes()),
        "you have no right to push to {name}, which holds the pull request's branch. Its author can allow \
         edits by maintainers."
    );
    let remote = HeadRemote::find(commands, name, &base.full_name, &checkout.base_remote)?;
    check_push(commands, &remote.push_to)?;
    Push { repository: name, branch: &pull.head.branch, creates_branch: false }.check_rules(commands, &github)
}
