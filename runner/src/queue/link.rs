//! The side of a worker that `orchd work` has started.
//!
//! It asks for its allowance with a line that names the host, on standard output, and reads the answer as a line of
//! JSON. The end of its input stops it, so it never outlives `orchd work`, however that dies.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::thread;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use orchd_proto::host::Host;
use orchd_proto::rpc::{Need, QueueRemove};

use crate::daemon::Daemon;
use crate::drive::Driven;
use crate::notify;
use crate::remedy::CannotGoOn;
use crate::reporter::{Allowance, Reporter};
use crate::resume::{ResumeRequest, resume};

#[derive(Clone)]
pub struct BatchLink {
    answers: Arc<Mutex<Receiver<String>>>,
    is_closed: Arc<AtomicBool>,
}

impl BatchLink {
    pub fn open() -> Self {
        let (sender, answers) = mpsc::channel();
        let link = Self { answers: Arc::new(Mutex::new(answers)), is_closed: Arc::default() };
        let is_closed = Arc::clone(&link.is_closed);
        thread::spawn(move || {
            for line in io::stdin().lines().map_while(Result::ok) {
                _ = sender.send(line);
            }
            is_closed.store(true, Ordering::SeqCst);
            _ = kill(Pid::this(), Signal::SIGTERM);
        });
        link
    }

    fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::SeqCst)
    }

    pub fn allowance(&self, host: Host) -> Allowance {
        self.ask(host).unwrap_or(Allowance::Nothing)
    }

    fn ask(&self, host: Host) -> Option<Allowance> {
        let answers = self.answers.lock().ok()?;
        writeln!(io::stdout(), "{host}").ok()?;
        serde_json::from_str(&answers.recv().ok()?).ok()
    }
}

/// Drives one queued run as far as it goes. If this worker fails, so would the next, so the run is then
/// left to a person.
pub fn drive_queued(run_id: &str, reporter: &dyn Reporter, link: &BatchLink) -> anyhow::Result<Driven> {
    let request = ResumeRequest { run_id: run_id.to_owned(), carry_on: true, ..ResumeRequest::default() };
    let error = match resume(request, reporter) {
        Ok(driven) => return Ok(driven),
        Err(error) => error,
    };
    let mut daemon = Daemon::connect()?;
    let run = daemon.get_run(run_id)?;
    // A person who has taken or cancelled the run meanwhile is no fault of the run's.
    let is_free = run.driver.is_none() && !run.status.has_ended();
    // An error after the run was taken is stored by its release.
    if is_free && run.need != Some(Need::Failure) && !link.is_closed() {
        let reason = match error.downcast_ref::<CannotGoOn>() {
            Some(refusal) => refusal.reason().to_owned(),
            None => format!("{error:#}"),
        };
        set_aside(&mut daemon, run_id, reason)?;
    }
    Err(error)
}

/// Takes a run off the queue and into the inbox.
pub(super) fn set_aside(daemon: &mut Daemon, run_id: &str, reason: String) -> anyhow::Result<()> {
    daemon.call(&QueueRemove { run_id: run_id.to_owned(), reason: Some(reason) })?;
    let run = daemon.get_run(run_id)?;
    notify::send(daemon, &run)
}
