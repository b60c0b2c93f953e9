//! The daemon, and what it reads and stores.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use orchd_client::switch::{self, Off};
use orchd_client::{Connection, failures, spool};
use orchd_hosts::claude::paths;
use orchd_proto::VERSION;
use orchd_proto::home::Home;
use orchd_proto::rpc::{AgentList, ConfigGet, DaemonCheck, DaemonStatus, Method, PipelineList, Problem};
use orchd_proto::settings::BriefMode;

use super::report::{Level, Report, counted};
use crate::setup::service::{NATIVE, Service};

const HUNG_AFTER: Duration = Duration::from_secs(10);
const RECENT: Duration = Duration::from_secs(24 * 60 * 60);

/// Whether orchd is switched on.
pub fn check_switch(report: &mut Report, home: &Home) -> bool {
    match switch::off(home) {
        None => return true,
        Some(Off::ByVariable) => report.fail("switch", "ORCHD_DISABLE is set", "unset ORCHD_DISABLE"),
        Some(Off::UntilSwitchedOn) => report.fail("switch", "orchd is switched off", "orchd on"),
        Some(Off::Until(end)) => {
            let end = Timestamp::try_from(end).unwrap_or(Timestamp::MAX);
            report.fail("switch", format!("orchd is switched off until {end:.0}"), "orchd on");
        }
    }
    false
}

pub fn connect(report: &mut Report, home: &Home, may_start: bool) -> Option<Connection> {
    let reach = || {
        // A daemon that hangs is found out here, sooner than `open` would give up on it.
        if let Some(mut running) = Connection::existing(home)? {
            running.set_timeout(Some(HUNG_AFTER));
            running.call(&DaemonStatus {})?;
        } else if !may_start {
            return Ok(None);
        }
        let mut connection = Connection::open(home)?;
        Ok::<_, orchd_client::Error>(Some((connection.call(&DaemonStatus {})?, connection)))
    };
    let fix = format!(
        "run `orchd stop`, then `orchd serve` to see its error; the log is in {}",
        home.logs().display()
    );
    let (status, connection) =
        reach().map_err(|error| report.fail("daemon", error.to_string(), fix)).ok()??;
    report.ok(
        "daemon",
        format!("version {}, pid {}, on {}", status.version, status.pid, status.socket.display()),
    );
    if status.version != VERSION {
        let message = format!("this orchd is {VERSION}, but the daemon is {}", status.version);
        report.warn("version", message, "keep one installation, then run `orchd init` and `orchd stop`");
    }
    let real = |dir: &Path| dir.canonicalize().unwrap_or_else(|_| dir.to_owned());
    if let Some((theirs, ours)) = status.host_dir.zip(paths::user_dir())
        && real(&theirs) != real(&ours)
    {
        let (theirs, ours) = (theirs.display(), ours.display());
        let message = format!("the daemon reads your agents from {theirs}, but this shell uses {ours}");
        report.fail(
            "profile",
            message,
            "give each CLAUDE_CONFIG_DIR its own ORCHD_HOME, or run `orchd stop`",
        );
    }
    Some(connection)
}

/// Checks the database and the user's files. Returns whether orchestration is enabled in `cwd`.
pub fn check_contents(report: &mut Report, daemon: &mut Connection, cwd: &Path) -> bool {
    daemon.set_timeout(None);
    if let Some(health) = ask(report, "database", daemon, &DaemonCheck {}) {
        if health.faults.is_empty() {
            let (megabytes, events) =
                (health.database_bytes as f64 / 1e6, counted(health.events as usize, "event"));
            report.ok(
                "database",
                format!("sound; schema {}, {events}, {megabytes:.1} MB", health.schema_version),
            );
        } else {
            let fix = "run `orchd stop`, then move orchd.db* aside or put a backup in its place";
            report.fail("database", health.faults.join("\n"), fix);
        }
    }
    daemon.set_timeout(Some(HUNG_AFTER * 6));
    if let Some(found) = ask(report, "agents", daemon, &AgentList { cwd: cwd.into() }) {
        let summary = counted(found.agents.len(), "agent");
        list_problems(report, "agents", Level::Warning, &found.problems, &summary, "orchd agents");
    }
    if let Some(found) = ask(report, "pipelines", daemon, &PipelineList { cwd: cwd.into() }) {
        let summary = counted(found.pipelines.len(), "pipeline");
        list_problems(report, "pipelines", Level::Warning, &found.problems, &summary, "orchd pipelines");
    }
    let Some(config) = ask(report, "settings", daemon, &ConfigGet { cwd: cwd.into() }) else { return false };
    let summary = format!("valid for {}", config.project.display());
    list_problems(report, "settings", Level::Failure, &config.problems, &summary, "orchd config check");
    let origin = |key: &str| config.origins.get(key).map_or("config.toml", String::as_str);
    let unbriefed = match config.settings.briefs.mode {
        BriefMode::Off => Some("briefs.mode is off, so spawns are neither briefed nor counted"),
        BriefMode::Observe => Some("briefs.mode is observe, so spawns are counted but not briefed"),
        BriefMode::Repair | BriefMode::Block => None,
    };
    if let Some(message) = unbriefed {
        report.warn(
            "settings",
            message,
            format!("set briefs.mode to \"repair\" in {}", origin("briefs.mode")),
        );
    }
    if !config.settings.orchestration.enabled {
        let file = origin("orchestration.enabled");
        report.warn(
            "settings",
            "orchestration is disabled here",
            format!("set orchestration.enabled in {file}"),
        );
    }
    config.settings.orchestration.enabled
}

fn ask<M: Method>(
    report: &mut Report,
    check: &'static str,
    daemon: &mut Connection,
    params: &M,
) -> Option<M::Output> {
    let fix = "run `orchd stop`, then `orchd doctor` again";
    daemon.call(params).map_err(|error| report.fail(check, error.to_string(), fix)).ok()
}

fn list_problems(
    report: &mut Report,
    check: &'static str,
    level: Level,
    problems: &[Problem],
    summary: &str,
    verb: &str,
) {
    const SHOWN: usize = 5;
    if problems.is_empty() {
        return report.ok(check, summary);
    }
    let mut lines: Vec<_> = problems.iter().take(SHOWN).map(Problem::to_string).collect();
    if problems.len() > SHOWN {
        lines.push(format!("and {} more", problems.len() - SHOWN));
    }
    report.add(
        level,
        check,
        lines.join("\n"),
        format!("mend or remove each file; `{verb}` checks them again"),
    );
}

/// A daemon empties the spool before it answers, so what is left there is stuck.
pub fn check_spool(report: &mut Report, home: &Home) {
    match spool::count(home) {
        0 => report.ok("spool", "empty"),
        waiting => {
            let message =
                format!("{} not yet delivered, in {}", counted(waiting, "event"), home.spool().display());
            report.warn("spool", message, "get the daemon running, which replays them");
        }
    }
    let entries = std::fs::read_dir(home.dir()).into_iter().flatten().flatten();
    for aside in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with("corrupt-")) {
        let message = format!("a damaged database was set aside in {}", aside.path().display());
        report.warn("database", message, "delete that folder once you need nothing from it");
    }
}

pub fn check_failures(report: &mut Report, home: &Home) {
    let mut recent = failures::recent(home);
    recent.retain(|failure| failure.time().elapsed().unwrap_or_default() < RECENT);
    if recent.is_empty() {
        return report.ok("failures", "no hook failed in the last day");
    }
    let lost = recent.iter().filter(|failure| !failure.spooled).count();
    let mut reasons = BTreeMap::<_, usize>::new();
    recent.iter().for_each(|failure| *reasons.entry(&failure.reason).or_default() += 1);
    let mut reasons: Vec<_> = reasons.into_iter().collect();
    reasons.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    let reasons: String =
        reasons.iter().take(3).map(|(reason, count)| format!("\n{count} x {reason}")).collect();
    let (failed, lost) = (counted(recent.len(), "hook"), counted(lost, "event"));
    let fix = format!(
        "if this goes on, read the log in {}; ORCHD_DEADLINE_MS gives hooks more time",
        home.logs().display()
    );
    report.warn("failures", format!("{failed} failed in the last day, with {lost} lost:{reasons}"), fix);
}

pub fn check_service(report: &mut Report) {
    let Some(service) = Service::new(NATIVE).ok().filter(Service::is_installed) else { return };
    let fix = "orchd service install";
    if !service.is_current() {
        report.warn("service", "its files do not match this binary and environment", fix);
    } else if !service.is_active() {
        report.warn("service", "installed, but not active", fix);
    } else {
        report.ok("service", "active");
    }
}
