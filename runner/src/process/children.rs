//! Starts the worker's child processes, and sees that they end.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::OnceLock;
use std::thread;

use anyhow::{Context, anyhow};
use jiff::Timestamp;
use nix::unistd::{Pid, setsid};
use orchd_proto::envelope::STEP_VARIABLE;
use orchd_proto::home::Home;

use super::leftovers::Leftovers;
use super::output::{OnLines, follow};
use super::roll::{Roll, end_orphans};
use super::stop::{Deadline, StopSignal};
use super::sweep::{MARK_VARIABLE, sweep, sweep_step};
use super::watchdog::{News, Watchdog};
use crate::host;

pub struct Children {
    /// Every child's `MARK_VARIABLE` starts with this.
    mark: String,
    watchdog: Watchdog,
    roll: OnceLock<Roll>,
    leftovers: Leftovers,
    has_terminal: bool,
    pub stop: StopSignal,
}

impl Children {
    /// Starts the watchdog, and takes over Ctrl-C and SIGTERM.
    pub fn new() -> anyhow::Result<Self> {
        let mark = random_mark();
        Ok(Self {
            watchdog: Watchdog::start(&mark)?,
            mark,
            roll: OnceLock::new(),
            leftovers: Leftovers::default(),
            has_terminal: File::open("/dev/tty").is_ok(),
            stop: StopSignal::register()?,
        })
    }

    /// Ends what earlier workers of the run left running, and lets a later one do the same for this one.
    pub fn take_over(&self, run_id: &str) -> anyhow::Result<()> {
        let dir = Home::from_env()?.runs().join(run_id);
        end_orphans(&dir);
        if self.roll.get().is_none() {
            let roll = Roll::create(&dir, &self.mark)
                .with_context(|| format!("cannot write in {}", dir.display()))?;
            _ = self.roll.set(roll);
        }
        self.watchdog.tell(&News::Run(run_id.to_owned()));
        Ok(())
    }

    /// Keeps the watchdog from ending the cleanup of a cancelled run.
    pub fn note_cancel(&self) {
        self.watchdog.tell(&News::CancelSeen);
    }

    /// Ends what a step's earlier attempts left in the background.
    pub fn end_earlier_attempts(&self, step_id: &str) {
        sweep_step(&self.mark, step_id, &self.leftovers.take(step_id));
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
        command.env(MARK_VARIABLE, &mark);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        self.isolate(command);
        // The worker may be suspended right after the start, so the watchdog learns the mark before it.
        self.watchdog.tell(&News::Starting(mark.clone()));
        let before_start = Timestamp::now();
        let mut child = command.spawn().map_err(|error| cannot_start(command, error))?;
        let group = Pid::from_raw(child.id().cast_signed());
        self.watchdog.tell(&News::Group(group.as_raw()));
        if let Some(roll) = self.roll.get() {
            roll.add(group, before_start);
        }
        if let Some(mut stdin) = child.stdin.take()
            && !input.is_empty()
        {
            let input = input.to_owned();
            // A command may rightly end without reading it all, so an error is ignored.
            thread::spawn(move || stdin.write_all(input.as_bytes()));
        }
        let status = follow(child, deadline, on_lines).inspect_err(|_| sweep(&mark, &[group]))?;
        if let Some(step_id) = step_of(command) {
            self.leftovers.note(step_id, group);
        }
        Ok(status)
    }

    /// Gives the child a process group of its own, and no terminal on which it could wait.
    #[allow(unsafe_code)]
    fn isolate(&self, command: &mut Command) {
        if !self.has_terminal {
            // A new session would cost a fork of the whole worker.
            command.process_group(0);
            return;
        }
        // SAFETY: `setsid` is async-signal-safe, and the closure does nothing else. If the command is
        // started again it has two such closures, and the second finds its work done.
        unsafe {
            command.pre_exec(|| {
                _ = setsid();
                Ok(())
            });
        }
    }
}

impl Drop for Children {
    fn drop(&mut self) {
        if !self.watchdog.finish() {
            sweep(&self.mark, &self.roll.get().map(Roll::groups).unwrap_or_default());
        }
    }
}

fn step_of(command: &Command) -> Option<&str> {
    command.get_envs().find(|(name, _)| *name == STEP_VARIABLE)?.1?.to_str()
}

fn cannot_start(command: &Command, error: io::Error) -> anyhow::Error {
    let program = command.get_program().display();
    if error.kind() != ErrorKind::ArgumentListTooLong {
        return anyhow::Error::new(error)
            .context(format!("cannot start `{program}`, which has to be on PATH"));
    }
    let variables = command
        .get_envs()
        .filter_map(|(name, value)| Some((format!("the variable {}", name.display()), value?.len())));
    let arguments = command.get_args().map(|argument| ("an argument".to_owned(), argument.len()));
    let (longest, bytes) = variables.chain(arguments).max_by_key(|(_, bytes)| *bytes).unwrap_or_default();
    anyhow!(
        "cannot start `{program}`: {longest} has {bytes} bytes, more than the system lets a program be given. \
         Pass so long a value through a pipe or a file, as in `printf %s VALUE | program`"
    )
}

fn random_mark() -> String {
    format!("{:016x}", fastrand::u64(..))
}
