use std::path::PathBuf;
use std::process::ExitCode;

use orchd_proto::rpc::{DataForget, Scope};

use crate::output::Format;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true))]
pub struct Args {
    /// A session or a run, by its full id
    #[arg(long, value_name = "ID", group = "what")]
    session: Option<String>,
    /// The project that a folder is in, with all its sessions [default: this folder]
    #[arg(long, value_name = "FOLDER", group = "what", num_args = 0..=1, default_missing_value = ".")]
    project: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let scope = Scope { session_id: args.session, cwd: args.project.map(std::path::absolute).transpose()? };
    let mut daemon = orchd_client::connect()?;
    daemon.set_timeout(None);
    args.format.print(&daemon.call(&DataForget { scope })?, |forgotten| match forgotten.removed {
        0 => "No session matched. `orchd call session.list` shows their projects and their full ids, of which a part is not enough.".into(),
        1 => "Forgot 1 session. Backups are unchanged.".into(),
        sessions => format!("Forgot {sessions} sessions. Backups are unchanged."),
    })
}
