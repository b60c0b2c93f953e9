//! What an execution leaves behind: handoffs, a decision, and advice for the main agent.

use orchd_proto::rpc::{Decision, ExecutionStatus, Handoff, HandoffStatus};

use crate::engine::context::Context;
use crate::engine::runs::StepInRun;
use crate::error::Result;
use crate::policy::agent::GENERAL_CATEGORY;
use crate::policy::execution::{Execution, Work};
use crate::policy::handoff::{self, Parcel, Route, Sender};
use crate::policy::session::Advice;
use crate::policy::text::{derived_id, digest};
use crate::policy::{quality, report};

/// Marks the handoffs that the agent received. If it then failed or was blocked, they wait for the next one.
pub fn mark_deliveries(context: &Context, execution: &Execution) -> Result<()> {
    let in_prompt = execution.call.iter().flat_map(|call| &call.launch).flat_map(|launch| &launch.handoffs);
    let at_start = execution.work.iter().flat_map(|work| &work.start_handoffs);
    let received = at_start
        .map(|id| (id, HandoffStatus::Unconfirmed))
        .chain(in_prompt.map(|id| (id, HandoffStatus::Delivered)));
    let came_to_nothing = matches!(execution.status(), ExecutionStatus::Failed | ExecutionStatus::Blocked);
    for (id, status) in received {
        let Some(mut parcel) = context.tx.handoff(id)? else { continue };
        let handoff = &mut parcel.handoff;
        let is_its_own = handoff.to_execution.as_ref() == Some(&execution.id);
        (handoff.status, handoff.to_execution) = match handoff.status {
            _ if came_to_nothing && is_its_own => (HandoffStatus::Pending, None),
            HandoffStatus::Pending | HandoffStatus::Unconfirmed if !came_to_nothing => {
                (status, Some(execution.id.clone()))
            }
            _ => continue,
        };
        context.tx.update_handoff(&parcel)?;
    }
    Ok(())
}

/// `step` is the step that it does.
pub fn record(context: &mut Context, execution: &mut Execution, step: Option<&StepInRun>) -> Result<()> {
    let status = execution.status();
    if status.is_open() {
        // A teammate's message wakes its lead at once, so the handoff cannot wait for its stop.
        let work = execution.work.as_ref().filter(|work| work.sent_report().is_some());
        let is_final = |word: &str| !report::is_question(word) && !report::speaks_of_waiting(word);
        if work.and_then(Work::last_word).is_some_and(is_final) {
            hand_off(context, execution, step)?;
        }
        return Ok(());
    }
    if status == ExecutionStatus::Denied {
        return Ok(());
    }
    let downstream_agents = hand_off(context, execution, step)?;
    let decision = decision(context, execution, downstream_agents)?;
    context.tx.save_decision(&execution.project, decision, &execution.report().unwrap_or_default())?;
    remind_to_verify(context, execution, step)
}

/// Makes the execution's handoffs those of its present report, and returns their recipients.
fn hand_off(context: &mut Context, execution: &Execution, step: Option<&StepInRun>) -> Result<Vec<String>> {
    let mut parcels = parcels(context, execution, &execution.report().unwrap_or_default(), step)?;
    let accepted = parcels.iter().filter(|parcel| parcel.handoff.status != HandoffStatus::Refused);
    let recipients = accepted.map(|parcel| parcel.handoff.to.clone()).collect();
    for earlier in context.tx.handoffs_from(&execution.id)? {
        let is_waiting = matches!(earlier.status, HandoffStatus::Pending | HandoffStatus::Refused);
        match parcels.iter().position(|parcel| parcel.handoff.id == earlier.id).map(|at| parcels.remove(at)) {
            // A follow-up may have added to the report.
            Some(parcel) if is_waiting => {
                context.tx.update_handoff(&Parcel { handoff: earlier, ..parcel })?
            }
            // A step's checkpoint stands, whatever its agent says later.
            None if is_waiting && earlier.run_id.is_none() => context.tx.delete_handoff(&earlier.id)?,
            _ => {}
        }
    }
    for parcel in parcels {
        context.tx.add_handoff(&execution.project, &parcel)?;
        context.announce(&format!(
            "handoff from {} to {} is {}",
            parcel.handoff.from, parcel.handoff.to, parcel.handoff.status
        ));
        if parcel.handoff.run_id.is_none() && execution.session_id == context.session.id() {
            context.session.advise(Advice::Handoff(parcel.handoff.id));
        }
    }
    Ok(recipients)
}

fn parcels(
    context: &Context,
    execution: &Execution,
    report: &str,
    step: Option<&StepInRun>,
) -> Result<Vec<Parcel>> {
    if step.is_some_and(|step| !step.is_checkpoint) {
        return Ok(Vec::new());
    }
    let sender = Sender {
        role: execution.role(),
        report,
        succeeded: execution.verdict() == ExecutionStatus::Completed,
        chain: execution.call.as_ref().map_or(&[], |call| &call.chain),
        dependents: step.map(StepInRun::dependents),
    };
    let parcel = |route: Route| {
        let of_run = step
            .zip(route.step.as_ref())
            .and_then(|(step, to)| Some((step.handoff_id(to)?, step.run_id.clone())));
        let (id, run_id) = of_run.unzip();
        let handoff = Handoff {
            id: id.unwrap_or_else(|| {
                derived_id("H", &[&execution.id, &route.to, report::without_follow_ups(report)])
            }),
            time: context.now,
            session_id: execution.session_id.clone(),
            from: sender.role.to_owned(),
            to: route.to,
            status: if route.refused { HandoffStatus::Refused } else { HandoffStatus::Pending },
            origin: route.origin,
            suggestion: route.suggestion,
            from_execution: execution.id.clone(),
            to_execution: None,
            run_id,
            step: route.step,
            declaration: route.declaration,
        };
        let carries_report = handoff.run_id.is_none() && !route.refused;
        Parcel {
            report: if carries_report { report.to_owned() } else { String::new() },
            chain: route.chain,
            handoff,
        }
    };
    let routes = handoff::route(&sender, context.facts.settings(), context.facts.catalog()?);
    Ok(routes.into_iter().map(parcel).collect())
}

fn decision(context: &Context, execution: &Execution, downstream_agents: Vec<String>) -> Result<Decision> {
    let view = execution.view();
    let (quality_score, quality_parts) = quality::score(execution);
    Ok(Decision {
        id: String::new(),
        time: view.ended_at.unwrap_or(context.now),
        execution_id: view.id,
        session_id: view.session_id,
        category: context
            .facts
            .catalog()?
            .get(&view.agent)
            .map_or(GENERAL_CATEGORY, |agent| &agent.category)
            .to_owned(),
        agent: view.agent,
        status: view.status,
        summary: view.summary,
        task: view.task,
        run_id: view.run_id,
        step: view.step,
        downstream_agents,
        quality_score,
        quality_parts,
    })
}

fn remind_to_verify(
    context: &mut Context,
    execution: &mut Execution,
    step: Option<&StepInRun>,
) -> Result<()> {
    let Some(work) = execution.work.as_ref().filter(|work| !work.files_changed.is_empty()) else {
        return Ok(());
    };
    let check_follows = step.is_some_and(|step| step.check_follows);
    let changes = Some(digest(&format!("{:?}", work.files_changed)));
    if !check_follows && execution.reminded_of != changes && execution.session_id == context.session.id() {
        execution.reminded_of = changes;
        context.session.advise(Advice::Verify(execution.id.clone()));
        context.tx.write_execution(execution)?;
    }
    Ok(())
}
