//! Holds the main agent's spawns to its run.

use orchd_proto::event::Spawn;
use orchd_proto::rpc::{AttemptStatus, RunStatus};

use super::state;
use super::steps::brief_of;
use crate::engine::briefing::StepBrief;
use crate::engine::context::Context;
use crate::error::{Error, Result};
use crate::policy::casting::Casting;
use crate::policy::execution::pairing;
use crate::policy::ids::ExecutionId;
use crate::policy::message::message;
use crate::policy::run::binding::tag_in;
use crate::policy::run::graph::NodeIndex;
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
    withdraw_unused_offer(context, run, step)?;
    run.begin(step, Start::Offered(ExecutionId::new(execution_id)), context.now)?;
    Ok(step)
}

/// A call that another hook denied may give no further event, and must not keep its step for ever.
fn withdraw_unused_offer(context: &Context, run: &mut Run, step: NodeIndex) -> Result<()> {
    let Some(offer) = run.node(step).open_attempt() else { return Ok(()) };
    if offer.status != AttemptStatus::Offered {
        return Ok(());
    }
    let unsettled = context.tx.unsettled_executions(&context.session.lineage)?;
    let offered_to = unsettled.iter().find(|execution| offer.execution_id.as_deref() == Some(&*execution.id));
    if offered_to.is_none_or(|call| !unsettled.iter().any(|worker| pairing::fits(call, worker))) {
        run.withdraw(step, offer.number);
    }
    Ok(())
}
