//! A worker's attempt at one step, and the execution that records it when a model does the step.
//!
//! Those executions belong to a session that has the run's id.

use std::path::{Path, PathBuf};

use orchd_proto::envelope::WorkerStep;
use orchd_proto::host::Host;
use orchd_proto::pipeline::{Step, StepKind};
use orchd_proto::rpc::{AttemptStatus, Claim, FinishedAttempt, Outcome};

use super::steps::brief_of;
use crate::engine::board::shared_notes;
use crate::engine::briefing::Request;
use crate::engine::context::Context;
use crate::engine::scripted::{self, Completion};
use crate::engine::transaction::Transaction;
use crate::error::{Error, Result};
use crate::host::{abilities, host_of_model};
use crate::policy::brief;
use crate::policy::execution::{Ending, Execution};
use crate::policy::fence::fence;
use crate::policy::redact::redact;
use crate::policy::run::graph::NodeIndex;
use crate::policy::run::{Run, Start};
use crate::policy::text::clip;

/// The notes for a slash command become part of an argument, whose size the system limits.
const MAX_NOTES_TEXT: usize = 10_000;

fn open_session<'a>(transaction: &'a Transaction<'a>, run: &Run) -> Result<Context<'a>> {
    let mut context = Context::open(transaction, &run.id, &run.setup().cwd)?;
    let view = &mut context.session.view;
    view.worker.get_or_insert_with(|| WorkerStep { run_id: run.id.to_string(), step: String::new() });
    view.first_query.get_or_insert_with(|| format!("orchd run {}", run.name()));
    Ok(context)
}

/// Any error but one of storage is a refusal, after which the run is still to be saved.
pub fn claim(
    transaction: &Transaction,
    run: &mut Run,
    step: NodeIndex,
    folder: Option<PathBuf>,
    wanted_host: Option<Host>,
) -> Result<Claim> {
    let host = host_for(transaction, run, step, wanted_host)?;
    let node = run.node(step);
    let held = node.open_attempt().filter(|_| node.children.written.is_empty()).map(|attempt| attempt.number);
    let number = held.unwrap_or(node.history.attempts.len() as u32 + 1);
    let call_id = format!("{}/{}/{number}", run.id, node.id);
    let has_execution = node.kind.asks_a_model() && !run.setup().stub;
    // A command needs no session, so only the run's first claim opens one for it.
    let mut context = None;
    if has_execution || run.all_attempts().next().is_none() {
        context = Some(open_session(transaction, run)?);
    }
    if held.is_none() {
        let start = match &context {
            Some(context) if has_execution => {
                Start::Agent(Execution::id_for_call(&context.session, &call_id))
            }
            Some(_) | None => Start::Plain,
        };
        run.begin(step, start, transaction.now)?;
        if let Some(host) = host {
            run.assign(step, number, host, abilities(host).counts_dollars);
        }
    }
    let mut claim = match plain_claim(transaction, run, step, number, host.unwrap_or_default()) {
        Ok(claim) => claim,
        Err(error @ Error::Storage(_)) => return Err(error),
        Err(fault) => {
            let failure =
                run.judge(step, Outcome::fault(AttemptStatus::Failed, fault.to_string()), transaction.tx)?;
            run.finish(step, number, failure, transaction.now);
            return Err(fault);
        }
    };
    if let Some(mut context) = context {
        if has_execution {
            let folder = folder.unwrap_or_else(|| run.setup().cwd.clone());
            brief_the_agent(&mut context, run, step, &call_id, &folder, &mut claim)?;
        }
        context.close()?;
    }
    Ok(claim)
}

/// None if no model does the step. An attempt that is claimed again keeps its host.
fn host_for(
    transaction: &Transaction,
    run: &Run,
    step: NodeIndex,
    wanted: Option<Host>,
) -> Result<Option<Host>> {
    if let Some(held) = run.node(step).open_attempt() {
        return Ok(held.host.as_ref().and_then(|host| host.parse().ok()));
    }
    let hosts = run.hosts_for(step, &run.known_limits(), transaction.now);
    match wanted {
        Some(host) if hosts.contains(&host) => Ok(Some(host)),
        Some(host) => Err(Error::Conflict(format!("it does not run on `{host}`"))),
        None => Ok(hosts.first().copied()),
    }
}

fn plain_claim(
    transaction: &Transaction,
    run: &Run,
    step: NodeIndex,
    number: u32,
    host: Host,
) -> Result<Claim> {
    let node = run.node(step);
    let earlier =
        node.attempt(number - 1).filter(|earlier| earlier.number as usize > node.history.redone_through);
    Ok(Claim {
        attempt: number,
        kind: node.kind,
        definition: Step::clone(&node.step),
        input: run.input_of(step, transaction.tx)?,
        env: run.env_of(step, transaction.tx)?,
        host,
        model: node.step.model.clone(),
        agent: None,
        notes: String::new(),
        earlier: earlier.map(|earlier| earlier.without_texts()),
        run_tokens: run.tokens(),
        run_cost_usd: run.cost_usd(),
        cwd: run.cwd_of(step),
        worktrees: run.worktrees_of(step),
    })
}

/// Turns the claim's input into a whole brief, and records the execution that gets it.
fn brief_the_agent(
    context: &mut Context,
    run: &Run,
    step: NodeIndex,
    call_id: &str,
    folder: &Path,
    claim: &mut Claim,
) -> Result<()> {
    let (facts, definition) = (context.facts, &run.node(step).step);
    let catalog = facts.catalog()?;
    let agent = definition.agent.as_ref().and_then(|name| catalog.get(name));
    if claim.model.is_none() && claim.host == Host::OF_CONVERSATIONS {
        claim.model = brief::own_model(agent, facts.host);
    }
    claim.agent = agent.map(|agent| agent.entry());
    claim.notes = fenced_notes(context)?;
    let role = agent.map(|agent| &agent.name).or(definition.agent.as_ref()).unwrap_or(&definition.id);
    let step_brief = brief_of(context.tx, run, step)?;
    let request = Request {
        to_give: agent,
        step: Some(&step_brief),
        // The worker itself names the commands that a step may run.
        may_run_tests: false,
        needs_rules: !abilities(claim.host).reads_rules,
        ..Request::for_task(&claim.input, role, folder)
    };
    let mut execution = scripted::prepare(context, call_id, request)?;
    if let Some(call) = &mut execution.call {
        let is_foreign = |model: &String| host_of_model(model).is_some_and(|maker| maker != claim.host);
        call.model = claim.model.clone().filter(|model| !is_foreign(model));
        // A slash command must stand alone to be expanded.
        if claim.kind == StepKind::SlashCommand {
            call.additions = Default::default();
            call.launch = Some(Default::default());
        }
        claim.input = call.prompt();
        call.task = redact(&call.task).into_owned();
    }
    context.transaction.save_execution(&execution)
}

/// Newest first, so that an answer which was just given is never cut.
fn fenced_notes(context: &Context) -> Result<String> {
    let notes = shared_notes(context.tx, &context.session)?;
    if notes.is_empty() {
        return Ok(String::new());
    }
    Ok(fence("blackboard", &clip(&brief::staging::list_of_notes(&notes), MAX_NOTES_TEXT)))
}

/// Ends an attempt and its execution, unless it has ended already.
pub fn finish(transaction: &Transaction, run: &mut Run, finished: &FinishedAttempt) -> Result<()> {
    let step = run.step(&finished.step)?;
    let result = run.judge(step, finished.outcome.clone(), transaction.tx)?;
    let (status, error) = (result.status(), result.error().map(str::to_owned));
    if !run.finish(step, finished.attempt, result, transaction.now) || status == AttemptStatus::Interrupted {
        return Ok(());
    }
    let attempt = run.node(step).attempt(finished.attempt);
    let Some(id) = attempt.and_then(|attempt| attempt.execution_id.as_ref()) else { return Ok(()) };
    let Some(mut execution) = transaction.tx.execution(id)? else { return Ok(()) };
    let outcome = &finished.outcome;
    // An agent that gave structured output may have said nothing else, or only the reason that is quoted.
    let report = match &outcome.output {
        Some(output) if outcome.report.trim().lines().all(|line| line.starts_with('>')) => {
            format!("{output}\n\n{}", outcome.report).trim_end().to_owned()
        }
        Some(_) | None => outcome.report.clone(),
    };
    let error =
        if status == AttemptStatus::Completed { None } else { error.or_else(|| Some(status.to_string())) };
    let setback = if status == AttemptStatus::Blocked { Ending::Blocked } else { Ending::Error };
    let completion = Completion {
        ending: scripted::ending(&report, error.as_deref(), setback),
        tokens: Some(outcome.tokens),
        files_changed: outcome.artifacts.clone(),
    };
    let context = open_session(transaction, run)?;
    scripted::complete(&context, &mut execution, completion)?;
    context.close().map(drop)
}
