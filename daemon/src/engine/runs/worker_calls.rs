//! The calls by which `orchd run` drives a run.
//!
//! The executions of its steps belong to a session that has the run's id.

use std::panic::RefUnwindSafe;
use std::path::Path;

use jiff::Timestamp;
use orchd_proto::envelope::WorkerStep;
use orchd_proto::pipeline::{Step, StepKind};
use orchd_proto::rpc::{
    self, AttemptStatus, Claim, Driver, Method, Outcome, RunClaim, RunFinish, RunRelease, RunUpdate,
};

use super::state;
use super::steps::brief_of;
use crate::engine::briefing::Request;
use crate::engine::context::Context;
use crate::engine::executor::{Call, Engine};
use crate::engine::facts::Need;
use crate::engine::scripted::{self, Completion};
use crate::error::{Error, Result};
use crate::policy::brief;
use crate::policy::execution::Execution;
use crate::policy::redact::redact;
use crate::policy::run::{Halt, Run, judged};

impl Engine {
    /// Runs `work` on a run that this worker drives, in the run's own session.
    fn as_worker<T>(
        &self,
        method: &str,
        run_id: &str,
        worker: u32,
        work: impl Fn(&mut Context, Run) -> Result<T> + RefUnwindSafe,
    ) -> Result<T> {
        let cwd = self.database.read(|tx| state::load(tx, run_id))?.cwd;
        self.commit_with(self.gather(&cwd, [Need::Library])?, method, Timestamp::now(), |transaction| {
            let run = state::load(transaction.tx, run_id)?;
            if run.progress.driver != Some(Driver::Worker(worker)) {
                return Err(Error::Conflict(format!(
                    "this process does not drive run {run_id}; take it over with `orchd resume {run_id}`"
                )));
            }
            let mut context = Context::open(transaction, run_id, &cwd)?;
            let view = &mut context.session.view;
            view.worker.get_or_insert_with(|| WorkerStep { run_id: run_id.to_owned(), step: String::new() });
            view.first_query.get_or_insert_with(|| format!("orchd run {}", run.definition.name));
            let result = work(&mut context, run)?;

            context.close().map(|_| result)
        })
    }
}

impl Call for RunClaim {
    fn call(self, engine: &Engine) -> Result<Claim> {
        // A refusal is returned after the commit, since it may have paused the run or failed the step.
        let claimed = engine.as_worker(Self::NAME, &self.run_id, self.worker, |context, mut run| {
            let step = run.step(&self.step).map_err(Error::Invalid)?.clone();
            let folder = self.cwd.clone().filter(|cwd| cwd.is_absolute()).unwrap_or_else(|| run.cwd.clone());
            let claimed = claim(context, &mut run, &step, &folder)?;
            state::save(context.transaction, &mut run)?;
            match claimed {
                Ok((claim, Some(execution))) => {
                    context.transaction.save_execution(&execution).map(|()| Ok(claim))
                }
                other => Ok(other.map(|(claim, _)| claim)),
            }
        })?;
        claimed.map_err(|why| Error::Conflict(format!("step `{}` cannot start: {why}", self.step)))
    }
}

type Claimed = std::result::Result<(Claim, Option<Execution>), String>;

fn claim(context: &mut Context, run: &mut Run, step: &Step, folder: &Path) -> Result<Claimed> {
    let held = run
        .current_attempt(&step.id)
        .filter(|attempt| attempt.outcome.status == AttemptStatus::Running)
        .map(|attempt| attempt.number);
    let attempt = held.unwrap_or(run.attempts(&step.id).len() as u32 + 1);
    let call_id = format!("{}/{}/{attempt}", run.id, step.id);
    let execution_id =
        (step.kind() != StepKind::Shell).then(|| Execution::id_for_call(&context.session, &call_id));
    if held.is_none()
        && let Err(why) = run.begin(&step.id, AttemptStatus::Running, execution_id.clone(), context.now)
    {
        return Ok(Err(why));
    }
    let task = match run.input_of(step) {
        Ok(task) => task,
        Err(fault) => {
            run.finish(&step.id, attempt, Outcome::fault(AttemptStatus::Failed, &fault), context.now);
            return Ok(Err(fault));
        }
    };
    let facts = context.facts;
    let catalog = facts.catalog()?;
    let agent = step.agent.as_ref().and_then(|name| catalog.get(name));
    let model = step.model.clone().or_else(|| brief::own_model(agent, facts.host));
    if execution_id.is_none() {
        return Ok(Ok((Claim { attempt, input: task, model }, None)));
    }
    let role = agent.map(|agent| &agent.name).or(step.agent.as_ref()).unwrap_or(&step.id);
    let brief = brief_of(run, step);
    let request = Request { to_give: agent, step: Some(&brief), ..Request::for_task(&task, role, folder) };
    let mut execution = scripted::prepare(context, &call_id, request)?;
    let Some(call) = &mut execution.call else { return Ok(Err("it has no call".into())) };
    call.model = model.clone();
    // A slash command must stand alone to be expanded.
    if step.kind() == StepKind::SlashCommand {
        (call.additions, call.launch) = (Default::default(), Some(Default::default()));
    }
    let input = call.prompt();
    call.task = redact(&call.task).into_owned();
    Ok(Ok((Claim { attempt, input, model }, Some(execution))))
}

impl Call for RunFinish {
    fn call(self, engine: &Engine) -> Result<rpc::Run> {
        if matches!(self.outcome.status, AttemptStatus::Offered | AttemptStatus::Running) {
            return Err(Error::Invalid("status must be completed, failed, blocked or interrupted".into()));
        }
        let run = engine.as_worker(Self::NAME, &self.run_id, self.worker, |context, mut run| {
            let outcome =
                Outcome { report: redact(&self.outcome.report).into_owned(), ..self.outcome.clone() };
            let outcome = judged(run.step(&self.step).map_err(Error::Invalid)?, outcome);
            if !run.finish(&self.step, self.attempt, outcome.clone(), context.now) {
                return Ok(run);
            }
            state::save(context.transaction, &mut run)?;
            let execution_id =
                run.current_attempt(&self.step).and_then(|attempt| attempt.execution_id.as_ref());
            if let Some(execution) = execution_id.map(|id| context.tx.execution(id)).transpose()?.flatten() {
                end_execution(context, execution, outcome)?;
            }
            Ok(run)
        })?;
        engine.run_view(&run)
    }
}

fn end_execution(context: &mut Context, mut execution: Execution, outcome: Outcome) -> Result<()> {
    if outcome.status == AttemptStatus::Interrupted {
        execution.abandon(context.now, true);
        return context.transaction.save_execution(&execution);
    }
    let error = (outcome.status != AttemptStatus::Completed)
        .then(|| outcome.error.unwrap_or_else(|| outcome.status.to_string()));
    // An agent that gave structured output may have said nothing else.
    let report = Some(outcome.report)
        .filter(|report| !report.trim().is_empty())
        .or(outcome.output.map(|output| output.to_string()));
    let ending = scripted::ending(&report.unwrap_or_default(), error.as_deref());
    scripted::complete(
        context,
        &mut execution,
        Completion { ending, tokens: Some(outcome.tokens), files_changed: outcome.artifacts },
    )
}

impl Call for RunRelease {
    fn call(self, engine: &Engine) -> Result<rpc::Run> {
        let run = engine.commit(Self::NAME, |transaction| {
            let mut run = state::load(transaction.tx, &self.run_id)?;
            if run.progress.driver == Some(Driver::Worker(self.worker)) {
                run.interrupt_attempts(transaction.now);
                run.progress.driver = None;
                run.progress.halt = run.progress.halt.take().or(self.reason.clone().map(Halt::Paused));
                state::tidy(transaction, &run)?;
                state::save(transaction, &mut run)?;
            }
            Ok(run)
        })?;
        engine.run_view(&run)
    }
}

impl Call for RunUpdate {
    fn call(self, engine: &Engine) -> Result<rpc::Run> {
        let run = engine.commit(Self::NAME, |transaction| {
            let mut run = state::load(transaction.tx, &self.run_id)?;
            run.vars.extend(self.vars.clone());
            state::save(transaction, &mut run).map(|()| run)
        })?;
        engine.run_view(&run)
    }
}
