//! Starts the worker's child processes, and sees that they end.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::{env, thread};

use anyhow::Context;
use nix::unistd::Pid;

use super::output::{OnLines, follow};
use super::stop::{Deadline, StopSignal};
use super::watchdog::{MARK_VARIABLE, sweep};
use crate::host;

pub struct Children {
    /// Every child's `MARK_VARIABLE` starts with this.
    mark: String,
    watchdog: Child,
    pub stop: StopSignal,
}

impl Children {
    /// Starts the watchdog, and takes over Ctrl-C and SIGTERM.
    pub fn new() -> anyhow::Result<Self> {
        let mark = random_mark();
        let watchdog = Command::new(env::current_exe()?)
            .args(["run", "--watchdog", &mark])
            .current_dir("/")
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .context("cannot start the watchdog")?;
        Ok(Self { mark, watchdog, stop: StopSignal::register()? })
    }

    /// Runs a command to its end. The deadline, or an error from `on_lines`, ends the command and all
    /// that it started.
    pub fn run(
        &self,
        command: &mut Command,
        input: &str,
        deadline: Deadline,
        on_lines: &mut OnLines,
    ) -> anyhow::Result<ExitStatus> {
        deadline.check()?;
        // A step is no part of the conversation that started the worker, and may outlive it.
        for name in host::ALL.iter().flat_map(|host| host.conversation_variables()) {
            command.env_remove(name);
        }
        let mark = format!("{}{}", self.mark, random_mark());
        command.env(MARK_VARIABLE, &mark).process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().with_context(|| {
            format!("cannot start `{}`, which has to be on PATH", command.get_program().display())
        })?;
        let group = Pid::from_raw(child.id().cast_signed());
        if let Some(mut pipe) = self.watchdog.stdin.as_ref() {
            // It is one write, so that the lines of parallel steps cannot mix.
            _ = pipe.write_all(format!("{group}\n").as_bytes());
        }
        if let Some(mut stdin) = child.stdin.take()
            && !input.is_empty()
        {
            let input = input.to_owned();
            // A command may rightly end without reading it all, so an error is ignored.
            thread::spawn(move || stdin.write_all(input.as_bytes()));
        }
        follow(child, deadline, on_lines).inspect_err(|_| sweep(&mark, &[group]))
    }
}

impl Drop for Children {
    fn drop(&mut self) {
        // Waiting closes the pipe first, which starts the sweep.
        _ = self.watchdog.wait();
    }
}

fn random_mark() -> String {
    format!("{:016x}", fastrand::u64(..))
}
