use jiff::Timestamp;
use orchd_proto::rpc::{
    self, DecisionList, Decisions, ExecutionComplete, ExecutionDetail, ExecutionGet, ExecutionList,
    ExecutionStart, Executions, Method,
};

use super::agent::request_for;
use super::handoff;
use crate::engine::context::Context;
use crate::engine::executor::{Call, Engine};
use crate::engine::facts::Need;
use crate::engine::lookup::known_session;
use crate::engine::scripted::{self, Completion};
use crate::error::{Error, Result};
use crate::policy::execution::{Ending, Execution};
use crate::policy::search::Query;
use crate::store::{Among, Tx};

fn known_execution(tx: &Tx, id: &str) -> Result<Execution> {
    let missing = || {
        Error::NotFound(format!("there is no execution `{id}`; `orchd decisions` lists the finished ones"))
    };
    tx.execution_known_as(id)?.filter(|execution| !execution.is_hidden()).ok_or_else(missing)
}

fn detail(tx: &Tx, execution: &Execution) -> Result<ExecutionDetail> {
    Ok(ExecutionDetail {
        received: handoff::views(tx, handoff::received_by(tx, execution)?)?,
        sent: handoff::views(tx, tx.handoffs_from(&execution.id)?)?,
        ..execution.detail()
    })
}

impl Call for ExecutionGet {
    fn call(self, engine: &Engine) -> Result<ExecutionDetail> {
        engine.notice_departed_hosts();
        engine.database.read(|tx| detail(tx, &known_execution(tx, &self.id)?))
    }
}

impl Call for ExecutionList {
    fn call(self, engine: &Engine) -> Result<Executions> {
        engine.notice_departed_hosts();
        let among = engine.among(self.scope)?;
        engine.database.read(|tx| {
            let mut executions = tx.executions(&among, self.page)?;
            // The agents that are not matched yet tell which of the calls are running.
            if let (Among::Session(_), Some(any)) = (&among, executions.first()) {
                executions
                    .extend(tx.unsettled_executions(&any.lineage)?.into_iter().filter(Execution::is_hidden));
            }
            Ok(Executions { executions: Execution::views(&executions), total: tx.count_executions(&among)? })
        })
    }
}

impl Call for ExecutionStart {
    fn call(self, engine: &Engine) -> Result<ExecutionDetail> {
        if self.session_id.is_empty() {
            return Err(Error::Invalid("session_id is empty".into()));
        }
        let gathered = engine.gather(&self.cwd, [Need::Library, Need::Stack])?;
        engine.commit_with(gathered, Self::NAME, Timestamp::now(), |transaction| {
            let mut context = Context::open(transaction, &self.session_id, &self.cwd)?;
            let session = context.session.clone();
            let request =
                request_for(context.facts, Some(&session), self.agent.as_deref(), &self.task, &self.cwd)?;
            let execution =
                scripted::prepare(&mut context, &format!("script-{:016x}", fastrand::u64(..)), request)?;
            transaction.save_execution(&execution)?;
            context.close()?;
            detail(transaction.tx, &execution)
        })
    }
}

impl Call for ExecutionComplete {
    fn call(self, engine: &Engine) -> Result<rpc::Execution> {
        engine.commit(Self::NAME, |transaction| {
            let mut execution = known_execution(transaction.tx, &self.id)?;
            if !execution.is_scripted() || execution.step().is_some() {
                return Err(Error::Conflict(format!("{} was not begun by execution.start", execution.id)));
            }
            if !execution.status().is_open() {
                return Err(Error::Conflict(format!("{} is already {}", execution.id, execution.status())));
            }
            let session = known_session(transaction.tx, &execution.session_id)?;
            let context = Context::open(transaction, session.id(), &session.start_folder)?;
            let ending = scripted::ending(&self.report, self.error.as_deref(), Ending::Error);
            scripted::complete(
                &context,
                &mut execution,
                Completion { ending, tokens: self.tokens, files_changed: self.files_changed.clone() },
            )?;
            context.close().map(|_| execution.view())
        })
    }
}

impl Call for DecisionList {
    fn call(self, engine: &Engine) -> Result<Decisions> {
        let (among, query) = (engine.among(self.scope)?, Query::parse(self.query.as_deref())?);
        engine.database.read(|tx| tx.decisions(&among, &self.statuses, query.as_ref(), self.page))
    }
}
