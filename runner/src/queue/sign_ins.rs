//! The hosts that runs have found signed out. Every other run would only fail on them in the same way.

use std::collections::{BTreeMap, BTreeSet};

use orchd_client::Error;
use orchd_proto::host::Host;
use orchd_proto::rpc::{NOT_FOUND, Obstacle, Run, RunGet, RunStep, RunSummary, StepStatus};

use crate::daemon::Daemon;

#[derive(Default)]
pub struct MissingSignIns {
    /// By the id of the run that waits for them.
    hosts: BTreeMap<String, BTreeSet<Host>>,
}

impl MissingSignIns {
    pub fn hosts(&self) -> BTreeSet<Host> {
        self.hosts.values().flatten().copied().collect()
    }

    /// Looks at a run that a worker has left, and returns the hosts that were not known to be signed out.
    pub fn note(&mut self, daemon: &mut Daemon, run: &RunSummary) -> anyhow::Result<Vec<Host>> {
        let known = self.hosts();
        if run.need.is_some() {
            self.look_at(daemon, &run.run_id)?;
        }
        Ok(self.hosts().difference(&known).copied().collect())
    }

    /// Lets go of the hosts whose runs a person has resumed, queued again or ended.
    pub fn refresh(&mut self, daemon: &mut Daemon) -> anyhow::Result<()> {
        Vec::from_iter(self.hosts.keys().cloned()).iter().try_for_each(|run_id| self.look_at(daemon, run_id))
    }

    fn look_at(&mut self, daemon: &mut Daemon, run_id: &str) -> anyhow::Result<()> {
        self.hosts.remove(run_id);
        let run = match daemon.call(&RunGet { run_id: run_id.to_owned() }) {
            Err(Error::Rpc { code: NOT_FOUND, .. }) => return Ok(()),
            answer => answer?,
        };
        let hosts: BTreeSet<_> = run.steps.iter().filter_map(|step| signed_out_host(&run, step)).collect();
        if !hosts.is_empty() && !run.status.has_ended() {
            self.hosts.insert(run_id.to_owned(), hosts);
        }
        Ok(())
    }
}

/// While a person's own worker tries the step again, it is not yet known whether they have signed in.
fn signed_out_host(run: &Run, step: &RunStep) -> Option<Host> {
    let is_tried_by_hand =
        run.driver.is_some() && matches!(step.status, StepStatus::Ready | StepStatus::Running);
    if step.status != StepStatus::Blocked && !is_tried_by_hand {
        return None;
    }
    let last = &step.attempts.iter().rfind(|attempt| attempt.ended_at.is_some())?.outcome;
    last.host.as_ref().filter(|_| last.obstacle == Some(Obstacle::SignIn))?.parse().ok()
}
