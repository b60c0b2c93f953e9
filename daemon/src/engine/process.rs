//! Whether a process exists.

use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::unistd::Pid;

pub fn is_alive(pid: u32) -> bool {
    // A process that nobody has waited for still takes signals.
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    let is_zombie = stat.rsplit_once(')').is_some_and(|(_, state)| state.trim_start().starts_with('Z'));
    !is_zombie
        && i32::try_from(pid).is_ok_and(|pid| pid > 0 && kill(Pid::from_raw(pid), None) != Err(Errno::ESRCH))
}
