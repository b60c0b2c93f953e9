//! The slash commands that start, steer and show a run.

use orchd_proto::pipeline::Budget;
use orchd_proto::rpc::{Driver, RunResume, RunStart, RunStatus};

use super::{pipelines, starting, state};
use crate::engine::context::Context;
use crate::engine::reply::{Reply, usage};
use crate::error::{Error, Result};
use crate::policy::arguments::{Arguments, Takes};
use crate::policy::run::{Run, Verdict};
use crate::policy::session::Advice;

const USAGE: &str = "/orch:run PIPELINE TASK, or /orch:run --resume RUN [--from STEP]; \
                     either takes --budget TOKENS, --max-spawns N and --max-seconds N";
const FLAGS: [(&str, Takes); 5] = [
    ("--resume", Takes::Word),
    ("--from", Takes::Word),
    ("--budget", Takes::Word),
    ("--max-spawns", Takes::Word),
    ("--max-seconds", Takes::Word),
];

pub fn run_command(context: &mut Context, input: &str) -> Result<Reply> {
    // After a pipeline's name, `--resume` and `--from` are words of its task.
    let flags = if input.starts_with("--") { &FLAGS[..] } else { &FLAGS[2..] };
    let arguments = Arguments::parse(input, flags).map_err(Error::Invalid)?;
    let budget = budget_in(&arguments).map_err(Error::Invalid)?;
    let driver = Driver::Session(context.session.id().to_string());
    let run = if let Some(run_id) = arguments.flag("--resume") {
        let Run { project, progress, .. } = state::load(context.tx, run_id)?;
        if project != context.session.view.project {
            return Err(Error::Conflict(format!(
                "run {run_id} belongs to {}; resume it there",
                project.display()
            )));
        }
        if progress.halt.is_none() && progress.driver.is_some_and(|earlier| earlier.to_api() != driver) {
            context.answer.notices.push(format!("orchd: this conversation takes run {run_id} over. Steps that were under way in the other one start again."));
        }
        let from = arguments.flag("--from").map(str::to_owned);
        starting::resume(
            context.transaction,
            RunResume { from, budget, ..RunResume::new(run_id.to_owned(), driver) },
        )?
    } else {
        let (name, task) = arguments.text.split_once(char::is_whitespace).unwrap_or((&arguments.text, ""));
        if name.is_empty() {
            let names: Vec<_> =
                pipelines::all(context.tx, context.facts)?.into_iter().map(|entry| entry.name).collect();
            return Err(usage(&format!("{USAGE}. The pipelines are {}", names.join(", "))));
        }
        let (cwd, pipeline, task) =
            (context.session.start_folder.clone(), name.to_owned(), task.trim().to_owned());
        starting::start(
            context.transaction,
            context.facts,
            RunStart { cwd, pipeline, task, driver: Some(driver), budget, ..RunStart::default() },
        )?
    };
    plan(context, &run)
}

fn budget_in(arguments: &Arguments) -> std::result::Result<Budget, String> {
    Ok(Budget {
        tokens: arguments.count("--budget")?,
        spawns: arguments.count("--max-spawns")?,
        seconds: arguments.count("--max-seconds")?,
        usd: None,
    })
}

pub fn approve_command(context: &mut Context, step: &str) -> Result<Reply> {
    let none =
        || Error::NotFound("this conversation drives no run; `orchd approve RUN` approves any other".into());
    let mut run = context.tx.run_of(context.session.id())?.ok_or_else(none)?;
    let step = if step.is_empty() { None } else { Some(step) };
    run.answer(step, None, Verdict::Approve, context.now)?;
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
