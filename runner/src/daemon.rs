//! Calls that outlast a restart of the daemon.

pub mod unreported;

use std::io::ErrorKind;
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Context;
use orchd_client::{Connection, Error};
use orchd_proto::rpc::{CONFLICT, ConfigGet, Method, Run, RunGet, RunList, RunStart, RunUpdate};
use orchd_proto::settings::Runs;
use serde_json::{Map, Value};

/// JSON-RPC's internal error, which the daemon gives while it cannot use its database.
const CANNOT_STORE: i32 = -32603;
/// How long a call waits for a daemon that does not answer, or cannot store.
const PATIENCE: Duration = Duration::from_secs(30);
/// A try that took longer may have been suspended. `AwakeInstant` would know, but its thread would keep
/// an idle `orchd work` waking.
const LONGEST_COUNTED_TRY: Duration = Duration::from_secs(5);
const RETRY_PAUSE: Duration = Duration::from_millis(200);

pub struct Daemon {
    connection: Option<Connection>,
}

impl Daemon {
    pub fn connect() -> anyhow::Result<Self> {
        Ok(Self { connection: Some(orchd_client::connect()?) })
    }

    /// Repeats the call until the daemon answers, so the method must be idempotent.
    pub fn call<M: Method>(&mut self, params: &M) -> Result<M::Output, Error> {
        let mut waited = Duration::ZERO;
        loop {
            let began = Instant::now();
            match self.call_once(params) {
                Err(error) if may_pass(&error) && waited < PATIENCE => sleep(RETRY_PAUSE),
                answer => return answer,
            }
            waited += began.elapsed().min(LONGEST_COUNTED_TRY);
        }
    }

    fn call_once<M: Method>(&mut self, params: &M) -> Result<M::Output, Error> {
        let mut connection = self.connection.take().map_or_else(orchd_client::connect, Ok)?;
        let answer = connection.call(params);
        if !answer.as_ref().is_err_and(is_unanswered) {
            self.connection = Some(connection);
        }
        answer
    }

    /// Starts a run, and only one even if the first answer is lost.
    pub fn start(&mut self, params: &RunStart) -> Result<Run, Error> {
        let asked_at = jiff::Timestamp::now() - jiff::SignedDuration::from_secs(1);
        match self.call_once(params) {
            Err(error) if is_unanswered(&error) => {
                let runs = self.call(&RunList { cwd: Some(params.cwd.clone()), ..RunList::default() })?.runs;
                let ours = |run: &Run| run.driver == params.driver && run.started_at >= asked_at;
                runs.into_iter().find(ours).map_or_else(|| self.call_once(params), Ok)
            }
            answer => answer,
        }
    }

    pub fn get_run(&mut self, run_id: &str) -> Result<Run, Error> {
        self.call(&RunGet { run_id: run_id.to_owned() })
    }

    pub fn set_vars(&mut self, run_id: &str, vars: Map<String, Value>) -> Result<Run, Error> {
        self.call(&RunUpdate { run_id: run_id.to_owned(), vars })
    }

    /// The settings for runs. A broken file is refused: it may hold the checks or the permissions.
    pub fn settings(&mut self, cwd: &Path) -> anyhow::Result<Runs> {
        let config = self.call(&ConfigGet { cwd: cwd.to_owned() }).context("cannot read the settings")?;
        if let Some(problem) = config.problems.first() {
            anyhow::bail!("fix the settings before a headless run: {problem}");
        }
        Ok(config.settings.runs)
    }
}

fn is_unanswered(error: &Error) -> bool {
    let was_not_sent = matches!(error, Error::Io { cause, .. } if cause.kind() == ErrorKind::InvalidInput);
    !was_not_sent && !matches!(error, Error::Rpc { .. })
}

fn may_pass(error: &Error) -> bool {
    is_unanswered(error) || matches!(error, Error::Rpc { code: CANNOT_STORE, .. })
}

pub fn is_conflict(error: &Error) -> bool {
    matches!(error, Error::Rpc { code: CONFLICT, .. })
}
