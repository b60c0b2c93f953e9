//! How a worker tells of its progress. The runner itself prints nothing.

use std::path::PathBuf;
use std::time::Duration;

use orchd_proto::host::Host;
use orchd_proto::rpc::{Outcome, Run, RunStep};

pub trait Reporter: Sync {
    /// The worker has taken the run over, and is about to prepare it.
    fn run_started(&self, run: &Run, terms: &Terms);

    /// Another worker drives the run, and this process only tells of its steps.
    fn run_followed(&self, _run: &Run) {}

    /// The daemon has changed a step, as it does for a round, a list or a false `when`.
    fn step_changed(&self, _step: &RunStep) {}

    /// Something that a person should know and that is no step's, such as how a worktree is prepared.
    fn notice(&self, _text: &str) {}

    fn step_started(&self, step_id: &str, attempt: u32);

    /// What a running step does now, in one safe line.
    fn step_activity(&self, step_id: &str, activity: &str);

    fn step_ended(&self, step_id: &str, outcome: &Outcome, took: Duration);

    /// The worker sleeps through a usage limit.
    fn asleep(&self, _until: jiff::Timestamp) {}

    /// Asked before each step that uses a model. `orchd work` holds a host's steps back this way.
    fn allowance(&self, _host: Host) -> Allowance {
        Allowance::Unlimited
    }
}

/// What a step that uses a model may spend, apart from its run's own budget.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Allowance {
    Unlimited,
    Dollars(f64),
    /// It must not start.
    Nothing,
    /// It must not start on this host, but may on its fallback.
    AtLimit,
}

/// The host on which a step may start, given its hosts in order. Only a usage limit leads to the next.
pub fn first_allowed(hosts: &[Host], mut allowance: impl FnMut(Host) -> Allowance) -> Option<Host> {
    for &host in hosts {
        match allowance(host) {
            Allowance::Unlimited | Allowance::Dollars(_) => return Some(host),
            Allowance::Nothing => return None,
            Allowance::AtLimit => {}
        }
    }
    None
}

/// What a run works on, and with which models and permissions, for a person to check.
pub struct Terms {
    /// None if no step uses a model.
    pub agents: Option<AgentTerms>,
    /// The file that answers in place of a model.
    pub stub: Option<PathBuf>,
    /// What built-in steps work on, such as an issue and its branch.
    pub subject: Option<String>,
}

pub struct AgentTerms {
    /// The host of the steps that name none, and the one that they fall back to.
    pub host: Host,
    pub fallback_host: Option<Host>,
    /// None leaves the choice to each agent's file, and then to the host.
    pub model: Option<String>,
    pub permission_mode: String,
    /// The permission rules of every step.
    pub rules: Vec<String>,
    pub steps: Vec<StepTerms>,
}

/// How one step differs from the others.
pub struct StepTerms {
    pub id: String,
    pub host: Host,
    pub model: Option<String>,
    pub rules: Vec<String>,
}
