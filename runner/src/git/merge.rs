//! Brings a worktree's commits into another checkout.
//!
//! They are replayed in the worktree itself, on a detached head. So a conflict touches neither the other
//! checkout nor the worktree's branch.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use tempfile::TempDir;

use super::commands::{git, git_on_paths, git_path, git_with, head, paths, try_git};
use super::ledger::Ledger;
use super::lock::RepositoryLock;
use super::status::changes;
use super::submodules;
use super::worktree::Worktree;
use crate::process::CommandRunner;

/// Each runs commands at the top of its checkout.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    /// A worktree of orchd's, whose work is committed. Its branch gets the commits.
    Worktree(&'a CommandRunner<'a>),
    /// The user's checkout. Only its files change: its branch and its index are the user's.
    Files(&'a CommandRunner<'a>),
}

pub enum Merged {
    Cleanly,
    Conflict { files: Vec<String> },
}

/// A checkout's files as a commit that no branch holds.
pub struct Snapshot {
    pub commit: String,
    /// An index that matches the commit.
    index: PathBuf,
    _scratch: TempDir,
}

/// Takes in uncommitted and new files, and changes nothing in the checkout.
pub fn snapshot(checkout: &CommandRunner) -> anyhow::Result<Snapshot> {
    let scratch = tempfile::tempdir()?;
    let (real_index, index) = (git_path(checkout, "index")?, scratch.path().join("index"));
    if let Ok(metadata) = real_index.metadata() {
        fs::copy(&real_index, &index)?;
        // By the index's own time, git knows which files changed too soon after it to trust their times.
        File::options().write(true).open(&index)?.set_modified(metadata.modified()?)?;
    }
    let in_scratch = [("GIT_INDEX_FILE", index.as_os_str())];
    git_with(checkout, &in_scratch, &["add", "--all"])?;
    let tree = git_with(checkout, &in_scratch, &["write-tree"])?;
    let mut commit = head(checkout)?;
    if tree != git(checkout, &["rev-parse", "HEAD^{tree}"])? {
        commit = git(checkout, &["commit-tree", &tree, "-p", &commit, "-m", "Uncommitted work so far"])?;
    }
    Ok(Snapshot { commit, index, _scratch: scratch })
}

/// After a clean merge the worktree is left on a detached head, at the merged state.
pub fn merge(worktree: &Worktree, inside: &CommandRunner, target: Target) -> anyhow::Result<Merged> {
    let _turn = RepositoryLock::acquire(inside)?;
    let (Target::Worktree(outside) | Target::Files(outside)) = target;
    let snapshot = match target {
        Target::Worktree(_) => None,
        Target::Files(_) => Some(snapshot(outside)?),
    };
    let tip = match &snapshot {
        Some(snapshot) => snapshot.commit.clone(),
        None => head(outside)?,
    };
    let conflicts = replay(worktree, inside, &tip)?;
    if !conflicts.is_empty() {
        return Ok(Merged::Conflict { files: conflicts });
    }
    let merged = head(inside)?;
    let applied = match &snapshot {
        Some(snapshot) => {
            let in_scratch = [("GIT_INDEX_FILE", snapshot.index.as_os_str())];
            git_with(outside, &in_scratch, &["read-tree", "-m", "-u", &tip, &merged]).map(drop)
        }
        None => fast_forward(outside, &merged),
    };
    if let Err(error) = applied.and_then(|()| move_submodules(worktree, inside, &outside.dir)) {
        git(inside, &["switch", "--quiet", &worktree.branch])?;
        return Err(error)
            .with_context(|| format!("cannot merge {} into {}", worktree.branch, outside.dir.display()));
    }
    Ok(Merged::Cleanly)
}

impl Worktree {
    /// After a clean merge, moves the worktree's branch to the merged state.
    pub fn follow_merge(&self, inside: &CommandRunner) -> anyhow::Result<()> {
        // git reads the list of worktrees here, to see where the branch is checked out.
        let _turn = RepositoryLock::acquire(inside)?;
        git(inside, &["switch", "--quiet", "--force-create", &self.branch])?;
        Ok(())
    }
}

/// Replays the worktree's commits on `tip`. Returns the files in conflict, and then has changed nothing.
fn replay(worktree: &Worktree, inside: &CommandRunner, tip: &str) -> anyhow::Result<Vec<String>> {
    // The user's settings could move other branches along, or settle a conflict from memory.
    let plain = ["-c", "rebase.updateRefs=false", "-c", "rerere.enabled=false"];
    let (base, own) = (worktree.base.revision(), head(inside)?);
    let rebase =
        ["rebase", "--quiet", "--merge", "--autostash", "--no-autosquash", "--onto", tip, &base, &own];
    let ended = try_git(inside, &[&plain[..], &rebase].concat())?;
    if ended.status.success() {
        return Ok(Vec::new());
    }
    let conflicts = paths(inside, &["diff", "--name-only", "-z", "--diff-filter=U"])?;
    worktree.undo_unfinished_merge(inside)?;
    if conflicts.is_empty() {
        bail!("cannot merge {}: `git rebase` ended with {}", worktree.branch, ended.failure());
    }
    Ok(conflicts)
}

fn fast_forward(target: &CommandRunner, commit: &str) -> anyhow::Result<()> {
    // A lock file that the preparation touched would stand in the way of a step's version of it.
    let (ledger, changes) = (Ledger::load(target)?, changes(target)?);
    let incoming = paths(target, &["diff", "--name-only", "--no-renames", "-z", "HEAD", commit, "--"])?;
    let mut in_the_way = Vec::new();
    for change in changes.iter().filter(|change| ledger.leaves_out(change) && incoming.contains(&change.path))
    {
        if ledger.needs_shelter(&change.path) {
            continue;
        }
        if change.is_new() {
            fs::remove_file(target.dir.join(&change.path))?;
        } else {
            in_the_way.push(change.path.as_str());
        }
    }
    git_on_paths(target, &[], &["restore"], &in_the_way)?;
    git(target, &["merge", "--quiet", "--ff-only", "--no-verify-signatures", commit])?;
    Ok(())
}

/// git moves only the pointer to a submodule. The commit itself is in the worktree's own clone.
fn move_submodules(worktree: &Worktree, inside: &CommandRunner, target: &Path) -> anyhow::Result<()> {
    let moved = submodules::moved(inside, &Ledger::load(inside)?.submodules)?;
    if moved.is_empty() {
        return Ok(());
    }
    let diff = ["diff", "--name-only", "--no-renames", "--ignore-submodules=none", "-z"];
    let (base, branch) = (worktree.base.revision(), format!("refs/heads/{}", worktree.branch));
    let committed = paths(inside, &[&diff[..], &[&base, &branch, "--"]].concat())?;
    for (path, commit) in moved {
        let is_committed = committed.iter().any(|pointer| Path::new(&path).starts_with(pointer));
        if !is_committed || !target.join(&path).join(".git").exists() {
            continue;
        }
        let (from, to) = (inside.dir.join(&path), inside.in_dir(target.join(&path)));
        // A submodule within this one has its own turn, since no remote may have its commit.
        git(&to, &["fetch", "--quiet", "--no-recurse-submodules", &from.to_string_lossy(), "HEAD"])?;
        git(&to, &["switch", "--quiet", "--no-recurse-submodules", "--detach", &commit])?;
    }
    Ok(())
}
