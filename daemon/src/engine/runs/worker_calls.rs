//! The calls by which a worker drives a run.

use std::panic::RefUnwindSafe;

use orchd_proto::rpc::{
    self, AttemptStatus, Claim, FinishedAttempt, Judgement, Method, RunAdvance, RunClaim, RunFinish,
    RunJudge, RunProgress, RunRelease,
};

use super::liveness::Deserted;
use super::{state, worker_steps};
use crate::engine::executor::{Call, Engine};
use crate::engine::transaction::Transaction;
use crate::error::{Error, Result};
use crate::policy::redact::redact;
use crate::policy::run::driver::Worker;
use crate::policy::run::stop::Pause;
use crate::policy::run::{Detail, Run};

impl Engine {
    /// Runs `work` as one transaction on a run that is kept in memory between a worker's calls.
    fn on_run<T>(
        &self,
        method: &str,
        run_id: &str,
        work: impl Fn(&Transaction, &mut Run) -> Result<T> + RefUnwindSafe,
    ) -> Result<T> {
        let loan = self.remembered_runs.lend(run_id);
        let (result, run) = self.commit(method, |transaction| {
            let mut run = match loan.take_or_load(transaction.tx, run_id)? {
                Some(run) => run,
                None => state::load(transaction.tx, run_id)?,
            };
            Ok((work(transaction, &mut run)?, run))
        })?;
        self.remembered_runs.remember(run);
        Ok(result)
    }
}

fn require_driver(run: &Run, worker: Worker) -> Result<()> {
    if run.worker() == Some(worker) {
        return Ok(());
    }
    Err(Error::Conflict(format!(
        "this process does not drive run {0}; take it over with `orchd resume {0}`",
        run.id
    )))
}

fn require_ending(status: AttemptStatus) -> Result<()> {
    match status {
        AttemptStatus::Completed
        | AttemptStatus::Failed
        | AttemptStatus::Blocked
        | AttemptStatus::Interrupted => Ok(()),
        AttemptStatus::Offered | AttemptStatus::Running | AttemptStatus::Skipped => {
            Err(Error::Invalid("status must be completed, failed, blocked or interrupted".into()))
        }
    }
}

impl Call for RunClaim {
    fn call(self, engine: &Engine) -> Result<Claim> {
        // A refusal is returned after the commit, since it may have paused the run or failed the step.
        let claimed = engine.on_run(Self::NAME, &self.run_id, |transaction, run| {
            require_driver(run, Worker { pid: self.worker, lock: self.lock })?;
            let step = run.step(&self.step)?;
            let folder = self.cwd.clone().filter(|cwd| cwd.is_absolute());
            let claimed = match worker_steps::claim(transaction, run, step, folder, self.host) {
                Err(error @ Error::Storage(_)) => return Err(error),
                claimed => claimed,
            };
            state::save(transaction, run)?;
            Ok(claimed)
        })?;
        claimed.map_err(|why| Error::Conflict(format!("step `{}` cannot start: {why}", self.step)))
    }
}

impl Call for RunFinish {
    fn call(self, engine: &Engine) -> Result<rpc::Run> {
        require_ending(self.outcome.status)?;
        let finished = FinishedAttempt { step: self.step, attempt: self.attempt, outcome: self.outcome };
        let worker = Worker { pid: self.worker, lock: self.lock };
        engine.on_run(Self::NAME, &self.run_id, |transaction, run| {
            require_driver(run, worker)?;
            worker_steps::finish(transaction, run, &finished)?;
            state::save(transaction, run)
        })?;
        engine.run_view(&self.run_id, Detail::WithReports, &Deserted::default())
    }
}

impl Call for RunAdvance {
    fn call(self, engine: &Engine) -> Result<RunProgress> {
        self.finished.iter().try_for_each(|finished| require_ending(finished.outcome.status))?;
        let worker = Worker { pid: self.worker, lock: self.lock };
        engine.on_run(Self::NAME, &self.run_id, |transaction, run| {
            if run.worker() == Some(worker) && (self.finished.is_some() || self.asleep_ms > 0) {
                run.progress.clock.discount(self.asleep_ms as f64 / 1000.0, transaction.now);
                if let Some(finished) = &self.finished {
                    worker_steps::finish(transaction, run, finished)?;
                }
                state::save(transaction, run)?;
            }
            run.progress_view(worker, self.since, transaction.tx)
        })
    }
}

impl Call for RunJudge {
    fn call(self, engine: &Engine) -> Result<Judgement> {
        engine.on_run(Self::NAME, &self.run_id, |transaction, run| {
            let result = run.judge(run.step(&self.step)?, self.outcome.clone(), transaction.tx)?;
            Ok(Judgement {
                status: result.status(),
                error: result.error().map(|error| redact(error).into_owned()),
            })
        })
    }
}

impl Call for RunRelease {
    fn call(self, engine: &Engine) -> Result<rpc::Run> {
        engine.on_run(Self::NAME, &self.run_id, |transaction, run| {
            if run.worker() != Some(Worker { pid: self.worker, lock: self.lock }) {
                return Ok(());
            }
            let pause = if self.failed { Pause::WorkerFailed } else { Pause::Released };
            run.release(self.reason.clone().map(pause), transaction.now);
            state::save(transaction, run)
        })?;
        engine.run_view(&self.run_id, Detail::WithReports, &Deserted::default())
    }
}
