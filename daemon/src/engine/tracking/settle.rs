//! Brings the handoffs, the step and the decision of each saved execution up to date.
//!
//! Every transaction does this before it commits. Settling twice changes nothing.

use super::{links, outcomes};
use crate::engine::context::Context;
use crate::engine::lookup::known_session;
use crate::engine::runs;
use crate::engine::transaction::Transaction;
use crate::error::Result;
use crate::policy::execution::Execution;

/// Settles this conversation's executions now, for a caller that goes on to read what follows from them.
pub fn settle(context: &mut Context) -> Result<()> {
    let mut of_others = Vec::new();
    loop {
        let changed = context.transaction.take_changed_executions();
        if changed.is_empty() {
            break;
        }
        for id in changed {
            // It may have been merged into another since it was saved.
            let Some(execution) = context.tx.execution(&id)? else { continue };
            if execution.lineage == context.session.lineage || execution.session_id == *context.session.id() {
                settle_one(context, execution)?;
            } else {
                of_others.push(id);
            }
        }
        // A pairing saves an execution, so the next round settles that and looks for another.
        links::pair_one(context)?;
    }
    context.transaction.return_changed_executions(of_others);
    Ok(())
}

/// Settles what is left when a transaction's body has returned, each execution in its own session.
pub fn settle_remaining(transaction: &Transaction) -> Result<()> {
    loop {
        let mut changed = transaction.take_changed_executions();
        let Some(first) = changed.first() else { return Ok(()) };
        let Some(execution) = transaction.tx.execution(first)? else {
            changed.remove(0);
            transaction.return_changed_executions(changed);
            continue;
        };
        transaction.return_changed_executions(changed);
        let session = known_session(transaction.tx, &execution.session_id)?;
        let mut context = Context::open(transaction, session.id(), &session.start_folder)?;
        context.is_heard = false;
        settle(&mut context)?;
        // This is no event of the session's own, so the time of its last one stays.
        transaction.tx.save_session(&context.session)?;
    }
}

fn settle_one(context: &mut Context, mut execution: Execution) -> Result<()> {
    if execution.is_hidden() {
        return Ok(());
    }
    outcomes::mark_deliveries(context, &execution)?;
    let verbatim = runs::with_verbatim_reports(context, &execution)?;
    let step = runs::follow(context, verbatim.as_ref().unwrap_or(&execution))?;
    outcomes::record(context, &mut execution, step.as_ref())?;
    context.announce(&format!("{} is {}", execution.role(), execution.status()));
    Ok(())
}
