//! Handoffs, with the present state of the agents at both ends.

use std::collections::{BTreeMap, HashMap};

use orchd_proto::rpc::{self, ExecutionStatus, HandoffList, Handoffs, Recipient};

use crate::engine::executor::{Call, Engine};
use crate::error::Result;
use crate::policy::execution::Execution;
use crate::policy::handoff::{Handoff, HandoffState};
use crate::store::Tx;

impl Call for HandoffList {
    fn call(self, engine: &Engine) -> Result<Handoffs> {
        engine.notice_departed_hosts();
        let among = engine.among(self.scope)?;
        engine.database.read(|tx| {
            let (handoffs, total) = tx.handoffs(&among, self.page)?;
            Ok(Handoffs { handoffs: views(tx, handoffs)?, total })
        })
    }
}

pub(super) fn views(tx: &Tx, handoffs: Vec<Handoff>) -> Result<Vec<rpc::Handoff>> {
    let mut holders = holders_of_pending(tx, &handoffs)?;
    // Many handoffs share an agent, whose status is read from its whole report.
    let mut statuses = HashMap::new();
    let mut status_of = |id: &str| -> Result<Option<ExecutionStatus>> {
        if !statuses.contains_key(id) {
            statuses.insert(id.to_owned(), tx.execution(id)?.map(|execution| execution.status()));
        }
        Ok(statuses[id])
    };
    let mut views = Vec::new();
    for handoff in handoffs {
        let mut view = handoff.into_api();
        view.from_status = status_of(&view.from_execution)?;
        if let Some(execution_id) = view.to_execution.clone().or_else(|| holders.remove(&view.id)) {
            view.recipient = status_of(&execution_id)?.map(|status| Recipient { execution_id, status });
        }
        views.push(view);
    }
    Ok(views)
}

/// For the id of each pending handoff that has been in a brief, the latest execution that had it.
fn holders_of_pending(tx: &Tx, handoffs: &[Handoff]) -> Result<HashMap<String, String>> {
    let mut by_session: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for handoff in handoffs.iter().filter(|handoff| handoff.state == HandoffState::Pending) {
        by_session.entry(&handoff.session_id).or_default().push(&handoff.id);
    }
    let mut holders = HashMap::new();
    for (session_id, ids) in by_session {
        for execution in tx.executions_mentioning(session_id, &ids)? {
            for id in ids.iter().filter(|id| execution.was_given(id)) {
                holders.insert((*id).to_owned(), execution.id.to_string());
            }
        }
    }
    Ok(holders)
}

/// The handoffs that were in an execution's brief, oldest first.
pub(super) fn received_by(tx: &Tx, execution: &Execution) -> Result<Vec<Handoff>> {
    let mut received = tx.handoffs_that_may_concern(&execution.first_session_id, &execution.id)?;
    received.retain(|handoff| {
        handoff.state.recipient() == Some(&execution.id) || execution.was_given(&handoff.id)
    });
    for id in execution.known_handoffs() {
        if !received.iter().any(|handoff| *handoff.id == **id) {
            received.extend(tx.handoff(id)?);
        }
    }
    // An offer is stored as handoffs only when the host confirms the call.
    for offered in execution.unconfirmed_call().iter().flat_map(|call| &call.offer.reports) {
        if !received.iter().any(|handoff| handoff.id == offered.id)
            && let Some(report) = tx.agent_report(&offered.sender)?
        {
            received.push(Handoff {
                id: offered.id.clone(),
                time: execution.started_at(),
                session_id: execution.first_session_id.clone(),
                from: report.role,
                to: execution.role().to_owned(),
                state: HandoffState::Unconfirmed(execution.id.clone()),
                origin: offered.origin,
                suggestion: String::new(),
                from_execution: offered.sender.clone(),
                run_id: None,
                step: None,
                declaration: None,
                chain: Vec::new(),
            });
        }
    }
    received.sort_by_key(|handoff| handoff.time);
    Ok(received)
}
