//! Finds the execution of an agent.

use orchd_proto::rpc::ExecutionStatus;

use crate::engine::context::Context;
use crate::error::Result;
use crate::policy::execution::{Execution, Work};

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
    if (is_under_way(&execution) || may_be_resumed) && execution.first_session_id != *session.id() {
        (execution.session_id, execution.lineage) = (session.id().clone(), session.lineage.clone());
    }
    Ok(Some(execution))
}

/// The same, or a new one that stays hidden until its agent is known to have started.
pub fn of_agent_or_new(context: &Context, agent_id: &str) -> Result<Execution> {
    let new = || Execution::of_work(&context.session, Work::new(agent_id, context.now));
    Ok(of_agent(context, agent_id)?.unwrap_or_else(new))
}
