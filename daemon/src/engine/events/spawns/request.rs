//! A spawn that is about to run: which step it does, and its brief.

use orchd_proto::event::{Rewrite, Spawn};

use orchd_proto::rpc::ExecutionStatus;
use orchd_proto::settings::{BriefMode, Channel};

use crate::engine::briefing::{self, Request, StepBrief};
use crate::engine::context::Context;
use crate::engine::passing;
use crate::engine::runs::{self, Binding};
use crate::error::Result;
use crate::policy::brief;
use crate::policy::casting::Casting;
use crate::policy::execution::{Call, Execution, Fault};
use crate::policy::message::message;
use crate::policy::redact::redact;

fn mode_of(context: &Context, casting: &Casting) -> Result<BriefMode> {
    Ok(casting.mode(&context.facts.settings().briefs, context.facts.catalog()?))
}

/// The call as the caller made it, before orchd adds anything.
pub(super) fn unbriefed(
    context: &Context,
    parent: Option<&str>,
    tool_use_id: &str,
    spawn: &Spawn,
    casting: &Casting,
) -> Result<Execution> {
    let call = Call {
        tool_use_id: tool_use_id.to_owned(),
        time: context.now,
        parent: parent.map(str::to_owned),
        subagent_type: spawn.subagent_type.clone(),
        name: spawn.name.clone(),
        task: redact(&spawn.prompt).into_owned(),
        own_role: casting.own_role.map(str::to_owned),
        model: spawn.model.clone(),
        uncounted: mode_of(context, casting)? == BriefMode::Off,
        ..Call::default()
    };
    Ok(Execution::of_call(&context.session, call))
}

pub fn requested(
    context: &mut Context,
    parent: Option<&str>,
    tool_use_id: &str,
    spawn: &Spawn,
) -> Result<()> {
    let known = context.tx.execution_of_call(&context.session.lineage, tool_use_id)?;
    if let Some(call) = known.and_then(|known| known.call) {
        if context.is_heard && call.launch.is_none() && call.task == redact(&spawn.prompt) {
            answer(context, spawn, &call);
        }
        return Ok(());
    }
    let facts = context.facts;
    let mut casting = Casting::of(spawn, context.session.view.current_agent.as_deref(), facts.catalog()?);
    let mut execution = unbriefed(context, parent, tool_use_id, spawn, &casting)?;
    let binding = match parent {
        None if context.is_heard => runs::bind(context, spawn, &execution.id)?,
        _ => Binding::Unrelated,
    };
    let Some(call) = &mut execution.call else { return Ok(()) };
    let mode = mode_of(context, &casting)?;
    match (&binding, casting.to_give) {
        (Binding::Refused(reason), _) => refuse(context, call, reason.clone()),
        (Binding::Step { agent, brief: step }, _) => {
            casting = casting.for_step(agent, facts.catalog()?);
            call.step = Some(step.step.clone());
            brief(context, spawn, &casting, call, Some(step))?;
        }
        (_, Some(agent)) if mode == BriefMode::Block && context.is_heard => {
            refuse(
                context,
                call,
                message!("unbriefed_spawn", "host": facts.host.words, "agent": agent.name, "native": agent.is_native()),
            );
        }
        _ if matches!(mode, BriefMode::Observe | BriefMode::Off)
            || facts.host.is_fork(&spawn.subagent_type) => {}
        _ if facts.settings().orchestration.enabled => {
            match passing::unknown_report(context, parent, &spawn.prompt)? {
                Some(reason) if context.is_heard => refuse(context, call, reason),
                Some(_) | None => brief(context, spawn, &casting, call, None)?,
            }
        }
        _ => {}
    }
    let recommended =
        brief::recommend_model(facts.catalog()?.get(casting.role()), &call.prompt(), facts.host);
    if context.is_heard {
        let applies = facts.settings().briefs.apply_model
            && mode == BriefMode::Repair
            && !facts.host.is_fork(&call.subagent_type);
        let family = facts.host.model_family(&recommended).filter(|_| applies);
        call.model = call.model.take().or(family.map(str::to_owned));
        context.count_injection(call.additions.before.len() + call.additions.after.len())?;
        answer(context, spawn, call);
    }
    call.model_recommendation = Some(recommended);
    context.transaction.save_execution(&execution)
}

fn refuse(context: &Context, call: &mut Call, reason: String) {
    call.fault = Some(Fault { time: context.now, status: ExecutionStatus::Denied, message: reason });
}

fn answer(context: &mut Context, spawn: &Spawn, call: &Call) {
    if let Some(fault) = &call.fault {
        context.answer.refusal = Some(fault.message.clone());
        return;
    }
    let prompt = call.additions.around(&spawn.prompt);
    context.answer.rewrite =
        Some(Rewrite { prompt, subagent_type: call.subagent_type.clone(), model: call.model.clone() });
}

/// Puts the brief into the call's prompt, and has it sent at the agent's start if the prompt may not arrive.
fn brief(
    context: &Context,
    spawn: &Spawn,
    casting: &Casting,
    call: &mut Call,
    step: Option<&StepBrief>,
) -> Result<()> {
    let rewrites = context.is_heard && context.facts.settings().briefs.channel == Channel::Prompt;
    call.subagent_type = casting.subagent_type.to_owned();
    call.own_role = casting.own_role.map(str::to_owned);
    call.role_to_give = casting.to_give.map(|agent| agent.name.clone());
    call.self_briefed = casting.self_briefed || brief::is_brief(&spawn.prompt);
    call.brief_at_start = !rewrites || context.session.memory.rewrites_are_lost;
    if let Some(family) = step.and_then(|step| context.facts.host.model_family(step.model.as_ref()?)) {
        call.model = Some(family.to_owned());
    }
    if rewrites {
        let request = Request {
            task: &spawn.prompt,
            step,
            ..Request::for_call(call, &context.session, context.facts)?
        };
        let brief = briefing::for_prompt(context.transaction, context.facts, &request)?;
        call.additions = brief.sections.around(&spawn.prompt);
        (call.chain, call.offer) = (brief.chain, brief.offer);
    }
    Ok(())
}
