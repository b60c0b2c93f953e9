//! Runs commands in one folder, with one environment, log and time limit.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use anyhow::{bail, ensure};
use orchd_proto::rpc::MAX_OUTPUT_BYTES;
use orchd_proto::settings::Runs;

use super::children::Children;
use super::log::AttemptLog;
use super::output::{OnLines, Stream};
use super::stop::Deadline;
use crate::error::StepError;
use crate::text::{command_line, tail};

/// Of each stream, at least this much of the end is kept in memory.
const KEPT_BYTES: usize = MAX_OUTPUT_BYTES + (1 << 20);
/// Linux allows an argument of 128 KiB, so a longer script goes through a pipe.
const MAX_SCRIPT_ARGUMENT: usize = 100 << 10;
/// The values come first in a script, so its end is the command.
const LOGGED_SCRIPT_BYTES: usize = 4 << 10;
const MAX_BACKOFF: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub struct CommandRunner<'a> {
    children: &'a Children,
    deadline: Deadline<'a>,
    pub settings: &'a Runs,
    pub dir: PathBuf,
    pub env: Vec<(String, OsString)>,
    pub log: AttemptLog,
}

pub struct Captured {
    pub status: ExitStatus,
    pub stdout: String,
    /// Whether `stdout` is only the end of what was printed.
    pub is_cut: bool,
    pub stderr: String,
}

impl<'a> CommandRunner<'a> {
    pub fn new(children: &'a Children, settings: &'a Runs, dir: PathBuf) -> Self {
        let deadline = Deadline::after(settings.timeout_seconds, &children.stop);
        Self { children, deadline, settings, dir, env: Vec::new(), log: AttemptLog::default() }
    }

    /// Gives all the commands together this long from now, in place of `runs.timeout_seconds`.
    pub fn set_timeout(&mut self, seconds: u64) {
        self.deadline = Deadline::after(seconds, &self.children.stop);
    }

    /// The same deadline, environment and log, in another folder.
    pub fn in_dir(&self, dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into(), ..self.clone() }
    }

    /// The deadline or a stop ends the pause with an error.
    pub fn sleep(&self, pause: Duration) -> anyhow::Result<()> {
        self.deadline.sleep(pause)
    }

    pub fn stream(
        &self,
        command: &mut Command,
        input: &str,
        on_lines: &mut OnLines,
    ) -> anyhow::Result<ExitStatus> {
        ensure!(self.dir.is_dir(), "the folder {} does not exist", self.dir.display());
        self.log.write(&format!("$ {}", command_line(command)));
        command.current_dir(&self.dir).env("PWD", &self.dir).envs(self.env.iter().cloned());
        self.children.run(command, input, self.deadline, on_lines)
    }

    /// Runs one of orchd's own helpers, whose standard output is data and stays out of the log.
    pub fn capture(&self, command: &mut Command) -> anyhow::Result<Captured> {
        self.collect(command, "", &[Stream::Err])
    }

    /// The same for a routine helper, which is logged only if it complains or does not end.
    pub fn capture_quietly(&self, command: &mut Command) -> anyhow::Result<Captured> {
        let ended = Self { log: AttemptLog::default(), ..self.clone() }.capture(command);
        match &ended {
            Ok(captured) if captured.stderr.is_empty() => {}
            Ok(captured) => self.log.write(&format!("$ {}\n{}", command_line(command), captured.stderr)),
            Err(_) => self.log.write(&format!("$ {}", command_line(command))),
        }
        ended
    }

    pub fn shell(&self, script: &str) -> anyhow::Result<Captured> {
        let logged = [Stream::Out, Stream::Err];
        if script.len() <= MAX_SCRIPT_ARGUMENT {
            return self.collect(Command::new("sh").args(["-c", script]), "", &logged);
        }
        let end = tail(script, LOGGED_SCRIPT_BYTES);
        self.log.write(&format!("The shell reads a script of {} bytes, which ends: {end}", script.len()));
        // It is read whole before it runs, so its commands find their input empty as usual.
        self.collect(Command::new("sh").args(["-c", r#"eval "$(command -p cat)""#]), script, &logged)
    }

    fn collect(&self, command: &mut Command, input: &str, logged: &[Stream]) -> anyhow::Result<Captured> {
        let (mut stdout, mut stderr) = (String::new(), String::new());
        let mut is_cut = false;
        let status = self.stream(command, input, &mut |stream, lines| {
            if logged.contains(&stream) {
                self.log.write(lines);
            }
            let kept = match stream {
                Stream::Out => &mut stdout,
                Stream::Err => &mut stderr,
            };
            if kept.len() > 2 * KEPT_BYTES {
                kept.drain(..kept.floor_char_boundary(kept.len() - KEPT_BYTES));
                is_cut |= stream == Stream::Out;
            }
            kept.push_str(lines);
            Ok(())
        })?;
        Ok(Captured { status, stdout, is_cut, stderr })
    }

    /// Does `work` again after each transient fault, with pauses that double.
    pub fn retry<T>(&self, mut work: impl FnMut() -> anyhow::Result<T>) -> anyhow::Result<T> {
        let mut pause = Duration::from_millis(self.settings.backoff_ms).min(MAX_BACKOFF);
        let mut retries = 0;
        loop {
            let error = match work() {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            let Some(StepError::Transient(fault)) = error.downcast_ref() else { return Err(error) };
            if retries == self.settings.fault_retries {
                // It becomes a plain failure, so that an outer loop does not try it yet again.
                bail!("{fault} (gave up after {retries} retries)");
            }
            self.log.write(&format!("Trying again in {} ms, after: {error:#}", pause.as_millis()));
            self.sleep(pause)?;
            pause = (pause * 2).min(MAX_BACKOFF);
            retries += 1;
        }
    }
}

impl Captured {
    /// How the command ended, with its last words.
    pub fn failure(&self) -> String {
        let mut text = self.status.to_string();
        for stream in [&self.stdout, &self.stderr] {
            for line in tail(stream.trim(), 1000).lines() {
                // The bar keeps a command's words from being taken for orchd's own advice.
                text += &format!("\n  | {line}");
            }
        }
        if text.contains("/dev/tty") {
            text += "\nA step has no terminal, so nobody can answer a question there. Give the answer by a flag or a variable.";
        }
        text
    }
}
