//! Approve, reject, resume and cancel, as the commands of those names do them.
//!
//! A worker is started in the background, in a session of its own, and so outlives the dashboard.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use anyhow::Context;
use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use orchd_proto::rpc::{Driver, Run, RunApprove, RunReject, RunStatus, RunSummaryGet};
use orchd_runner::RunFolder;
use serde::{Deserialize, Serialize};

use super::Subject;
use super::backend::{Backend, Refusal, Reply, reply};
use crate::views::run::is_queued;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Approval {
    run_id: String,
    step: String,
    /// The daemon takes an answer without one, but a page must say which question it showed.
    question_id: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rejection {
    run_id: String,
    step: String,
    question_id: String,
    message: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Resumption {
    run_id: String,
    /// One of the run's `next`. It may allow tools or raise a budget, so it must be the one that was shown.
    command: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cancellation {
    run_id: String,
}

#[derive(Serialize)]
pub struct Done {
    message: String,
}

pub async fn approve(State(backend): State<Backend>, Json(approval): Json<Approval>) -> Reply<Done> {
    let Approval { run_id, step, question_id } = approval;
    reply(move || {
        let answered = format!("Approved {step}.");
        let answer = RunApprove { run_id, step: Some(step), question_id: Some(question_id) };
        carry_on(&backend, backend.daemon()?.call(&answer)?, &answered)
    })
    .await
}

pub async fn reject(State(backend): State<Backend>, Json(rejection): Json<Rejection>) -> Reply<Done> {
    let Rejection { run_id, step, question_id, message } = rejection;
    if message.trim().is_empty() {
        return Err(Refusal(StatusCode::BAD_REQUEST, "Say what to change.".into()));
    }
    reply(move || {
        let answered = format!("Rejected {step}.");
        let answer = RunReject { run_id, step: Some(step), message, question_id: Some(question_id) };
        carry_on(&backend, backend.daemon()?.call(&answer)?, &answered)
    })
    .await
}

fn carry_on(backend: &Backend, run: Run, answered: &str) -> Result<Done, Refusal> {
    let (run, worker) = match backend.subject {
        Subject::User => orchd_runner::carry_on(run)
            .map_err(|error| conflict(format!("{answered} But the run cannot go on: {error:#}")))?,
        Subject::Sample { .. } => (run, None),
    };
    let sequel = match (run.status, &run.driver) {
        (RunStatus::Paused, _) if worker.is_some() => "The run goes on in the background.".to_owned(),
        (RunStatus::Running, Some(Driver::Session(_))) => {
            "The run goes on with your next message in its conversation.".to_owned()
        }
        _ if is_queued(&run) => "The run is queued for `orchd work`.".to_owned(),
        (status, _) => format!("The run is {status}."),
    };
    Ok(Done { message: format!("{answered} {sequel}") })
}

pub async fn resume(State(backend): State<Backend>, Json(resumption): Json<Resumption>) -> Reply<Done> {
    let Resumption { run_id, command } = resumption;
    reply(move || {
        if let Subject::Sample { .. } = backend.subject {
            return Err(conflict("The sample has no agents to go on with."));
        }
        let run = backend.daemon()?.call(&RunSummaryGet { run_id })?;
        if !run.next.contains(&command) {
            return Err(conflict("That command no longer goes on from here. Look at the run again."));
        }
        let words = shlex::split(&command).unwrap_or_default();
        let words: Vec<_> = words.iter().skip(1).map(String::as_str).collect();
        if words.first() != Some(&"resume") || words.contains(&"--set") {
            return Err(conflict("Run this command at a terminal, with any values filled in."));
        }
        RunFolder::of(&backend.home, &run.run_id).mark_outcome_seen();
        orchd(&backend, &[&words[..], &["--detach"]].concat())?;
        Ok(Done { message: "Resumed. The run goes on in the background.".to_owned() })
    })
    .await
}

pub async fn cancel(State(backend): State<Backend>, Json(cancellation): Json<Cancellation>) -> Reply<Done> {
    reply(move || {
        // The command would also take a session's id.
        let run = backend.daemon()?.call(&RunSummaryGet { run_id: cancellation.run_id })?;
        Ok(Done { message: orchd(&backend, &["cancel", &run.run_id])? })
    })
    .await
}

/// Runs one of orchd's commands, and returns what it printed. A resume takes over the signals and the
/// children of its process, so it needs one of its own.
fn orchd(backend: &Backend, args: &[&str]) -> Result<String, Refusal> {
    let mut command = Command::new(orchd_runner::own_program()?);
    if let Subject::Sample { .. } = backend.subject {
        command.env("ORCHD_HOME", backend.home.dir());
    }
    // In a group of its own, it is not stopped halfway by the Ctrl-C that ends the dashboard.
    command.args(args).stdin(Stdio::null()).process_group(0);
    let output = command.output().context("cannot run orchd")?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() {
        return Ok(text(&output.stdout));
    }
    Err(conflict(format!("{}\n{}", text(&output.stderr), text(&output.stdout)).trim()))
}

fn conflict(text: impl Into<String>) -> Refusal {
    Refusal(StatusCode::CONFLICT, text.into())
}
