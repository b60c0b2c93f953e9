//! The `orchd` command.

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

mod demo;
mod doctor;
mod headless;
mod help;
mod mcp;
mod output;
mod overview;

mod setup;
mod ui;
mod verbs;
mod views;

/// Makes multi-agent work in Claude Code enforced, durable and visible.
#[derive(Parser)]
#[command(name = "orchd", version)]
struct Cli {
    #[command(subcommand)]
    verb: verbs::Verb,
}

fn main() -> ExitCode {
    orchd_runner::remember_own_program();
    let matches = help::grouped(Cli::command()).get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    if let Err(error) = setup::binaries::refresh_copies() {
        eprintln!("orchd: hooks still use an older release: {}", output::printable(&format!("{error:#}")));
    }
    cli.verb.run().unwrap_or_else(|error| {
        if output::reader_left(&error) {
            return ExitCode::SUCCESS;
        }
        eprintln!("orchd: {}", output::printable(&format!("{error:#}")));
        ExitCode::FAILURE
    })
}
