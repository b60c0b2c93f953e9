//! Ends the processes that a worker started, even when the worker was killed outright.
//!
//! The watchdog is a second process that reads a pipe from the worker. The kernel closes the pipe
//! however the worker dies. A process group is not enough to find what is left, because the host
//! gives each Bash call a session of its own, so children are also known by descent and by a mark
//! in their environment.

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::{Pid, getpgid};
use sysinfo::{Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

pub const MARK_VARIABLE: &str = "ORCHD_CHILD";

/// How long a process has to end by itself after SIGTERM.
const GRACE: Duration = Duration::from_secs(3);

/// Reads the ids of process groups from standard input, and sweeps when that closes.
pub fn run_watchdog(mark: &str) {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
    let mut groups = Vec::new();
    loop {
        match receiver.recv_timeout(Duration::from_millis(500)) {
            Ok(line) => groups.extend(line.parse().map(Pid::from_raw)),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
        // The id of an empty group may go to a stranger.
        groups.retain(|group| killpg(*group, None).is_ok());
    }
    sweep(mark, &groups);
}

/// Ends the members of `groups`, the processes whose mark starts with `mark`, and their descendants.
pub fn sweep(mark: &str, groups: &[Pid]) {
    let entry = format!("{MARK_VARIABLE}={mark}");
    let started = Instant::now();
    let mut asked = HashSet::new();
    // A process that is stuck in the kernel outlasts even SIGKILL.
    while started.elapsed() < 2 * GRACE {
        let left = family(|pid, process| {
            asked.contains(&pid)
                || getpgid(Some(pid)).is_ok_and(|group| groups.contains(&group))
                || process.environ().iter().any(|item| item.as_encoded_bytes().starts_with(entry.as_bytes()))
        });
        if left.is_empty() {
            return;
        }
        for pid in left {
            if started.elapsed() > GRACE {
                _ = kill(pid, Signal::SIGKILL);
            } else if asked.insert(pid) {
                _ = kill(pid, Signal::SIGTERM);
            }
        }
        thread::sleep(Duration::from_millis(50));
    }
}

/// The living processes that `is_root` picks, with their descendants.
fn family(is_root: impl Fn(Pid, &Process) -> bool) -> HashSet<Pid> {
    let details = ProcessRefreshKind::nothing().without_tasks();
    let details = details.with_environ(UpdateKind::Always).with_cmd(UpdateKind::Always);
    let mut system = System::new();
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);

    let id = |pid: sysinfo::Pid| Pid::from_raw(pid.as_u32().cast_signed());
    let mut children: HashMap<Option<Pid>, Vec<Pid>> = HashMap::new();
    let mut queue = Vec::new();
    for (pid, process) in system.processes() {
        if process.status() != ProcessStatus::Zombie && !is_daemon(process) {
            children.entry(process.parent().map(id)).or_default().push(id(*pid));
            if is_root(id(*pid), process) {
                queue.push(id(*pid));
            }
        }
    }
    let mut found = HashSet::new();
    while let Some(pid) = queue.pop() {
        found.insert(pid);
        queue.extend(children.remove(&Some(pid)).unwrap_or_default());
    }
    found
}

/// A hook inside a step may have started the daemon, which serves everyone.
fn is_daemon(process: &Process) -> bool {
    process.name() == "orchd" && process.cmd().get(1).is_some_and(|verb| verb == "serve")
}
