//! Moves a run along as the execution of one of its steps does.

use orchd_proto::pipeline::Step;
use orchd_proto::rpc::{AttemptStatus, Driver, ExecutionStatus, Outcome};

use super::state;
use crate::engine::briefing::StepBrief;
use crate::engine::context::Context;
use crate::error::Result;
use crate::policy::execution::{Execution, StepRef};
use crate::policy::message::message;
use crate::policy::run::{Run, judged};
use crate::policy::session::Advice;
use crate::policy::{fence, output, report};
use crate::store::Tx;

const MAX_SEND_BACKS: u32 = 2;

/// What an execution's handoffs and advice depend on, when it does a step.
pub struct StepInRun {
    pub run_id: String,
    /// Whether this execution is the one that completed the step.
    pub is_checkpoint: bool,
    /// Whether a later step checks its work.
    pub check_follows: bool,
    dependents: Vec<Dependent>,
}

/// An agent step that needs another.
struct Dependent {
    step: String,
    agent: String,
    handoff_id: Option<String>,
}

impl StepInRun {
    /// The id and the agent of each agent step that needs this one.
    pub fn dependents(&self) -> Vec<(&str, &str)> {
        self.dependents.iter().map(|dependent| (&*dependent.step, &*dependent.agent)).collect()
    }

    pub fn handoff_id(&self, to_step: &str) -> Option<String> {
        self.dependents.iter().find(|dependent| dependent.step == to_step)?.handoff_id.clone()
    }
}

/// Moves the execution's step along, if it does one.
pub fn follow(context: &mut Context, execution: &Execution) -> Result<Option<StepInRun>> {
    let Some(StepRef { step: id, .. }) = execution.step() else { return Ok(None) };
    let Some(run) = advance(context, execution)? else { return Ok(None) };
    let dependent = |(step, agent): (&str, &str)| Dependent {
        step: step.to_owned(),
        agent: agent.to_owned(),
        handoff_id: run.handoff_id(id, step),
    };
    Ok(Some(StepInRun {
        run_id: run.id.clone(),
        is_checkpoint: run.checkpoint(id).and_then(|done| done.execution_id.as_ref()) == Some(&execution.id),
        check_follows: run.check_follows(id),
        dependents: run.dependents(id).into_iter().map(dependent).collect(),
    }))
}

pub fn step_brief(tx: &Tx, execution: &Execution) -> Result<Option<StepBrief>> {
    let Some(of_step) = execution.step() else { return Ok(None) };
    let Some(run) = tx.run(&of_step.run_id)? else { return Ok(None) };
    Ok(run.definition.step(&of_step.step).map(|step| brief_of(&run, step)))
}

pub(super) fn brief_of(run: &Run, step: &Step) -> StepBrief {
    StepBrief {
        step: StepRef { run_id: run.id.clone(), step: step.id.clone() },
        instructions: run.input_of(step).unwrap_or_default(),
        output_schema: step.output.as_ref().map(ToString::to_string),
        model: step.model.clone(),
        reports: run.reports_for(step),
    }
}

/// Returns the run whose step the execution does.
fn advance(context: &mut Context, execution: &Execution) -> Result<Option<Run>> {
    let Some(of_step) = execution.step() else { return Ok(None) };
    let Some(mut run) = context.tx.run(&of_step.run_id)? else { return Ok(None) };
    let (id, status) = (of_step.step.as_str(), execution.status());
    let is_driver = run.progress.driver == Some(Driver::Session(context.session.id().to_owned()));
    let has_started =
        execution.work.is_some() || execution.call.as_ref().is_some_and(|call| call.launch.is_some());
    let number = match run.attempt_of(id, &execution.id) {
        Some(attempt) => Some(attempt.number),
        // Its offer was withdrawn too soon.
        None if has_started && is_driver && context.is_heard => {
            run.begin(id, AttemptStatus::Running, Some(execution.id.clone()), context.now).ok()
        }
        None => None,
    };
    // A worker reports its own steps.
    let Some(number) = number.filter(|_| status != ExecutionStatus::Requested && !execution.is_scripted())
    else {
        return Ok(Some(run));
    };

    if !has_started && status != ExecutionStatus::Interrupted {
        run.withdraw(id, number);
    } else if let Some(outcome) = run.definition.step(id).and_then(|step| final_outcome(step, execution)) {
        if run.finish(id, number, outcome, context.now) && is_driver {
            context.session.advise(Advice::Plan);
        }
    } else {
        run.confirm(id, number);
    }
    run.count_tokens(id, number, execution.work.as_ref().and_then(|work| work.tokens).unwrap_or(0));
    state::save(context.transaction, &mut run).map(|()| Some(run))
}

/// A teammate's message wakes its lead before it stops, so one that states its success ends the step at once.
fn final_outcome(step: &Step, execution: &Execution) -> Option<Outcome> {
    if !execution.status().is_open() {
        return Some(judged(step, outcome_of(execution)));
    }
    report::stated_status(&execution.work.as_ref()?.sent_report()?)?;
    Some(judged(step, outcome_of(execution))).filter(|outcome| outcome.status == AttemptStatus::Completed)
}

fn outcome_of(execution: &Execution) -> Outcome {
    let work = execution.work.as_ref();
    let summary = execution.summary();
    let mut outcome = match (execution.status(), execution.report()) {
        (ExecutionStatus::Interrupted, _) => Outcome::new(AttemptStatus::Interrupted),
        (_, None) if report::verdict(&summary) == ExecutionStatus::Blocked => {
            Outcome::fault(AttemptStatus::Blocked, summary)
        }
        (_, None) => Outcome::fault(AttemptStatus::Failed, summary),
        _ if work.is_some_and(|work| work.had_a_tool_denied && !work.had_a_tool_succeed) => Outcome::fault(
            AttemptStatus::Blocked,
            "Its tools were refused. Allow them, or change the permission mode",
        ),
        _ => Outcome::new(AttemptStatus::Completed),
    };
    outcome.report = execution.report().unwrap_or_default();
    outcome.artifacts = work.map(|work| work.files_changed.iter().cloned().collect()).unwrap_or_default();
    outcome
}

/// Why a step's agent is sent back, if its output breaks the schema and it has a try left.
pub fn reject_output(context: &Context, execution: &Execution, last_message: &str) -> Result<Option<String>> {
    let (Some(of_step), Some(work)) = (execution.step(), &execution.work) else { return Ok(None) };
    let report = work.sent_report().unwrap_or_else(|| last_message.to_owned());
    let has_given_up = matches!(report::verdict(&report), ExecutionStatus::Failed | ExecutionStatus::Blocked);
    if !context.is_heard || has_given_up || work.sent_back >= MAX_SEND_BACKS {
        return Ok(None);
    }
    let Some(run) = context.tx.run(&of_step.run_id)? else { return Ok(None) };
    let attempt = run.attempt_of(&of_step.step, &execution.id).map(|attempt| attempt.outcome.status);
    let is_awaited = matches!(attempt, Some(AttemptStatus::Offered | AttemptStatus::Running));
    let schema =
        run.definition.step(&of_step.step).and_then(|step| step.output.as_ref()).filter(|_| is_awaited);
    Ok(schema.and_then(|schema| {
        let fault = output::checked_output(output::output_in(&report), schema).err()?;
        Some(message!("output_rejected", "fault": fence::defuse(&fault), "schema": schema.to_string()))
    }))
}
