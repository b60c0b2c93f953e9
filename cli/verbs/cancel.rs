use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use orchd_client::Connection;
use orchd_proto::home::Home;
use orchd_proto::rpc::{
    Driver, Loop, LoopCancel, LoopList, LoopStatus, Run, RunCancel, RunGet, RunStatus, Scope, SessionGet,
};
use orchd_runner::{Options, RunFolder};
use serde::Serialize;

use crate::output::{Format, one_line, table};
use crate::views::listing;
use crate::views::run::status_or_queued;
use crate::views::scope::{found, here, session_id};
use crate::views::steps::{cleanup_left, name_some};

#[derive(clap::Args)]
pub struct Args {
    /// A run, or a session with a loop or run [default: the one that is active in this project]
    #[arg(value_name = "RUN|SESSION")]
    target: Option<String>,
    #[command(flatten)]
    format: Format,
}

#[derive(Default, Serialize)]
struct Work {
    runs: Vec<Run>,
    loops: Vec<Loop>,
}

pub fn run(Args { target, format }: Args) -> Result<ExitCode> {
    let mut daemon = orchd_client::connect()?;
    let mut work = match target {
        Some(target) => named(&mut daemon, &target)?,
        None => the_active_one(&mut daemon)?,
    };
    let mut lines = Vec::new();
    for run in &mut work.runs {
        *run = daemon.call(&RunCancel { run_id: run.run_id.clone() })?;
        lines.push(format!("Cancelled run {} of {}.", run.run_id, run.pipeline));
        lines.extend(tidy_up(run)?);
    }
    for it in &mut work.loops {
        *it = daemon.call(&LoopCancel { session_id: it.session_id.clone() })?;
        lines.push(format!("Cancelled the loop of session {} in round {}.", it.session_id, it.round));
    }
    format.print(&work, |_| lines.join("\n"))
}

/// Does what a worker would at a cancelled run's end, if there is none, and says what stays undone.
fn tidy_up(run: &Run) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    if matches!(run.driver, Some(Driver::Worker(_))) {
        return Ok(lines);
    }
    let folder = RunFolder::of(&Home::from_env()?, &run.run_id);
    folder.end_orphans();
    if let Err(error) = Options::redact_saved(&folder) {
        lines.push(format!("{error:#}"));
    }
    let left = cleanup_left(run);
    if !left.is_empty() {
        lines.push(format!("No worker was driving it, so its cleanup did not run: {}.", name_some(&left)));
    }
    Ok(lines)
}

fn is_active(continuation: &Loop) -> bool {
    matches!(continuation.status, LoopStatus::Running | LoopStatus::Paused)
}

fn named(daemon: &mut Connection, target: &str) -> Result<Work> {
    if let Some(run) = found(daemon.call(&RunGet { run_id: target.into() }))? {
        // A headless run's steps have a session of the run's own id.
        if run.run_id != target
            && let session_id = session_id(daemon, target)?
            && session_id != run.run_id
            && found(daemon.call(&SessionGet { session_id: session_id.clone() }))?.is_some()
        {
            bail!("{target} is the start of both the run {} and the session {session_id}", run.run_id);
        }
        return Ok(Work { runs: vec![run], loops: Vec::new() });
    }
    let session_id = session_id(daemon, target)?;
    let detail = found(daemon.call(&SessionGet { session_id }))?.with_context(|| {
        format!("there is no run or session {target}; see `orchd runs` or `orchd status`")
    })?;
    let driven = detail.session.run_id.map(|run_id| daemon.call(&RunGet { run_id })).transpose()?;
    let work = Work {
        runs: driven.into_iter().filter(|run| !run.status.has_ended()).collect(),
        loops: detail.continuation.into_iter().filter(is_active).collect(),
    };
    if work.runs.is_empty() && work.loops.is_empty() {
        bail!("session {target} has no active run or loop");
    }
    Ok(work)
}

/// A failed run is not active. It is cancelled only by name, since that ends all hope of a resume.
fn the_active_one(daemon: &mut Connection) -> Result<Work> {
    let cwd = Some(here()?);
    let mut runs = listing::runs(daemon, cwd.clone())?;
    runs.retain(|run| !run.status.has_ended() && run.status != RunStatus::Failed);
    let mut loops = daemon.call(&LoopList { scope: Scope { cwd, session_id: None } })?.loops;
    loops.retain(is_active);
    match runs.len() + loops.len() {
        0 => bail!("no run or loop is active in this project; see `orchd runs --all`"),
        1 => Ok(Work { runs, loops }),
        _ => {
            let row = |id: &str, what: &str, status: String, task: &str| {
                [format!("orchd cancel {id}"), what.to_owned(), status, one_line(task, 50)]
            };
            let runs =
                runs.iter().map(|run| row(&run.run_id, &run.pipeline, status_or_queued(run), &run.task));
            let loops = loops.iter().map(|it| row(&it.session_id, "loop", it.status.to_string(), &it.task));
            bail!(
                "several are active; name one:\n{}",
                table(["COMMAND", "WHAT", "STATUS", "TASK"], runs.chain(loops))
            )
        }
    }
}
