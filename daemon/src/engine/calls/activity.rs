use orchd_proto::rpc::{Activity, ActivityGet, Page};

use super::session;
use crate::engine::executor::{Call, Engine};
use crate::engine::lookup::known_session;
use crate::error::Result;
use crate::policy::execution::Execution;
use crate::store::Among;

const RECENT_EXECUTIONS: u32 = 5;

impl Call for ActivityGet {
    fn call(self, engine: &Engine) -> Result<Activity> {
        engine.notice_departed_hosts();
        let among = engine.among(self.scope)?;
        let target = engine.compliance_target(&among)?;
        engine.database.read(|tx| {
            let latest = match &among {
                Among::Session(id) => Some(known_session(tx, id)?),
                Among::Project(_) | Among::All => {
                    tx.sessions(&among, Page { limit: Some(1), offset: None })?.pop()
                }
            };
            let mut executions = tx.unsettled_executions_among(&among)?;
            let mut own_loop = None;
            if let Some(latest) = &latest {
                executions.extend(tx.recently_ended_executions(latest.id(), RECENT_EXECUTIONS)?);
                own_loop = tx.loop_of(latest.id())?.map(|found| found.view());
            }
            executions.sort_by_key(Execution::started_at);
            Ok(Activity {
                session: latest.map(|latest| session::view(tx, latest)).transpose()?,
                own_loop,
                executions: Execution::views(&executions),
                compliance: tx.counters_since(&among, self.since)?,
                target,
            })
        })
    }
}
