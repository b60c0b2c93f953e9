//! `--wait`: a worker keeps its run, and sleeps through a usage limit.

use std::sync::mpsc;
use std::time::Duration;

use jiff::Timestamp;
use orchd_proto::rpc::{Driver, Run, RunResume, RunStatus, RunSummaryGet};

use crate::changes::RunWatcher;
use crate::daemon::Daemon;
use crate::worker::Worker;

/// How soon a sleeping worker notices Ctrl-C, and a clock that has jumped.
const GLANCE: Duration = Duration::from_millis(250);

/// Returns the run when it has steps to do again, or None if there is no reset to wait for.
pub fn sleep_through_limit(
    worker: &Worker,
    daemon: &mut Daemon,
    run_id: &str,
    driver: Driver,
) -> anyhow::Result<Option<Run>> {
    let summary = RunSummaryGet { run_id: run_id.to_owned() };
    let Some(limit) = daemon.call(&summary)?.limit else { return Ok(None) };
    if limit.resets_at.is_none() || worker.children.stop.is_raised() {
        return Ok(None);
    }
    worker.reporter.asleep(limit.retry_at);

    let (sender, changes) = mpsc::channel();
    let _watcher = RunWatcher::start(run_id, move || _ = sender.send(()));
    while Timestamp::now() < limit.retry_at {
        let has_changed = changes.recv_timeout(GLANCE).is_ok();
        if worker.children.stop.is_raised() {
            return Ok(None);
        }
        // An approval makes other steps ready, and a cancel those that clean up.
        if has_changed && matches!(daemon.call(&summary)?.status, RunStatus::Running | RunStatus::Cancelled) {
            return Ok(Some(daemon.get_run(run_id)?));
        }
    }
    Ok(Some(daemon.call(&RunResume {
        lock: Some(worker.lock.token()),
        carry_on: true,
        ..RunResume::new(run_id.to_owned(), driver)
    })?))
}
