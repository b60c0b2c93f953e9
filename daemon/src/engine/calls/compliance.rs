use orchd_proto::rpc::{ComplianceGet, ComplianceReport};

use crate::engine::executor::{Call, Engine};
use crate::engine::lookup::known_session;
use crate::error::Result;
use crate::policy::compliance::group_by_task;
use crate::store::{Among, Grouping, Period};

const LISTED_SPAWNS: usize = 20;
const LISTED_GROUPS: usize = 100;

impl Engine {
    pub(super) fn compliance_target(&self, among: &Among) -> Result<f64> {
        let folder = match among {
            Among::Session(id) => self.database.read(|tx| known_session(tx, id))?.start_folder,
            Among::Project(project) => project.clone(),
            Among::All => return Ok(self.projects.user_settings().compliance.target),
        };
        Ok(self.projects.open(&folder).config().settings.compliance.target)
    }
}

impl Call for ComplianceGet {
    fn call(self, engine: &Engine) -> Result<ComplianceReport> {
        let period = Period { among: engine.among(self.scope)?, since: self.since, until: self.until };
        let target = engine.compliance_target(&period.among)?;
        engine.database.read(|tx| {
            let unmatched = tx.unmatched_spawns(&period)?;
            let groups = group_by_task(&unmatched);
            Ok(ComplianceReport {
                overall: tx.compliance(&period)?,
                target,
                injected_bytes: tx.injected_bytes(&period)?,
                by_day: tx.compliance_by(&period, Grouping::Day)?,
                by_agent: tx.compliance_by(&period, Grouping::Agent)?,
                by_project: tx.compliance_by(&period, Grouping::Project)?,
                unmatched: unmatched.into_iter().take(LISTED_SPAWNS).collect(),
                unmatched_tasks: groups.len() as u64,
                unmatched_groups: groups.into_iter().take(LISTED_GROUPS).collect(),
            })
        })
    }
}
