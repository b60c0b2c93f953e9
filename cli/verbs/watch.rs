use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use jiff::tz::TimeZone;
use orchd_client::Connection;
use orchd_proto::home::Home;
use orchd_proto::rpc::{Change, ConfigGet, RunSummaryGet, Scope};

use crate::output::{Format, Unwritten, printable};
use crate::overview::feed::{News, follow};
use crate::overview::paint::{BUSY, DIM, Line, PLAIN};
use crate::overview::snapshot::off_notice;
use crate::views::scope::{Reach, found};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    reach: Reach,
    /// Cover one run
    #[arg(long, value_name = "ID", conflicts_with_all = ["all", "session"])]
    run: Option<String>,
    #[command(flatten)]
    format: Format,
}

pub fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    let home = Home::from_env()?;
    let mut daemon = Connection::open(&home)?;
    if let Some(run_id) = args.run.clone()
        && let Some(run) = found(daemon.call(&RunSummaryGet { run_id }))?
    {
        args.run = Some(run.run_id);
    }
    let Scope { session_id, cwd } = args.reach.scope(&mut daemon)?;
    let config = cwd.filter(|_| args.run.is_none()).map(|cwd| daemon.call(&ConfigGet { cwd })).transpose()?;
    let project = config.map(|config| config.project);
    drop(daemon);
    let subject = match (&project, &session_id, &args.run) {
        (Some(project), ..) => printable(&project.to_string_lossy()),
        (_, Some(id), _) | (_, _, Some(id)) => printable(id),
        _ => "every project".to_owned(),
    };
    if let Some(notice) = off_notice(&home) {
        eprintln!("{notice}");
    }
    let is_wanted = |change: &Change| {
        (project.is_none() || change.project == project)
            && (session_id.is_none() || change.session_id == session_id)
            && (args.run.is_none() || change.run_id == args.run)
    };
    let covers_all = project.is_none() && session_id.is_none() && args.run.is_none();
    let never = follow(&home, |news| {
        match news {
            News::Connected => eprintln!("Watching {subject}. Ctrl-C stops."),
            News::Lost => eprintln!("The daemon has gone. Waiting for it to come back."),
            News::Change(change) if !is_wanted(&change) => {}
            News::Change(change) if args.format.json => {
                writeln!(io::stdout(), "{}", serde_json::to_string(&change)?).map_err(Unwritten)?;
            }
            News::Change(change) => row(&change, covers_all).print()?,
        }
        Ok(())
    })?;
    match never {}
}

fn row(change: &Change, names_project: bool) -> Line {
    let time = change.time.to_zoned(TimeZone::system()).strftime("%T").to_string();
    let source = change.session_id.as_deref().or(change.run_id.as_deref()).unwrap_or_default();
    let mut line = Line::of(DIM, format!("{time}  {source:8.8}  "));
    if names_project {
        let project = change.project.as_deref().and_then(Path::file_name).unwrap_or_default();
        line = line.and(PLAIN, format!("{:14.14}  ", project.to_string_lossy()));
    }
    line.and(BUSY, format!("{:19}  ", change.event)).and(PLAIN, &change.summary)
}
