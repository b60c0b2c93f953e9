use std::process::ExitCode;

use anyhow::Context;
use orchd_runner::ResumeRequest;

use crate::headless::flags::{DriveFlags, assignment};
use crate::headless::progress::Progress;
use crate::headless::summary;
use crate::output::Format;

#[derive(clap::Args)]
pub struct Args {
    /// The run's id, as `orchd runs` lists it
    run: String,
    /// Redo this step and those that follow from it
    #[arg(long, value_name = "STEP")]
    from: Option<String>,
    /// Record that this step was done by hand
    #[arg(long, value_name = "STEP")]
    mark_complete: Option<String>,
    /// A value in the output of the step that was done by hand
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment, requires = "mark_complete")]
    set: Vec<(String, String)>,
    /// Go on even if files that finished steps made are gone
    #[arg(long)]
    force: bool,
    /// Be the background worker of a `--detach`, which has made the checks
    #[arg(long, hide = true)]
    detached: bool,
    /// Go on after an approval's answer, and leave failed steps as they are
    #[arg(long, hide = true)]
    carry_on: bool,
    #[command(flatten)]
    drive: DriveFlags,
    #[command(flatten)]
    format: Format,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    if args.detached {
        nix::unistd::setsid().context("cannot leave the terminal's session")?;
    }
    let request = ResumeRequest {
        run_id: args.run,
        from: args.from,
        mark_complete: args.mark_complete,
        set: args.set,
        force: args.force || (args.detached && !args.carry_on),
        carry_on: args.carry_on,
        drive: args.drive.into_request(),
    };
    let progress = Progress::new(args.format);
    summary::print(&orchd_runner::resume(request, &progress)?, &progress, args.format)
}
