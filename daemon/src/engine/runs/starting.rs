//! Starting a run, and taking one over.

use orchd_proto::host::Host;
use orchd_proto::pipeline::{Budget, Pipeline, Step, StepKind, Uses};
use orchd_proto::rpc::{AttemptStatus, Outcome, RunResume, RunStart, RunStatus, Source};
use serde_json::{Map, Value};

use super::{hosts, model_pipelines, pipelines, state};
use crate::engine::facts::Facts;
use crate::engine::transaction::Transaction;
use crate::error::{Error, Result};
use crate::policy::ids::RunId;
use crate::policy::run::driver::Driver;
use crate::policy::run::{MAX_DEPTH, Progress, Run, Setup, Start, depth_of, typed_inputs};

const MAX_TASK_BYTES: usize = 100_000;

pub fn start(transaction: &Transaction, facts: &Facts, request: RunStart) -> Result<Run> {
    let entry = pipelines::named(transaction.tx, facts, &request.pipeline)?;
    let mut run = unsaved_run(transaction, facts, request)?;
    if entry.source != Source::Registered {
        transaction.tx.save_pipeline(&facts.project, &entry, false, transaction.now)?;
    }
    make_way(transaction, &run)?;
    state::save(transaction, &mut run)?;
    Ok(run)
}

/// Makes the checks that come before any run, and writes nothing.
pub fn unsaved_run(transaction: &Transaction, facts: &Facts, request: RunStart) -> Result<Run> {
    if request.task.len() > MAX_TASK_BYTES {
        return Err(Error::Invalid(format!("the task is over the limit of {MAX_TASK_BYTES} bytes")));
    }
    let entry = pipelines::named(transaction.tx, facts, &request.pipeline)?;
    refuse_problems(facts, &entry.name)?;
    let mut setup = Setup {
        version: entry.version,
        nested: pipelines::nested_in(transaction.tx, facts, &entry.definition)?,
        vars: vars_for(&entry.definition, request.vars)?,
        definition: entry.definition,
        task: request.task,
        cwd: request.cwd,
        stub: request.stub,
        ..Setup::default()
    };
    for name in setup.nested.keys() {
        refuse_problems(facts, name)?;
    }
    check_depth("the pipeline", &(&setup.definition, &setup.nested))?;
    model_pipelines::check_again(transaction.tx, facts, setup.nested.values().chain([&setup.definition]))?;
    if has_checks_step(&setup) {
        setup.checks = required_checks(facts, &setup)?;
    }
    let progress = Progress {
        driver: request.driver.map(|driver| Driver::from_api(driver, request.lock)),
        queued: request.queue,
        budget: request.budget.or(setup.definition.budget),
        ..Progress::default()
    };
    let id = RunId::new(format!("run-{:08x}", fastrand::u32(..)));
    let mut run = Run::new(id, facts.project.clone(), transaction.now, setup, progress, None)?;
    if hosts::are_needed(&run) {
        hosts::plan(&mut run, facts, request.host)?;
    }
    Ok(run)
}

fn refuse_problems(facts: &Facts, name: &str) -> Result<()> {
    let problems: Vec<_> = facts.pipelines()?.problems_of(name).iter().map(ToString::to_string).collect();
    if problems.is_empty() {
        return Ok(());
    }
    Err(Error::Invalid(format!("the pipeline `{name}` is not valid:\n{}", problems.join("\n"))))
}

fn vars_for(pipeline: &Pipeline, given: Map<String, Value>) -> Result<Map<String, Value>> {
    check_depth("`vars`", &given)?;
    // A worker holds the place of a value of its own with null, and fills it in once the run has an id.
    let is_input = |name: &str| pipeline.inputs.as_ref().is_none_or(|inputs| inputs.contains_key(name));
    let (given, placeholders): (Map<_, _>, Map<_, _>) =
        given.into_iter().partition(|(name, value)| !value.is_null() || is_input(name));
    let mut vars = typed_inputs::resolve(pipeline, given).map_err(Error::Invalid)?;
    vars.extend(placeholders);
    Ok(vars)
}

/// An answer that held a deeper value could not be read.
pub fn check_depth(what: &str, value: &impl serde::Serialize) -> Result<()> {
    if depth_of(&serde_json::to_string(value)?) > MAX_DEPTH {
        return Err(Error::Invalid(format!("{what} is nested deeper than the limit of {MAX_DEPTH} levels")));
    }
    Ok(())
}

fn all_steps(setup: &Setup) -> impl Iterator<Item = (&Pipeline, &Step)> {
    let pipelines = [&setup.definition].into_iter().chain(setup.nested.values());
    pipelines.flat_map(|pipeline| pipeline.steps.iter().map(move |step| (pipeline, step)))
}

fn has_checks_step(setup: &Setup) -> bool {
    all_steps(setup).any(|(_, step)| step.kind() == Some(StepKind::Checks))
}

/// With no check to fail, any work would pass.
fn required_checks(facts: &Facts, setup: &Setup) -> Result<std::collections::BTreeMap<String, String>> {
    let checks = &facts.settings().runs.checks;
    if checks.is_empty() {
        return Err(Error::Invalid(format!(
            "{} runs the project's checks, and the settings name none; add them under [runs.checks], \
             such as tests = \"make test\"",
            setup.definition.name
        )));
    }
    Ok(checks.clone())
}

/// The key that only a worker can honour, if the step has one.
fn headless_key(step: &Step) -> Option<&'static str> {
    match step.uses {
        Some(Uses::Checks) | None => {}
        Some(_) => return Some("uses"),
    }
    if step.kind() == Some(StepKind::SlashCommand) {
        return Some("command");
    }
    if step.worktree {
        return Some("worktree");
    }
    if step.tools.is_some() {
        return Some("tools");
    }
    if step.host.is_some_and(|host| host != Host::OF_CONVERSATIONS) {
        return Some("host");
    }
    None
}

/// If a conversation is to drive the run: checks that it can, frees it of its earlier run, and shares its notes.
fn make_way(transaction: &Transaction, run: &Run) -> Result<()> {
    let Some(session_id) = run.conversation() else { return Ok(()) };
    let name = run.name();
    let use_a_worker = format!("use `orchd run {name}` or `orchd resume`");
    for (pipeline, step) in all_steps(run.setup()) {
        if let Some(key) = headless_key(step) {
            return Err(Error::Invalid(format!(
                "step `{}` of {} has `{key}`, and so runs only headless: {use_a_worker}",
                step.id, pipeline.name
            )));
        }
    }
    if run.setup().definition.worktree {
        return Err(Error::Invalid(format!(
            "{name} has `worktree`, and so runs only headless: {use_a_worker}"
        )));
    }
    if run.progress.budget.usd.is_some() {
        return Err(Error::Invalid(format!(
            "the run of {name} has a cap in dollars, and a conversation's dollars are not known: {use_a_worker}"
        )));
    }
    if run.setup().stub {
        return Err(Error::Invalid(format!(
            "this run of {name} takes its answers from a stub file: {use_a_worker}"
        )));
    }
    transaction.tx.share_notes(session_id, &run.id)?;
    let Some(mut earlier) = transaction.tx.run_of(session_id)? else { return Ok(()) };
    if earlier.id == run.id {
        return Ok(());
    }
    if matches!(earlier.status(), RunStatus::Running | RunStatus::Waiting) {
        return Err(Error::Conflict(format!(
            "this conversation already drives run {} of {}; finish it, or end it with /orch:cancel",
            earlier.id,
            earlier.name()
        )));
    }
    earlier.progress.driver = None;
    transaction.tx.save_run(&mut earlier).map(drop)
}

pub fn resume(transaction: &Transaction, request: RunResume) -> Result<Run> {
    let (tx, now) = (transaction.tx, transaction.now);
    let mut run = state::load(tx, &request.run_id)?;
    let driver = Driver::from_api(request.driver, request.lock);
    let changes_hands = run.progress.driver.as_ref() != Some(&driver);
    if let Some(worker) = run.worker()
        && changes_hands
        && !run.status().has_ended()
    {
        return Err(Error::Conflict(format!(
            "the process {} still drives run {1}; stop it, or use `orchd cancel {1}`",
            worker.pid, run.id
        )));
    }
    // Resuming a run that is going on can only mean that its agents are lost.
    let is_stuck = matches!(driver, Driver::Conversation(_))
        && run.status() == RunStatus::Running
        && request.budget == Budget::default()
        && request.from.is_none();
    if changes_hands || is_stuck {
        run.progress.clock.running_since = None;
        run.interrupt_attempts(now);
    }
    check_depth("`vars`", &request.vars)?;
    run.set_vars(typed_inputs::retyped(&run.setup().definition, request.vars).map_err(Error::Invalid)?);
    run.take_over(driver, request.budget)?;
    if !request.carry_on {
        run.forgive_failures();
        run.progress.hosts.resumed_at = Some(now);
    }
    if has_checks_step(run.setup()) {
        run.set_checks(&required_checks(transaction.facts(&run.setup().cwd)?, run.setup())?);
    }
    if let Some(step) = &request.from {
        run.redo(run.step(step)?, now);
        if let Some(missing) = run.first_redacted_value() {
            return Err(Error::Conflict(missing));
        }
    }
    if let Some(step) = &request.mark_complete {
        complete_by_hand(transaction, &mut run, step, request.set)?;
    }
    if hosts::are_needed(&run) {
        let facts = transaction.facts(&run.setup().cwd)?;
        hosts::plan(&mut run, facts, request.host)?;
    }
    make_way(transaction, &run)?;
    state::save(transaction, &mut run)?;
    Ok(run)
}

fn complete_by_hand(
    transaction: &Transaction,
    run: &mut Run,
    id: &str,
    output: Map<String, Value>,
) -> Result<()> {
    let step = run.step(id)?;
    if run.node(step).parent.is_some() {
        // The list or the pipeline that it is in must be under way again.
        run.advance(transaction.tx, transaction.now)?;
    }
    let by_hand = Outcome {
        report: "Completed by hand.".into(),
        output: Some(output.into()),
        ..Outcome::new(AttemptStatus::Completed)
    };
    let result = run.judge_by_hand(step, by_hand)?;
    if let Some(fault) = result.error() {
        return Err(Error::Invalid(format!(
            "cannot mark `{id}` complete: {fault}. Give its values with --set KEY=VALUE"
        )));
    }
    run.record(step, Start::Plain, result, transaction.now)
}
