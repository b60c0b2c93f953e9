//! Ends the sessions whose host was killed, and so could not say that they ended.

use crate::engine::context::Context;
use crate::engine::events::session_ended;
use crate::engine::executor::Engine;
use crate::engine::process::is_alive;
use crate::error::Result;
use crate::host::PROFILE;
use crate::policy::session::Session;
use crate::store::Among;

impl Engine {
    /// Queries call this first. It looks only at sessions with work under way, so it stays cheap.
    pub(in crate::engine) fn notice_departed_hosts(&self) {
        self.notice_departed(self.database.read(|tx| tx.busy_sessions()));
    }

    /// Also looks at these idle sessions, for a query that shows whether each has ended.
    pub(super) fn notice_departed_hosts_among(&self, among: &Among) {
        self.notice_departed_hosts();
        self.notice_departed(self.database.read(|tx| tx.open_sessions(among)));
    }

    /// A query is still answered while nothing can be written.
    fn notice_departed(&self, sessions: Result<Vec<Session>>) {
        if let Err(error) = sessions.and_then(|sessions| self.end_departed(sessions)) {
            tracing::warn!("cannot end the sessions whose host is gone: {error}");
        }
    }

    fn end_departed(&self, sessions: Vec<Session>) -> Result<()> {
        for session in sessions {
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
                    context.announce("its host is gone");
                }
                context.close().map(drop)
            })?;
        }
        Ok(())
    }
}
