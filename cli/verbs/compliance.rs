use std::process::ExitCode;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use jiff::civil::Time;
use orchd_proto::rpc::ComplianceGet;

use crate::output::Format;
use crate::views::compliance::report;
use crate::views::period::moment;
use crate::views::scope::Reach;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    reach: Reach,
    /// From a UTC day (2026-03-01), an instant (2026-03-01T09:00Z) or a time ago (7d)
    #[arg(long, value_name = "WHEN", value_parser = |text: &str| moment(text, Time::MIN))]
    since: Option<Timestamp>,
    /// Up to the end of a UTC day, an instant or a time ago
    #[arg(long, value_name = "WHEN", value_parser = |text: &str| moment(text, Time::MAX))]
    until: Option<Timestamp>,
    #[command(flatten)]
    format: Format,
}

pub fn run(Args { reach, since, until, format }: Args) -> Result<ExitCode> {
    ensure!(since.zip(until).is_none_or(|(since, until)| since <= until), "--since is later than --until");
    let mut daemon = orchd_client::connect()?;
    let scope = reach.scope(&mut daemon)?;
    format.print(&daemon.call(&ComplianceGet { scope, since, until })?, |counted| {
        if counted.overall.counters.total_task_calls > 0 {
            report(counted)
        } else if since.or(until).is_some() {
            reach.none("spawns in that period")
        } else {
            reach.none("spawns") + "\nAfter `orchd init`, each subagent that Claude Code starts is counted."
        }
    })
}
