//! A worker that `orchd work` has started for one run. `link` is its other side.

use std::fs::{DirBuilder, File, TryLockError};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::CommandExt;
use std::process::{ChildStdin, Command, Stdio};
use std::thread;

use anyhow::Context;
use orchd_proto::home::{Home, open_lock};
use orchd_proto::host::Host;
use orchd_proto::rpc::RunSummary;

use crate::process::own_program;
use crate::reporter::Allowance;
use crate::run_files::RunFolder;

/// One `orchd work`'s hold on a run, from before it starts a worker until that has ended.
pub struct Reservation {
    folder: RunFolder,
    _lock: File,
}

impl Reservation {
    /// None if another `orchd work` has the run.
    pub fn take(home: &Home, run_id: &str) -> anyhow::Result<Option<Self>> {
        let folder = RunFolder::of(home, run_id);
        let path = folder.queue_lock();
        let made = DirBuilder::new().recursive(true).mode(0o700).create(folder.path());
        let lock = made.and_then(|()| open_lock(&path));
        let lock = lock.with_context(|| format!("cannot open {}", path.display()))?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(Self { folder, _lock: lock })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => {
                Err(error).with_context(|| format!("cannot lock {}", path.display()))
            }
        }
    }
}

pub enum WorkerNews {
    AsksAllowance(Host),
    Ended,
}

pub struct WorkerProcess {
    /// The run as it was taken.
    pub taken: RunSummary,
    _reservation: Reservation,
    /// None once the worker was told to stop.
    input: Option<ChildStdin>,
}

impl WorkerProcess {
    pub fn start(
        reservation: Reservation,
        run: RunSummary,
        tell: impl Fn(WorkerNews) + Send + 'static,
    ) -> anyhow::Result<Self> {
        let path = reservation.folder.worker_log();
        let log = File::options().create(true).append(true).open(&path);
        let log = log.with_context(|| format!("cannot open {}", path.display()))?;
        // In a group of its own, it hears of a Ctrl-C only through its input.
        let mut child = Command::new(own_program()?)
            .args(["work", "--drive", &run.run_id])
            .current_dir("/")
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(log)
            .spawn()
            .context("cannot start a worker")?;
        let input = child.stdin.take();
        let output = child.stdout.take().context("the worker has no output")?;
        thread::spawn(move || {
            for host in BufReader::new(output).lines().map_while(Result::ok) {
                tell(WorkerNews::AsksAllowance(host.parse().unwrap_or_default()));
            }
            _ = child.wait();
            tell(WorkerNews::Ended);
        });
        Ok(Self { taken: run, _reservation: reservation, input })
    }

    pub fn answer(&mut self, allowance: Allowance) {
        if let (Some(input), Ok(json)) = (&mut self.input, serde_json::to_string(&allowance)) {
            // A worker that has died is noticed by its end.
            _ = writeln!(input, "{json}");
        }
    }

    pub fn stop(&mut self) {
        self.input = None;
    }
}
