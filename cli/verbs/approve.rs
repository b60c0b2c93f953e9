use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use orchd_client::Connection;
use orchd_proto::rpc::{RunApprove, RunGet, StepStatus};

use crate::output::Format;
use crate::views::listing;
use crate::views::run::{awaiting_approval, next_commands};
use crate::views::scope::here;
use crate::views::words::paragraphs;

#[derive(clap::Args)]
pub struct Args {
    /// The run [default: the one that waits in this project]
    run: Option<String>,
    /// The step, when several wait
    step: Option<String>,
    #[command(flatten)]
    format: Format,
}

pub fn run(Args { run, step, format }: Args) -> Result<ExitCode> {
    // A model's Bash tool has no terminal. This is a guardrail: the socket itself takes any caller.
    ensure!(
        io::stdin().is_terminal(),
        "an approval must come from a person: type `orchd approve` at a terminal, \
         or `/orch:approve` in Claude Code"
    );
    let mut daemon = orchd_client::connect()?;
    let run_id = run.map_or_else(|| the_waiting_run(&mut daemon), Ok)?;
    let before = daemon.call(&RunGet { run_id: run_id.clone() })?;
    format.print(&daemon.call(&RunApprove { question_id: None, run_id, step })?, |run| {
        let approved = run.steps.iter().filter(|step| {
            step.status == StepStatus::Completed
                && awaiting_approval(&before).any(|waited| waited.id == step.id)
        });
        let approved = approved.map(|step| step.id.as_str()).collect::<Vec<_>>().join(", ");
        paragraphs([
            format!("Approved {approved}. Run {} is {}.", run.run_id, run.status),
            next_commands(run),
        ])
    })
}

fn the_waiting_run(daemon: &mut Connection) -> Result<String> {
    let mut runs = listing::runs(daemon, Some(here()?))?;
    runs.retain(|run| awaiting_approval(run).next().is_some());
    match runs.as_slice() {
        [] => bail!("no step waits for approval in this project; see `orchd runs`"),
        [run] => Ok(run.run_id.clone()),
        _ => bail!("several runs wait; name one:\n{}", paragraphs(runs.iter().map(next_commands))),
    }
}
