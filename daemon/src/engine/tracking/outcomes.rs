//! What an execution leaves behind: handoffs, a decision, and advice for the main agent.

use orchd_proto::rpc::ExecutionStatus;

use crate::engine::context::Context;
use crate::engine::runs::StepInRun;
use crate::error::Result;
use crate::policy::brief::recent::NewReport;
use crate::policy::decision::Decision;
use crate::policy::execution::{Execution, Reminder};
use crate::policy::handoff::{self, Delivery, Handoff, HandoffState, Route, Sender};
use crate::policy::ids::{HandoffId, RunId, StepId};
use crate::policy::report;
use crate::policy::session::Advice;
use crate::policy::text::derived_id;

/// Moves on the handoffs that the agent received.
pub fn mark_deliveries(context: &Context, execution: &Execution) -> Result<()> {
    let in_prompt = execution.call.iter().flat_map(|call| &call.launch).flat_map(|launch| &launch.handoffs);
    let at_start = execution.work.iter().flat_map(|work| &work.start_handoffs);
    let received =
        at_start.map(|id| (id, Delivery::AtStart)).chain(in_prompt.map(|id| (id, Delivery::InPrompt)));
    for (id, delivery) in received {
        let Some(handoff) = context.tx.handoff(id)? else { continue };
        let state = handoff.state.after(delivery, &execution.id, execution.status());
        if state == handoff.state {
            continue;
        }
        if state == HandoffState::Pending && is_outdated(context, &handoff)? {
            context.tx.delete_handoff(id)?;
        } else {
            context.tx.set_handoff_state(id, &state)?;
        }
    }
    Ok(())
}

/// A step's failure may have moved its run on already, so that no agent will ever take the handoff again.
fn is_outdated(context: &Context, handoff: &Handoff) -> Result<bool> {
    let (Some(run_id), Some(step)) = (&handoff.run_id, &handoff.step) else { return Ok(false) };
    Ok(context.tx.run(run_id)?.is_some_and(|run| !run.is_current_handoff(&handoff.id, step)))
}

/// `step` is the step that it does.
pub fn record(context: &mut Context, execution: &mut Execution, step: Option<&StepInRun>) -> Result<()> {
    let status = execution.status();
    if status.is_open() {
        // A teammate's message wakes its lead at once, so the handoff cannot wait for its stop.
        if execution.has_sent_final_report() {
            hand_off(context, execution, step)?;
        }
        return Ok(());
    }
    if status == ExecutionStatus::Denied {
        return Ok(());
    }
    let downstream_agents = hand_off(context, execution, step)?;
    let decision = Decision::of(execution, downstream_agents, context.facts.catalog()?, context.now);
    context.tx.save_decision(&execution.project, decision, &execution.report().unwrap_or_default())?;
    remind_to_verify(context, execution, step)
}

/// Makes the execution's handoffs those of its present report, and returns their recipients.
fn hand_off(context: &mut Context, execution: &Execution, step: Option<&StepInRun>) -> Result<Vec<String>> {
    if let Some(report) = NewReport::of(execution, context.now) {
        context.tx.save_agent_report(&report)?;
    }
    let report = execution.report().unwrap_or_default();
    let mut handoffs = handoffs_of(context, execution, &report, step)?;
    let earlier_handoffs = context.tx.handoffs_from(&execution.id)?;
    for handoff in handoffs.iter_mut().filter(|handoff| handoff.run_id.is_none()) {
        follow_those_sent(context, handoff, &earlier_handoffs, &report)?;
    }
    let accepted = handoffs.iter().filter(|handoff| handoff.state != HandoffState::Refused);
    let recipients = accepted.map(|handoff| handoff.to.clone()).collect();
    for earlier in earlier_handoffs {
        let count = handoffs.len();
        handoffs.retain(|handoff| handoff.id != earlier.id);
        let still_applies = handoffs.len() < count;
        // A step's checkpoint stands, whatever its agent says later.
        if !earlier.state.is_unsent() || earlier.run_id.is_some() {
            continue;
        }
        if still_applies {
            // A follow-up may have added to the report.
            context.tx.replace_handoff_report(&earlier, &report)?;
        } else {
            context.tx.delete_handoff(&earlier.id)?;
        }
    }
    for handoff in handoffs {
        context.tx.add_handoff(&execution.project, &handoff, &report)?;
        let Handoff { from, to, state, .. } = &handoff;
        context.announce(&format!("handoff from {from} to {to} is {}", state.status()));
        if handoff.run_id.is_none() && execution.session_id == *context.session.id() {
            context.session.advise(Advice::Handoff(handoff.id.clone()));
        }
    }
    Ok(recipients)
}

/// A handoff that has gone out cannot change, so a later word of its sender needs one with a new id.
fn follow_those_sent(
    context: &Context,
    handoff: &mut Handoff,
    earlier: &[Handoff],
    report: &str,
) -> Result<()> {
    let sent: Vec<_> =
        earlier.iter().filter(|other| other.to == handoff.to && !other.state.is_unsent()).collect();
    let Some(last) = sent.last().filter(|last| last.carries_report()) else { return Ok(()) };
    let carried = context.tx.handoff_with_report(&last.id)?.map(|(_, carried)| carried);
    handoff.id = if carried.as_deref() == Some(report) {
        last.id.clone()
    } else {
        HandoffId::new(derived_id("H", &[&handoff.id, &last.id]))
    };
    Ok(())
}

fn handoffs_of(
    context: &Context,
    execution: &Execution,
    report: &str,
    step: Option<&StepInRun>,
) -> Result<Vec<Handoff>> {
    if step.is_some_and(|step| !step.is_checkpoint) {
        return Ok(Vec::new());
    }
    let sender = Sender {
        role: execution.role(),
        report,
        succeeded: execution.has_succeeded(),
        chain: execution.call.as_ref().map_or(&[], |call| &call.chain),
        dependents: step.map(StepInRun::dependents),
    };
    let handoff = |route: Route| {
        let of_run =
            step.zip(route.step.as_ref()).and_then(|(step, to)| Some((step.handoff_id(to)?, &step.run_id)));
        let (id, run_id) = match of_run {
            Some((id, run_id)) => (id, Some(RunId::new(run_id.to_string()))),
            None => (derived_id("H", &[&execution.id, &route.to, report::without_follow_ups(report)]), None),
        };
        Handoff {
            id: HandoffId::new(id),
            time: context.now,
            session_id: execution.session_id.clone(),
            from: sender.role.to_owned(),
            to: route.to,
            state: if route.refused { HandoffState::Refused } else { HandoffState::Pending },
            origin: route.origin,
            suggestion: route.suggestion,
            from_execution: execution.id.clone(),
            run_id,
            step: route.step.map(StepId::new),
            declaration: route.declaration,
            chain: route.chain,
        }
    };
    let routes = handoff::route(&sender, context.facts.settings(), context.facts.catalog()?);
    Ok(routes.into_iter().map(handoff).collect())
}

fn remind_to_verify(
    context: &mut Context,
    execution: &mut Execution,
    step: Option<&StepInRun>,
) -> Result<()> {
    if execution.session_id != *context.session.id() {
        return Ok(());
    }
    match Reminder::to_verify(execution, step.is_some_and(|step| step.check_follows)) {
        Reminder::Due { changes } => {
            execution.reminded_of = Some(changes);
            context.session.advise(Advice::Verify(execution.id.clone()));
            context.tx.write_execution(execution)
        }
        Reminder::NothingChanged | Reminder::LeftToLaterStep | Reminder::AlreadyGiven => Ok(()),
    }
}
