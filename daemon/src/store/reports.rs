//! Reports and outputs, each stored once however many rows refer to it.

use rusqlite::params;

use super::Tx;
use crate::error::{Error, Result};
use crate::policy::ids::ReportId;

impl Tx<'_> {
    /// Stores a text as it is, for as long as the execution, handoff or run `owner` is stored.
    pub fn keep_report(&self, owner: &str, text: &str) -> Result<ReportId> {
        let id = ReportId::of(text);
        if self.change("INSERT OR IGNORE INTO report_owners VALUES (?, ?)", params![owner, id])? > 0 {
            self.change("INSERT OR IGNORE INTO reports VALUES (?, ?)", params![id, text])?;
        }
        Ok(id)
    }

    pub fn report(&self, id: &ReportId) -> Result<String> {
        let text = self.first_value("SELECT text FROM reports WHERE id = ?", [id])?;
        text.ok_or_else(|| Error::Storage(anyhow::anyhow!("the stored report {id} is missing")))
    }

    /// Gives up all of an owner's reports but these.
    pub fn release_reports(&self, owner: &str, keep: &[ReportId]) -> Result<()> {
        self.change(
            "DELETE FROM report_owners WHERE owner = ? AND report_id NOT IN (SELECT value FROM json_each(?))",
            params![owner, serde_json::to_string(keep)?],
        )?;
        Ok(())
    }
}
