use std::process::ExitCode;

use orchd_proto::rpc::ConfigGet;
use orchd_runner::{ListedWorktree, WorktreeState};
use serde::Serialize;

use crate::output::{self, Format};
use crate::views::{listing, scope};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Cover all projects, not only this one
    #[arg(long, global = true)]
    all: bool,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List them, with their runs and branches [default]
    List,
    /// Remove those of ended runs that hold no unsaved work. Their branches stay
    Clean,
}

#[derive(Serialize)]
struct Listing {
    worktrees: Vec<ListedWorktree>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut daemon = orchd_client::connect()?;
    let cwd = scope::project(args.all)?;
    let settings = daemon.call(&ConfigGet { cwd: scope::here()? })?.settings.runs;
    let runs = listing::runs(&mut daemon, cwd.clone())?;
    let worktrees = match args.action {
        None | Some(Action::List) => orchd_runner::list_worktrees(cwd.as_deref(), &runs, &settings)?,
        Some(Action::Clean) => orchd_runner::clean_worktrees(cwd.as_deref(), &runs, &settings)?,
    };
    let has_failed = worktrees.iter().any(|listed| matches!(listed.state, WorktreeState::NotRemoved { .. }));
    let printed =
        args.format.print(&Listing { worktrees }, |listing| describe(&listing.worktrees, args.all))?;
    Ok(if has_failed { ExitCode::FAILURE } else { printed })
}

fn describe(worktrees: &[ListedWorktree], all: bool) -> String {
    if worktrees.is_empty() {
        return scope::none("worktrees", all);
    }
    let rows = worktrees.iter().map(|listed| {
        let state = match &listed.state {
            WorktreeState::InUse => "in use".to_owned(),
            WorktreeState::Unsaved { reason } => format!("kept: {reason}"),
            WorktreeState::Removable => "can be removed".to_owned(),
            WorktreeState::Removed => "removed".to_owned(),
            WorktreeState::NotRemoved { reason } => format!("not removed: {reason}"),
        };
        [
            listed.run_id.clone().unwrap_or_else(|| "-".to_owned()),
            listed.run_status.map_or_else(|| "forgotten".to_owned(), |status| status.to_string()),
            listed.branch.clone().unwrap_or_else(|| "-".to_owned()),
            listed.path.display().to_string(),
            state,
        ]
    });
    let table = output::table(["RUN", "STATUS", "BRANCH", "PATH", "WORKTREE"], rows);
    if worktrees.iter().all(|listed| listed.state != WorktreeState::Removable) {
        return table;
    }
    format!("{table}\nTo remove those that can be: orchd worktrees clean{}", if all { " --all" } else { "" })
}
