//! The files that a brief points to. A transaction names them, and they are written after its commit.

use std::path::{Path, PathBuf};

use super::facts::Facts;
use super::transaction::{Content, Transaction};
use crate::error::Result;
use crate::policy::brief::recent::AgentReport;
use crate::policy::ids::ReportId;
use crate::policy::text::{derived_id, head};
use crate::project::reports::SESSION_PREFIX;

pub fn subfolder_of(session_id: &str) -> String {
    derived_id(SESSION_PREFIX, &[session_id])
}

pub struct ReportFiles<'a> {
    transaction: &'a Transaction<'a>,
    /// `None` if no file can be kept there.
    folder: Option<PathBuf>,
}

impl<'a> ReportFiles<'a> {
    /// The files for an agent that works in `folder`.
    pub fn under(transaction: &'a Transaction<'a>, facts: &Facts, folder: &Path) -> Result<Self> {
        Ok(Self { transaction, folder: facts.report_folder(folder)? })
    }

    pub fn keep_text(&self, session_id: &str, text: &str) -> Option<String> {
        self.keep(session_id, &ReportId::of(text), Content::Text(text.to_owned()))
    }

    /// Has the report kept, and says how to read it.
    pub fn place_of(&self, report: &AgentReport) -> String {
        let path =
            self.keep(&report.session_id, &report.report_id, Content::Stored(report.report_id.clone()));
        path.unwrap_or_else(|| format!("`orchd show {} --report`", report.execution_id))
    }

    fn keep(&self, session_id: &str, id: &ReportId, content: Content) -> Option<String> {
        let path = self.folder.as_ref()?.join(subfolder_of(session_id)).join(format!("{}.md", head(id, 12)));
        let shown = path.display().to_string();
        self.transaction.queue_report_file(path, content);
        Some(shown)
    }
}
