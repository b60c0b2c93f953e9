//! Keeps executions, and all that follows from them, in step with the facts.

mod links;
mod outcomes;
pub mod scripted;
mod steps;

use orchd_proto::event::BackgroundTask;
use orchd_proto::rpc::ExecutionStatus;

pub use links::{link, link_failed_agent, pair_up};

use super::context::Context;
use crate::error::Result;
use crate::policy::execution::{Execution, Work, pairing};

/// The execution of an agent. One that is still at work follows a `/clear` into its new session.
pub fn of_agent(context: &Context, agent_id: &str) -> Result<Option<Execution>> {
    let session = &context.session;
    let is_under_way = |execution: &Execution| {
        execution.is_unsettled() || execution.status() == ExecutionStatus::Interrupted
    };
    let (own, others): (Vec<_>, Vec<_>) = context
        .tx
        .executions_of_agent(agent_id)?
        .into_iter()
        .partition(|execution| execution.lineage == session.lineage);
    let carried_over = || {
        others
            .into_iter()
            .find(|execution| execution.project == session.view.project && is_under_way(execution))
    };
    let Some(mut execution) = own.into_iter().next().or_else(carried_over) else { return Ok(None) };
    let may_be_resumed = execution.work.as_ref().is_some_and(|work| work.restarted);
    if (is_under_way(&execution) || may_be_resumed) && execution.first_session_id != session.id() {
        (execution.session_id, execution.lineage) = (session.id().to_owned(), session.lineage.clone());
    }
    Ok(Some(execution))
}

/// The same, or a new one that stays hidden until its agent is known to have started.
pub fn of_agent_or_new(context: &Context, agent_id: &str) -> Result<Execution> {
    let new = || Execution::of_work(&context.session, Work::new(agent_id, context.now));
    Ok(of_agent(context, agent_id)?.unwrap_or_else(new))
}

/// Saves an execution, and brings its handoffs, step and decision up to date. Doing so twice changes nothing.
pub fn settle(context: &mut Context, execution: &mut Execution) -> Result<()> {
    if !execution.is_hidden() {
        outcomes::mark_deliveries(context, execution)?;
        let run = steps::follow(context, execution)?;
        outcomes::record(context, execution, run.as_ref())?;
        context.announce(&format!("{} is {}", execution.role(), execution.status()));
    }
    context.tx.save_execution(execution)
}

/// Ends the conversation's executions that cannot be among the tasks still in the background.
pub fn abandon_all_but(context: &mut Context, background: &[BackgroundTask]) -> Result<()> {
    let host = context.files.host();
    abandon(context, |execution| !execution.can_be_among(background, host))
}

pub fn abandon(context: &mut Context, is_gone: impl Fn(&Execution) -> bool) -> Result<()> {
    let unsettled = context.tx.unsettled_executions(&context.session.lineage)?;
    let is_lost = |execution: &&Execution| {
        execution.status().is_open() && !execution.is_scripted() && is_gone(execution)
    };
    let (mut workers, lost): (Vec<_>, Vec<_>) =
        unsettled.iter().filter(is_lost).cloned().partition(|execution| execution.unmatched);
    if lost.is_empty() && workers.is_empty() {
        return Ok(());
    }
    for mut execution in lost {
        // Agents that never reported cannot be told apart, so any that fits will do.
        if let Some(position) = workers.iter().position(|worker| pairing::fits(&execution, worker)) {
            links::merge(context, &mut execution, workers.swap_remove(position))?;
        }
        let may_have_started = unsettled.iter().any(|worker| pairing::fits(&execution, worker));
        execution.abandon(context.now, may_have_started);
        settle(context, &mut execution)?;
    }
    for mut worker in workers {
        worker.abandon(context.now, true);
        context.tx.save_execution(&worker)?;
    }
    pair_up(context)
}
