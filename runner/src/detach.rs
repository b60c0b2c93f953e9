//! Leaves a run to a worker in the background.

use std::fs::File;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::{io, thread};

use anyhow::{Context, bail};
use orchd_proto::rpc::{Driver, Run, RunStatus};
use serde::Serialize;

use crate::changes::RunWatcher;
use crate::daemon::Daemon;
use crate::process::own_program;
use crate::remedy::{CannotGoOn, Remedy};
use crate::run_files::RunFiles;

#[derive(Serialize)]
pub struct DetachedWorker {
    pub run_id: String,
    pub status: RunStatus,
    pub pid: u32,
    /// Where its output goes.
    pub log: PathBuf,
    pub state_file: PathBuf,
}

impl DetachedWorker {
    pub(crate) fn new(run: Run, pid: u32, files: &RunFiles) -> Self {
        let (log, state_file) = (files.worker_log(), files.state_file().to_owned());
        Self { run_id: run.run_id, status: run.status, pid, log, state_file }
    }
}

enum Message {
    RunChanged,
    WorkerExited(io::Result<ExitStatus>),
}

/// Starts a worker on a run that has no driver, and waits until that has taken over under its own lock.
pub fn hand_over(
    daemon: &mut Daemon,
    released: &Run,
    files: &RunFiles,
    flags: &[&str],
) -> anyhow::Result<DetachedWorker> {
    let (run_id, log) = (&released.run_id, files.worker_log());
    let output = File::options().create(true).append(true).open(&log);
    let output = output.with_context(|| format!("cannot open {}", log.display()))?;
    let mut child = Command::new(own_program()?)
        .args(["resume", run_id, "--detached"])
        .args(flags)
        .stdin(Stdio::null())
        .stdout(output.try_clone()?)
        .stderr(output)
        .spawn()
        .context("cannot start a worker in the background")?;
    let pid = child.id();

    let (sender, messages) = mpsc::channel();
    let change_sender = sender.clone();
    let _watcher = RunWatcher::start(run_id, move || _ = change_sender.send(Message::RunChanged));
    thread::spawn(move || sender.send(Message::WorkerExited(child.wait())));
    let run = loop {
        let message = messages.recv()?;
        let run = daemon.get_run(run_id)?;
        match message {
            Message::RunChanged if run.driver == Some(Driver::Worker(pid)) => break run,
            Message::RunChanged => {}
            Message::WorkerExited(status) => {
                if !status?.success() && run.updated_at == released.updated_at && !run.status.has_ended() {
                    let reason = format!("the worker did not start; see {}", log.display());
                    bail!(CannotGoOn::new(run_id, reason, [Remedy::Resume]));
                }
                break run;
            }
        }
    };
    Ok(DetachedWorker::new(run, pid, files))
}
