//! The calls that show and change the queue.

use jiff::Timestamp;
use orchd_proto::rpc::{Method, Queue, QueueAdd, QueueList, QueueRemove, QueuedRun, RunSummary};

use super::listing_calls::load_listed;
use super::state::{self, unless_unreadable};
use crate::engine::executor::{Call, Engine};
use crate::error::Result;

impl Call for QueueList {
    fn call(self, engine: &Engine) -> Result<Queue> {
        let deserted = engine.notice_departed_workers()?;
        engine.database.read(|tx| {
            let mut runs = Vec::new();
            for row in tx.queued_run_rows()? {
                if let Some(run) = load_listed(tx, &row.id, &deserted)?
                    && run.is_in_queue()
                    && let Some(summary) = unless_unreadable(&row.id, run.summary(tx))?
                {
                    let (is_driven, uses_model) = (run.worker().is_some(), run.will_use_a_model());
                    let hosts = run.awaited_hosts(Timestamp::now());
                    let limits = run.known_limits().into_values().collect();
                    runs.push(QueuedRun { summary, is_driven, uses_model, hosts, limits });
                }
            }
            Ok(Queue { runs })
        })
    }
}

impl Call for QueueAdd {
    fn call(self, engine: &Engine) -> Result<RunSummary> {
        engine.notice_departed_workers()?;
        engine.commit(Self::NAME, |transaction| {
            let mut run = state::load(transaction.tx, &self.run_id)?;
            run.enqueue()?;
            state::save(transaction, &mut run)?;
            run.summary(transaction.tx)
        })
    }
}

impl Call for QueueRemove {
    fn call(self, engine: &Engine) -> Result<RunSummary> {
        engine.notice_departed_workers()?;
        engine.commit(Self::NAME, |transaction| {
            let mut run = state::load(transaction.tx, &self.run_id)?;
            if run.progress.queued {
                run.dequeue(self.reason.clone());
                state::save(transaction, &mut run)?;
            }
            run.summary(transaction.tx)
        })
    }
}
