use orchd_proto::rpc::{Usage, UsageGet};

use crate::engine::executor::{Call, Engine};
use crate::error::Result;

impl Call for UsageGet {
    fn call(self, engine: &Engine) -> Result<Usage> {
        let among = engine.among_project(self.cwd)?;
        engine.database.read(|tx| tx.usage_since(&among, self.since))
    }
}
