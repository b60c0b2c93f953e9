//! The runs that workers drive, kept in memory so that a step costs the same in a run of any size.

use std::cell::RefCell;
use std::panic::RefUnwindSafe;

use parking_lot::Mutex;

use crate::error::Result;
use crate::policy::run::Run;
use crate::store::Tx;

const REMEMBERED_RUNS: usize = 16;

/// Each is as it was committed. The database stays the truth, and a stale copy is never used.
#[derive(Default)]
pub struct RememberedRuns(Mutex<Vec<Run>>);

/// A run on loan to one transaction. If that is rolled back, the copy is lost with it.
pub struct Loan(RefCell<Option<Run>>);

/// It holds plain data, and so gives a transaction no way to reach a file.
impl RefUnwindSafe for Loan {}

impl RememberedRuns {
    pub fn lend(&self, run_id: &str) -> Loan {
        let mut runs = self.0.lock();
        let position = runs.iter().position(|run| *run.id == *run_id);
        Loan(RefCell::new(position.map(|position| runs.remove(position))))
    }

    /// Call this only after the commit.
    pub fn remember(&self, run: Run) {
        let mut runs = self.0.lock();
        runs.retain(|other| other.id != run.id);
        if run.worker().is_some() && !run.is_finished() {
            runs.push(run);
        }
        if runs.len() > REMEMBERED_RUNS {
            runs.remove(0);
        }
    }
}

impl Loan {
    pub fn take_or_load(&self, tx: &Tx, run_id: &str) -> Result<Option<Run>> {
        match self.0.take() {
            Some(run) if tx.run_revision(run_id)? == Some(run.revision) => Ok(Some(run)),
            Some(_) | None => tx.run(run_id),
        }
    }
}
