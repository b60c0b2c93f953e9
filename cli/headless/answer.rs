//! What `orchd approve` and `orchd reject` share.

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use orchd_client::Connection;
use orchd_proto::rpc::{Run, RunApprove, RunGet, RunReject, RunStatus, RunStep};
use orchd_runner::DetachedWorker;

use crate::output::Format;
use crate::views::listing;
use crate::views::run::{awaiting_approval, next_commands, status_or_queued};
use crate::views::scope::here;
use crate::views::words::paragraphs;

#[derive(clap::Args)]
pub struct AnswerFlags {
    /// The run [default: the one that waits in this project]
    run: Option<String>,
    /// The step, when several wait
    step: Option<String>,
    /// Do not start a worker in the background for a headless run
    #[arg(long)]
    no_resume: bool,
    #[command(flatten)]
    format: Format,
}

pub enum Verdict {
    Approve,
    Reject { message: String },
}

/// A model's shell tool has no terminal. This is a guardrail: the socket itself takes any caller.
pub fn is_a_person_present() -> bool {
    io::stdin().is_terminal()
}

pub fn answer(
    AnswerFlags { run, step, no_resume, format }: AnswerFlags,
    verdict: Verdict,
) -> Result<ExitCode> {
    let (verb, done) = match verdict {
        Verdict::Approve => ("approve", "Approved"),
        Verdict::Reject { .. } => ("reject", "Rejected"),
    };
    ensure!(
        is_a_person_present(),
        "an approval is answered by a person: type `orchd {verb}` at a terminal, or `/orch:{verb}` in Claude Code"
    );
    let mut daemon = orchd_client::connect()?;
    let run_id = run.map_or_else(|| the_waiting_run(&mut daemon), Ok)?;
    let before = daemon.call(&RunGet { run_id })?;
    let asking = the_waiting_step(&before, step.as_deref())?;

    // With the question's id, the answer counts only for the question that is shown.
    let (run_id, step, question_id) =
        (before.run_id.clone(), Some(asking.id.clone()), asking.question_id.clone());
    let mut run = match verdict {
        Verdict::Approve => daemon.call(&RunApprove { run_id, step, question_id })?,
        Verdict::Reject { message } => daemon.call(&RunReject { run_id, step, message, question_id })?,
    };
    let answered = format!("{done} {}.", asking.id);
    let mut worker = None;
    if !no_resume {
        (run, worker) =
            orchd_runner::carry_on(run).with_context(|| format!("{answered} But the run cannot go on"))?;
    }
    let question = format!("Step {} asks: {}", asking.id, asking.question.as_deref().unwrap_or_default());
    match worker {
        Some(worker) if run.status == RunStatus::Paused => format
            .print(&daemon.call(&RunGet { run_id: run.run_id })?, |_| {
                paragraphs([question, format!("{answered} {}", goes_on(&worker))])
            }),
        Some(_) | None => format.print(&run, |run| {
            let state = status_or_queued(run);
            paragraphs([question, format!("{answered} Run {} is {state}.", run.run_id), next_commands(run)])
        }),
    }
}

fn goes_on(DetachedWorker { run_id, pid, .. }: &DetachedWorker) -> String {
    format!(
        "Run {run_id} goes on in the background, as process {pid}.\n\
         To follow: orchd resume {run_id}\nTo stop: orchd cancel {run_id}"
    )
}

fn the_waiting_run(daemon: &mut Connection) -> Result<String> {
    let mut runs = listing::runs(daemon, Some(here()?))?;
    runs.retain(|run| awaiting_approval(run).next().is_some());
    match runs.as_slice() {
        [] => bail!("no step waits for approval in this project; see `orchd runs`"),
        [run] => Ok(run.run_id.clone()),
        _ => bail!("several runs wait; name one:\n{}", paragraphs(runs.iter().map(next_commands))),
    }
}

fn the_waiting_step<'a>(run: &'a Run, named: Option<&str>) -> Result<&'a RunStep> {
    let waiting: Vec<_> = awaiting_approval(run).collect();
    let chosen = waiting.iter().copied().find(|step| Some(step.id.as_str()) == named);
    match (named, chosen, waiting.as_slice()) {
        (_, _, []) => bail!("no step of run {} waits for approval", run.run_id),
        (_, Some(step), _) | (None, _, &[step]) => Ok(step),
        (_, None, _) => bail!("name the step that you answer:\n{}", next_commands(run)),
    }
}
