use std::path::Path;

use jiff::Timestamp;
use orchd_proto::rpc::PipelineEntry;
use rusqlite::params;

use super::{Tx, stored};
use crate::error::Result;

const UNSTARTED_LIFETIME_US: i64 = 3_600_000_000;

impl Tx<'_> {
    /// An ad-hoc pipeline is one that a model made for one run, and goes with the last run of it.
    pub fn save_pipeline(
        &self,
        project: &Path,
        entry: &PipelineEntry,
        ad_hoc: bool,
        now: Timestamp,
    ) -> Result<()> {
        let (project, now_us) = (project.to_string_lossy(), now.as_microsecond());
        if ad_hoc {
            // One whose run was refused has no run to go with.
            self.change(
                "DELETE FROM pipelines WHERE project = ?1 AND ad_hoc AND stored_us < ?2
                     AND version NOT IN (SELECT version FROM runs WHERE project = ?1)",
                params![project, now_us - UNSTARTED_LIFETIME_US],
            )?;
        }
        self.change(
            "REPLACE INTO pipelines (project, name, version, source, stored_us, record, ad_hoc) VALUES (?, ?, ?, ?, ?, ?, ?)",
            params![project, entry.name, entry.version, entry.source.to_string(), now_us, stored(entry)?, ad_hoc],
        )?;
        Ok(())
    }

    pub fn mark_made_by_model(&self, project: &Path, entry: &PipelineEntry) -> Result<()> {
        self.change(
            "UPDATE pipelines SET record = json_set(record, '$.from_model', true)
             WHERE project = ? AND name = ? AND version = ?",
            params![project.to_string_lossy(), entry.name, entry.version],
        )?;
        Ok(())
    }

    pub fn is_made_by_model(&self, project: &Path, name: &str, version: &str) -> Result<bool> {
        let found: Option<i64> = self.first_value(
            "SELECT 1 FROM pipelines WHERE project = ? AND name = ? AND version = ? AND record ->> 'from_model'",
            params![project.to_string_lossy(), name, version],
        )?;
        Ok(found.is_some())
    }

    /// The latest version of each pipeline that was defined over RPC.
    pub fn registered_pipelines(&self, project: &Path) -> Result<Vec<PipelineEntry>> {
        self.records(
            "SELECT record, max(stored_us) FROM pipelines WHERE project = ? AND source = 'registered' GROUP BY name",
            [project.to_string_lossy()],
        )
    }
}
