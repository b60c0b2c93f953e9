use std::path::Path;

use orchd_proto::rpc::{ComplianceGet, ComplianceReport};

use crate::engine::executor::{Call, Engine};
use crate::engine::lookup::known_session;
use crate::error::Result;
use crate::store::{Among, Grouping, Period};

impl Call for ComplianceGet {
    fn call(self, engine: &Engine) -> Result<ComplianceReport> {
        let period = Period { among: engine.among(self.scope)?, since: self.since, until: self.until };
        let target_in = |folder: &Path| engine.projects.open(folder).config().settings.compliance.target;
        engine.database.read(|tx| {
            let target = match &period.among {
                Among::Session(id) => target_in(&known_session(tx, id)?.start_folder),
                Among::Project(project) => target_in(project),
                Among::All => engine.projects.user_settings().compliance.target,
            };
            Ok(ComplianceReport {
                overall: tx.compliance(&period)?,
                target,
                injected_bytes: tx.injected_bytes(&period)?,
                by_day: tx.compliance_by(&period, Grouping::Day)?,
                by_agent: tx.compliance_by(&period, Grouping::Agent)?,
                by_project: tx.compliance_by(&period, Grouping::Project)?,
                unmatched: tx.unmatched_spawns(&period)?,
            })
        })
    }
}
