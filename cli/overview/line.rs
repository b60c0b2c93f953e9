//! The one line that Claude Code shows under its prompt.

use std::path::PathBuf;

use orchd_client::Connection;
use orchd_proto::home::Home;
use orchd_proto::rpc::{Activity, ActivityGet, ConfigGet, LoopStatus, Run, RunGet, RunStatus, Scope};

use super::paint::{BUSY, DIM, Line, PLAIN, WARN, sign};
use super::snapshot::off_notice;
use crate::views::scope::found;
use crate::views::steps::{position, tally};
use crate::views::words::{count, percent};

/// The line for a session. It never starts the daemon.
pub fn status_line(session_id: Option<String>, cwd: PathBuf) -> anyhow::Result<Line> {
    let home = Home::from_env()?;
    if off_notice(&home).is_some() {
        return Ok(joined([Line::of(WARN, "off")]));
    }
    let Some(mut daemon) = Connection::existing(&home)? else {
        return Ok(joined([Line::of(DIM, "not running")]));
    };
    if !daemon.call(&ConfigGet { cwd })?.settings.orchestration.enabled {
        return Ok(joined([Line::of(WARN, "disabled here")]));
    }
    let of_session = |id| ActivityGet { scope: Scope { session_id: Some(id), cwd: None }, since: None };
    let activity = session_id.map(|id| found(daemon.call(&of_session(id)))).transpose()?;
    let Some(activity) = activity.flatten() else {
        return Ok(joined([Line::of(DIM, "no events")]));
    };
    let run_id = activity.session.as_ref().and_then(|session| session.run_id.clone());
    let run = run_id.map(|run_id| daemon.call(&RunGet { run_id })).transpose()?;
    let run = run.filter(|run| !run.status.has_ended());
    // The most pressing part comes first, because a narrow terminal loses the end.
    let parts =
        [Some(agents(&activity)), run.as_ref().map(progress), rounds(&activity), compliance(&activity)];
    Ok(joined(parts.into_iter().flatten()))
}

pub fn no_answer() -> Line {
    joined([Line::of(WARN, "no answer; try `orchd doctor`")])
}

fn joined(parts: impl IntoIterator<Item = Line>) -> Line {
    parts.into_iter().fold(Line::of(DIM, "orchd"), |line, part| line.and(DIM, " · ").then(part))
}

fn agents(activity: &Activity) -> Line {
    let open: Vec<_> = activity.executions.iter().filter(|one| one.status.is_open()).collect();
    match open[..] {
        [] => Line::of(DIM, "idle"),
        [only] => Line::of(BUSY, format!("● {}", only.agent)).cut(30),
        _ => Line::of(BUSY, format!("● {}", count(open.len(), "agent"))),
    }
}

fn progress(run: &Run) -> Line {
    let (done, all) = tally(run, None);
    let line = Line::of(PLAIN, format!("{} {done}/{all}{}", run.pipeline, position(run)));
    if run.status == RunStatus::Running {
        line
    } else {
        line.and(sign(run.status).1, format!(" {}", run.status))
    }
}

fn rounds(activity: &Activity) -> Option<Line> {
    let state = activity.own_loop.as_ref()?;
    match state.status {
        LoopStatus::Running => Some(Line::of(PLAIN, format!("loop {}/{}", state.round, state.max_rounds))),
        LoopStatus::Done | LoopStatus::Cancelled => None,
        status => Some(Line::of(WARN, format!("loop {status}"))),
    }
}

fn compliance(activity: &Activity) -> Option<Line> {
    let counters = &activity.compliance;
    let style = if counters.non_compliant_calls > 0 { WARN } else { DIM };
    (counters.total_task_calls > 0)
        .then(|| Line::of(style, format!("{} briefed", percent(counters.compliance_rate))))
}
