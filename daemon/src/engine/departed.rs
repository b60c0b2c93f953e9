//! Ends the sessions whose host was killed, and so could not say that they ended.

use jiff::Timestamp;
use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::unistd::Pid;

use super::Engine;
use super::context::Context;
use super::events::session_ended;
use crate::error::Result;

pub fn is_alive(pid: u32) -> bool {
    // A process that nobody has waited for still takes signals.
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    let is_zombie = stat.rsplit_once(')').is_some_and(|(_, state)| state.trim_start().starts_with('Z'));
    !is_zombie
        && i32::try_from(pid).is_ok_and(|pid| pid > 0 && kill(Pid::from_raw(pid), None) != Err(Errno::ESRCH))
}

impl Engine {
    /// Queries call this first. They are still answered while nothing can be written.
    pub(super) fn notice_departed_hosts(&self) {
        if let Err(error) = self.end_departed_sessions() {
            tracing::warn!("cannot end the sessions whose host is gone: {error}");
        }
    }

    fn end_departed_sessions(&self) -> Result<()> {
        for session in self.database.read(|tx| tx.busy_sessions())? {
            // A host in a container has a pid that means nothing here.
            if !session.memory.host_is_visible
                || session.view.ended_at.is_some()
                || session.host_pid.is_none_or(is_alive)
            {
                continue;
            }
            let files = self.files(&session.start_folder)?.with_agents();
            self.commit(files.host().words.session_end_event, Timestamp::now(), |unit| {
                let mut context = Context::open(unit, &files, session.id(), &session.start_folder)?;
                if context.session.host_pid == session.host_pid {
                    (context.speaks, context.now) = (false, context.session.view.last_event_at);
                    session_ended(&mut context, false)?;
                }
                context.close().map(drop)
            })?;
        }
        Ok(())
    }
}
