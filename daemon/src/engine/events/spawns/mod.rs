//! A spawn: briefing it before it runs, and counting what really ran.

mod result;
mod step;

use orchd_proto::event::{Rewrite, Spawn};
use orchd_proto::pipeline::Step;
use orchd_proto::rpc::ExecutionStatus;
use orchd_proto::settings::{BriefMode, Channel};
pub use result::finished;
use step::Binding;

use crate::engine::briefing::{self, Request};
use crate::engine::context::Context;
use crate::engine::tracking;
use crate::error::Result;
use crate::policy::brief;
use crate::policy::casting::Casting;
use crate::policy::execution::{Call, Execution, Fault, StepRef};
use crate::policy::message::message;
use crate::policy::redact::redact;
use crate::policy::run::Run;

fn mode_of(context: &Context, casting: &Casting) -> BriefMode {
    casting.mode(&context.files.settings().briefs, context.files.catalog())
}

/// The call as the caller made it, before orchd adds anything.
fn unbriefed(
    context: &Context,
    parent: Option<&str>,
    tool_use_id: &str,
    spawn: &Spawn,
    casting: &Casting,
) -> Execution {
    let call = Call {
        tool_use_id: tool_use_id.to_owned(),
        time: context.now,
        parent: parent.map(str::to_owned),
        subagent_type: spawn.subagent_type.clone(),
        name: spawn.name.clone(),
        task: redact(&spawn.prompt).into_owned(),
        own_role: casting.own_role.map(str::to_owned),
        model: spawn.model.clone(),
        uncounted: mode_of(context, casting) == BriefMode::Off,
        ..Call::default()
    };
    Execution::of_call(&context.session, call)
}

pub fn requested(
    context: &mut Context,
    parent: Option<&str>,
    tool_use_id: &str,
    spawn: &Spawn,
) -> Result<()> {
    let known = context.tx.execution_of_call(&context.session.lineage, tool_use_id)?;
    if let Some(call) = known.and_then(|known| known.call) {
        if context.speaks && call.launch.is_none() && call.task == redact(&spawn.prompt) {
            answer(context, spawn, &call);
        }
        return Ok(());
    }
    let files = context.files;
    let mut casting = Casting::of(spawn, context.session.view.current_agent.as_deref(), files.catalog());
    let mut execution = unbriefed(context, parent, tool_use_id, spawn, &casting);
    let binding = match parent {
        None if context.speaks => step::bind(context, spawn, &execution.id)?,
        _ => Binding::Unrelated,
    };
    let Some(call) = &mut execution.call else { return Ok(()) };
    let mode = mode_of(context, &casting);
    match (&binding, casting.to_give) {
        (Binding::Refused(reason), _) => refuse(context, call, reason.clone()),
        (Binding::Step(run, id), _) => {
            let step = run.definition.step(id);
            casting = casting
                .for_step(step.and_then(|step| step.agent.as_deref()).unwrap_or_default(), files.catalog());
            call.step = Some(StepRef { run_id: run.id.clone(), step: id.clone() });
            brief(context, spawn, &casting, call, step.map(|step| (&**run, step)))?;
        }
        (_, Some(agent)) if mode == BriefMode::Block && context.speaks => {
            refuse(
                context,
                call,
                message!("unbriefed_spawn", "host": files.host().words, "agent": agent.name, "native": agent.is_native()),
            );
        }
        _ if matches!(mode, BriefMode::Observe | BriefMode::Off)
            || files.host().is_fork(&spawn.subagent_type) => {}
        _ if files.settings().orchestration.enabled => brief(context, spawn, &casting, call, None)?,
        _ => {}
    }
    let recommended =
        brief::recommend_model(files.catalog().get(casting.role()), &call.prompt(), files.host());
    if context.speaks {
        let applies = files.settings().briefs.apply_model
            && mode == BriefMode::Repair
            && !files.host().is_fork(&call.subagent_type);
        let family = files.host().model_family(&recommended).filter(|_| applies);
        call.model = call.model.take().or(family.map(str::to_owned));
        context.count_injection(call.additions.before.len() + call.additions.after.len())?;
        answer(context, spawn, call);
    }
    call.model_recommendation = Some(recommended);
    tracking::settle(context, &mut execution)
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
    step: Option<(&Run, &Step)>,
) -> Result<()> {
    let rewrites = context.speaks && context.files.settings().briefs.channel == Channel::Prompt;
    call.subagent_type = casting.subagent_type.to_owned();
    call.own_role = casting.own_role.map(str::to_owned);
    call.role_to_give = casting.to_give.map(|agent| agent.name.clone());
    call.self_briefed = casting.self_briefed || brief::is_brief(&spawn.prompt);
    call.brief_at_start = !rewrites || context.session.memory.rewrites_are_lost;
    if let Some(family) = step.and_then(|(_, step)| context.files.host().model_family(step.model.as_ref()?)) {
        call.model = Some(family.to_owned());
    }
    if rewrites {
        let request =
            Request { task: &spawn.prompt, step, ..Request::for_call(call, &context.session, context.files) };
        let brief = briefing::for_prompt(context.tx, context.files, &request)?;
        (call.additions, call.chain) = (brief.sections.around(&spawn.prompt), brief.chain);
    }
    Ok(())
}
