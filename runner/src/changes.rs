//! Follows the daemon's changes, so that a worker learns of a cancel or an approval without polling.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use orchd_proto::rpc::{Change, DataForget, Method, RunAdvance, RunClaim};

/// The pause before each new try, while no daemon answers.
const RECONNECT_PAUSE: Duration = Duration::from_millis(200);
/// The event by which the daemon says that a subscriber has missed some changes.
const LAGGED: &str = "events.lagged";

/// Stops following when it is dropped.
pub struct RunWatcher {
    is_dropped: Arc<AtomicBool>,
}

impl RunWatcher {
    /// Calls `notify` whenever the run may have been changed by anything but its worker's own steps.
    pub fn start(run_id: &str, notify: impl Fn() + Send + 'static) -> Self {
        let run_id = run_id.to_owned();
        Self::of(move |changed| changed == run_id, notify)
    }

    pub fn of_every_run(notify: impl Fn() + Send + 'static) -> Self {
        Self::of(|_| true, notify)
    }

    fn of(is_watched: impl Fn(&str) -> bool + Send + 'static, notify: impl Fn() + Send + 'static) -> Self {
        let is_dropped = Arc::new(AtomicBool::new(false));
        let watcher = Self { is_dropped: Arc::clone(&is_dropped) };
        thread::spawn(move || follow(&is_watched, &is_dropped, notify));
        watcher
    }
}

impl Drop for RunWatcher {
    fn drop(&mut self) {
        self.is_dropped.store(true, Ordering::Relaxed);
    }
}

fn follow(is_watched: &dyn Fn(&str) -> bool, is_dropped: &AtomicBool, notify: impl Fn()) {
    while !is_dropped.load(Ordering::Relaxed) {
        // Connecting starts a daemon in place of one that has died.
        if let Ok(changes) = orchd_client::connect().and_then(|connection| connection.subscribe()) {
            // The run may have changed while nobody listened.
            notify();
            for change in changes.map_while(Result::ok) {
                if is_dropped.load(Ordering::Relaxed) {
                    return;
                }
                if is_news(&change, is_watched) {
                    notify();
                }
            }
        }
        thread::sleep(RECONNECT_PAUSE);
    }
}

fn is_news(change: &Change, is_watched: &dyn Fn(&str) -> bool) -> bool {
    let event = change.event.as_str();
    // The worker has the answers to its own calls.
    if [RunClaim::NAME, RunAdvance::NAME].contains(&event) {
        return false;
    }
    change.run_id.as_deref().is_some_and(is_watched) || [LAGGED, DataForget::NAME].contains(&event)
}
