use orchd_proto::rpc::{
    self, Driver, Method, RunApprove, RunCancel, RunGet, RunList, RunResume, RunStart, Runs,
};

use super::state;
use crate::engine::executor::{Call, Decide, Engine};

use crate::error::{Error, Result};
use crate::policy::run::Run;
use crate::policy::session::Advice;

impl Engine {
    pub(super) fn run_view(&self, run: &Run) -> Result<rpc::Run> {
        Ok(run.view(self.files(&run.cwd)?.catalog()))
    }

    /// Changes a run from outside, and has the conversation that drives it told.
    fn steer_run(&self, method: &str, steer: impl Decide<Run>) -> Result<rpc::Run> {
        let run = self.commit(method, |transaction| {
            let run = steer(transaction)?;
            if let Some(Driver::Session(id)) = &run.progress.driver
                && let Some(mut session) = transaction.tx.session(id)?
            {
                session.advise(Advice::Plan);
                transaction.tx.save_session(&session)?;
            }
            Ok(run)
        })?;
        self.run_view(&run)
    }
}

impl Call for RunStart {
    fn call(self, engine: &Engine) -> Result<rpc::Run> {
        let run = engine.commit(Self::NAME, |transaction| {
            state::start(transaction, transaction.facts(&self.cwd)?, self.clone())
        })?;
        engine.run_view(&run)
    }
}

impl Call for RunGet {
    fn call(self, engine: &Engine) -> Result<rpc::Run> {
        engine.notice_departed_hosts();
        engine.run_view(&engine.database.read(|tx| state::load(tx, &self.run_id))?)
    }
}

impl Call for RunList {
    fn call(self, engine: &Engine) -> Result<Runs> {
        engine.notice_departed_hosts();
        let among = engine.among_project(self.cwd)?;
        let view = |run| {
            let mut view = engine.run_view(&state::as_it_stands(run))?;
            view.steps
                .iter_mut()
                .flat_map(|step| &mut step.attempts)
                .for_each(|attempt| attempt.outcome.report.clear());
            Ok(view)
        };
        Ok(Runs {
            runs: engine
                .database
                .read(|tx| tx.runs(&among, self.page))?
                .into_iter()
                .map(view)
                .collect::<Result<_>>()?,
        })
    }
}

impl Call for RunResume {
    fn call(self, engine: &Engine) -> Result<rpc::Run> {
        engine.steer_run(Self::NAME, |transaction| state::resume(transaction, self.clone()))
    }
}

impl Call for RunCancel {
    fn call(self, engine: &Engine) -> Result<rpc::Run> {
        engine.steer_run(Self::NAME, |transaction| {
            let mut run = state::load(transaction.tx, &self.run_id)?;
            state::cancel(transaction, &mut run).map(|()| run)
        })
    }
}

impl Call for RunApprove {
    fn call(self, engine: &Engine) -> Result<rpc::Run> {
        engine.steer_run(Self::NAME, |transaction| {
            let mut run = state::load(transaction.tx, &self.run_id)?;
            run.approve(self.step.as_deref(), transaction.now).map_err(Error::Conflict)?;
            state::save(transaction, &mut run).map(|()| run)
        })
    }
}
