//! Rewrites commits that are not pushed yet. The files in the worktree stay as they are.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs;

use anyhow::Context;

use super::commands::{git, git_on_paths, git_with, head, lookup};
use crate::process::CommandRunner;

struct Commit {
    id: String,
    parents: Vec<String>,
    tree: String,
    message: String,
}

/// Gives each commit after `base` the message that `mend` makes of it, if it makes one.
pub fn mend_subjects(
    inside: &CommandRunner,
    base: &str,
    mend: impl Fn(&str) -> Option<String>,
) -> anyhow::Result<()> {
    rewrite(inside, base, |commit| {
        if commit.parents.len() == 1
            && let Some(message) = mend(&commit.message)
        {
            commit.message = message;
        }
        Ok(())
    })
}

/// Takes new files out of each commit after `base`.
pub fn drop_paths(inside: &CommandRunner, base: &str, paths: &[&str]) -> anyhow::Result<()> {
    let scratch = tempfile::tempdir()?;
    let index = scratch.path().join("index");
    let in_scratch = [("GIT_INDEX_FILE", index.as_os_str())];
    let remove = ["rm", "--quiet", "--cached", "--force", "--ignore-unmatch"];
    rewrite(inside, base, |commit| {
        git_with(inside, &in_scratch, &["read-tree", &commit.tree])?;
        git_on_paths(inside, &in_scratch, &remove, paths)?;
        commit.tree = git_with(inside, &in_scratch, &["write-tree"])?;
        Ok(())
    })?;
    git_on_paths(inside, &[], &remove, paths)
}

fn rewrite(
    inside: &CommandRunner,
    base: &str,
    mut edit: impl FnMut(&mut Commit) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let old_head = head(inside)?;
    let unpushed = ["rev-list", "--reverse", "--first-parent", &old_head, "--not", base, "--remotes"];
    let mut replacements: HashMap<String, String> = HashMap::new();
    for id in git(inside, &unpushed)?.lines() {
        let mut commit = read(inside, id)?;
        let original = (commit.parents.clone(), commit.tree.clone(), commit.message.clone());
        edit(&mut commit)?;
        for parent in &mut commit.parents {
            if let Some(replacement) = replacements.get(parent) {
                parent.clone_from(replacement);
            }
        }
        if (&commit.parents, &commit.tree, &commit.message) != (&original.0, &original.1, &original.2) {
            replacements.insert(id.to_owned(), write(inside, &commit)?);
        }
    }
    if let Some(new_head) = replacements.get(&old_head) {
        git(inside, &["update-ref", "-m", "orchd: mend commits", "HEAD", new_head, &old_head])?;
    }
    Ok(())
}

/// The fields of one commit that `format` names. They are parted by NULs.
fn show<const N: usize>(inside: &CommandRunner, id: &str, format: &str) -> anyhow::Result<[String; N]> {
    let shown = git(inside, &["log", "-1", "--no-show-signature", &format!("--format={format}"), id, "--"])?;
    let fields: Vec<_> = shown.splitn(N, '\0').map(str::to_owned).collect();
    fields.try_into().ok().with_context(|| format!("cannot read the commit {id}"))
}

fn read(inside: &CommandRunner, id: &str) -> anyhow::Result<Commit> {
    let [parents, tree, message] = show(inside, id, "%P%x00%T%x00%B")?;
    let parents = parents.split_whitespace().map(str::to_owned).collect();
    Ok(Commit { id: id.to_owned(), parents, tree, message })
}

/// Stores the edited commit under its first author, and returns its id.
fn write(inside: &CommandRunner, commit: &Commit) -> anyhow::Result<String> {
    let [name, address, date] = show(inside, &commit.id, "%an%x00%ae%x00%aI")?;
    let author = [("GIT_AUTHOR_NAME", &name), ("GIT_AUTHOR_EMAIL", &address), ("GIT_AUTHOR_DATE", &date)];
    let author = author.map(|(variable, value)| (variable, OsStr::new(value)));
    let message = tempfile::NamedTempFile::new()?;
    fs::write(&message, format!("{}\n", commit.message))?;
    let message_path = message.path().to_string_lossy();
    let mut args = vec!["commit-tree", &commit.tree, "-F", &message_path];
    for parent in &commit.parents {
        args.extend(["-p", parent]);
    }
    // Unlike `git commit`, this command does not read the setting.
    if lookup(inside, &["config", "--type=bool", "commit.gpgSign"])?.as_deref() == Some("true") {
        args.push("-S");
    }
    git_with(inside, &author, &args)
}
