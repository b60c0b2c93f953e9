//! Holds the main agent's spawns to its run.

use orchd_proto::event::Spawn;
use orchd_proto::rpc::{RunStatus, StepStatus};

use super::state;
use super::steps::brief_of;
use crate::engine::briefing::StepBrief;
use crate::engine::context::Context;
use crate::error::{Error, Result};
use crate::policy::casting::Casting;
use crate::policy::execution::Execution;
use crate::policy::ids::ExecutionId;
use crate::policy::message::message;
use crate::policy::run::binding::tag_in;
use crate::policy::run::graph::{NodeIndex, Shape};
use crate::policy::run::{Run, Start};
use crate::policy::session::Advice;

pub enum Binding {
    Unrelated,
    /// The step was offered to the call.
    Step {
        agent: String,
        brief: Box<StepBrief>,
    },
    Refused(String),
}

pub fn bind(context: &mut Context, spawn: &Spawn, execution_id: &str) -> Result<Binding> {
    let driven = context.tx.run_of(context.session.id())?;
    let mut tagged_step = None;
    if let Some((run_id, step)) = tag_in(&spawn.prompt) {
        if driven.as_ref().is_some_and(|run| *run.id == *run_id) {
            tagged_step = Some(step.to_owned());
        } else if let Some(other) = context.tx.run(run_id)? {
            return Ok(Binding::Refused(
                message!("run_not_driven", "run": other.id, "status": other.status()),
            ));
        }
    }
    let Some(mut run) = driven else { return Ok(Binding::Unrelated) };
    let catalog = context.facts.catalog()?;
    let id = match tagged_step {
        Some(id) => id,
        None if run.status().has_ended() => return Ok(Binding::Unrelated),
        None => {
            // The session's current agent says nothing of what this spawn is for.
            let casting = Casting::of(spawn, None, catalog);
            match casting.step_agents().iter().find_map(|agent| run.sole_step_for(agent, catalog)) {
                Some(step) => run.node(step).id.to_string(),
                None => return Ok(Binding::Unrelated),
            }
        }
    };
    let was_running = run.status() == RunStatus::Running;
    let offered = offer(context, &mut run, &id, execution_id);
    state::save(context.transaction, &mut run)?;
    let why = match offered {
        Ok(step) => {
            let agent = run.node(step).step.agent.clone().unwrap_or_default();
            return Ok(Binding::Step { agent, brief: Box::new(brief_of(context.tx, &run, step)?) });
        }
        Err(error @ Error::Storage(_)) => return Err(error),
        Err(refusal) => refusal.to_string(),
    };
    if was_running && run.status() == RunStatus::Paused {
        context.answer.notices.push(run.describe());
    }
    context.session.memory.outbox.retain(|advice| *advice != Advice::Plan);
    let plan = run.plan(catalog, context.tx)?;
    Ok(Binding::Refused(message!("step_refused", "step": id, "why": why, "plan": plan)))
}

fn offer(context: &Context, run: &mut Run, id: &str, execution_id: &str) -> Result<NodeIndex> {
    let step = run.step(id)?;
    if run.node(step).kind.is_command() {
        let shell_tool = context.facts.host.words.shell_tool;
        return Err(Error::Conflict(format!("it is a command, to be run with {shell_tool}")));
    }
    // One step has one agent. A call that never runs gives its step back when its batch or its turn ends.
    if run.node(step).shape == Shape::Single && run.node(step).open_attempt().is_some() {
        return Err(Error::Conflict("it is already running, and takes only one agent".into()));
    }
    if run.node(step).standing.status == StepStatus::Ready {
        // Of a long list, only the first items were rendered when they became ready.
        run.input_of(step, context.tx)?;
    }
    run.begin(step, Start::Offered(ExecutionId::new(execution_id)), context.now)?;
    Ok(step)
}

/// A copy of a step's execution whose reports have their secrets back, since later steps may use them.
/// `None` if they had none.
pub fn with_verbatim_reports(context: &Context, execution: &Execution) -> Result<Option<Execution>> {
    let (Some(of_step), Some(work)) = (execution.step(), &execution.work) else { return Ok(None) };
    if execution.is_scripted() || !work.has_reported() {
        return Ok(None);
    }
    let Some(mut run) = context.tx.run(&of_step.run_id)? else { return Ok(None) };
    let Some(step) = run.find(&of_step.step) else { return Ok(None) };
    let mut verbatim = context.verbatim_reports.clone();
    if let Some(attempt) = run.attempt_of(step, &execution.id) {
        let (number, is_open) = (attempt.number, attempt.is_open());
        verbatim.splice(..0, run.verbatim_reports(step, number, context.tx)?);
        if is_open && execution.status().is_open() && !context.verbatim_reports.is_empty() {
            run.keep_verbatim_reports(step, number, &verbatim);
            state::save(context.transaction, &mut run)?;
        }
    }
    if verbatim.is_empty() {
        return Ok(None);
    }
    let mut restored = execution.clone();
    if let Some(work) = &mut restored.work {
        work.restore_reports(&verbatim);
    }
    Ok(Some(restored))
}
