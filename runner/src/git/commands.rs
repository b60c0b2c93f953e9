//! Runs git. Every value is an argument of its own, so no shell sees it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{bail, ensure};

use crate::error::StepError;
use crate::process::{Captured, CommandRunner};

const NETWORK_FAULTS: [&str; 7] = [
    "Could not resolve host",
    "Failed to connect",
    "timed out",
    "Connection reset",
    "Connection refused",
    "early EOF",
    "returned error: 5",
];
/// orchd's workers take turns, but an editor may fetch at the same moment.
const LOST_RACE: &str = "cannot lock ref";
/// These move work or reach a remote. The dozens of other commands around them would bury a step's log.
const LOGGED_COMMANDS: [&str; 17] = [
    "branch --delete",
    "commit",
    "fetch",
    "lfs checkout",
    "lfs pull",
    "ls-remote",
    "merge",
    "push",
    "read-tree -u",
    "rebase",
    "reset",
    "restore",
    "submodule",
    "switch",
    "update-ref",
    "worktree add",
    "worktree remove",
];

type Variables<'a> = [(&'a str, &'a OsStr)];

pub fn try_git(commands: &CommandRunner, args: &[&str]) -> anyhow::Result<Captured> {
    try_git_with(commands, &[], args)
}

fn try_git_with(commands: &CommandRunner, variables: &Variables, args: &[&str]) -> anyhow::Result<Captured> {
    let mut command = Command::new("git");
    // Nobody is there to type a password, and the faults above are in English.
    command.env("GIT_TERMINAL_PROMPT", "0").env("SSH_ASKPASS_REQUIRE", "force").env("LANGUAGE", "en");
    // `git status` would otherwise lock the index, which a step may be about to write.
    command.env("GIT_OPTIONAL_LOCKS", "0");
    command.envs(variables.iter().copied()).args(args);
    if LOGGED_COMMANDS.iter().any(|logged| logged.split(' ').all(|word| args.contains(&word))) {
        commands.capture(&mut command)
    } else {
        commands.capture_quietly(&mut command)
    }
}

/// The output of a command that has to succeed.
pub fn git(commands: &CommandRunner, args: &[&str]) -> anyhow::Result<String> {
    git_with(commands, &[], args)
}

pub fn git_with(commands: &CommandRunner, variables: &Variables, args: &[&str]) -> anyhow::Result<String> {
    commands.retry(|| {
        let ended = try_git_with(commands, variables, args)?;
        if ended.status.success() {
            return Ok(ended.stdout.trim_end().to_owned());
        }
        let failure = format!("`git {}` ended with {}", args.join(" "), ended.failure());
        let is_remote = matches!(args.first(), Some(&("fetch" | "push" | "ls-remote")));
        if is_remote && NETWORK_FAULTS.iter().chain([&LOST_RACE]).any(|fault| ended.stderr.contains(fault)) {
            bail!(StepError::Transient(failure));
        }
        bail!(failure)
    })
}

/// Whether a command that answers with its exit status says yes.
pub fn succeeds(commands: &CommandRunner, args: &[&str]) -> anyhow::Result<bool> {
    Ok(try_git(commands, args)?.status.success())
}

/// The output of a command that fails when it finds nothing.
pub fn lookup(commands: &CommandRunner, args: &[&str]) -> anyhow::Result<Option<String>> {
    let ended = try_git(commands, args)?;
    Ok(if ended.status.success() { Some(ended.stdout.trim_end().to_owned()) } else { None })
}

/// The paths that a command with `-z` prints.
pub fn paths(commands: &CommandRunner, args: &[&str]) -> anyhow::Result<Vec<String>> {
    Ok(git(commands, args)?.split_terminator('\0').map(str::to_owned).collect())
}

/// Runs a command on any number of paths. With none it does nothing, where git would take them all.
pub fn git_on_paths(
    commands: &CommandRunner,
    variables: &Variables,
    args: &[&str],
    paths: &[&str],
) -> anyhow::Result<()> {
    if paths.is_empty() {
        return Ok(());
    }
    let list = tempfile::NamedTempFile::new()?;
    std::fs::write(&list, paths.iter().map(|path| pathspec(path) + "\0").collect::<String>())?;
    let from_file = format!("--pathspec-from-file={}", list.path().display());
    git_with(commands, variables, &[args, &[&from_file, "--pathspec-file-nul"]].concat())?;
    Ok(())
}

/// Bytes of a name that are not UTF-8 were lost when git's output was read, so a wildcard stands for them.
fn pathspec(path: &str) -> String {
    if path.contains(char::REPLACEMENT_CHARACTER) {
        return path.replace(char::REPLACEMENT_CHARACTER, "*");
    }
    format!(":(literal){path}")
}

pub fn has_branch(commands: &CommandRunner, name: &str) -> anyhow::Result<bool> {
    succeeds(commands, &["show-ref", "--verify", "--quiet", &format!("refs/heads/{name}")])
}

pub fn head(commands: &CommandRunner) -> anyhow::Result<String> {
    git(commands, &["rev-parse", "--verify", "HEAD"])
}

/// Where git keeps `name` for this checkout, such as `index` or `hooks`.
pub fn git_path(commands: &CommandRunner, name: &str) -> anyhow::Result<PathBuf> {
    Ok(commands.dir.join(git(commands, &["rev-parse", "--git-path", name])?))
}

/// The folder that all checkouts of the repository share.
pub fn common_dir(commands: &CommandRunner) -> anyhow::Result<PathBuf> {
    Ok(commands.dir.join(git(commands, &["rev-parse", "--git-common-dir"])?).canonicalize()?)
}

/// The top of the checkout that holds `folder`. An empty `.git`, such as Codex's sandbox puts in the temporary
/// folder, is no repository.
pub fn top_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|dir| dir.join(".git").is_file() || dir.join(".git/HEAD").exists())
}

pub fn check_identity(commands: &CommandRunner) -> anyhow::Result<()> {
    ensure!(
        succeeds(commands, &["var", "GIT_COMMITTER_IDENT"])?,
        "git has no name to commit under. Run:\n  git config user.name NAME && git config user.email ADDRESS"
    );
    Ok(())
}
