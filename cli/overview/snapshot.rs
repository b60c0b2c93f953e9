//! What `orchd status` knows, which is also what it prints as JSON.

use std::time::SystemTime;

use jiff::{SignedDuration, Timestamp};
use orchd_client::Connection;
use orchd_client::switch::{self, Off};
use orchd_proto::home::Home;
use orchd_proto::rpc::{
    ActivityGet, Config, ConfigGet, Counters, DaemonStatus, Execution, Inbox, InboxList, Loop, LoopList,
    LoopStatus, Page, Problem, Run, RunList, Scope, Session, SessionList, Status,
};
use serde::Serialize;

use super::inbox;
use crate::views::scope::Reach;
use crate::views::words::duration;

/// The compliance of a project is counted over this many days.
pub const DAYS: i64 = 7;

#[derive(Serialize)]
pub struct Snapshot {
    /// Both parts are absent when orchd is off and no daemon runs.
    #[serde(flatten)]
    pub daemon: Option<Status>,
    /// Why the hooks do nothing, and how to change that.
    pub off: Option<String>,
    #[serde(flatten)]
    pub activity: Option<Activity>,
}

#[derive(Serialize)]
pub struct Activity {
    #[serde(flatten)]
    pub scope: Scope,
    /// The first few runs that need a person. It is empty for one session.
    pub inbox: Inbox,
    /// The last active session, and any other with an agent at work.
    pub sessions: Vec<Session>,
    /// The agents at work and the last few that ended, oldest first.
    pub executions: Vec<Execution>,
    /// Those that have not ended.
    pub runs: Vec<Run>,
    pub loops: Vec<Loop>,
    pub compliance: Counters,
    pub target: f64,
    /// Faults in the settings.
    pub problems: Vec<Problem>,
}

impl Snapshot {
    pub fn take(home: &Home, reach: &Reach) -> anyhow::Result<Self> {
        let off = off_notice(home);
        let connection =
            if off.is_some() { Connection::existing(home)? } else { Some(Connection::open(home)?) };
        let Some(mut connection) = connection else {
            return Ok(Self { daemon: None, off, activity: None });
        };
        let scope = reach.scope(&mut connection)?;
        let daemon = Some(connection.call(&DaemonStatus {})?);
        let config = scope.cwd.clone().map(|cwd| connection.call(&ConfigGet { cwd })).transpose()?;
        let off = off.or_else(|| config.as_ref().and_then(disabled_notice));
        Ok(Self { daemon, off, activity: Some(Activity::load(&mut connection, scope, config)?) })
    }
}

impl Activity {
    fn load(daemon: &mut Connection, scope: Scope, config: Option<Config>) -> anyhow::Result<Self> {
        let page = |limit| Page { limit: Some(limit), offset: None };
        let cwd = scope.cwd.clone();
        let since = match scope.session_id {
            Some(_) => None,
            None => Some(Timestamp::now() - SignedDuration::from_hours(24 * DAYS)),
        };
        let activity = daemon.call(&ActivityGet { scope: scope.clone(), since })?;
        let executions = activity.executions;
        let latest = activity.session.as_ref().map(|session| session.session_id.clone());
        let is_latest = |session_id: &String| latest.as_ref() == Some(session_id);
        let mut sessions = match scope.session_id {
            Some(_) => activity.session.into_iter().collect(),
            None => {
                daemon
                    .call(&SessionList { cwd: cwd.clone(), page: page(100), ..SessionList::default() })?
                    .sessions
            }
        };
        sessions.retain(|Session { session_id, .. }| {
            is_latest(session_id) || executions.iter().any(|one| one.session_id == *session_id)
        });

        let mut runs = daemon.call(&RunList { cwd: cwd.clone(), page: page(100) })?.runs;
        let is_driven =
            |run: &Run| sessions.iter().any(|session| session.run_id.as_ref() == Some(&run.run_id));
        runs.retain(|run| !run.status.has_ended() && (scope.session_id.is_none() || is_driven(run)));
        let inbox = match scope.session_id {
            Some(_) => Inbox::default(),
            None => daemon.call(&InboxList { cwd: cwd.clone(), page: page(inbox::LISTED) })?,
        };
        let mut loops = daemon.call(&LoopList { scope: scope.clone() })?.loops;
        loops.retain(|one| one.status == LoopStatus::Running || is_latest(&one.session_id));

        let (cwd, problems) = config.map(|config| (config.project, config.problems)).unzip();
        Ok(Self {
            scope: Scope { cwd, ..scope },
            inbox,
            sessions,
            executions,
            runs,
            loops,
            compliance: activity.compliance,
            target: activity.target,
            problems: problems.unwrap_or_default(),
        })
    }
}

fn disabled_notice(config: &Config) -> Option<String> {
    let file =
        config.origins.get("orchestration.enabled").filter(|_| !config.settings.orchestration.enabled)?;
    Some(format!("orchd is disabled here by `orchestration.enabled` in {file}."))
}

pub fn off_notice(home: &Home) -> Option<String> {
    Some(match switch::off(home)? {
        Off::ByVariable => {
            "orchd is off here, because ORCHD_DISABLE is set. Unset it to switch orchd on.".into()
        }
        Off::UntilSwitchedOn => "orchd is off. `orchd on` switches it on.".into(),
        Off::Until(end) => {
            let left = duration(end.duration_since(SystemTime::now()).unwrap_or_default().as_millis() as u64);
            format!("orchd is off for another {left}. `orchd on` switches it on now.")
        }
    })
}
