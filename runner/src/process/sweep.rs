//! Finds and ends the processes that steps started.
//!
//! A process group is not enough to find them, because the host gives each Bash call a session of its own.
//! So they are also known by descent, and by a mark in their environment.

use std::collections::{HashMap, HashSet};
use std::thread;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpgid};
use orchd_proto::envelope::STEP_VARIABLE;
use sysinfo::{Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::clock::AwakeInstant;

pub const MARK_VARIABLE: &str = "ORCHD_CHILD";

/// How long a process has to end by itself after SIGTERM.
const GRACE: Duration = Duration::from_secs(3);

/// Ends the members of `groups`, the processes whose mark starts with `mark`, and their descendants.
pub fn sweep(mark: &str, groups: &[Pid]) {
    sweep_each(&[mark.to_owned()], groups);
}

/// The same for several marks.
pub fn sweep_each(marks: &[String], groups: &[Pid]) {
    end(|pid, process| {
        is_in(groups, pid)
            || variable(process, MARK_VARIABLE)
                .is_some_and(|own| marks.iter().any(|mark| own.starts_with(mark)))
    });
}

/// Ends the members of `groups`, the marked processes that one step started, and their descendants.
pub fn sweep_step(mark: &str, step_id: &str, groups: &[Pid]) {
    end(|pid, process| {
        is_in(groups, pid)
            || (variable(process, MARK_VARIABLE).is_some_and(|own| own.starts_with(mark))
                && variable(process, STEP_VARIABLE) == Some(step_id))
    });
}

pub fn members_of(groups: &[Pid]) -> Vec<Pid> {
    let mut members = Vec::from_iter(family(outline(), |pid, _| is_in(groups, pid)));
    members.retain(|pid| is_in(groups, *pid));
    members
}

/// The groups of those descendants of `groups` that could not be found again once their parents are gone.
/// They have left those groups, and show no environment, like the shells of macOS.
pub fn unmarked_offshoots(groups: &[Pid]) -> HashSet<Pid> {
    let shows_no_environment = |pid| {
        let details = outline().with_environ(UpdateKind::Always);
        inspect_with(details, pid, |process| process.environ().is_empty()) == Some(true)
    };
    let descendants = family(outline(), |pid, _| is_in(groups, pid)).into_iter();
    let strays = descendants.filter(|pid| !is_in(groups, *pid) && shows_no_environment(*pid));
    strays.filter_map(|pid| getpgid(Some(pid)).ok()).collect()
}

/// Asks `read` about one process, if that exists.
pub fn inspect<T>(pid: Pid, read: impl FnOnce(&Process) -> T) -> Option<T> {
    inspect_with(outline(), pid, read)
}

fn inspect_with<T>(details: ProcessRefreshKind, pid: Pid, read: impl FnOnce(&Process) -> T) -> Option<T> {
    let pid = sysinfo::Pid::from_u32(pid.as_raw().cast_unsigned());
    let mut system = System::new();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, details);
    system.process(pid).map(read)
}

/// What is cheap to read of a process: its name, parent, status and start.
fn outline() -> ProcessRefreshKind {
    ProcessRefreshKind::nothing().without_tasks()
}

fn is_in(groups: &[Pid], pid: Pid) -> bool {
    getpgid(Some(pid)).is_ok_and(|group| groups.contains(&group))
}

fn variable<'a>(process: &'a Process, name: &str) -> Option<&'a str> {
    process.environ().iter().find_map(|item| item.to_str()?.strip_prefix(name)?.strip_prefix('='))
}

fn end(is_root: impl Fn(Pid, &Process) -> bool) {
    let started = AwakeInstant::now();
    let details = outline().with_environ(UpdateKind::Always).with_cmd(UpdateKind::Always);
    let (mut asked, mut groups) = (HashSet::new(), HashSet::new());
    // A process that is stuck in the kernel outlasts even SIGKILL.
    while started.elapsed() < 2 * GRACE {
        let left = family(details, |pid, process| {
            asked.contains(&pid)
                || getpgid(Some(pid)).is_ok_and(|group| groups.contains(&group))
                || is_root(pid, process)
        });
        if left.is_empty() {
            return;
        }
        for pid in left {
            if started.elapsed() > GRACE {
                _ = kill(pid, Signal::SIGKILL);
            } else if asked.insert(pid) {
                // If it leads a group, that goes with it.
                groups.insert(pid);
                _ = kill(pid, Signal::SIGTERM);
            }
        }
        thread::sleep(Duration::from_millis(50));
    }
}

/// The living processes that `is_root` picks, with their descendants.
fn family(details: ProcessRefreshKind, is_root: impl Fn(Pid, &Process) -> bool) -> HashSet<Pid> {
    let mut system = System::new();
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);

    let id = |pid: sysinfo::Pid| Pid::from_raw(pid.as_u32().cast_signed());
    let mut children: HashMap<Option<Pid>, Vec<Pid>> = HashMap::new();
    let mut queue = Vec::new();
    for (pid, process) in system.processes() {
        if process.status() != ProcessStatus::Zombie && !is_daemon(process) && id(*pid) != Pid::this() {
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
