//! The process groups that each step's commands left in the background.
//!
//! The mark in their environment is not enough to find them, since macOS hides that of its own programs.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use nix::sys::signal::killpg;
use nix::unistd::{Pid, getpgid};

use super::sweep::{inspect, members_of};

/// The id of an empty group may go to a stranger, so a group is known by its members and when they began.
struct Member {
    pid: Pid,
    began: u64,
}

#[derive(Default)]
pub struct Leftovers(Mutex<HashMap<String, Vec<Member>>>);

impl Leftovers {
    /// Notes what is still in the group of a command that has just ended.
    pub fn note(&self, step_id: &str, group: Pid) {
        if killpg(group, None).is_err() {
            return;
        }
        let members = members_of(&[group]).into_iter();
        let members: Vec<_> = members.filter_map(|pid| Some(Member { pid, began: began(pid)? })).collect();
        self.by_step().entry(step_id.to_owned()).or_default().extend(members);
    }

    /// Forgets a step's leftovers, and returns the groups of those that still live.
    pub fn take(&self, step_id: &str) -> Vec<Pid> {
        let members = self.by_step().remove(step_id).unwrap_or_default();
        let living = members.into_iter().filter(|member| began(member.pid) == Some(member.began));
        living.filter_map(|member| getpgid(Some(member.pid)).ok()).collect()
    }

    fn by_step(&self) -> MutexGuard<'_, HashMap<String, Vec<Member>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn began(pid: Pid) -> Option<u64> {
    inspect(pid, |process| process.start_time())
}
