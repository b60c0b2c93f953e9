use std::path::PathBuf;
use std::process::ExitCode;

use serde::Serialize;

use crate::output::{self, Format};
use crate::setup::service::{Launchd, NATIVE, Service, Systemd};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// The service manager; by default, this system's
    #[arg(long, global = true)]
    manager: Option<Kind>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write the service's files, and start it now and at each login
    Install,
    /// Stop the service, and delete its files
    Uninstall,
    /// Show the service's state; exit with 1 unless it is active
    Status(Format),
    /// Print the files that `install` writes
    Print,
}

#[derive(Clone, clap::ValueEnum)]
enum Kind {
    Systemd,
    Launchd,
}

#[derive(Serialize)]
struct State {
    installed: bool,
    active: bool,
    /// Whether the files match this binary and environment.
    current: bool,
    files: Vec<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let service = Service::new(match args.manager {
        Some(Kind::Systemd) => &Systemd,
        Some(Kind::Launchd) => &Launchd,
        None => NATIVE,
    })?;
    let each_file = |verb| service.files.iter().map(move |(path, _)| format!("{verb} {}\n", path.display()));
    match args.action {
        Action::Install => {
            let notes = service.install()?.join("\n");
            output::print(&(each_file("Wrote").collect::<String>() + "The service is active.\n" + &notes))
        }
        Action::Uninstall if !service.is_installed() => output::print("No service is installed."),
        Action::Uninstall => {
            service.uninstall()?;
            output::print(
                &(each_file("Deleted").collect::<String>() + "orchd starts itself when it is needed."),
            )
        }
        Action::Status(format) => status(&service, format),
        Action::Print => output::print(&match &service.files[..] {
            [(_, only)] => only.clone(),
            files => files.iter().map(|(path, text)| format!("# {}\n{text}\n", path.display())).collect(),
        }),
    }
}

fn status(service: &Service, format: Format) -> anyhow::Result<ExitCode> {
    let installed = service.is_installed();
    let files = service.files.iter().map(|(path, _)| path.clone()).collect();
    let state =
        State { installed, active: installed && service.is_active(), current: service.is_current(), files };
    format.print(&state, |state| {
        let summary = match state {
            State { installed: false, .. } => {
                "No service is installed; orchd starts itself when it is needed."
            }
            State { active: false, .. } => {
                "The service is installed but not active. Run `orchd service install`."
            }
            State { current: false, .. } => {
                "The service is active but outdated. Run `orchd service install`."
            }
            _ => "The service is active.",
        };
        summary.to_owned()
    })?;
    Ok(if state.active { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
