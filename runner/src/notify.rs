//! Runs the user's `runs.notify` command for a run that has ended or needs a person.

use std::fs::File;
use std::io::{Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use orchd_proto::home::Home;
use orchd_proto::rpc::{ConfigGet, Run, RunState, RunSummaryGet};

use crate::daemon::Daemon;
use crate::run_files::RunFolder;

const TIME_LIMIT: Duration = Duration::from_secs(30);

/// An error changes nothing for the run, and is only worth a line.
pub fn send(daemon: &mut Daemon, run: &Run) -> anyhow::Result<()> {
    let home = Home::from_env()?;
    let folder = if run.cwd.is_dir() { run.cwd.as_path() } else { home.dir() };
    let settings = daemon.call(&ConfigGet { cwd: folder.to_owned() })?.settings.runs;
    let Some(script) = settings.notify else { return Ok(()) };

    let summary = daemon.call(&RunSummaryGet { run_id: run.run_id.clone() })?;
    let wakes_by_itself =
        summary.state == RunState::Asleep && summary.limit.is_some_and(|limit| limit.resets_at.is_some());
    if wakes_by_itself || (run.need.is_none() && !run.status.has_ended()) {
        return Ok(());
    }
    let mut json = serde_json::to_value(run)?;
    json["branch"] = summary.branch.into();
    json["pull_request"] = summary.pull_request.into();
    let log = RunFolder::of(&home, &run.run_id).notify_log();
    execute(&script, &format!("{json}\n"), folder, &log)
        .with_context(|| format!("`runs.notify` failed, and its output is in {}", log.display()))
}

/// It is no child of the worker's steps, since those cannot start once the run is cancelled.
fn execute(script: &str, input: &str, folder: &Path, log: &Path) -> anyhow::Result<()> {
    // With a file, a command that does not read its input blocks nobody.
    let mut stdin = tempfile::tempfile()?;
    stdin.write_all(input.as_bytes())?;
    stdin.rewind()?;
    let log = File::options().create(true).append(true).open(log)?;
    let mut child = Command::new("sh")
        .args(["-c", script])
        .current_dir(folder)
        .process_group(0)
        .stdin(stdin)
        .stdout(log.try_clone()?)
        .stderr(log)
        .spawn()?;
    let group = Pid::from_raw(child.id().cast_signed());
    let (sender, ended) = mpsc::channel();
    thread::spawn(move || sender.send(child.wait()));
    let Ok(status) = ended.recv_timeout(TIME_LIMIT) else {
        _ = killpg(group, Signal::SIGKILL);
        bail!("it was stopped after {} s", TIME_LIMIT.as_secs());
    };
    let status = status?;
    ensure!(status.success(), "it ended with {status}");
    Ok(())
}
