//! Sends an event through a registered hook command, as the host would.

use std::io::{Seek, Write};
use std::path::Path;

use anyhow::{Context, bail, ensure};
use orchd_client::{Connection, Error};
use orchd_hosts::claude::stand_in::StandIn;
use orchd_hosts::claude::{settings, variables};
use orchd_proto::envelope::{RUN_VARIABLE, STEP_VARIABLE};
use orchd_proto::rpc::{DataForget, NOT_FOUND, Scope, SessionGet};
use serde_json::Value;

use super::report::Report;
use super::sources::Source;

pub fn check(report: &mut Report, daemon: &mut Connection, cwd: &Path, source: &Source, handler: &Value) {
    match probe(daemon, cwd, handler) {
        Ok(()) => report.ok("probe", format!("an event went from the {} to the database", source.label())),
        Err(error) => {
            let fix = if settings::runs_in_shell(handler) {
                "put the folder that holds orchd and orch-hook on the PATH".to_owned()
            } else {
                format!("install orchd again, then run `{}`", source.refresh())
            };
            report.fail("probe", format!("the hook in the {}: {error:#}", source.label()), fix);
        }
    }
}

fn probe(daemon: &mut Connection, cwd: &Path, handler: &Value) -> anyhow::Result<()> {
    let session_id = format!("orchd-doctor-{:016x}", fastrand::u64(..));
    // The end of a session is answered with nothing, and uses up no notice that is shown once.
    StandIn::new(&session_id, cwd, Box::new(|payload| run_handler(handler, payload))).end_session()?;

    match daemon.call(&SessionGet { session_id: session_id.clone() }) {
        Err(Error::Rpc { code: NOT_FOUND, .. }) => bail!("its event did not reach the daemon"),
        found => found?,
    };
    daemon.call(&DataForget { scope: Scope { session_id: Some(session_id), cwd: None } })?;
    Ok(())
}

/// The probe has no use for the hook's output, so this returns null.
fn run_handler(handler: &Value, payload: &Value) -> anyhow::Result<Value> {
    let mut input = tempfile::tempfile()?;
    write!(input, "{payload}")?;
    input.rewind()?;

    let mut command = settings::process_for(handler);
    // The doctor may be run from a conversation, to which the probe does not belong.
    for variable in [variables::PID, variables::PROJECT_DIR, RUN_VARIABLE, STEP_VARIABLE] {
        command.env_remove(variable);
    }
    let output = command.stdin(input).output().context("it cannot be run")?;
    ensure!(output.status.success(), "{}: {}", output.status, String::from_utf8_lossy(&output.stderr));
    Ok(Value::Null)
}
