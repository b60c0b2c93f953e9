//! Holds the main agent's spawns to its run.

use orchd_proto::event::Spawn;
use orchd_proto::pipeline::StepKind;
use orchd_proto::rpc::{AttemptStatus, RunStatus};

use super::state;
use super::steps::brief_of;
use crate::engine::briefing::StepBrief;
use crate::engine::context::Context;
use crate::error::{Error, Result};
use crate::policy::casting::Casting;
use crate::policy::execution::pairing;
use crate::policy::message::message;
use crate::policy::run::Run;
use crate::policy::run::binding::tag_in;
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
    let tag = tag_in(&spawn.prompt);
    if let Some((run_id, _)) = tag.filter(|(run_id, _)| driven.as_ref().is_none_or(|run| run.id != *run_id))
        && let Some(other) = context.tx.run(run_id)?
    {
        return Ok(Binding::Refused(
            message!("run_not_driven", "run": other.id, "status": state::as_it_stands(other).status()),
        ));
    }
    let Some(mut run) = driven else { return Ok(Binding::Unrelated) };
    let catalog = context.facts.catalog()?;
    let id = match tag.filter(|(run_id, _)| *run_id == run.id) {
        Some((_, id)) => id.to_owned(),
        None if run.status().has_ended() => return Ok(Binding::Unrelated),
        // The session's current agent says nothing of what this spawn is for.
        None => match Casting::of(spawn, None, catalog)
            .step_agents()
            .iter()
            .find_map(|agent| run.sole_step_for(agent, catalog))
        {
            Some(step) => step.id.clone(),
            None => return Ok(Binding::Unrelated),
        },
    };
    withdraw_unused_offer(context, &mut run, &id)?;
    let was_running = run.status() == RunStatus::Running;
    let begun = match run.step(&id).map(|step| step.kind()) {
        Ok(StepKind::Shell) => {
            Err(format!("it is a command, to be run with {}", catalog.host().words.shell_tool))
        }
        _ => run.begin(&id, AttemptStatus::Offered, Some(execution_id.to_owned()), context.now),
    };
    state::save(context.transaction, &mut run)?;
    let Err(why) = begun else {
        let step = run.step(&id).map_err(Error::Invalid)?;
        return Ok(Binding::Step {
            agent: step.agent.clone().unwrap_or_default(),
            brief: Box::new(brief_of(&run, step)),
        });
    };
    if was_running && run.status() == RunStatus::Paused {
        context.answer.notices.push(run.describe());
    }
    context.session.memory.outbox.retain(|advice| *advice != Advice::Plan);
    Ok(Binding::Refused(message!("step_refused", "step": id, "why": why, "plan": run.plan(catalog))))
}

/// A call that another hook denied may give no further event, and must not keep its step for ever.
fn withdraw_unused_offer(context: &Context, run: &mut Run, step: &str) -> Result<()> {
    let Some(offer) =
        run.current_attempt(step).filter(|attempt| attempt.outcome.status == AttemptStatus::Offered)
    else {
        return Ok(());
    };
    let unsettled = context.tx.unsettled_executions(&context.session.lineage)?;
    let offered_to = unsettled.iter().find(|execution| Some(&execution.id) == offer.execution_id.as_ref());
    if offered_to.is_none_or(|call| !unsettled.iter().any(|worker| pairing::fits(call, worker))) {
        run.withdraw(step, offer.number);
    }
    Ok(())
}
