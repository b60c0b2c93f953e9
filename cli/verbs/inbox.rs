use std::process::ExitCode;

use anyhow::Result;
use orchd_proto::rpc::{InboxDismiss, InboxList};

use crate::output::Format;
use crate::views::listing::Limit;
use crate::views::runs;
use crate::views::scope::project;
use crate::views::words::paragraphs;

#[derive(clap::Args)]
pub struct Args {
    /// Cover only this project
    #[arg(long)]
    here: bool,
    /// Cover all projects, which is the default here
    #[arg(long, hide = true, conflicts_with = "here")]
    all: bool,
    /// Keep a run out of the inbox until it changes
    #[arg(long, value_name = "RUN", conflicts_with = "here")]
    dismiss: Option<String>,
    #[command(flatten)]
    limit: Limit,
    #[command(flatten)]
    format: Format,
}

pub fn run(Args { here, all, dismiss, limit, format }: Args) -> Result<ExitCode> {
    let mut daemon = orchd_client::connect()?;
    if let Some(run_id) = dismiss {
        return format.print(&daemon.call(&InboxDismiss { run_id })?, |run| {
            format!("Dismissed {}. `orchd runs` still lists it, as {}.", run.run_id, run.status)
        });
    }
    let inbox = daemon.call(&InboxList { cwd: project(all || !here)?, page: limit.page() })?;
    format.print(&inbox, |inbox| paragraphs([runs::inbox(inbox), limit.rest(inbox.total)]))
}
