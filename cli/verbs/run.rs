use std::env;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use orchd_runner::StartRequest;

use crate::headless::flags::DriveFlags;
use crate::headless::job_summary::JobSummary;
use crate::headless::progress::Progress;
use crate::headless::{batch, preview, summary};
use crate::output::Format;

#[derive(clap::Args)]
#[command(override_usage = "orchd run [OPTIONS] <PIPELINE> [INPUT]...")]
#[command(
    after_help = "Exit status: 0 completed, 1 failed or cancelled, 3 waits for a person, 130 interrupted."
)]
pub struct Args {
    /// The pipeline's name, as `orchd pipelines` lists it
    #[arg(required_unless_present = "watchdog")]
    pipeline: Option<String>,
    /// The task, or an issue's or pull request's number; with --queue, each is a run of its own
    input: Vec<String>,
    /// Print the names, steps and commands, and create nothing
    #[arg(long, conflicts_with_all = ["detach", "queue"])]
    dry_run: bool,
    /// Work on an issue that is closed or depends on open ones, or on a stranger's pull request
    #[arg(long)]
    force: bool,
    /// Open the pull request as a draft
    #[arg(long)]
    draft: bool,
    /// Refuse the issue unless a collaborator gave it this label, and nobody has edited it since
    #[arg(long)]
    label: Option<String>,
    /// Work in a git worktree, on a branch of the run's own
    #[arg(long)]
    worktree: bool,
    /// What the worktree is cut from, and where a pull request goes. Implies --worktree [default: runs.base_branch]
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
    /// Add the result to this file as Markdown, as for a CI job's summary
    #[arg(long, value_name = "FILE", conflicts_with_all = ["detach", "queue", "dry_run"])]
    summary: Option<PathBuf>,
    #[command(flatten)]
    drive: DriveFlags,
    #[command(flatten)]
    format: Format,
    /// Be the process that ends a dead worker's children
    #[arg(long, hide = true, value_name = "MARK", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    watchdog: Option<String>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    if let Some(mark) = args.watchdog {
        orchd_runner::run_watchdog(&mark);
        return Ok(ExitCode::SUCCESS);
    }
    if args.drive.queue {
        return batch::enqueue(&args.input, |task| request(&args, task), args.format);
    }
    let request = request(&args, args.input.join(" "))?;
    if args.dry_run {
        return args.format.print(&orchd_runner::dry_run(&request)?, preview::dry_run);
    }
    let progress = Progress::new(args.format);
    let job_summary = args.summary.as_deref().map(JobSummary::open).transpose()?;
    let outcome = orchd_runner::start(request, &progress);
    if let Some(Err(error)) = job_summary.map(|job_summary| job_summary.add(&outcome)) {
        // The exit status is the run's.
        eprintln!("orchd: {error:#}");
    }
    summary::print(&outcome?, &progress, args.format)
}

fn request(args: &Args, task: String) -> anyhow::Result<StartRequest> {
    let mut drive = args.drive.clone().into_request();
    drive.options.worktree = args.worktree;
    drive.options.base = args.base.clone();
    Ok(StartRequest {
        cwd: env::current_dir().context("cannot find the current folder")?,
        pipeline: args.pipeline.clone().unwrap_or_default(),
        task,
        force: args.force,
        label: args.label.clone(),
        draft: args.draft,
        drive,
    })
}
