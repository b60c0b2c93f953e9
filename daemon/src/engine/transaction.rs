//! One transaction: the database, the facts gathered for it, and the effects that wait for its commit.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use orchd_proto::rpc::Change;

use super::facts::{Facts, Need, Restart};
use crate::error::{Error, Result};
use crate::policy::execution::Execution;
use crate::policy::ids::{ExecutionId, ReportId};
use crate::policy::redact::redact;
use crate::policy::text::gist;
use crate::store::Tx;

pub struct Transaction<'a> {
    pub tx: &'a Tx<'a>,
    pub now: Timestamp,
    /// The event or method that it carries out.
    name: &'a str,
    facts: &'a [Facts],
    /// The executions whose handoffs, step and decision are yet to be brought up to date.
    changed_executions: RefCell<Vec<ExecutionId>>,
    effects: RefCell<Effects>,
}

/// What must wait for the commit.
#[derive(Default)]
pub struct Effects {
    pub changes: Vec<Change>,
    pub report_files: Vec<(PathBuf, Content)>,
    /// Whether to empty the write-ahead log.
    pub scrub: bool,
}

/// What a report's file is to hold, unless it exists.
pub enum Content {
    Text(String),
    /// Nearly always the file exists, so its text is not read before it is needed.
    Stored(ReportId),
}

impl<'a> Transaction<'a> {
    pub fn new(tx: &'a Tx<'a>, name: &'a str, now: Timestamp, facts: &'a [Facts]) -> Self {
        Self { tx, now, name, facts, changed_executions: RefCell::default(), effects: RefCell::default() }
    }

    /// The facts of the project that `folder` is in.
    pub fn facts(&self, folder: &Path) -> Result<&'a Facts> {
        if let Some(facts) = self.facts.iter().find(|facts| facts.folder == folder) {
            return Ok(facts);
        }
        require_absolute(folder)?;
        Err(Restart::Missing { folder: folder.to_owned(), need: Need::Settings }.into())
    }

    /// Saves an execution. Its handoffs, step and decision follow before the commit.
    pub fn save_execution(&self, execution: &Execution) -> Result<()> {
        let id = execution.id.clone();
        let mut changed = self.changed_executions.borrow_mut();
        if !changed.contains(&id) {
            changed.push(id);
        }
        self.tx.write_execution(execution)
    }

    /// The executions that were saved since this was last called, in that order.
    pub fn take_changed_executions(&self) -> Vec<ExecutionId> {
        self.changed_executions.take()
    }

    /// Leaves executions for the next caller of [`Self::take_changed_executions`].
    pub fn return_changed_executions(&self, ids: Vec<ExecutionId>) {
        self.changed_executions.borrow_mut().extend(ids);
    }

    /// Tells subscribers, after the commit.
    pub fn announce(
        &self,
        project: Option<&Path>,
        session_id: Option<&str>,
        run_id: Option<&str>,
        summary: &str,
    ) {
        self.effects.borrow_mut().changes.push(Change {
            time: self.now,
            event: self.name.to_owned(),
            project: project.map(Path::to_owned),
            session_id: session_id.map(str::to_owned),
            run_id: run_id.map(str::to_owned),
            summary: gist(&redact(summary), 200),
        });
    }

    pub fn has_announced(&self) -> bool {
        !self.effects.borrow().changes.is_empty()
    }

    /// Has a report written to a file after the commit, unless that exists.
    pub fn queue_report_file(&self, path: PathBuf, content: Content) {
        self.effects.borrow_mut().report_files.push((path, content));
    }

    /// Has the log emptied after the commit, since it still holds a text that was erased.
    pub fn scrub(&self) {
        self.effects.borrow_mut().scrub = true;
    }

    /// Has the log emptied after the commit, if a text that was kept verbatim holds a key.
    pub fn scrub_if_secret(&self, verbatim: &str) {
        self.effects.borrow_mut().scrub |= redact(verbatim) != verbatim;
    }

    pub fn into_effects(self) -> Effects {
        self.effects.into_inner()
    }
}

/// A relative folder would be looked for where the daemon runs, not where its caller does.
pub fn require_absolute(cwd: &Path) -> Result<()> {
    if cwd.is_absolute() {
        return Ok(());
    }
    Err(Error::Invalid(format!("cwd must be an absolute path, not `{}`", cwd.display())))
}
