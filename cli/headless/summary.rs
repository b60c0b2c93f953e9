//! What a worker says when it stops: how the run stands, and the commands that go on from there.

use std::path::Path;
use std::process::ExitCode;

use orchd_proto::rpc::{Run, RunStatus, RunStep};
use orchd_runner::{DetachedWorker, Driven, StoppedRun};
use serde::Serialize;

use super::batch;
use super::progress::{Progress, usage};
use crate::output::{self, Format};
use crate::views::run::{awaiting_approval, how_to_answer, reject_command};
use crate::views::steps::holding_up;
use crate::views::words::count;

const WAITS_FOR_A_PERSON: u8 = 3;
const INTERRUPTED: u8 = 130;
const LISTED_STEPS: usize = 10;

#[derive(Serialize)]
struct Summary<'a> {
    #[serde(flatten)]
    run: &'a Run,
    state_file: &'a Path,
}

pub fn print(driven: &Driven, progress: &Progress, format: Format) -> anyhow::Result<ExitCode> {
    let stopped = match driven {
        Driven::Detached(worker) => return format.print(worker, describe_detached),
        Driven::Queued(run) => return batch::print_queued(std::slice::from_ref(run), format),
        Driven::Stopped(stopped) => stopped,
    };
    progress.catch_up();
    let text = describe_stopped(stopped);
    let printed = if format.json {
        progress.say(&text);
        output::print_json(&Summary {
            run: &for_scripts(&stopped.run),
            state_file: stopped.files.state_file(),
        })
    } else {
        output::print(&text)
    };
    // The exit status is the run's, whether or not anyone still reads.
    if let Err(error) = printed
        && !output::reader_left(&error)
    {
        return Err(error);
    }
    Ok(exit_code(stopped))
}

/// Since release 0.1.0, a script that answers over RPC finds the resume after the approvals in `next`.
fn for_scripts(run: &Run) -> Run {
    let mut run = run.clone();
    if run.status == RunStatus::Waiting {
        run.next.push(format!("orchd resume {}", run.run_id));
    }
    run
}

/// For a worker whose output is a log.
pub fn say(driven: &Driven, progress: &Progress) {
    if let Driven::Stopped(stopped) = driven {
        progress.say(&describe_stopped(stopped));
    }
}

fn exit_code(stopped: &StoppedRun) -> ExitCode {
    match stopped.run.status {
        RunStatus::Completed if stopped.run.need.is_none() => ExitCode::SUCCESS,
        RunStatus::Failed | RunStatus::Cancelled => ExitCode::FAILURE,
        RunStatus::Paused if stopped.was_interrupted => INTERRUPTED.into(),
        RunStatus::Completed
        | RunStatus::Running
        | RunStatus::Waiting
        | RunStatus::Paused
        | RunStatus::Blocked => WAITS_FOR_A_PERSON.into(),
    }
}

fn describe_detached(worker: &DetachedWorker) -> String {
    let DetachedWorker { run_id, pid, log, .. } = worker;
    format!(
        "Working in the background, as process {pid}. Its output: {}\n\
         To look: orchd runs {run_id}\nTo stop: orchd cancel {run_id}",
        log.display()
    )
}

pub(super) fn describe_stopped(stopped: &StoppedRun) -> String {
    let run = &stopped.run;
    let stub = if run.stub { " with a stub" } else { "" };
    let mut lines = vec![format!(
        "Run {}: {}{stub}{}",
        run.run_id,
        run.status,
        usage(run.tokens, run.cost_usd, run.cost_unknown)
    )];
    if !run.status.has_ended() {
        let holding_up = holding_up(run);
        lines.extend(holding_up.iter().take(LISTED_STEPS).filter_map(|step| why_it_holds_up(stopped, step)));
        if holding_up.len() > LISTED_STEPS {
            let more = count(holding_up.len() - LISTED_STEPS, "more step");
            lines.push(format!("For {more}, see `orchd runs {}`.", run.run_id));
        }
    }
    if run.status == RunStatus::Paused {
        lines.push(format!("Paused: {}", run.reason.as_deref().unwrap_or("no worker drives it")));
    }
    lines.extend(stopped.notes.iter().cloned());
    if !run.next.is_empty() {
        lines.push("To go on:".to_owned());
        lines.extend(run.next.iter().map(|command| format!("  {command}")));
    }
    lines.extend(how_to_answer(run));
    if let Some(step) = awaiting_approval(run).next() {
        lines.push(format!("To say no:\n  {}", reject_command(run, step)));
    }
    lines.join("\n")
}

fn why_it_holds_up(stopped: &StoppedRun, step: &RunStep) -> Option<String> {
    if let Some(question) = &step.question {
        return Some(format!("Step {} asks: {question}", step.id));
    }
    let attempt = step.attempts.last()?;
    let error = attempt.outcome.error.as_deref().unwrap_or("no reason was recorded");
    let mut text = format!("Step {} {}: {error}", step.id, step.status);
    let log = stopped.files.log(&step.id, attempt.number);
    if log.exists() {
        text += &format!("\nIts log: {}", log.display());
    }
    Some(text)
}
