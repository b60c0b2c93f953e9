//! Starting, resuming and saving a run, whoever drives it.

use orchd_proto::pipeline::{Budget, Pipeline, StepKind};
use orchd_proto::rpc::{
    AttemptStatus, Driver, HandoffStatus, Outcome, RunResume, RunStart, RunStatus, Source, StepStatus,
};

use super::pipelines;
use crate::engine::facts::Facts;
use crate::engine::process::is_alive;
use crate::engine::transaction::Transaction;
use crate::error::{Error, Result};
use crate::policy::execution::Execution;
use crate::policy::run::{Halt, Progress, Run, judged};

use crate::store::Tx;

const MAX_TASK_BYTES: usize = 100_000;

pub fn load(tx: &Tx, id: &str) -> Result<Run> {
    let missing = || Error::NotFound(format!("there is no run `{id}`; `orchd runs` lists them"));
    tx.run(id)?.map(as_it_stands).ok_or_else(missing)
}

/// A killed worker cannot say that it has gone, so that is found out here.
pub fn as_it_stands(mut run: Run) -> Run {
    if let Some(Driver::Worker(pid)) = run.progress.driver
        && !is_alive(pid)
    {
        run.stop_clock();
        run.interrupt_attempts(run.progress.updated_at);
        run.progress.driver = None;
        run.progress.halt.get_or_insert(Halt::Paused("Its worker is gone.".into()));
    }
    run
}

pub fn save(transaction: &Transaction, run: &mut Run) -> Result<()> {
    if matches!(run.progress.driver, Some(Driver::Session(_))) {
        run.fail_unrenderable_steps(transaction.now);
    }
    run.touch(transaction.now);
    let status = run.status();
    if status.has_ended() {
        transaction.scrub_if_secret(&serde_json::to_string(&(&run.task, &run.definition))?);
    }
    let (completed, total) = (run.steps_that_are(StepStatus::Completed).len(), run.definition.steps.len());
    let summary = format!("run of {} is {status}, {completed}/{total} steps", run.definition.name);
    transaction.announce(Some(&run.project), None, Some(&run.id), &summary);
    transaction.tx.save_run(run)
}

pub fn start(transaction: &Transaction, facts: &Facts, request: RunStart) -> Result<Run> {
    if request.task.len() > MAX_TASK_BYTES {
        return Err(Error::Invalid(format!("the task is over the limit of {MAX_TASK_BYTES} bytes")));
    }
    let entry = pipelines::named(transaction.tx, facts, &request.pipeline)?;
    let id = format!("run-{:08x}", fastrand::u32(..));
    if let Some(Driver::Session(session_id)) = &request.driver {
        make_way(transaction, session_id, &id, &entry.definition)?;
    }
    if entry.source != Source::Registered {
        transaction.tx.save_pipeline(&facts.project, &entry, transaction.now)?;
    }
    let mut run = Run {
        id,
        version: entry.version,
        budget: request.budget.or(entry.definition.budget),
        definition: entry.definition,
        task: request.task,
        project: facts.project.clone(),
        cwd: request.cwd,
        vars: request.vars,
        started_at: transaction.now,
        progress: Progress::driven_by(request.driver),
    };
    save(transaction, &mut run).map(|()| run)
}

/// Checks that a conversation can drive this pipeline, frees it of its earlier run, and gives the run its notes.
fn make_way(transaction: &Transaction, session_id: &str, run_id: &str, pipeline: &Pipeline) -> Result<()> {
    if let Some(step) =
        pipeline.steps.iter().find(|step| step.uses.is_some() || step.kind() == StepKind::SlashCommand)
    {
        let name = &pipeline.name;
        return Err(Error::Invalid(format!(
            "step `{}` of {name} runs only headless: use `orchd run {name}` or `orchd resume`",
            step.id
        )));
    }
    transaction.tx.share_notes(session_id, run_id)?;
    let Some(mut earlier) = transaction.tx.run_of(session_id)?.filter(|earlier| earlier.id != run_id) else {
        return Ok(());
    };
    if matches!(earlier.status(), RunStatus::Running | RunStatus::Waiting) {
        let Run { id, definition, .. } = &earlier;
        return Err(Error::Conflict(format!(
            "this conversation already drives run {id} of {}; finish it, or end it with /orch:cancel",
            definition.name
        )));
    }
    earlier.progress.driver = None;
    transaction.tx.save_run(&earlier)
}

pub fn resume(transaction: &Transaction, request: RunResume) -> Result<Run> {
    let mut run = load(transaction.tx, &request.run_id)?;
    let changes_hands = run.progress.driver.as_ref() != Some(&request.driver);
    if let Some(Driver::Worker(pid)) =
        run.progress.driver.clone().filter(|_| changes_hands && !run.status().has_ended())
    {
        return Err(Error::Conflict(format!(
            "the process {pid} still drives run {0}; stop it, or use `orchd cancel {0}`",
            run.id
        )));
    }
    // Resuming a run that is going on can only mean that its agents are lost.
    let is_stuck = matches!(request.driver, Driver::Session(_))
        && run.status() == RunStatus::Running
        && request.budget == Budget::default()
        && request.from.is_none();
    if changes_hands || is_stuck {
        run.stop_clock();
        run.interrupt_attempts(transaction.now);
    }
    run.resume(request.driver.clone(), request.budget).map_err(Error::Conflict)?;
    if let Some(step) = &request.from {
        run.redo(step, transaction.now).map_err(Error::Invalid)?;
    }
    if let Some(id) = &request.mark_complete {
        let by_hand = Outcome {
            report: "Completed by hand.".into(),
            output: Some(request.set.into()),
            ..Outcome::new(AttemptStatus::Completed)
        };
        let outcome = judged(run.step(id).map_err(Error::Invalid)?, by_hand);
        if let Some(fault) = outcome.error {
            return Err(Error::Invalid(format!(
                "cannot mark `{id}` complete: {fault}. Give its values with --set KEY=VALUE"
            )));
        }
        run.record(id, outcome, transaction.now).map_err(Error::Conflict)?;
    }
    if let Driver::Session(session_id) = &request.driver {
        make_way(transaction, session_id, &run.id, &run.definition)?;
    }
    tidy(transaction, &run)?;
    save(transaction, &mut run).map(|()| run)
}

pub fn cancel(transaction: &Transaction, run: &mut Run) -> Result<()> {
    if run.status() == RunStatus::Completed {
        return Err(Error::Conflict(format!("run {} is already completed", run.id)));
    }
    run.interrupt_attempts(transaction.now);
    run.progress.halt = Some(Halt::Cancelled);
    tidy(transaction, run)?;
    save(transaction, run)
}

/// Ends the executions of interrupted attempts, and drops the handoffs that can no longer be delivered.
pub fn tidy(transaction: &Transaction, run: &Run) -> Result<()> {
    let is_cancelled = run.status() == RunStatus::Cancelled;
    let attempts = run.definition.steps.iter().flat_map(|step| run.attempts(&step.id));
    let interrupted = attempts.filter(|attempt| attempt.outcome.status == AttemptStatus::Interrupted);
    for id in interrupted.filter_map(|attempt| attempt.execution_id.as_ref()) {
        // Cancelling does not stop the host's agents.
        let is_over = |execution: &Execution| execution.is_scripted() || !is_cancelled;
        if let Some(mut execution) = transaction
            .tx
            .execution(id)?
            .filter(|execution| execution.status().is_open() && is_over(execution))
        {
            execution.abandon(transaction.now, true);
            transaction.save_execution(&execution)?;
        }
    }
    for handoff in transaction.tx.handoffs_of_run(&run.id)? {
        let needs = handoff.step.as_ref().and_then(|step| run.definition.step(step));
        let is_current = needs.is_some_and(|step| {
            step.needs.iter().any(|need| run.handoff_id(need, &step.id).as_ref() == Some(&handoff.id))
        });
        if handoff.status == HandoffStatus::Pending && (is_cancelled || !is_current) {
            transaction.tx.delete_handoff(&handoff.id)?;
        }
    }
    Ok(())
}
