//! Ties each agent to the call that started it.

use super::agents::of_agent;
use crate::engine::context::Context;
use crate::error::Result;
use crate::policy::execution::{Execution, Work, pairing};

/// Ties an agent to a call on the host's word, and undoes any guess that this contradicts.
/// The caller saves `execution`.
pub fn link(context: &mut Context, execution: &mut Execution, agent_id: &str) -> Result<()> {
    if execution.agent_id() != Some(agent_id) {
        if let Some(misplaced) = execution.work.take() {
            retract_outcomes(context, &execution.id)?;
            context.tx.write_execution(&Execution {
                unmatched: true,
                ..Execution::of_work(&context.session, misplaced)
            })?;
        }
        match of_agent(context, agent_id)? {
            Some(holder) => merge(context, execution, holder)?,
            None => execution.work = Some(Work::new(agent_id, context.now)),
        }
    }
    if let Some(work) = &mut execution.work {
        work.link_confirmed = true;
    }
    Ok(())
}

/// Moves the work that `holder` has to `execution`.
pub(super) fn merge(context: &Context, execution: &mut Execution, mut holder: Execution) -> Result<()> {
    execution.work = holder.work.take();
    if holder.session_id != execution.first_session_id {
        execution.session_id = holder.session_id.clone();
    }
    retract_outcomes(context, &holder.id)?;
    match holder.call {
        Some(_) => context.tx.write_execution(&holder),
        None => context.tx.delete_execution(&holder.id),
    }
}

fn retract_outcomes(context: &Context, execution_id: &str) -> Result<()> {
    for handoff in context.tx.handoffs_from(execution_id)? {
        if handoff.state.is_unsent() {
            context.tx.delete_handoff(&handoff.id)?;
        }
    }
    context.tx.delete_agent_report(execution_id)?;
    context.tx.delete_decision(execution_id)
}

/// A failed call names no agent. Agents that failed have no report to mix up, so any that fits will do.
pub fn link_failed_agent(context: &Context, execution: &mut Execution) -> Result<()> {
    let has_failed = |worker: &Execution| worker.work.as_ref().is_some_and(|work| work.error().is_some());
    let mut unsettled = context.tx.unsettled_executions(&context.session.lineage)?.into_iter();
    match unsettled.find(|worker| has_failed(worker) && pairing::fits(execution, worker)) {
        Some(worker) => merge(context, execution, worker),
        None => Ok(()),
    }
}

/// Ties one unmatched agent to the only call that fits it, or shows one that no call fits.
pub(super) fn pair_one(context: &Context) -> Result<()> {
    if !context.tx.has_agents_without_call(&context.session.lineage)? {
        return Ok(());
    }
    let unsettled = context.tx.unsettled_executions(&context.session.lineage)?;
    let has_no_call = |worker: &&Execution| {
        worker.unmatched && !unsettled.iter().any(|caller| pairing::fits(caller, worker))
    };
    let execution = if let Some((caller, worker)) = pairing::sole_pair(&unsettled) {
        let mut execution = caller.clone();
        merge(context, &mut execution, worker.clone())?;
        execution
    } else if let Some(worker) = unsettled.iter().find(has_no_call) {
        Execution { unmatched: false, ..worker.clone() }
    } else {
        return Ok(());
    };
    context.transaction.save_execution(&execution)
}
