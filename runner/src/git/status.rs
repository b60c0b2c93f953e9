//! What differs in a checkout from its last commit.

use super::commands::{lookup, paths};
use crate::process::CommandRunner;

/// A line of `git status --porcelain`.
pub struct Change {
    /// From the top of the checkout. A folder's ends in a slash.
    pub path: String,
    /// If it is a submodule, the commit that it is at.
    pub submodule_commit: Option<String>,
    pub is_in_submodule: bool,
    in_index: u8,
    in_files: u8,
}

impl Change {
    pub fn is_new(&self) -> bool {
        matches!((self.in_index, self.in_files), (b'?' | b'A', _) | (_, b'A'))
    }

    pub fn is_deleted(&self) -> bool {
        self.in_index == b'D' || self.in_files == b'D'
    }

    pub fn is_staged(&self) -> bool {
        !matches!(self.in_index, b' ' | b'?')
    }

    pub fn is_wholly_staged(&self) -> bool {
        self.in_files == b' '
    }

    /// In a list of single files, git names a folder only if that is a repository of its own.
    pub fn is_repository(&self) -> bool {
        self.path.ends_with('/')
    }
}

/// Each changed or new file. A submodule counts only if it is at another commit.
pub fn changes(commands: &CommandRunner) -> anyhow::Result<Vec<Change>> {
    status(commands, "--ignore-submodules=dirty")
}

/// The same, and the changes within each submodule, at every depth.
pub fn changes_with_submodules(commands: &CommandRunner) -> anyhow::Result<Vec<Change>> {
    let listed = status(commands, "--ignore-submodules=none")?;
    let submodules: Vec<_> = listed.iter().filter(|change| change.submodule_commit.is_some()).collect();
    if submodules.is_empty() {
        return Ok(listed);
    }
    let mut all = changes(commands)?;
    for submodule in submodules {
        for change in changes_with_submodules(&commands.in_dir(commands.dir.join(&submodule.path)))? {
            let path = format!("{}/{}", submodule.path, change.path);
            all.push(Change { path, is_in_submodule: true, ..change });
        }
    }
    Ok(all)
}

/// The first few paths, and how many more there are.
pub fn name_some(paths: &[String]) -> String {
    const NAMED: usize = 10;
    match paths.split_at_checked(NAMED) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), rest.len()),
        _ => paths.join(", "),
    }
}

fn status(commands: &CommandRunner, submodules: &str) -> anyhow::Result<Vec<Change>> {
    let untracked = "--untracked-files=all";
    let lines = paths(commands, &["status", "--porcelain", "-z", "--no-renames", untracked, submodules])?;
    let mut changes = Vec::new();
    for line in &lines {
        let Some(path) = line.get(3..) else { continue };
        changes.push(Change {
            path: path.to_owned(),
            submodule_commit: submodule_commit(commands, path)?,
            is_in_submodule: false,
            in_index: line.as_bytes()[0],
            in_files: line.as_bytes()[1],
        });
    }
    Ok(changes)
}

fn submodule_commit(commands: &CommandRunner, path: &str) -> anyhow::Result<Option<String>> {
    let folder = commands.dir.join(path);
    if path.ends_with('/') || folder.is_symlink() || !folder.join(".git").exists() {
        return Ok(None);
    }
    lookup(&commands.in_dir(folder), &["rev-parse", "--verify", "--quiet", "HEAD"])
}
