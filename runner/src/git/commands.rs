//! Runs git. Every value is an argument of its own, so no shell sees it.

use std::process::Command;

use anyhow::bail;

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

pub fn try_git(commands: &CommandRunner, args: &[&str]) -> anyhow::Result<Captured> {
    let mut command = Command::new("git");
    // Nobody is there to type a password, and the faults above are in English.
    command.env("GIT_TERMINAL_PROMPT", "0").env("SSH_ASKPASS_REQUIRE", "force").env("LANGUAGE", "en");
    commands.capture(command.args(args))
}

/// The output of a command that has to succeed.
pub fn git(commands: &CommandRunner, args: &[&str]) -> anyhow::Result<String> {
    commands.retry(|| {
        let ended = try_git(commands, args)?;
        if ended.status.success() {
            return Ok(ended.stdout.trim_end().to_owned());
        }
        let failure = format!("`git {}` ended with {}", args.join(" "), ended.failure());
        let is_remote = matches!(args.first(), Some(&("fetch" | "push" | "ls-remote")));
        if is_remote && NETWORK_FAULTS.iter().any(|fault| ended.stderr.contains(fault)) {
            bail!(StepError::Transient(failure));
        }
        bail!(failure)
    })
}

/// The paths that a command with `-z` prints.
pub fn paths(commands: &CommandRunner, args: &[&str]) -> anyhow::Result<Vec<String>> {
    Ok(git(commands, args)?.split_terminator('\0').map(str::to_owned).collect())
}

pub fn has_branch(commands: &CommandRunner, name: &str) -> anyhow::Result<bool> {
    Ok(try_git(commands, &["show-ref", "--verify", "--quiet", &format!("refs/heads/{name}")])?
        .status
        .success())
}

pub fn has_uncommitted_work(commands: &CommandRunner) -> anyhow::Result<bool> {
    Ok(!git(commands, &["status", "--porcelain", "--untracked-files=normal"])?.is_empty())
}
