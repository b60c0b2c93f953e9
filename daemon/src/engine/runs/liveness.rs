//! Finds the workers that were killed, and so could not say that they have gone.

use std::fs::{self, File};
use std::io::ErrorKind;

use orchd_proto::home::Home;

use super::state;
use crate::engine::executor::Engine;
use crate::engine::process::is_alive;
use crate::error::Result;
use crate::policy::ids::RunId;
use crate::policy::run::Run;
use crate::policy::run::driver::Worker;

/// The runs whose worker was found gone.
#[derive(Default)]
pub struct Deserted(Vec<(RunId, Worker)>);

impl Deserted {
    /// Makes a loaded run show it, and says whether that changed the run.
    pub fn apply_to(&self, run: &mut Run) -> bool {
        let is_deserted = self.0.iter().any(|(id, worker)| *id == run.id && run.worker() == Some(*worker));
        if is_deserted {
            run.lose_worker();
        }
        is_deserted
    }
}

/// The kernel drops a lock when its holder dies, in any pid namespace and whoever gets its pid next.
fn worker_lives(home: &Home, worker: Worker) -> bool {
    let Some(token) = worker.lock else { return is_alive(worker.pid) };
    let path = home.worker_lock(token);
    match File::open(&path) {
        Ok(file) if file.try_lock_shared().is_ok() => {
            _ = fs::remove_file(path);
            false
        }
        Ok(_) => true,
        // When it cannot be told, the run is not taken from its worker.
        Err(error) => error.kind() != ErrorKind::NotFound,
    }
}

impl Engine {
    /// Whatever shows or steers a run calls this first. A query is still answered while nothing can be
    /// written, so it applies the result to what it loads.
    pub(in crate::engine) fn notice_departed_workers(&self) -> Result<Deserted> {
        let mut workers = self.database.read(|tx| tx.run_workers())?;
        workers.retain(|(_, worker)| !worker_lives(self.database.home(), *worker));
        let deserted = Deserted(workers);
        for (run_id, _) in &deserted.0 {
            let stored = self.commit("run.release", |transaction| {
                let mut run = state::load(transaction.tx, run_id)?;
                if deserted.apply_to(&mut run) { state::save(transaction, &mut run) } else { Ok(()) }
            });
            if let Err(error) = stored {
                tracing::warn!("cannot store that the worker of {run_id} is gone: {error}");
            }
        }
        Ok(deserted)
    }
}
