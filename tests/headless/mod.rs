//! `orchd run` and `orchd resume`.

mod agents;
mod approvals;
mod branch;
mod codex;
mod commands;
mod fallbacks;
mod fix_pr;
mod github;
mod github_cases;
mod interruptions;
mod issue_to_pr;
mod locks;
mod morning;
mod preflight;
mod processes;
mod queue;
mod recovery;
mod rounds;
mod shop;
mod stubs;
mod values;
mod worktrees;

use std::fs;
use std::process::{Child, Output, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};
use sysinfo::{ProcessStatus, ProcessesToUpdate, System};

use crate::check::assert_holds;
use crate::sandbox::{ORCHD, Sandbox, eventually};

const FAILED: i32 = 1;
const WAITS: i32 = 3;

/// Writes the project's pipeline `job`.
fn pipeline(sandbox: &Sandbox, steps: &str) {
    sandbox.write(".claude/orchd/pipelines/job.yaml", format!("name: job\nsteps:\n{steps}"));
}

/// Runs a worker to its end, which must have this exit status, and returns its JSON result.
#[track_caller]
fn work(sandbox: &Sandbox, args: &[&str], status: i32) -> Value {
    result(begin(sandbox, args).wait_with_output().unwrap(), status)
}

fn begin(sandbox: &Sandbox, args: &[&str]) -> Child {
    let mut command = sandbox.command(ORCHD);
    command.args(args).arg("--json").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

#[track_caller]
fn result(output: Output, status: i32) -> Value {
    let said = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(status), "{said}");
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("no result: {said}"))
}

/// Runs a command that a result printed under `next`, as a person who pastes it would.
#[track_caller]
fn paste(sandbox: &Sandbox, command: &Value, status: i32) -> Value {
    let line = format!("{} --json", command.as_str().unwrap());
    result(sandbox.command("sh").args(["-c", &line]).output().unwrap(), status)
}

fn id(run: &Value) -> &str {
    run["run_id"].as_str().unwrap()
}

fn latest_run(sandbox: &Sandbox) -> Value {
    sandbox.call("run.list", json!({}))["runs"][0].clone()
}

fn step<'a>(run: &'a Value, id: &str) -> &'a Value {
    run["steps"].as_array().unwrap().iter().find(|step| step["id"] == id).unwrap()
}

/// The statuses of each step's attempts, as in `a: failed completed; b: completed`.
fn history(run: &Value) -> String {
    let steps = run["steps"].as_array().unwrap().iter().map(|step| {
        let attempts = step["attempts"].as_array().unwrap().iter();
        let statuses: String = attempts.map(|it| format!(" {}", it["status"].as_str().unwrap())).collect();
        format!("{}:{statuses}", step["id"].as_str().unwrap())
    });
    steps.collect::<Vec<_>>().join("; ")
}

/// The error of a step's last attempt.
fn error<'a>(run: &'a Value, id: &str) -> &'a str {
    step(run, id)["attempts"].as_array().unwrap().last().unwrap()["error"].as_str().unwrap()
}

fn state(run: &Value) -> Value {
    serde_json::from_slice(&fs::read(run["state_file"].as_str().unwrap()).unwrap()).unwrap()
}

fn signal(pid: u32, signal: Signal) {
    kill(Pid::from_raw(pid.cast_signed()), signal).unwrap();
}

fn is_alive(pid: u32) -> bool {
    let (mut system, pid) = (System::new(), sysinfo::Pid::from_u32(pid));
    system.refresh_processes(ProcessesToUpdate::Some(&[pid]), true);
    system.process(pid).is_some_and(|process| process.status() != ProcessStatus::Zombie)
}

#[track_caller]
fn await_end(pids: &[u32]) {
    eventually("the processes to end", || (!pids.iter().copied().any(is_alive)).then_some(()));
}

fn kill_daemon(sandbox: &Sandbox) {
    let pid = sandbox.call("daemon.status", json!({}))["pid"].as_u64().unwrap() as u32;
    signal(pid, Signal::SIGKILL);
    await_end(&[pid]);
}

/// Waits until a step has written this many pids to the project's file `pids`.
#[track_caller]
fn await_pids(sandbox: &Sandbox, count: usize) -> Vec<u32> {
    eventually("the step's processes", || {
        let text = fs::read_to_string(sandbox.project.join("pids")).ok()?;
        let pids: Vec<u32> = text.lines().filter_map(|line| line.parse().ok()).collect();
        (pids.len() == count).then_some(pids)
    })
}

/// What the run's file with this extension holds, if there is one yet.
fn run_file(sandbox: &Sandbox, run_id: &str, extension: &str) -> Option<String> {
    let mut files = fs::read_dir(sandbox.state().join("runs").join(run_id)).ok()?.flatten();
    let file = files.find(|file| file.path().extension().is_some_and(|found| found == extension))?;
    fs::read_to_string(file.path()).ok()
}

/// Waits until the worker has written down the host's session, which a later attempt can resume.
fn await_kept_session(sandbox: &Sandbox, run_id: &str) -> String {
    eventually("the session to be kept", || {
        let session: Value = serde_json::from_str(&run_file(sandbox, run_id, "host")?).ok()?;
        session["id"].as_str().map(str::to_owned)
    })
}
