use std::process::ExitCode;

use orchd_client::Connection;
use orchd_proto::home::Home;

use crate::ui::{self, Options, Subject};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: Options,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let home = Home::from_env()?;
    // Starts the daemon, or says why it cannot, before there is a page with nothing on it.
    Connection::open(&home)?;
    let dashboard = ui::start(home, &args.options, Subject::User)?;
    dashboard.announce()?;
    dashboard.open()?;
    dashboard.wait()?;
    Ok(ExitCode::SUCCESS)
}
