//! A worktree's submodules. Each is a clone of its own, which goes when the worktree does.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::ensure;

use super::commands::{git, git_path, git_with, lookup, succeeds};
use super::copy::copy_missing;
use super::lock::RepositoryLock;
use super::status::name_some;
use crate::process::CommandRunner;
use crate::text::quoted;

struct Submodule {
    name: String,
    /// From the top of the checkout that names it.
    path: String,
    /// The one that this checkout asks for.
    commit: String,
}

/// Checks the submodules out at every depth. One that `source` has is cloned from there, with no network.
/// Those in the folders `to_leave` stay at their present commits.
pub fn check_out(inside: &CommandRunner, source: &Path, to_leave: &[PathBuf]) -> anyhow::Result<()> {
    for Submodule { name, path, commit } in listed(inside)? {
        let (below, local) = (inside.in_dir(inside.dir.join(&path)), source.join(&path));
        let is_cloned = || below.dir.join(".git").exists();
        {
            // It writes the settings that all worktrees share.
            let _turn = RepositoryLock::acquire(inside)?;
            git(inside, &["submodule", "--quiet", "init", "--", &path])?;
        }
        let update = ["submodule", "--quiet", "update", "--", &path];
        let (key, local_url) = (format!("submodule.{name}.url"), local.display().to_string());
        if local.join(".git").exists() && !is_cloned() {
            // git distrusts a path that a repository names. This one is the user's own checkout.
            let from_local = ["-c", &format!("{key}={local_url}"), "-c", "protocol.file.allow=always"];
            let with_origin = ["-c", "clone.defaultRemoteName=origin"];
            // If that copy lacks the commit, the update below fetches it from the real address.
            succeeds(inside, &[&from_local[..], &with_origin, &update].concat())?;
            if is_cloned() {
                copy_excludes(&inside.in_dir(&local), &below)?;
            }
        }
        if is_cloned() && lookup(&below, &["config", "--get", "remote.origin.url"])? == Some(local_url) {
            git(&below, &["config", "remote.origin.url", &git(inside, &["config", "--get", &key])?])?;
        }
        if is_cloned() {
            finish_checkout(&below, &commit)?;
        }
        let stays = to_leave.contains(&below.dir) && is_cloned() && git_path(&below, "index")?.exists();
        if !stays {
            git(inside, &update)?;
        }
        if is_cloned() {
            check_out(&below, &local, to_leave)?;
        }
    }
    Ok(())
}

/// No pattern of the project's reaches into a submodule, so a user keeps those for one in its own clone.
fn copy_excludes(from: &CommandRunner, to: &CommandRunner) -> anyhow::Result<()> {
    let (from, to) = (git_path(from, "info/exclude")?, git_path(to, "info/exclude")?);
    if from.is_file() {
        // It holds only the comments of git's template.
        _ = fs::remove_file(&to);
        copy_missing(&from.canonicalize()?, &to)?;
    }
    Ok(())
}

/// git takes a clone for done even if its checkout was cut short, which leaves it without an index.
fn finish_checkout(submodule: &CommandRunner, commit: &str) -> anyhow::Result<()> {
    let index = git_path(submodule, "index")?;
    // Without the commit, no checkout has begun.
    if index.exists() || !succeeds(submodule, &["cat-file", "-e", commit])? {
        return Ok(());
    }
    let scratch = tempfile::tempdir()?;
    let scratch_index = scratch.path().join("index");
    let variables = [("GIT_INDEX_FILE", scratch_index.as_os_str())];
    git_with(submodule, &variables, &["read-tree", commit])?;
    let list_differing = ["diff", "--name-only", "--diff-filter=MT", "--ignore-submodules"];
    let differing: Vec<_> =
        git_with(submodule, &variables, &list_differing)?.lines().map(str::to_owned).collect();
    // A person's edit looks just like a half-written file.
    ensure!(
        differing.is_empty(),
        "the checkout in {} was cut short, and finishing it would overwrite {}. Move or delete those files",
        quoted(&submodule.dir),
        name_some(&differing)
    );
    _ = fs::remove_file(index.with_file_name("index.lock"));
    git(submodule, &["checkout", "--quiet", "--force", "--detach", commit])?;
    Ok(())
}

/// The commit of each submodule that is checked out, at every depth, by its path.
pub fn commits(inside: &CommandRunner) -> anyhow::Result<BTreeMap<String, String>> {
    let mut commits = BTreeMap::new();
    let mut waiting = vec![String::new()];
    while let Some(prefix) = waiting.pop() {
        for submodule in listed(&inside.in_dir(inside.dir.join(&prefix)))? {
            let path = format!("{prefix}{}", submodule.path);
            if inside.dir.join(&path).join(".git").exists() {
                commits.insert(path.clone(), git(inside, &["-C", &path, "rev-parse", "HEAD"])?);
                waiting.push(format!("{path}/"));
            }
        }
    }
    Ok(commits)
}

/// The submodules that have left the commits `prepared`, with their present ones.
pub fn moved(
    inside: &CommandRunner,
    prepared: &BTreeMap<String, String>,
) -> anyhow::Result<BTreeMap<String, String>> {
    let mut moved = commits(inside)?;
    moved.retain(|path, commit| prepared.get(path) != Some(commit));
    Ok(moved)
}

/// Whether a remote has the submodule's commit, as far as its clone knows.
pub fn is_published(inside: &CommandRunner, path: &str) -> anyhow::Result<bool> {
    Ok(git(inside, &["-C", path, "rev-list", "-n1", "HEAD", "--not", "--remotes"])?.is_empty())
}

/// Those of `.gitmodules` that the commit really has.
fn listed(commands: &CommandRunner) -> anyhow::Result<Vec<Submodule>> {
    if !commands.dir.join(".gitmodules").is_file() {
        return Ok(Vec::new());
    }
    let args = ["config", "--null", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$"];
    let mut submodules = Vec::new();
    for entry in lookup(commands, &args)?.unwrap_or_default().split_terminator('\0') {
        let named = entry.strip_prefix("submodule.").and_then(|entry| entry.split_once(".path\n"));
        let Some((name, path)) = named else { continue };
        let staged = ["--literal-pathspecs", "ls-files", "--stage", "--", path];
        let line = lookup(commands, &staged)?.unwrap_or_default();
        if let Some((commit, _)) = line.strip_prefix("160000 ").and_then(|rest| rest.split_once(' ')) {
            submodules.push(Submodule {
                name: name.to_owned(),
                path: path.to_owned(),
                commit: commit.to_owned(),
            });
        }
    }
    Ok(submodules)
}
