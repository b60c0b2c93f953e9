//! The calls that start, show and steer runs.

use orchd_proto::rpc::{
    self, Method, RunApprove, RunCancel, RunGet, RunList, RunReject, RunResume, RunStart, RunUpdate, Runs,
};

use super::liveness::Deserted;
use super::{starting, state};
use crate::engine::executor::{Call, Decide, Engine};
use crate::engine::transaction::Transaction;
use crate::error::{Error, Result};
use crate::policy::ids::RunId;
use crate::policy::run::{Detail, Verdict, typed_inputs};
use crate::policy::session::Advice;

const MAX_MESSAGE_BYTES: usize = 100_000;

impl Engine {
    /// The run and its reports come from one snapshot, since a run's end may replace its reports.
    pub(super) fn run_view(&self, run_id: &str, detail: Detail, deserted: &Deserted) -> Result<rpc::Run> {
        let folder = self.database.read(|tx| tx.run_folder(&state::expand_prefix(tx, run_id)?))?;
        let folder = folder.ok_or_else(|| state::no_such_run(run_id))?;
        let files = self.files(&folder)?;
        let catalog = files.catalog();
        self.database.read(|tx| {
            let mut run = state::load(tx, run_id)?;
            deserted.apply_to(&mut run);
            run.view(catalog, detail, tx)
        })
    }

    /// Changes a run from outside, and has the conversation that drives it told.
    fn steer_run(&self, method: &str, run_id: &str, steer: impl Decide<()>) -> Result<rpc::Run> {
        let deserted = self.notice_departed_workers()?;
        self.commit(method, |transaction| {
            steer(transaction)?;
            if let Some(id) = state::load(transaction.tx, run_id)?.conversation()
                && let Some(mut session) = transaction.tx.session(id)?
            {
                session.advise(Advice::Plan);
                transaction.tx.save_session(&session)?;
            }
            Ok(())
        })?;
        self.run_view(run_id, Detail::WithReports, &deserted)
    }
}

impl Call for RunStart {
    fn call(self, engine: &Engine) -> Result<rpc::Run> {
        let id: RunId = engine.commit(Self::NAME, |transaction| {
            Ok(starting::start(transaction, transaction.facts(&self.cwd)?, self.clone())?.id)
        })?;
        engine.run_view(&id, Detail::WithReports, &Deserted::default())
    }
}

impl Call for RunGet {
    fn call(self, engine: &Engine) -> Result<rpc::Run> {
        engine.notice_departed_hosts();
        engine.run_view(&self.run_id, Detail::WithReports, &engine.notice_departed_workers()?)
    }
}

impl Call for RunList {
    fn call(self, engine: &Engine) -> Result<Runs> {
        engine.notice_departed_hosts();
        let deserted = engine.notice_departed_workers()?;
        let among = engine.among_project(self.cwd)?;
        let mut runs = Vec::new();
        for id in engine.database.read(|tx| tx.run_ids(&among, Some(self.page)))? {
            let run = engine.run_view(&id, Detail::WithoutReports, &deserted);
            runs.extend(state::unless_unreadable(&id, run)?);
        }
        Ok(Runs { runs, total: engine.database.read(|tx| tx.count_runs(&among))? })
    }
}

impl Call for RunResume {
    fn call(self, engine: &Engine) -> Result<rpc::Run> {
        engine.steer_run(Self::NAME, &self.run_id, |transaction| {
            starting::resume(transaction, self.clone()).map(drop)
        })
    }
}

impl Call for RunCancel {
    fn call(self, engine: &Engine) -> Result<rpc::Run> {
        engine.steer_run(Self::NAME, &self.run_id, |transaction| {
            let mut run = state::load(transaction.tx, &self.run_id)?;
            run.cancel(transaction.now)?;
            state::save(transaction, &mut run)
        })
    }
}

fn answer(
    transaction: &Transaction,
    run_id: &str,
    step: Option<&str>,
    question_id: Option<&str>,
    verdict: Verdict,
) -> Result<()> {
    let mut run = state::load(transaction.tx, run_id)?;
    run.answer(step, question_id, verdict, transaction.now)?;
    state::save(transaction, &mut run)
}

impl Call for RunApprove {
    fn call(self, engine: &Engine) -> Result<rpc::Run> {
        engine.steer_run(Self::NAME, &self.run_id, |transaction| {
            answer(
                transaction,
                &self.run_id,
                self.step.as_deref(),
                self.question_id.as_deref(),
                Verdict::Approve,
            )
        })
    }
}

impl Call for RunReject {
    fn call(self, engine: &Engine) -> Result<rpc::Run> {
        if self.message.trim().is_empty() || self.message.len() > MAX_MESSAGE_BYTES {
            return Err(Error::Invalid(format!(
                "a rejection needs a message that says what to change, of at most {MAX_MESSAGE_BYTES} bytes"
            )));
        }
        engine.steer_run(Self::NAME, &self.run_id, |transaction| {
            let verdict = Verdict::Reject { message: self.message.clone() };
            answer(transaction, &self.run_id, self.step.as_deref(), self.question_id.as_deref(), verdict)
        })
    }
}

impl Call for RunUpdate {
    fn call(self, engine: &Engine) -> Result<rpc::Run> {
        starting::check_depth("`vars`", &self.vars)?;
        let deserted = engine.notice_departed_workers()?;
        engine.commit(Self::NAME, |transaction| {
            let mut run = state::load(transaction.tx, &self.run_id)?;
            run.set_vars(
                typed_inputs::retyped(&run.setup().definition, self.vars.clone()).map_err(Error::Invalid)?,
            );
            state::save(transaction, &mut run)
        })?;
        engine.run_view(&self.run_id, Detail::WithReports, &deserted)
    }
}
