//! Ends the processes that a worker started when the worker cannot: it was killed, or it is suspended.
//!
//! The watchdog is a second process that reads a pipe from the worker. The kernel closes the pipe
//! however the worker dies.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Context;
use nix::sys::signal::killpg;
use nix::unistd::Pid;
use orchd_client::Connection;
use orchd_proto::home::Home;
use orchd_proto::rpc::{RunAdvance, RunStatus};
use serde::{Deserialize, Serialize};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use sysinfo::ProcessStatus;

use super::program::own_program;
use super::sweep::{inspect, sweep, sweep_each, unmarked_offshoots};

const LOOK_EVERY: Duration = Duration::from_millis(500);
/// Looking for offshoots reads the whole table of processes.
const SURVEY_EVERY: Duration = Duration::from_secs(1);

/// What a worker tells its watchdog, a line each.
#[derive(Serialize, Deserialize)]
pub enum News {
    /// A child with this mark is about to start.
    Starting(String),
    /// A child has started, and leads this process group.
    Group(i32),
    /// The children work on this run.
    Run(String),
    /// The worker knows that the run is cancelled, so what it starts from now on is cleanup.
    CancelSeen,
}

/// The worker's end.
pub struct Watchdog(Child);

impl Watchdog {
    pub fn start(mark: &str) -> anyhow::Result<Self> {
        let child = Command::new(own_program()?)
            .args(["run", "--watchdog", mark])
            .current_dir("/")
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        Ok(Self(child.context("cannot start the watchdog")?))
    }

    pub fn tell(&self, news: &News) {
        if let (Some(mut pipe), Ok(line)) = (self.0.stdin.as_ref(), serde_json::to_string(news)) {
            // It is one write, so that the lines of parallel steps cannot mix.
            _ = pipe.write_all((line + "\n").as_bytes());
        }
    }

    /// Has it sweep and exit. False if it was killed before it had.
    pub fn finish(&mut self) -> bool {
        // Waiting closes the pipe first, which starts the sweep.
        self.0.wait().is_ok_and(|status| status.success())
    }
}

/// Reads the worker's news from standard input, and sweeps when that closes.
pub fn run_watchdog(mark: &str) {
    // `pkill orchd` reaches this process too, whose work then only begins.
    for signal in [SIGTERM, SIGINT, SIGHUP] {
        _ = signal_hook::flag::register(signal, Arc::default());
    }
    let worker = Pid::parent();
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
    let (mut groups, mut marks, mut run_id) = (Vec::new(), Vec::new(), None);
    let mut surveyed = Instant::now();
    loop {
        match receiver.recv_timeout(LOOK_EVERY) {
            Ok(line) => match serde_json::from_str(&line) {
                Ok(News::Starting(mark)) => marks.push(mark),
                Ok(News::Group(group)) => groups.push(Pid::from_raw(group)),
                Ok(News::Run(id)) => run_id = Some(id),
                Ok(News::CancelSeen) => run_id = None,
                Err(_) => {}
            },
            Err(RecvTimeoutError::Timeout) => {
                if run_id
                    .take_if(|run_id| is_suspended(worker) && is_cancelled(run_id).unwrap_or(false))
                    .is_some()
                {
                    // The worker may wake meanwhile, and the marks of its cleanup must not match.
                    sweep_each(&marks, &groups);
                }
            }
            Err(RecvTimeoutError::Disconnected) => break,
        }
        // The id of an empty group may go to a stranger.
        groups.retain(|group| killpg(*group, None).is_ok());
        if !groups.is_empty() && surveyed.elapsed() >= SURVEY_EVERY {
            groups.extend(unmarked_offshoots(&groups));
            surveyed = Instant::now();
        }
    }
    sweep(mark, &groups);
}

fn is_suspended(worker: Pid) -> bool {
    inspect(worker, |process| process.status()) == Some(ProcessStatus::Stop)
}

/// It starts no daemon, since a cancel would have.
fn is_cancelled(run_id: &str) -> anyhow::Result<bool> {
    let Some(mut daemon) = Connection::existing(&Home::from_env()?)? else { return Ok(false) };
    // For a process that does not drive the run, this is the cheapest way to ask.
    let progress = daemon.call(&RunAdvance {
        run_id: run_id.to_owned(),
        worker: std::process::id(),
        lock: None,
        finished: None,
        since: Some(u64::MAX),
        asleep_ms: 0,
    })?;
    Ok(progress.status == RunStatus::Cancelled)
}
