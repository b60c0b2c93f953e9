use orchd_proto::rpc::{self, LoopCancel, LoopList, Loops, Method};

use crate::engine::executor::{Call, Engine};
use crate::engine::loops;
use crate::error::{Error, Result};

impl Call for LoopList {
    fn call(self, engine: &Engine) -> Result<Loops> {
        engine.notice_departed_hosts();
        let among = engine.among(self.scope)?;
        Ok(Loops {
            loops: engine
                .database
                .read(|tx| tx.loops(&among))?
                .into_iter()
                .map(|found| found.view())
                .collect(),
        })
    }
}

impl Call for LoopCancel {
    fn call(self, engine: &Engine) -> Result<rpc::Loop> {
        let cancelled =
            engine.commit(Self::NAME, |transaction| loops::cancel(transaction, &self.session_id, false))?;
        cancelled
            .map(|found| found.view())
            .ok_or_else(|| Error::NotFound(format!("session `{}` has no loop to cancel", self.session_id)))
    }
}
