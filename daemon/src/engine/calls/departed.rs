//! Ends the sessions whose host was killed, and so could not say that they ended.

use crate::engine::context::Context;
use crate::engine::events::session_ended;
use crate::engine::executor::Engine;
use crate::engine::process::is_alive;
use crate::error::Result;
use crate::host::PROFILE;

impl Engine {
    /// Queries call this first. They are still answered while nothing can be written.
    pub(in crate::engine) fn notice_departed_hosts(&self) {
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

            self.commit(PROFILE.words.session_end_event, |transaction| {
                let mut context = Context::open(transaction, session.id(), &session.start_folder)?;
                if context.session.host_pid == session.host_pid {
                    (context.is_heard, context.now) = (false, context.session.view.last_event_at);
                    session_ended(&mut context, false)?;
                }
                context.close().map(drop)
            })?;
        }
        Ok(())
    }
}
