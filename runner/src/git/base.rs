//! What a worktree is cut from.

use std::fmt;

use anyhow::{bail, ensure};
use serde::{Deserialize, Serialize};

use super::commands::{git, has_branch, lookup};
use crate::process::CommandRunner;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Base {
    Commit(String),
    Branch(String),
    /// It is fetched first.
    Remote {
        remote: String,
        branch: String,
    },
    /// The head of a pull request, which GitHub keeps in the repository even for a fork's branch.
    PullRequest {
        remote: String,
        number: u64,
    },
}

impl Base {
    /// The branch that is checked out, else the commit.
    pub fn current(commands: &CommandRunner) -> anyhow::Result<Self> {
        let Some(commit) = commit_named(commands, "HEAD")? else {
            bail!("a worktree is cut from a commit, and {} has none yet", commands.dir.display());
        };
        let branch = git(commands, &["branch", "--show-current"])?;
        Ok(if branch.is_empty() { Self::Commit(commit) } else { Self::Branch(branch) })
    }

    /// Reads a name as a local branch, `REMOTE/BRANCH`, a tag or commit, or a branch of `origin`.
    pub fn named(commands: &CommandRunner, name: &str) -> anyhow::Result<Self> {
        ensure!(!name.is_empty() && !name.starts_with('-'), "the base {name:?} is no branch's name");
        if has_branch(commands, name)? {
            return Ok(Self::Branch(name.to_owned()));
        }
        let remotes = git(commands, &["remote"])?;
        for remote in remotes.lines() {
            if let Some(branch) = name.strip_prefix(&format!("{remote}/"))
                && branch != "HEAD"
            {
                return Ok(Self::Remote { remote: remote.to_owned(), branch: branch.to_owned() });
            }
        }
        if let Some(commit) = commit_named(commands, name)? {
            return Ok(Self::Commit(commit));
        }
        ensure!(
            remotes.lines().any(|remote| remote == "origin"),
            "the base {name} is no branch, tag or commit of this repository"
        );
        Ok(Self::Remote { remote: "origin".to_owned(), branch: name.to_owned() })
    }

    /// Asks a remote whether it has the branch. It fetches nothing.
    pub fn check_exists(&self, commands: &CommandRunner) -> anyhow::Result<()> {
        let Self::Remote { remote, branch } = self else { return Ok(()) };
        let wanted = format!("refs/heads/{branch}");
        let listing = git(commands, &["ls-remote", remote, &wanted])?;
        let is_there = listing.lines().any(|line| line.split('\t').nth(1) == Some(wanted.as_str()));
        ensure!(is_there, "the base {branch} is no branch of {remote}");
        Ok(())
    }

    /// Its name for git, which no tag or file can be mistaken for.
    pub fn revision(&self) -> String {
        match self {
            Self::Commit(commit) => commit.clone(),
            Self::Branch(branch) => format!("refs/heads/{branch}"),
            Self::Remote { remote, branch } => format!("refs/remotes/{remote}/{branch}"),
            Self::PullRequest { number, .. } => format!("refs/orchd/pull/{number}"),
        }
    }

    /// The arguments of the git command that brings it up to date, if it needs one.
    pub fn fetch_args(&self) -> Option<Vec<String>> {
        let (remote, source) = match self {
            Self::Commit(_) | Self::Branch(_) => return None,
            Self::Remote { remote, branch } => (remote, format!("refs/heads/{branch}")),
            Self::PullRequest { remote, number } => (remote, format!("refs/pull/{number}/head")),
        };
        let refspec = format!("+{source}:{}", self.revision());
        Some(["fetch", "--quiet", remote, &refspec].map(str::to_owned).to_vec())
    }
}

impl fmt::Display for Base {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Commit(name) | Self::Branch(name) => name.fmt(formatter),
            Self::Remote { remote, branch } => write!(formatter, "{remote}/{branch}"),
            Self::PullRequest { number, .. } => write!(formatter, "pull request {number}"),
        }
    }
}

fn commit_named(commands: &CommandRunner, name: &str) -> anyhow::Result<Option<String>> {
    lookup(commands, &["rev-parse", "--verify", "--quiet", &format!("{name}^{{commit}}")])
}
