use std::num::NonZeroUsize;
use std::process::ExitCode;

use anyhow::Result;
use orchd_proto::rpc::InboxList;
use orchd_runner::{BatchEnding, BatchLink, LabelRequest, WorkRequest};

use crate::headless::flags::dollars;
use crate::headless::progress::Progress;
use crate::headless::{batch, summary};
use crate::output::Format;

const INTERRUPTED: u8 = 130;

#[derive(clap::Args)]
#[command(
    after_help = "`orchd run PIPELINE INPUT... --queue` fills the queue, and `orchd inbox` lists what \
                        needs you afterwards.\nExit status: 0 however the runs end, 1 for an error of its own, \
                        130 interrupted."
)]
pub struct Args {
    /// Runs to drive at once
    #[arg(long, short, value_name = "N", default_value = "1")]
    jobs: NonZeroUsize,
    /// Stop once all runs together have cost this much; the rest stay queued
    #[arg(long, value_name = "DOLLARS", value_parser = dollars)]
    budget_usd: Option<f64>,
    /// Exit once only a person can move anything
    #[arg(long)]
    until_idle: bool,
    /// Also queue this project's open GitHub issues that have this label, once each
    #[arg(long)]
    label: Option<String>,
    /// The pipeline for those issues
    #[arg(long, value_name = "NAME", default_value = "issue-to-pr", requires = "label")]
    pipeline: String,
    /// Be the worker of one run, for the `orchd work` on standard input
    #[arg(long, hide = true, value_name = "RUN")]
    drive: Option<String>,
    #[command(flatten)]
    format: Format,
}

pub fn run(Args { jobs, budget_usd, until_idle, label, pipeline, drive, format }: Args) -> Result<ExitCode> {
    if let Some(run_id) = drive {
        return drive_one(&run_id);
    }
    let progress = Progress::new(format);
    let label = match label {
        Some(label) => Some(LabelRequest { cwd: std::env::current_dir()?, label, pipeline }),
        None => None,
    };
    let request = WorkRequest { jobs, budget_usd, until_idle, label };
    let done = orchd_runner::work(&request, &|event| progress.say(&batch::event(&event)))?;
    let inbox = orchd_client::connect()?.call(&InboxList::default())?;
    format.print(&done, |done| batch::report(done, &inbox))?;
    Ok(match done.ending {
        BatchEnding::Idle | BatchEnding::Budget => ExitCode::SUCCESS,
        BatchEnding::Interrupted => INTERRUPTED.into(),
    })
}

fn drive_one(run_id: &str) -> Result<ExitCode> {
    let link = BatchLink::open();
    // Standard output belongs to the link, and standard error is the run's `worker.log`.
    let progress = Progress::new(Format { json: true }).in_batch(link.clone());
    let driven = orchd_runner::drive_queued(run_id, &progress, &link)?;
    summary::say(&driven, &progress);
    Ok(ExitCode::SUCCESS)
}
