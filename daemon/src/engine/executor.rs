//! Runs a transaction: gather, decide, commit, then effects.

use std::panic::RefUnwindSafe;
use std::path::Path;

use jiff::Timestamp;
use orchd_proto::home::Home;
use orchd_proto::rpc::{Change, Method};
use tokio::sync::broadcast;

use super::facts::{Need, Restart};
use super::files::Files;
use super::gather::Gatherer;
use super::notice::StorageNotice;
use super::remembered_runs::RememberedRuns;
use super::tracking;
use super::transaction::{Content, Effects, Transaction, require_absolute};
use crate::error::{Error, Result};
use crate::project::{Projects, reports};
use crate::store::{Database, Tx};

/// Each restart gathers one more fact, and no transaction needs this many.
const MAX_RESTARTS: usize = 64;

pub struct Engine {
    pub database: Database,
    pub projects: Projects,
    /// Every committed change. A receiver that lags loses the oldest.
    pub changes: broadcast::Sender<Change>,
    pub(super) notice: StorageNotice,
    pub(super) remembered_runs: RememberedRuns,
}

/// Carries out one method of the API. It may block.
pub trait Call: Method {
    fn call(self, engine: &Engine) -> Result<Self::Output>;
}

pub trait CallVisitor {
    fn visit<C: Call>(&mut self);
}

/// The body of a transaction. It may run more than once, and only its last run counts.
///
/// `RefUnwindSafe` keeps it from capturing anything with a lock or a cell in it. That rules out the
/// engine, a project and [`Files`], and with them every way that orchd has to read a user's file.
pub(super) trait Decide<T>: Fn(&Transaction) -> Result<T> + RefUnwindSafe {}

impl<T, F: Fn(&Transaction) -> Result<T> + RefUnwindSafe> Decide<T> for F {}

#[derive(Clone, Copy)]
enum Access {
    Read,
    Write,
}

impl Engine {
    pub fn new(database: Database, home: &Home) -> Self {
        Self {
            database,
            projects: Projects::new(home),
            changes: broadcast::channel(256).0,
            notice: StorageNotice::new(home),
            remembered_runs: RememberedRuns::default(),
        }
    }

    /// The files of the project that a caller's `cwd` is in, for use outside a transaction.
    pub(super) fn files(&self, cwd: &Path) -> Result<Files> {
        require_absolute(cwd)?;
        Ok(Files::new(self.projects.open(cwd)))
    }

    /// Reads ahead what a transaction is known to need, which saves it the restarts.
    pub(super) fn gather(&self, cwd: &Path, needs: impl IntoIterator<Item = Need>) -> Result<Gatherer<'_>> {
        require_absolute(cwd)?;
        let mut gatherer = Gatherer::new(&self.projects);
        gatherer.open(cwd);
        for need in needs {
            gatherer.gather(cwd, need);
        }
        Ok(gatherer)
    }

    /// Runs `decide` under the one writer. `name` is the method that subscribers are told of.
    pub(super) fn commit<T>(&self, name: &str, decide: impl Decide<T>) -> Result<T> {
        self.commit_with(Gatherer::new(&self.projects), name, Timestamp::now(), decide)
    }

    pub(super) fn commit_with<T>(
        &self,
        gatherer: Gatherer,
        name: &str,
        now: Timestamp,
        decide: impl Decide<T>,
    ) -> Result<T> {
        self.transact(Access::Write, gatherer, name, now, decide)
    }

    /// Runs `decide` on a snapshot, so it is answered even while nothing can be written.
    pub(super) fn query<T>(&self, gatherer: Gatherer, decide: impl Decide<T>) -> Result<T> {
        self.transact(Access::Read, gatherer, "", Timestamp::now(), decide)
    }

    fn transact<T>(
        &self,
        access: Access,
        mut gatherer: Gatherer,
        name: &str,
        now: Timestamp,
        decide: impl Decide<T>,
    ) -> Result<T> {
        let mut restarts = 0;
        loop {
            let attempt = |tx: &Tx| {
                let transaction = Transaction::new(tx, name, now, gatherer.facts());
                let result = decide(&transaction)?;
                tracking::settle_remaining(&transaction)?;
                Ok((result, transaction.into_effects()))
            };
            let outcome = match access {
                Access::Read => self.database.read(attempt),
                Access::Write => self.database.write(attempt),
            };
            match outcome {
                Ok((result, effects)) => {
                    self.carry_out(effects);
                    return Ok(result);
                }
                Err(Error::Storage(error)) if restarts < MAX_RESTARTS => match error.downcast()? {
                    Restart::Missing { folder, need } => gatherer.gather(&folder, need),
                    Restart::PastDeadline => {}
                },
                Err(error) => return Err(error),
            }
            restarts += 1;
        }
    }

    fn write_report_file(&self, path: &Path, content: Content) -> anyhow::Result<()> {
        if path.exists() {
            return Ok(());
        }
        let text = match content {
            Content::Text(text) => text,
            Content::Stored(id) => self.database.read(|tx| tx.report(&id))?,
        };
        Ok(reports::keep(path, &text)?)
    }

    /// The commit stands, so a failure here is only logged.
    fn carry_out(&self, effects: Effects) {
        for (path, content) in effects.report_files {
            if let Err(error) = self.write_report_file(&path, content) {
                tracing::warn!("cannot write {}: {error}", path.display());
            }
        }
        if effects.scrub
            && let Err(error) = self.database.scrub()
        {
            tracing::warn!("cannot empty the write-ahead log: {error}");
        }
        for change in effects.changes {
            _ = self.changes.send(change);
        }
    }
}
