//! Which Claude Code is installed.

use std::process::{Command, Stdio};

pub const UPDATE_COMMAND: &str = "claude update";

/// The version of the host on the PATH, if there is one.
pub fn installed() -> Option<String> {
    let output = Command::new(super::PROGRAM).arg("--version").stdin(Stdio::null()).output().ok()?;
    String::from_utf8_lossy(&output.stdout).split_whitespace().next().map(str::to_owned)
}

pub fn is_older(version: &str, than: &str) -> bool {
    let numbers =
        |version: &str| version.split('.').map_while(|part| part.parse().ok()).collect::<Vec<u32>>();
    numbers(version) < numbers(than)
}

/// The version in what `--version` printed. A wrapper may print words of its own first.
pub fn in_output(output: &str) -> Option<&str> {
    let is_version =
        |word: &&str| word.starts_with(|first: char| first.is_ascii_digit()) && word.contains('.');
    output.split_whitespace().find(is_version)
}
