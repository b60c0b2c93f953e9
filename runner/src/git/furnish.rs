//! Gives a fresh worktree what a checkout has beyond its commit.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use super::commands::{git, lookup, paths, succeeds};
use super::copy::copy_missing;
use super::submodules;
use crate::process::CommandRunner;
use crate::text::quoted;

/// It names, as `.gitignore` would, the untracked files that every worktree needs.
const INCLUDE_FILE: &str = ".worktreeinclude";

/// `source` runs commands at the top of the user's checkout, and `inside` at the top of the worktree.
/// It can be repeated after a failure.
pub fn furnish(
    source: &CommandRunner,
    inside: &CommandRunner,
    submodules_to_leave: &[PathBuf],
) -> anyhow::Result<()> {
    submodules::check_out(inside, &source.dir, submodules_to_leave)
        .context("cannot check out the submodules")?;
    copy_included(source, &inside.dir)?;
    fill_large_files(inside)?;
    copy_hooks(source, &inside.dir)
}

fn copy_included(source: &CommandRunner, worktree: &Path) -> anyhow::Result<()> {
    if !source.dir.join(INCLUDE_FILE).is_file() {
        return Ok(());
    }
    let patterns = format!("--exclude-from={INCLUDE_FILE}");
    copy_untracked(source, &["--ignored", &patterns], worktree)
}

/// git skips a missing hooks folder without a word, and tools such as husky keep theirs out of the commits.
fn copy_hooks(source: &CommandRunner, worktree: &Path) -> anyhow::Result<()> {
    let Some(folder) = lookup(source, &["config", "--type=path", "core.hooksPath"])? else { return Ok(()) };
    // An absolute path serves every worktree as it is.
    if Path::new(&folder).is_absolute() || !source.dir.join(&folder).is_dir() {
        return Ok(());
    }
    ensure!(
        !folder.split('/').any(|part| part == ".." || part == ".git"),
        "core.hooksPath is {folder}, which a worktree would not find, so the hooks would be skipped. Run:\n  \
         git config core.hooksPath {}",
        quoted(source.dir.join(&folder))
    );
    copy_untracked(source, &["--", &format!(":(literal){folder}")], worktree)
}

fn copy_untracked(source: &CommandRunner, selection: &[&str], worktree: &Path) -> anyhow::Result<()> {
    for path in paths(source, &[&["ls-files", "-z", "--others"], selection].concat())? {
        copy_missing(&source.dir.join(&path), &worktree.join(&path))?;
    }
    Ok(())
}

/// A checkout leaves Git LFS pointers in place if smudging is switched off.
fn fill_large_files(inside: &CommandRunner) -> anyhow::Result<()> {
    if git(inside, &["ls-files", "--", ":(attr:filter=lfs)"])?.is_empty() {
        return Ok(());
    }
    ensure!(
        succeeds(inside, &["lfs", "version"])? && succeeds(inside, &["config", "filter.lfs.clean"])?,
        "the project keeps files in Git LFS, which is not set up here. Install git-lfs, and run:\n  git lfs install"
    );
    git(inside, &["lfs", "checkout"])?;
    // After a file's id, `-` marks a pointer and `*` its content.
    if git(inside, &["lfs", "ls-files"])?.lines().any(|line| line.split(' ').nth(1) == Some("-")) {
        git(inside, &["lfs", "pull"]).context("cannot get the content of the files in Git LFS")?;
    }
    Ok(())
}
