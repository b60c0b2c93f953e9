use std::process::ExitCode;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use orchd_proto::home::Home;
use orchd_proto::rpc::{Run, RunGet, RunState, RunStep, RunSummaryGet, StepStatus};
use orchd_runner::RunFolder;

use crate::views::logs::{Log, LogPrinter};

/// How often a followed log is looked at.
const PAUSE: Duration = Duration::from_millis(150);

#[derive(clap::Args)]
pub struct Args {
    /// The run's id, or the start of it
    run: String,
    /// A step, for the log of its last attempt [default: every attempt, in order]
    step: Option<String>,
    /// An earlier attempt of that step, from 1
    #[arg(long, value_name = "N", requires = "step")]
    attempt: Option<u32>,
    /// Go on printing until the step ends, or the run stops
    #[arg(long, short)]
    follow: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut daemon = orchd_client::connect()?;
    let mut run = daemon.call(&RunGet { run_id: args.run.clone() })?;
    let run_id = run.run_id.clone();
    let folder = RunFolder::of(&Home::from_env()?, &run_id);
    let first_attempt = first_attempt(&run, &args)?;
    let is_one_log = named_step(&run, &args).is_some_and(|step| !has_children(&run, step));
    let mut printer = LogPrinter::new(!is_one_log);
    let mut may_go_on = args.follow;
    loop {
        if may_go_on {
            // The run is read after its state and before its logs, so that their last lines are not missed.
            let summary = daemon.call(&RunSummaryGet { run_id: run_id.clone() })?;
            if summary.updated_at != run.updated_at {
                run = daemon.call(&RunGet { run_id: run_id.clone() })?;
            }
            let is_moving = matches!(summary.state, RunState::Queued | RunState::Running | RunState::Asleep);
            may_go_on = is_moving && !has_ended(&run, &args);
        }
        for log in logs(&run, &folder, &args, first_attempt) {
            printer.print_new_lines(&log)?;
        }
        if !may_go_on {
            break;
        }
        sleep(PAUSE);
    }
    if !printer.has_found_a_log() {
        bail!(why_no_log(&run, &folder, &args));
    }
    Ok(ExitCode::SUCCESS)
}

fn named_step<'a>(run: &'a Run, args: &Args) -> Option<&'a RunStep> {
    run.steps.iter().find(|step| Some(&step.id) == args.step.as_ref())
}

fn has_children(run: &Run, step: &RunStep) -> bool {
    let holds_steps =
        |written: &orchd_proto::pipeline::Step| written.for_each.is_some() || written.pipeline.is_some();
    run.steps.iter().any(|other| other.parent.as_ref() == Some(&step.id))
        || run.definition.step(&step.id).is_some_and(holds_steps)
}

/// Whether `id` is the step `outer`, one of its items or one of its nested steps.
fn is_within(id: &str, outer: &str) -> bool {
    id.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['[', '/']))
}

/// The number from which the named step's own attempts are printed.
fn first_attempt(run: &Run, args: &Args) -> Result<u32> {
    let Some(id) = &args.step else { return Ok(1) };
    let Some(step) = named_step(run, args) else {
        // An item is no step until its list is known.
        let may_come =
            args.follow && run.steps.iter().any(|step| is_within(id, &step.id) && has_children(run, step));
        let known: Vec<_> = run.steps.iter().take(50).map(|step| step.id.as_str()).collect();
        ensure!(may_come, "run {} has no step `{id}`; its steps are {}", run.run_id, known.join(", "));
        return Ok(args.attempt.unwrap_or(1));
    };
    let last = step.attempts.len() as u32;
    let Some(chosen) = args.attempt else { return Ok(last) };
    ensure!((1..=last).contains(&chosen), "step `{id}` has no attempt {chosen}; it has had {last}");
    Ok(chosen)
}

fn has_ended(run: &Run, args: &Args) -> bool {
    let Some(step) = named_step(run, args) else { return false };
    if let Some(number) = args.attempt {
        return step.attempts.iter().any(|attempt| attempt.number == number && attempt.ended_at.is_some());
    }
    matches!(step.status, StepStatus::Completed | StepStatus::Failed | StepStatus::Skipped)
}

/// In the order in which their attempts began.
fn logs(run: &Run, folder: &RunFolder, args: &Args, first_attempt: u32) -> Vec<Log> {
    let mut attempts = Vec::new();
    for step in &run.steps {
        for attempt in &step.attempts {
            let is_wanted = match (&args.step, args.attempt) {
                (None, _) => true,
                (Some(id), Some(chosen)) => *id == step.id && attempt.number == chosen,
                (Some(id), None) if *id == step.id => attempt.number >= first_attempt,
                (Some(id), None) => is_within(&step.id, id),
            };
            if is_wanted {
                attempts.push((attempt.started_at, &step.id, attempt.number));
            }
        }
    }
    attempts.sort_by_key(|(started_at, ..)| *started_at);
    let logs = attempts.into_iter().map(|(_, step_id, number)| Log {
        title: format!("{step_id}, attempt {number}"),
        path: folder.log(step_id, number),
    });
    logs.collect()
}

fn why_no_log(run: &Run, folder: &RunFolder, args: &Args) -> String {
    let subject = match named_step(run, args) {
        Some(step) => format!("step `{}`, which is {},", step.id, step.status.to_string().replace('_', " ")),
        None => format!("run {}, which is {},", run.run_id, run.status),
    };
    let mut text = format!("{subject} has no log; only steps that a worker ran have one");
    let attempts = named_step(run, args).into_iter().flat_map(|step| &step.attempts);
    if let Some(id) = attempts.filter_map(|attempt| attempt.execution_id.as_ref()).next_back() {
        text += &format!(". For its brief and report: orchd show {id}");
    } else if folder.worker_log().exists() {
        text += &format!(". Its worker's output: {}", folder.worker_log().display());
    }
    text
}
