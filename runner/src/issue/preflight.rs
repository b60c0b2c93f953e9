//! What has to hold before work on an issue starts. It only reads.

use std::collections::BTreeSet;

use anyhow::{Context, bail, ensure};

use super::prose;
use super::ticket::{self, Ticket};
use crate::git::{check_identity, git, has_branch, try_git};
use crate::github::{self, Issue, Repository, UnknownRepository};
use crate::process::CommandRunner;
use crate::text::quoted;
use crate::trees::worktrees_dir;

pub fn preflight(commands: &CommandRunner, input: &str, force: bool) -> anyhow::Result<Ticket> {
    let (named_repository, number) = parse_input(input)
        .with_context(|| format!("give an issue's number or URL, such as 228, not {input:?}"))?;
    let remotes = remotes(commands)?;
    let origin = remotes.iter().find(|(name, _)| name == "origin").with_context(|| {
        format!(
            "{} is no git repository with a remote `origin`; run `git remote add origin URL`",
            commands.dir.display()
        )
    })?;
    let Repository { full_name: repository, default_branch } =
        find_repository(commands, named_repository.or(on_github(&origin.1)))?;
    if let Some(named) = named_repository.filter(|named| !named.eq_ignore_ascii_case(&repository)) {
        bail!("that issue belongs to {named}, but this project is {repository}");
    }

    let issue: Issue = github::find(commands, &format!("repos/{repository}/issues/{number}"))?
        .with_context(|| format!("{repository} has no issue {number}"))?;
    ensure!(issue.pull_request.is_none(), "#{number} is a pull request, not an issue");
    let body = issue.body.unwrap_or_default().replace("\r\n", "\n");
    if !force {
        ensure!(issue.state == "open", "issue {number} is closed; add --force to work on it anyway");
        let open = open_dependencies(commands, &repository, number, &body)?;
        let list = Vec::from_iter(open).join("\n  ");
        ensure!(
            list.is_empty(),
            "issue {number} depends on open issues:\n  {list}\nClose them, or add --force."
        );
    }

    let labels: Vec<_> = issue.labels.iter().map(|label| label.name.as_str()).collect();
    let kind = ticket::issue_type(&labels, &issue.title);
    let name = ticket::branch_name(kind, number, &issue.title);
    let is_base = |url: &str| slug(url).is_some_and(|slug| slug.eq_ignore_ascii_case(&repository));
    let base = [origin].into_iter().chain(&remotes).find(|(_, url)| is_base(url)).unwrap_or(origin);
    // Only a fork has another remote for the repository. A stale URL after a move is no fork.
    let head = if base.0 == "origin" { &repository } else { slug(&origin.1).unwrap_or(&repository) };
    let head_owner = head.split('/').next().unwrap_or_default().to_owned();
    let earlier = github::pulls(commands, &repository, &head_owner, &name)?;
    if let Some(open) = earlier.iter().find(|pull| pull.state == "open") {
        bail!("the branch {name} has an open pull request already: {}", open.html_url);
    }
    let chosen_base = commands.settings.base_branch.as_deref();
    let chosen_base = chosen_base.map(|name| name.strip_prefix(&format!("{}/", base.0)).unwrap_or(name));
    let ticket = Ticket {
        issue_number: number,
        issue_title: issue.title,
        issue_body: body,
        issue_type: kind.to_owned(),
        worktree_path: worktrees_dir()?.join(&repository).join(&name),
        repository,
        head_owner,
        base_remote: base.0.clone(),
        base_branch: chosen_base.map_or(default_branch, str::to_owned),
        branch_name: name.clone(),
        worktree_name: name,
        earlier_pulls: earlier.iter().map(|pull| pull.number).collect(),
    };
    check_free(commands, &ticket)?;
    if chosen_base.is_some() {
        ticket.worktree().base.check_exists(commands)?;
    }
    check_identity(commands)?;
    Ok(ticket)
}

/// The repository that `gh` picks from the remotes or GH_REPO, else `fallback`.
fn find_repository(commands: &CommandRunner, fallback: Option<&str>) -> anyhow::Result<Repository> {
    match (github::get(commands, "repos/{owner}/{repo}"), fallback) {
        (Err(error), Some(name)) if error.is::<UnknownRepository>() => {
            github::get(commands, &format!("repos/{name}"))
        }
        (Err(error), None) if error.is::<UnknownRepository>() => {
            bail!(
                "{error}. Give the issue's URL in place of its number, or run:\n  export GH_REPO=OWNER/NAME"
            )
        }
        (found, _) => found,
    }
}

/// Reads `228`, `#228` or an issue's URL, which also names a repository.
fn parse_input(input: &str) -> Option<(Option<&str>, u64)> {
    let input = input.trim();
    // An owner or a repository may itself be named `issues`.
    let Some((start, rest)) = input.split(['#', '?']).next()?.rsplit_once("/issues/") else {
        return Some((None, input.trim_start_matches('#').parse().ok()?));
    };
    Some((Some(last_two(start)?), rest.split('/').next()?.parse().ok()?))
}

/// The `OWNER/NAME` that ends a URL.
fn last_two(url: &str) -> Option<&str> {
    let (separator, _) = url.rmatch_indices(['/', ':']).nth(1)?;
    Some(&url[separator + 1..])
}

/// The repository that a remote's URL names.
fn slug(url: &str) -> Option<&str> {
    last_two(url.trim_end_matches('/').trim_end_matches(".git"))
}

/// `gh` misses a remote on GitHub that `insteadOf` sends to a mirror.
fn on_github(url: &str) -> Option<&str> {
    if !url.split(['/', ':', '@']).any(|part| part == "github.com") {
        return None;
    }
    slug(url)
}

/// Each remote's name and URL.
fn remotes(commands: &CommandRunner) -> anyhow::Result<Vec<(String, String)>> {
    let listing = try_git(commands, &["config", "--get-regexp", r"^remote\..*\.url$"])?.stdout;
    let remotes = listing.lines().filter_map(|line| {
        let (name, url) = line.strip_prefix("remote.")?.split_once(".url ")?;
        Some((name.to_owned(), url.to_owned()))
    });
    Ok(remotes.collect())
}

/// The URLs of the open issues that GitHub records as blocking this one, or that its text names.
fn open_dependencies(
    commands: &CommandRunner,
    repository: &str,
    number: u64,
    body: &str,
) -> anyhow::Result<BTreeSet<String>> {
    // Older servers lack this endpoint.
    let recorded = format!("repos/{repository}/issues/{number}/dependencies/blocked_by?per_page=100");
    let mut issues: Vec<Issue> = github::find(commands, &recorded)?.unwrap_or_default();
    for (elsewhere, other) in prose::dependencies(body) {
        if elsewhere.is_some() || other != number {
            issues.extend(github::find(
                commands,
                &format!("repos/{}/issues/{other}", elsewhere.unwrap_or(repository)),
            )?);
        }
    }
    Ok(issues.into_iter().filter(|issue| issue.state == "open").map(|issue| issue.html_url).collect())
}

fn check_free(commands: &CommandRunner, ticket: &Ticket) -> anyhow::Result<()> {
    let (name, path) = (&ticket.branch_name, quoted(&ticket.worktree_path));
    let resume = "If an earlier run made it, resume that run. Or discard it:";
    ensure!(
        !ticket.worktree_path.exists(),
        "the worktree {path} exists. {resume}\n  git worktree remove {path} && git branch -D {name}"
    );
    ensure!(!has_branch(commands, name)?, "the branch {name} exists. {resume}\n  git branch -D {name}");
    let on_origin = git(commands, &["ls-remote", "origin", &format!("refs/heads/{name}")])?;
    ensure!(on_origin.is_empty(), "origin has a branch {name}. {resume}\n  git push origin --delete {name}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]

        #[test]
        fn an_issue_is_read_from_its_number_or_its_url(
            repository in "(issues|[a-zA-Z0-9-]{1,8})/(issues|[a-z][a-z0-9._-]{0,8})",
            number: u64,
            sign in " ?#?",
            end in "(|/|#issuecomment-12|\\?from=/a/b/issues/2)\n?",
        ) {
            let bare = format!("{sign}{number} ");
            prop_assert_eq!(parse_input(&bare), Some((None, number)));
            let url = format!("https://github.com/{repository}/issues/{number}{end}");
            prop_assert_eq!(parse_input(&url), Some((Some(repository.as_str()), number)));
        }

        #[test]
        fn every_form_of_a_remote_gives_its_repository(
            start in "https://(user:key@)?example\\.com/|git@example\\.com:|ssh://git@example\\.com:22/",
            repository in "[a-zA-Z0-9-]{1,8}/[a-z0-9_-]{1,8}(\\.js|\\.github\\.io)?",
            end in "(\\.git)?/?",
        ) {
            let url = format!("{start}{repository}{end}");
            prop_assert_eq!(slug(&url), Some(repository.as_str()));
        }
    }
}
