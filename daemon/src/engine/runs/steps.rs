//! Moves a run along as the execution of one of its steps does.

use orchd_proto::rpc::{AttemptStatus, ExecutionStatus};

use super::state;
use crate::engine::briefing::StepBrief;
use crate::engine::context::Context;
use crate::error::{Error, Result};
use crate::policy::brief::reports::Report;
use crate::policy::execution::{Execution, StepRef};
use crate::policy::run::graph::NodeIndex;
use crate::policy::run::{Judged, Run, Start};
use crate::policy::session::Advice;
use crate::policy::status_line::{StatedStatus, Statement, statement};
use crate::policy::step_result::{MAX_SEND_BACKS, Shortfall};
use crate::policy::{output, report};
use crate::store::Tx;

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

/// The run whose step an execution does, and that step.
fn run_and_step(tx: &Tx, execution: &Execution) -> Result<Option<(Run, NodeIndex)>> {
    let Some(of_step) = execution.step() else { return Ok(None) };
    let Some(run) = tx.run(&of_step.run_id)? else { return Ok(None) };
    Ok(run.find(&of_step.step).map(|step| (run, step)))
}

/// Moves the execution's step along, if it does one.
pub fn follow(context: &mut Context, execution: &Execution) -> Result<Option<StepInRun>> {
    let Some((mut run, step)) = run_and_step(context.tx, execution)? else { return Ok(None) };
    // A worker reports its own steps.
    if !execution.is_scripted() {
        advance(context, &mut run, step, execution)?;
    }
    let dependent = |(dependent, agent): (NodeIndex, &str)| Dependent {
        step: run.node(dependent).id.to_string(),
        agent: agent.to_owned(),
        handoff_id: run.handoff_id(step, dependent).map(|id| id.to_string()),
    };
    let checkpoint = run.node(step).checkpoint();
    Ok(Some(StepInRun {
        run_id: run.id.to_string(),
        is_checkpoint: checkpoint.is_some_and(|done| done.execution_id.as_ref() == Some(&execution.id)),
        check_follows: run.check_follows(step),
        dependents: run.dependents(step).into_iter().map(dependent).collect(),
    }))
}

pub fn step_brief(tx: &Tx, execution: &Execution) -> Result<Option<StepBrief>> {
    run_and_step(tx, execution)?.map(|(run, step)| brief_of(tx, &run, step)).transpose()
}

pub(super) fn brief_of(tx: &Tx, run: &Run, step: NodeIndex) -> Result<StepBrief> {
    let node = run.node(step);
    let instructions = match run.input_of(step, tx) {
        Err(error @ Error::Storage(_)) => return Err(error),
        input => input.unwrap_or_default(),
    };
    let mut reports = Vec::new();
    for report in run.reports_for(step, tx)? {
        reports.push(Report {
            id: report.id.to_string(),
            sender: report.sender,
            sender_session: None,
            text: report.text,
        });
    }
    Ok(StepBrief {
        step: StepRef { run_id: run.id.to_string(), step: node.id.to_string() },
        instructions,
        round_note: run.round_note(step, tx)?,
        output_schema: node.step.output.as_ref().map(ToString::to_string),
        model: node.step.model.clone(),
        reports,
    })
}

fn advance(context: &mut Context, run: &mut Run, step: NodeIndex, execution: &Execution) -> Result<()> {
    let status = execution.status();
    if status == ExecutionStatus::Requested {
        return Ok(());
    }
    let is_driver = run.conversation().is_some_and(|driver| driver == context.session.id());
    let has_started =
        execution.work.is_some() || execution.call.as_ref().is_some_and(|call| call.launch.is_some());
    let number = match run.attempt_of(step, &execution.id) {
        Some(attempt) => Some(attempt.number),
        // Its offer was withdrawn too soon.
        None if has_started && is_driver && context.is_heard => {
            run.begin(step, Start::Agent(execution.id.clone()), context.now).ok()
        }
        None => None,
    };
    let Some(number) = number else { return Ok(()) };
    if !has_started && status != ExecutionStatus::Interrupted {
        run.withdraw(step, number);
    } else if let Some(result) = final_result(context.tx, run, step, execution)? {
        if run.finish(step, number, result, context.now) && is_driver {
            context.session.advise(Advice::Plan);
        }
    } else {
        run.confirm(step, number);
    }
    run.count_tokens(step, number, execution.work.as_ref().and_then(|work| work.tokens).unwrap_or(0));
    state::save(context.transaction, run)
}

fn final_result(tx: &Tx, run: &Run, step: NodeIndex, execution: &Execution) -> Result<Option<Judged>> {
    if !execution.status().is_open() {
        return run.judge(step, execution.step_outcome(), tx).map(Some);
    }
    // A teammate's message wakes its lead before it stops, so one that states its success ends the step at once.
    let message = execution.work.as_ref().and_then(|work| work.sent_report());
    if message.is_none() || execution.statement() != Statement::Clear(StatedStatus::Done) {
        return Ok(None);
    }
    let result = run.judge(step, execution.step_outcome(), tx)?;
    Ok(if result.status() == AttemptStatus::Completed { Some(result) } else { None })
}

/// Why a step's agent is sent back, if its status is not clear or its output breaks the schema, and it has a try left.
pub fn reject_output(context: &Context, execution: &Execution, last_message: &str) -> Result<Option<String>> {
    let (Some(_), Some(work)) = (execution.step(), &execution.work) else { return Ok(None) };
    if !context.is_heard || work.sent_back >= MAX_SEND_BACKS {
        return Ok(None);
    }
    let sent = work.sent_report();
    // A teammate may stop to wait for its lead's answer.
    let is_teammate = execution.call.iter().flat_map(|call| &call.launch).any(|launch| launch.is_teammate);
    let last_word = if sent.is_some() { work.last_word().unwrap_or_default() } else { last_message };
    if is_teammate && report::is_question(last_word) {
        return Ok(None);
    }
    let Some((run, step)) = run_and_step(context.tx, execution)? else { return Ok(None) };
    if !run.attempt_of(step, &execution.id).is_some_and(|attempt| attempt.is_open()) {
        return Ok(None);
    }
    let stated = if sent.is_some() { execution.statement() } else { statement(last_message) };
    let schema = run.node(step).step.output.as_ref();
    let shortfall = match (stated, schema) {
        (Statement::Clear(StatedStatus::Done), Some(schema)) => {
            let found = output::output_in(sent.as_deref().unwrap_or(last_message));
            output::checked_output(found, schema).err().map(Shortfall::Output)
        }
        (stated, _) => Shortfall::of(stated),
    };
    Ok(shortfall.map(|shortfall| shortfall.send_back(schema)))
}
