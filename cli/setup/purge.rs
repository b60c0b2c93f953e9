//! Deletes orchd's state folder, apart from work that exists nowhere else.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, bail, ensure};
use orchd_client::Connection;
use orchd_proto::home::Home;

/// What orchd puts in the folder. `ORCHD_HOME` may name one that holds other things too.
const OWN_NAMES: [&str; 13] = [
    super::binaries::COPIES,
    "config.toml",
    "installs.json",
    "labels",
    "last-good",
    "log",
    "notice.txt",
    "off",
    "outage",
    "pipelines",
    "runs",
    "spool",
    "workers",
];
const OWN_PREFIXES: [&str; 5] = ["orchd.db", "orchd.schema-", "orchd.sock", "corrupt-", "hook-failures"];
const OWN_LOCKS: [&str; 4] = ["daemon.lock", "installs.lock", "start.lock", "work.lock"];

/// A worker would lose its run, and perhaps the worktree under its feet.
pub fn ensure_no_worker(home: &Home) -> anyhow::Result<()> {
    for lock in entries(&home.dir().join("workers")) {
        let is_held = File::open(lock).is_ok_and(|file| file.try_lock_shared().is_err());
        ensure!(
            !is_held,
            "a run is being worked on; wait for it, or cancel it (`orchd runs --all` lists the runs)"
        );
    }
    Ok(())
}

/// Returns what it did, a line each.
pub fn purge(home: &Home, dry_run: bool) -> anyhow::Result<Vec<String>> {
    if !dry_run && let Some(daemon) = Connection::existing(home)? {
        daemon.stop().context("cannot stop the daemon")?;
    }
    let (deleted, kept) = if dry_run { ("Would delete", "Would keep") } else { ("Deleted", "Kept") };
    let mut spared = Vec::new();
    for path in entries(home.dir()) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name == "worktrees" {
            remove_worktrees(&path, dry_run, &mut spared);
        } else if !is_own(&name) {
            spared.push((path, "orchd did not make it".to_owned()));
        } else if !dry_run {
            let removed = if path.is_dir() { fs::remove_dir_all(&path) } else { fs::remove_file(&path) };
            removed.with_context(|| format!("cannot delete {}", path.display()))?;
        }
    }
    if !dry_run {
        // It stays if anything was spared.
        _ = fs::remove_dir(home.dir());
        _ = fs::remove_file(home.outside("database"));
    }
    let mut lines = vec![format!("{deleted} the history, settings and logs in {}.", home.dir().display())];
    lines.extend(spared.iter().map(|(path, why)| format!("{kept} {}: {why}.", path.display())));
    Ok(lines)
}

fn is_own(name: &str) -> bool {
    OWN_NAMES.contains(&name)
        || OWN_LOCKS.contains(&name)
        || OWN_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

fn entries(dir: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn remove_worktrees(path: &Path, dry_run: bool, spared: &mut Vec<(PathBuf, String)>) {
    if !path.is_dir() || path.is_symlink() {
        spared.push((path.to_owned(), "it is no worktree".to_owned()));
    } else if path.join(".git").exists() {
        if let Err(why) = remove_worktree(path, dry_run) {
            spared.push((path.to_owned(), why.to_string()));
        }
    } else {
        for inner in entries(path) {
            remove_worktrees(&inner, dry_run, spared);
        }
        if !dry_run {
            _ = fs::remove_dir(path);
        }
    }
}

/// Its branch stays in the repository, with every commit.
fn remove_worktree(path: &Path, dry_run: bool) -> anyhow::Result<()> {
    let status = git(path, &["status", "--porcelain", "--ignored", "--untracked-files=normal"])?;
    ensure!(status.lines().all(|line| line.starts_with("!!")), "it holds uncommitted work");
    // Nothing tells a step's notes from a build's leftovers any more.
    ensure!(status.is_empty(), "it holds files that git ignores");
    ensure!(git(path, &["symbolic-ref", "HEAD"]).is_ok(), "its commits are on no branch");
    if !dry_run {
        git(path, &["worktree", "remove", "."])?;
    }
    Ok(())
}

fn git(dir: &Path, args: &[&str]) -> anyhow::Result<String> {
    let output = Command::new("git").args(args).current_dir(dir).output().context("git cannot be started")?;
    if !output.status.success() {
        bail!("git says: {}", String::from_utf8_lossy(&output.stderr).trim());
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
