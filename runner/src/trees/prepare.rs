//! Gets a worktree ready, before any step works in it.

use std::sync::mpsc;
use std::thread;

use anyhow::{Context, ensure};
use orchd_proto::rpc::RunStatus;

use crate::changes::RunWatcher;
use crate::daemon::Daemon;
use crate::git::{Ledger, furnish};
use crate::process::CommandRunner;
use crate::text::{one_line, sanitized};
use crate::worker::Worker;

/// Furnishes the worktree, runs `runs.setup` and then `last`, and notes what all that left as no step's
/// work. It does nothing for a worktree that is ready, and starts over for one where it failed.
pub fn make_ready(
    source: &CommandRunner,
    inside: &CommandRunner,
    show: &dyn Fn(&str),
    last: impl FnOnce() -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let mut ledger = Ledger::load(inside)?;
    if ledger.ready_at.is_some() {
        return Ok(());
    }
    ledger.begin_preparation(inside)?;
    let furnished = furnish(source, inside, &ledger.submodules_to_leave(inside));
    if let Err(error) = furnished.and_then(|()| set_up(inside, show)).and_then(|()| last()) {
        // The first error is the one to tell. Without this note, the try counts as cut short.
        _ = ledger.mark_failed(&with_own_time(inside));
        return Err(error);
    }
    ledger.mark_ready(&with_own_time(inside))
}

fn set_up(inside: &CommandRunner, show: &dyn Fn(&str)) -> anyhow::Result<()> {
    for command in &inside.settings.setup {
        show(&format!("Setup: {}", one_line(&sanitized(command), 200)));
        let named = || format!("`{command}`, of `runs.setup`,");
        let ended =
            with_own_time(inside).shell(command).with_context(|| format!("{} did not end", named()))?;
        ensure!(ended.status.success(), "{} ended with {}", named(), ended.failure());
    }
    Ok(())
}

enum Message {
    RunChanged,
    WorkEnded,
}

/// Does `work`, whose commands a cancel of the run interrupts. While steps run, the scheduler sees to that.
pub fn unless_cancelled<T>(worker: &Worker, run_id: &str, work: impl FnOnce() -> T) -> T {
    let (sender, messages) = mpsc::channel();
    let change_sender = sender.clone();
    let _watcher = RunWatcher::start(run_id, move || _ = change_sender.send(Message::RunChanged));
    let result = thread::scope(|scope| {
        scope.spawn(move || {
            while let Ok(Message::RunChanged) = messages.recv() {
                let run = Daemon::connect().and_then(|mut daemon| Ok(daemon.get_run(run_id)?));
                if run.is_ok_and(|run| run.status == RunStatus::Cancelled) {
                    worker.children.stop.interrupt_steps();
                }
            }
        });
        let result = work();
        _ = sender.send(Message::WorkEnded);
        result
    });
    worker.children.stop.allow_steps();
    result
}

/// An install or a test suite may each take most of `runs.timeout_seconds`.
pub fn with_own_time<'a>(commands: &CommandRunner<'a>) -> CommandRunner<'a> {
    let mut commands = commands.clone();
    commands.set_timeout(commands.settings.timeout_seconds);
    commands
}
