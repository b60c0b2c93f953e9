//! Commits what steps made, through the project's hooks, and not what other tools left.
//!
//! In each function, `inside` runs commands at the top of the worktree.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::bail;
use orchd_hosts::claude::scratch::is_scratch;

use super::commands::{git, git_on_paths, git_path, lookup, paths, succeeds, try_git};
use super::history::drop_paths;
use super::ledger::Ledger;
use super::status::{Change, changes};
use super::subject::{self, Hints};
use crate::process::{Captured, CommandRunner};
use crate::text::quoted;

/// Formatters that undo each other's changes would go on for ever.
const MAX_TRIES: u32 = 5;

/// The work is still in the worktree.
#[derive(Debug, thiserror::Error)]
#[error(
    "git refused to commit the work, with {failure}\nMend that, or commit the work yourself in {}",
    quoted(worktree)
)]
pub struct CommitRefused {
    failure: String,
    worktree: PathBuf,
}

/// Commits all that is uncommitted, apart from what the ledger leaves out.
pub fn commit_work(inside: &CommandRunner, subject: &str) -> anyhow::Result<()> {
    let ledger = Ledger::load(inside)?;
    commit(inside, subject, |change| !ledger.leaves_out(change))
}

/// Commits one file, unless it is unchanged or git ignores it. `path` starts at the top of the worktree.
pub fn commit_file(inside: &CommandRunner, path: &str, subject: &str) -> anyhow::Result<()> {
    commit(inside, subject, |change| change.path == path)
}

fn commit(inside: &CommandRunner, subject: &str, is_wanted: impl Fn(&Change) -> bool) -> anyhow::Result<()> {
    let mut subject = subject.to_owned();
    // A hook may leave files of its own, so later tries take only the files of the first.
    let wanted = stage(inside, is_wanted)?;
    let is_wanted = |change: &Change| wanted.binary_search(&change.path).is_ok();
    let mut tries = 0;
    while !succeeds(inside, &["diff", "--cached", "--quiet"])? || is_merging(inside)? {
        let staged = git(inside, &["write-tree"])?;
        let ended = try_git(inside, &["commit", "--quiet", "--message", &subject])?;
        stage(inside, is_wanted)?;
        tries += 1;
        if ended.status.success() {
            if tries >= MAX_TRIES {
                break;
            }
            continue;
        }
        let refused = CommitRefused { failure: ended.failure(), worktree: inside.dir.clone() };
        if tries >= MAX_TRIES {
            bail!(refused);
        }
        // A formatter fails the commit so that a person looks at what it changed.
        if git(inside, &["write-tree"])? != staged {
            continue;
        }
        let Some(accepted) = reword(inside, &subject, &wanted)? else { bail!(refused) };
        subject = accepted;
    }
    Ok(())
}

fn is_merging(inside: &CommandRunner) -> anyhow::Result<bool> {
    succeeds(inside, &["rev-parse", "--verify", "--quiet", "MERGE_HEAD"])
}

/// Stages the wanted changes and no others. Returns their paths, sorted.
fn stage(inside: &CommandRunner, is_wanted: impl Fn(&Change) -> bool) -> anyhow::Result<Vec<String>> {
    let changes = changes(inside)?;
    let (mut wanted, mut to_add, mut to_unstage) = (Vec::new(), Vec::new(), Vec::new());
    for change in &changes {
        // Of a repository within the worktree, git would commit a pointer and none of the files.
        if is_wanted(change) && !change.is_repository() {
            wanted.push(change.path.clone());
            if !change.is_wholly_staged() {
                to_add.push(change.path.as_str());
            }
        } else if change.is_staged() {
            to_unstage.push(change.path.as_str());
        }
    }
    git_on_paths(inside, &[], &["reset", "--quiet"], &to_unstage)?;
    // Without `--force`, git refuses a tracked file in a folder that it ignores.
    git_on_paths(inside, &[], &["add", "--all", "--force"], &to_add)?;
    wanted.sort();
    Ok(wanted)
}

/// Whether the project has rules of its own for commit messages.
pub fn has_message_hook(inside: &CommandRunner) -> anyhow::Result<bool> {
    // husky installs every hook, and each does nothing unless the project has a script for it. So the hook
    // is asked about a message that no rule would pass.
    Ok(ask_message_hook(inside, "?")?.is_some_and(|answer| !answer.status.success()))
}

/// A subject that the project's hook takes, if the hook is what refused this one.
fn reword(inside: &CommandRunner, subject: &str, changed_paths: &[String]) -> anyhow::Result<Option<String>> {
    let Some(answer) = ask_message_hook(inside, subject)? else { return Ok(None) };
    if answer.status.success() {
        return Ok(None);
    }
    let history = git(inside, &["log", "-30", "--no-merges", "--no-show-signature", "--format=%s"])?;
    let refusal = format!("{}\n{}", answer.stdout, answer.stderr);
    for candidate in
        subject::candidates(subject, &Hints { history: &history, refusal: &refusal, changed_paths })
    {
        if ask_message_hook(inside, &candidate)?.is_some_and(|answer| answer.status.success()) {
            return Ok(Some(candidate));
        }
    }
    Ok(None)
}

/// Runs the commit-msg hook alone, since a real commit would run the slow pre-commit hook each time.
fn ask_message_hook(inside: &CommandRunner, subject: &str) -> anyhow::Result<Option<Captured>> {
    let hook = git_path(inside, "hooks/commit-msg")?;
    if !hook.metadata().is_ok_and(|file| file.permissions().mode() & 0o111 != 0) {
        return Ok(None);
    }
    let message = git_path(inside, "COMMIT_EDITMSG")?;
    fs::write(&message, format!("{subject}\n"))?;
    // As git does, the shell runs a script that names no interpreter.
    inside.capture(Command::new("sh").args(["-c", r#""$0" "$1""#]).arg(hook).arg(message)).map(Some)
}

/// After an agent has worked, notes the files that other tools wrote meanwhile, such as a hook's log.
/// If the agent committed any after the commit `since`, they are taken out of those commits.
///
/// `written` are the files that it is known to have written. `source` runs commands in the user's checkout.
pub fn set_aside_strays(
    inside: &CommandRunner,
    source: &CommandRunner,
    since: &str,
    written: &[String],
) -> anyhow::Result<()> {
    let mut ledger = Ledger::load(inside)?;
    ledger.note_written(written);
    let committed = added_since(inside, since)?;

    // What a merge in progress has staged came from the other branch.
    let is_merging = is_merging(inside)?;
    let mut changes = changes(inside)?;
    changes.retain(|change| !(change.is_deleted() || (is_merging && change.is_staged())));
    let users_folders = untracked_folders(source)?;
    let new = changes.iter().filter(|change| change.is_new()).map(|change| &change.path).chain(&committed);
    for path in new {
        // A tool that writes this file in every checkout has written it in the user's too.
        let user_has_it =
            users_folders.iter().any(|folder| path.starts_with(folder)) && source.dir.join(path).exists();
        if user_has_it || is_scratch(path) {
            ledger.strays.insert(path.clone());
        }
    }
    ledger.strays.extend(changes.into_iter().map(|change| change.path).filter(|path| is_scratch(path)));
    ledger.save()?;
    drop_left_out(inside, &ledger, since, &committed)
}

/// Takes the new files that are no step's work out of the commits that a command made after `since`.
pub fn clean_commits(inside: &CommandRunner, since: &str) -> anyhow::Result<()> {
    drop_left_out(inside, &Ledger::load(inside)?, since, &added_since(inside, since)?)
}

/// The files that the commits after `since` add, unless those are pushed.
fn added_since(inside: &CommandRunner, since: &str) -> anyhow::Result<Vec<String>> {
    let log =
        ["log", "-z", "--first-parent", "--no-merges", "--no-renames", "--no-show-signature", "--format="];
    let added = ["--diff-filter=A", "--name-only", "HEAD", "--not", since, "--remotes", "--"];
    paths(inside, &[&log[..], &added].concat())
}

fn drop_left_out(
    inside: &CommandRunner,
    ledger: &Ledger,
    since: &str,
    committed: &[String],
) -> anyhow::Result<()> {
    let dropped: Vec<_> =
        committed.iter().map(String::as_str).filter(|path| ledger.leaves_out_new(path)).collect();
    if dropped.is_empty() {
        return Ok(());
    }
    drop_paths(inside, since, &dropped)
}

/// The folders of which git tracks nothing.
fn untracked_folders(source: &CommandRunner) -> anyhow::Result<Vec<String>> {
    let listing = lookup(source, &["ls-files", "-z", "--others", "--exclude-standard", "--directory"])?;
    let listing = listing.unwrap_or_default();
    Ok(listing.split_terminator('\0').filter(|path| path.ends_with('/')).map(str::to_owned).collect())
}
