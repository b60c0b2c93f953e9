//! What the host says became of a spawn.

use orchd_proto::event::{Response, Spawn, ToolResult};
use orchd_proto::rpc::{CountedCall, ExecutionStatus};

use super::request::unbriefed;
use crate::engine::context::Context;
use crate::engine::passing::{self, Receipt, Recipient};
use crate::engine::{runs, tracking};
use crate::error::Result;
use crate::policy::brief::recent::is_pasted;
use crate::policy::brief::reports;
use crate::policy::casting::Casting;
use crate::policy::execution::{Ending, Execution, Fault, Launch};
use crate::policy::handoff::Delivery;
use crate::policy::redact::redact;
use crate::policy::text::{gist, length};
use crate::policy::{brief, compliance};

pub fn finished(
    context: &mut Context,
    parent: Option<&str>,
    tool_use_id: &str,
    spawn: &Spawn,
    result: &ToolResult,
) -> Result<()> {
    let mut execution = match context.tx.execution_of_call(&context.session.lineage, tool_use_id)? {
        Some(execution) => execution,
        None => unbriefed(
            context,
            parent,
            tool_use_id,
            spawn,
            &Casting::of(spawn, None, context.facts.catalog()?),
        )?,
    };
    let fault = match result {
        ToolResult::Ran(launch) => return ran(context, execution, spawn, launch),
        ToolResult::Denied(reason) => (ExecutionStatus::Denied, reason.as_str()),
        ToolResult::Failed(error) => (ExecutionStatus::Failed, error.as_str()),
        ToolResult::Interrupted | ToolResult::NonZeroExit | ToolResult::Backgrounded => {
            (ExecutionStatus::Interrupted, "Interrupted")
        }
    };
    tracking::link_failed_agent(context, &mut execution)?;
    if let Some(call) = &mut execution.call {
        let time = call.fault.as_ref().map_or(context.now, |earlier| earlier.time);
        call.fault = Some(Fault { time, status: fault.0, message: redact(fault.1).into_owned() });
    }
    context.transaction.save_execution(&execution)
}

fn ran(context: &mut Context, mut execution: Execution, spawn: &Spawn, launch: &Response) -> Result<()> {
    if execution.call.as_ref().is_some_and(|call| call.launch.is_none()) {
        record_launch(context, &mut execution, spawn, launch)?;
        confirm_offer(context, &execution, spawn)?;
        count(context, &execution, spawn)?;
    }
    // Old hosts name no agent, but a report still needs one to belong to.
    let stand_in = (launch.report.is_some() && execution.work.is_none()).then(|| execution.id.to_string());
    if let Some(agent_id) = launch.agent_id.clone().or(stand_in) {
        tracking::link(context, &mut execution, &agent_id)?;
    }
    if let Some(work) = &mut execution.work {
        work.measure(launch.tokens, launch.duration_ms);
        if let Some(report) = launch.report.as_ref().filter(|_| !launch.in_background) {
            work.end_as_parent_reports(context.now, Ending::Report(redact(report).into_owned()));
        }
    }
    context.transaction.save_execution(&execution)
}

fn record_launch(
    context: &mut Context,
    execution: &mut Execution,
    spawn: &Spawn,
    launch: &Response,
) -> Result<()> {
    let Some(call) = &mut execution.call else { return Ok(()) };
    let prompt = redact(&spawn.prompt);
    let other_prompt = (prompt != call.prompt()).then(|| prompt.to_string());
    if other_prompt.is_some() && call.own_role.is_none() {
        call.own_role = brief::role_in(&prompt, context.facts.catalog()?).map(|agent| agent.name.clone());
    }
    call.launch = Some(Launch {
        other_prompt,
        in_background: launch.in_background,
        is_teammate: launch.is_teammate,
        handoffs: Vec::new(),
    });
    (call.fault, call.subagent_type) = (None, spawn.subagent_type.clone());
    call.model = launch.model.clone().or_else(|| spawn.model.clone());
    if !call.additions.is_empty() {
        context.session.memory.rewrites_are_lost = !call.additions_landed();
    }

    let handoffs = handoffs_in(context, execution, &prompt)?;
    if let Some(call) = &mut execution.call {
        call.launch.get_or_insert_default().handoffs = handoffs;
    }
    Ok(())
}

/// The handoffs whose report is in the prompt that ran, whoever put it there.
/// Only those that were addressed to the execution count, since a prompt may quote another agent's brief.
fn handoffs_in(context: &Context, execution: &Execution, prompt: &str) -> Result<Vec<String>> {
    let mut found = Vec::new();
    if let Some(of_step) = execution.step() {
        let mut of_run = context.tx.handoffs_of_run(&of_step.run_id)?;
        of_run.retain(|handoff| handoff.step.as_ref() == Some(&of_step.step));
        let (carried, others): (Vec<_>, Vec<_>) =
            of_run.into_iter().map(|handoff| handoff.id).partition(|id| reports::is_in(prompt, id));
        found = carried;
        if !others.is_empty() {
            let needed =
                runs::step_brief(context.tx, execution)?.map(|step| step.reports).unwrap_or_default();
            let pasted = needed.into_iter().filter(|report| is_pasted(prompt, &redact(&report.text)));
            found.extend(pasted.map(|report| report.id).filter(|id| others.contains(id)));
        }
        return Ok(found);
    }
    let mut addressed = passing::handoffs_for(context.tx, context.facts, &context.session, execution.role())?;
    addressed.extend(execution.work.iter().flat_map(|work| work.start_handoffs.clone()));
    addressed.sort();
    addressed.dedup();
    for id in addressed {
        if reports::is_in(prompt, &id)
            || context.tx.handoff_with_report(&id)?.is_some_and(|(_, report)| is_pasted(prompt, &report))
        {
            found.push(id);
        }
    }
    Ok(found)
}

/// Records the reports of the parent's earlier agents that are in the prompt that ran.
fn confirm_offer(context: &Context, execution: &Execution, spawn: &Spawn) -> Result<()> {
    let Some(call) = &execution.call else { return Ok(()) };
    let mut offer = call.offer.clone();
    if !call.additions_landed() {
        let has_task = redact(&spawn.prompt).contains(&call.task);
        offer.reports.retain(|offered| offered.was_pasted && has_task);
        // Reports that never arrived are still the latest for the next spawn.
        if offer.reports.len() < call.offer.reports.len() {
            offer.span = None;
        }
    }
    let recipient = Recipient { execution_id: execution.id.clone(), parent: call.parent.clone() };
    let receipt = Receipt {
        session: &context.session,
        recipient: &recipient,
        role: execution.role(),
        delivery: Delivery::InPrompt,
    };
    passing::record(context.transaction, context.facts, &offer, &receipt)
}

fn count(context: &Context, execution: &Execution, spawn: &Spawn) -> Result<()> {
    let Some(call) = execution.call.as_ref().filter(|call| !call.uncounted) else { return Ok(()) };
    let named_agent = !context.facts.host.lacks_role(&spawn.subagent_type);
    let markers = compliance::markers(&spawn.prompt, context.facts.catalog()?);
    let counted = CountedCall {
        time: context.now,
        compliant: named_agent || !markers.is_empty(),
        repaired: !named_agent
            && !call.self_briefed
            && call.role_to_give.is_some()
            && call.additions_landed(),
        named_agent,
        markers,
        builder_structure: compliance::has_builder_structure(&spawn.prompt),
        subagent_type: spawn.subagent_type.clone(),
        agent: execution.role().to_owned(),
        model: call.model.clone(),
        prompt_length: length(&spawn.prompt),
    };
    let task = if call.step.is_some() { String::new() } else { gist(&call.task, 200) };
    context.tx.count_call(execution, &task, &counted)
}
