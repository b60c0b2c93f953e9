//! Finds out why something did not fire, and says how to fix it.

use std::env;

use anyhow::Context;
use orchd_proto::home::Home;
use orchd_proto::host::Host;

mod daemon;
mod host;
mod probe;
mod registrations;
mod report;
mod sources;

use report::Report;
pub use report::{Level, render};

pub fn examine() -> anyhow::Result<Report> {
    let home = Home::from_env()?;
    let cwd = env::current_dir().context("cannot find the current folder")?;
    let mut report = Report::default();

    let is_on = daemon::check_switch(&mut report, &home);
    let mut connection = daemon::connect(&mut report, &home, is_on);
    let is_enabled =
        connection.as_mut().is_some_and(|daemon| daemon::check_contents(&mut report, daemon, &cwd));
    daemon::check_spool(&mut report, &home);
    daemon::check_failures(&mut report, &home);
    daemon::check_service(&mut report);

    let sources = sources::load(&mut report)?;
    let mut hosts = match &mut connection {
        Some(daemon) => host::in_use(daemon, &cwd),
        None => [Host::default()].into(),
    };
    host::check_version(&mut report, hosts.remove(&Host::OF_CONVERSATIONS));
    for other in hosts {
        host::check_headless_host(&mut report, other);
    }
    host::check_settings(&mut report, &sources);
    host::check_variables(&mut report, &sources, &home);
    let working = registrations::check(&mut report, &sources, &home);
    // A probe that is sure to fail would only be spooled, and hide the cause.
    if is_on
        && is_enabled
        && let Some(daemon) = &mut connection
    {
        for (source, handler) in working {
            probe::check(&mut report, daemon, &cwd, source, &handler);
        }
    }
    Ok(report)
}
