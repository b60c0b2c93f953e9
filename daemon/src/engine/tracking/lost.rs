//! Ends the executions of which no further word will come.

use orchd_proto::event::BackgroundTask;

use super::links;
use super::settle::settle;
use crate::engine::context::Context;
use crate::error::Result;
use crate::policy::execution::{Execution, pairing};

/// Ends the conversation's executions that cannot be among the tasks still in the background.
pub fn abandon_all_but(context: &mut Context, background: &[BackgroundTask]) -> Result<()> {
    let host = context.facts.host;
    abandon(context, |execution| !execution.can_be_among(background, host))
}

/// They are settled at once, since what the caller does next depends on their steps.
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
        context.transaction.save_execution(&execution)?;
    }
    for mut worker in workers {
        worker.abandon(context.now, true);
        context.transaction.save_execution(&worker)?;
    }
    settle(context)
}
