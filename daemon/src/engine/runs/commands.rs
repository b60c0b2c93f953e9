//! The slash commands that start, steer and show a run.

use orchd_proto::pipeline::Budget;
use orchd_proto::rpc::{Driver, RunResume, RunStart, RunStatus, StepStatus};
use serde_json::{Map, Value};

use super::{pipelines, starting, state};
use crate::engine::context::Context;
use crate::engine::reply::{Reply, usage};
use crate::error::{Error, Result};
use crate::policy::arguments::{Arguments, Flag, Takes, unquoted};
use crate::policy::run::{Run, Verdict, typed_inputs};
use crate::policy::session::Advice;

const USAGE: &str = "/orch:run PIPELINE TASK, or /orch:run --resume RUN [--from STEP]; \
                     either takes --var KEY=VALUE, --budget TOKENS, --max-spawns N and --max-seconds N. \
                     `orchd run` has the other flags";
const FLAGS: [Flag; 9] = [
    ("--resume", Takes::Word),
    ("--from", Takes::Word),
    ("--var", Takes::Assignment),
    ("--budget", Takes::Word),
    ("--budget-tokens", Takes::Word),
    ("--max-spawns", Takes::Word),
    ("--budget-spawns", Takes::Word),
    ("--max-seconds", Takes::Word),
    ("--budget-seconds", Takes::Word),
];
const REJECT_USAGE: &str = "/orch:reject [STEP] MESSAGE, with a message that says what to change";
const MAX_INPUT_BYTES: usize = 100_000;

fn arguments_in(input: &str, flags: &[Flag]) -> Result<Arguments> {
    if input.len() > MAX_INPUT_BYTES {
        return Err(Error::Invalid(format!("the text is over the limit of {MAX_INPUT_BYTES} bytes")));
    }
    Arguments::parse(input, flags).map_err(Error::Invalid)
}

fn first_word_and_rest(text: &str) -> (&str, &str) {
    let (first, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (first, unquoted(rest.trim()))
}

pub fn run_command(context: &mut Context, input: &str) -> Result<Reply> {
    let arguments = arguments_in(input, &FLAGS)?;
    arguments.refuse_stray_flag(USAGE).map_err(Error::Invalid)?;
    let budget = budget_in(&arguments).map_err(Error::Invalid)?;
    let run = match arguments.flag("--resume") {
        Some(run_id) if arguments.text.is_empty() => resume(context, run_id, &arguments, budget)?,
        None if arguments.flag("--from").is_none() => start(context, &arguments, budget)?,
        _ => {
            return Err(Error::Invalid(format!(
                "--resume takes no pipeline or task, and --from needs --resume. \
                 If one is part of the task, put the task in quotes. The usage is {USAGE}"
            )));
        }
    };
    plan(context, &run)
}

fn start(context: &Context, arguments: &Arguments, budget: Budget) -> Result<Run> {
    let (name, task) = first_word_and_rest(&arguments.text);
    if name.is_empty() {
        let names: Vec<_> =
            pipelines::all(context.tx, context.facts)?.into_iter().map(|entry| entry.name).collect();
        return Err(usage(&format!("{USAGE}. The pipelines are {}", names.join(", "))));
    }
    let request = RunStart {
        cwd: context.session.start_folder.clone(),
        pipeline: name.to_owned(),
        task: task.to_owned(),
        driver: Some(Driver::Session(context.session.id().to_string())),
        vars: vars_in(arguments),
        budget,
        ..RunStart::default()
    };
    starting::start(context.transaction, context.facts, request)
}

fn resume(context: &mut Context, run_id: &str, arguments: &Arguments, budget: Budget) -> Result<Run> {
    let run = state::load(context.tx, run_id)?;
    if run.project != context.session.view.project {
        return Err(Error::Conflict(format!(
            "run {run_id} belongs to {}; resume it there",
            run.project.display()
        )));
    }
    let driver = Driver::Session(context.session.id().to_string());
    let earlier = run.progress.driver.as_ref();
    let takes_over = run.progress.halt.is_none() && earlier.is_some_and(|earlier| earlier.to_api() != driver);
    let vars = vars_in(arguments);
    if let Some(inputs) = &run.setup().definition.inputs
        && let Some(name) = vars.keys().find(|name| !inputs.contains_key(*name))
    {
        return Err(Error::Invalid(format!("{}: {}", run.name(), typed_inputs::undeclared(name, inputs))));
    }
    let from = arguments.flag("--from").map(str::to_owned);
    let request = RunResume { from, budget, vars, ..RunResume::new(run_id.to_owned(), driver) };
    let run = starting::resume(context.transaction, request)?;
    if takes_over {
        context.answer.notices.push(format!(
            "orchd: this conversation takes run {run_id} over. \
             Steps that were under way in the other one start again."
        ));
    }
    Ok(run)
}

/// They are text, until a pipeline's `inputs` give them a type.
fn vars_in(arguments: &Arguments) -> Map<String, Value> {
    arguments.assignments("--var").into_iter().map(|(key, value)| (key.to_owned(), value.into())).collect()
}

fn budget_in(arguments: &Arguments) -> std::result::Result<Budget, String> {
    Ok(Budget {
        tokens: arguments.count(&["--budget", "--budget-tokens"])?,
        spawns: arguments.count(&["--max-spawns", "--budget-spawns"])?,
        seconds: arguments.count(&["--max-seconds", "--budget-seconds"])?,
        usd: None,
    })
}

fn own_run(context: &Context, verb: &str) -> Result<Run> {
    context.tx.run_of(context.session.id())?.ok_or_else(|| {
        Error::NotFound(format!(
            "this conversation drives no run; `/orch:run --resume RUN` takes one over, \
             and `orchd {verb} RUN` answers any from a terminal"
        ))
    })
}

pub fn approve_command(context: &mut Context, step: &str) -> Result<Reply> {
    let mut run = own_run(context, "approve")?;
    let step = if step.is_empty() { None } else { Some(unquoted(step)) };
    run.answer(step, None, Verdict::Approve, context.now)?;
    state::save(context.transaction, &mut run)?;
    plan(context, &run)
}

pub fn reject_command(context: &mut Context, input: &str) -> Result<Reply> {
    let mut run = own_run(context, "reject")?;
    let arguments = arguments_in(input, &[("--message", Takes::Phrase)])?;
    let (first, rest) = first_word_and_rest(&arguments.text);
    let waits = |step| run.node(step).standing.status == StepStatus::AwaitingApproval;
    let (step, message) = match arguments.flag("--message") {
        Some(message) if first.is_empty() => (None, message),
        Some(message) if rest.is_empty() => (Some(first), message),
        Some(_) => return Err(usage(REJECT_USAGE)),
        None if run.find(first).is_some_and(waits) => (Some(first), rest),
        None => (None, arguments.text.as_str()),
    };
    if message.is_empty() {
        return Err(usage(REJECT_USAGE));
    }
    run.answer(step, None, Verdict::Reject { message: message.to_owned() }, context.now)?;
    state::save(context.transaction, &mut run)?;
    plan(context, &run)
}

fn plan(context: &mut Context, run: &Run) -> Result<Reply> {
    let memory = &mut context.session.memory;
    memory.outbox.retain(|advice| *advice != Advice::Plan);
    memory.used_tools = false;
    Ok(Reply::ToModel(run.plan(context.facts.catalog()?, context.tx)?))
}

/// Cancels the named run, or else the conversation's, and returns a line about it.
pub fn cancel_command(context: &Context, run_id: &str) -> Result<Option<String>> {
    let run = match run_id {
        "" => context.tx.open_run_of(context.session.id())?,
        _ => Some(state::load(context.tx, run_id)?),
    };
    let Some(mut run) = run else { return Ok(None) };
    run.progress.reminders.told = Some(RunStatus::Cancelled);
    run.cancel(context.now)?;
    state::save(context.transaction, &mut run)?;
    Ok(Some(run.describe()))
}

/// The conversation's run and its steps, for `/orch:status`.
pub fn status_lines(context: &Context) -> Result<Vec<String>> {
    let Some(run) = context.tx.run_of(context.session.id())? else { return Ok(Vec::new()) };
    let mut lines = vec![run.describe()];
    lines.extend(run.describe_steps());
    Ok(lines)
}
