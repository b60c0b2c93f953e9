//! Keeps the worktree in step with a branch that other people push to as well. No push here is forced.

use anyhow::bail;

use super::step::PullStep;
use crate::error::StepError;
use crate::git::{Worktree, commit_work, git, head, lookup, name_some, paths, succeeds, try_git};
use crate::github::Pull;
use crate::process::CommandRunner;
use crate::text::quoted;

const BASE: &str = "refs/worktree/orchd-base";
/// How often a push may lose the race with somebody else's.
const MAX_PUSHES: u32 = 3;

/// Takes in what others have pushed. Returns the commit at which the branch stands on GitHub.
pub fn take_in(step: &PullStep, inside: &CommandRunner, pull: &Pull) -> anyhow::Result<String> {
    step.target.worktree.check_branch(inside)?;
    let remote = step.target.head_remote(inside, pull)?;
    let tip = fetch(inside, &remote.fetch_from, &pull.head.branch)?;
    let seen = lookup(inside, &["rev-parse", "--verify", "--quiet", Worktree::SEEN])?;
    let (name, path) = (quoted(&pull.head.branch), quoted(&inside.dir));
    let subject = format!("Merge the latest commits of {}", pull.head.branch);
    // A kill may have cut this very merge short.
    if lookup(inside, &["rev-parse", "--verify", "--quiet", "MERGE_HEAD"])?.as_ref() == Some(&tip)
        && unmerged(inside)?.is_empty()
    {
        commit_work(inside, &subject)?;
    }
    let was_rewritten = match &seen {
        Some(seen) => !contains(inside, &tip, seen)?,
        None => false,
    };
    let has_tip = contains(inside, "HEAD", &tip)?;
    if (was_rewritten || !has_tip) && is_merging(inside)? {
        bail!(StepError::blocked(format!(
            "somebody has pushed to {name}, and a merge in the worktree is unfinished. Commit it, or drop it:\n  \
             git -C {path} merge --abort"
        )));
    }

    if let Some(seen) = &seen
        && was_rewritten
        && (contains(inside, "HEAD", seen)? || !has_tip)
    {
        // Merging would bring back the commits that its owner has just taken out.
        if !contains(inside, seen, "HEAD")? {
            bail!(StepError::blocked(format!(
                "somebody has rewritten {name} while the run worked. Move the run's commits onto it first:\n  \
                 git -C {path} rebase --onto {tip} {seen}"
            )));
        }
        git(inside, &["reset", "--quiet", "--keep", &tip])?;
    } else if !has_tip && contains(inside, &tip, "HEAD")? {
        git(inside, &["merge", "--quiet", "--ff-only", &tip])?;
    } else if !has_tip {
        let conflicts = merge(inside, &tip, &subject)?;
        if !conflicts.is_empty() {
            git(inside, &["merge", "--abort"])?;
            bail!(StepError::blocked(format!(
                "somebody has pushed to {name}, and that conflicts with the run's work in {}. Merge it first:\n  \
                 git -C {path} merge {tip}",
                name_some(&conflicts)
            )));
        }
    }
    Worktree::note_seen(inside, &tip)?;
    Ok(tip)
}

/// Returns whether there was anything to push.
pub fn push(step: &PullStep, inside: &CommandRunner, pull: &Pull) -> anyhow::Result<bool> {
    let remote = step.target.head_remote(inside, pull)?;
    let mut pushes = 0;
    loop {
        let (tip, own) = (take_in(step, inside, pull)?, head(inside)?);
        if tip == own {
            return Ok(false);
        }
        pushes += 1;
        let refspec = format!("HEAD:refs/heads/{}", pull.head.branch);
        let Err(error) = git(inside, &["push", "--quiet", &remote.push_to, &refspec]) else {
            Worktree::note_seen(inside, &own)?;
            return Ok(true);
        };
        if pushes == MAX_PUSHES || remote.tip(inside, &pull.head.branch)? == Some(tip) {
            return Err(error);
        }
    }
}

/// Merges the base, or goes on with an earlier attempt's merge. Returns the files that are left in conflict.
pub fn merge_base(step: &PullStep, inside: &CommandRunner, pull: &Pull) -> anyhow::Result<Vec<String>> {
    if is_merging(inside)? {
        let mut files = unmerged(inside)?;
        files.extend(with_markers(inside)?);
        files.sort();
        files.dedup();
        return Ok(files);
    }
    let tip = fetch(inside, step.target.base_remote, &pull.base.branch)?;
    // In a shallow clone, the history may end before the commit at which the two parted.
    if git(inside, &["rev-parse", "--is-shallow-repository"])? == "true"
        && !succeeds(inside, &["merge-base", "HEAD", &tip])?
    {
        let base = format!("refs/heads/{}", pull.base.branch);
        git(inside, &["fetch", "--quiet", "--no-tags", "--unshallow", step.target.base_remote, &base])?;
    }
    git(inside, &["update-ref", BASE, &tip])?;
    merge(inside, &tip, &merge_subject(pull))
}

pub fn merge_subject(pull: &Pull) -> String {
    format!("Merge branch '{}' into {}", pull.base.branch, pull.head.branch)
}

pub fn has_base(inside: &CommandRunner) -> anyhow::Result<bool> {
    contains(inside, "HEAD", BASE)
}

pub fn is_merging(inside: &CommandRunner) -> anyhow::Result<bool> {
    succeeds(inside, &["rev-parse", "--verify", "--quiet", "MERGE_HEAD"])
}

/// The files with conflict markers that neither side of the merge has.
pub fn with_markers(inside: &CommandRunner) -> anyhow::Result<Vec<String>> {
    let against = |side| paths(inside, &["diff", "--name-only", "-z", "-G", "^(<{7}|>{7}) ", side, "--"]);
    let (mut files, others) = (against(Worktree::SEEN)?, against(BASE)?);
    files.retain(|file| others.contains(file));
    Ok(files)
}

/// Commits a clean merge. After a conflict, it leaves the merge unfinished and returns the files.
fn merge(inside: &CommandRunner, commit: &str, subject: &str) -> anyhow::Result<Vec<String>> {
    let ended = try_git(inside, &["merge", "--no-ff", "--no-commit", "--message", subject, commit])?;
    let conflicts = unmerged(inside)?;
    if conflicts.is_empty() {
        if !ended.status.success() {
            bail!("`git merge` ended with {}", ended.failure());
        }
        commit_work(inside, subject)?;
    }
    Ok(conflicts)
}

fn unmerged(inside: &CommandRunner) -> anyhow::Result<Vec<String>> {
    paths(inside, &["diff", "--name-only", "-z", "--diff-filter=U"])
}

fn fetch(inside: &CommandRunner, remote: &str, branch: &str) -> anyhow::Result<String> {
    git(inside, &["fetch", "--quiet", "--no-tags", remote, &format!("refs/heads/{branch}")])?;
    git(inside, &["rev-parse", "--verify", "FETCH_HEAD"])
}

fn contains(inside: &CommandRunner, commit: &str, ancestor: &str) -> anyhow::Result<bool> {
    succeeds(inside, &["merge-base", "--is-ancestor", ancestor, commit])
}
