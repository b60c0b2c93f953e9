use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use orchd_client::Connection;
use orchd_proto::rpc::{
    Board, Decision, DecisionList, ExecutionDetail, ExecutionGet, ExecutionList, Handoff, HandoffList, Note,
    NoteList, Run, RunGet, Scope, Session, SessionGet,
};
use serde::Serialize;
use serde_json::Value;

use crate::output::{Unwritten, printable};
use crate::views::listing::{self, every};
use crate::views::scope::{Reach, found};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    reach: Reach,
    /// Changes nothing: the output is always JSON Lines
    #[arg(long, hide = true)]
    json: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Line<'a> {
    Session(&'a Value),
    Execution(&'a ExecutionDetail),
    Handoff(&'a Handoff),
    Decision(&'a Decision),
    Run(&'a Run),
    Note {
        #[serde(flatten)]
        board: &'a Board,
        #[serde(flatten)]
        note: &'a Note,
    },
}

impl Line<'_> {
    fn write(self) -> Result<()> {
        Ok(writeln!(io::stdout(), "{}", serde_json::to_string(&self)?).map_err(Unwritten)?)
    }
}

pub fn run(Args { reach, .. }: Args) -> Result<ExitCode> {
    let daemon = &mut orchd_client::connect()?;
    let scope = reach.scope(daemon)?;
    let sessions = sessions(daemon, &scope)?;
    let mut runs = listing::runs(daemon, scope.cwd.clone())?;
    for session in &sessions {
        let Some(detail) = found(daemon.call(&SessionGet { session_id: session.session_id.clone() }))? else {
            continue;
        };
        let mut detail = serde_json::to_value(detail)?;
        // They have lines of their own.
        detail.as_object_mut().and_then(|members| members.shift_remove("executions"));
        Line::Session(&detail).write()?;
        let drives = |run: &Run| session.run_id.as_ref() == Some(&run.run_id) && !run.status.has_ended();
        // A driver's or worker's blackboard is its run's, which is written below.
        if session.worker.is_none() && !runs.iter().any(drives) {
            write_notes(daemon, Board { session_id: Some(session.session_id.clone()), run_id: None })?;
        }
    }

    let executions = every(
        |page| Ok(daemon.call(&ExecutionList { scope: scope.clone(), page })?.executions),
        |execution| &execution.id,
    )?;
    for execution in &executions {
        // What was listed may have been pruned or forgotten since.
        if let Some(detail) = found(daemon.call(&ExecutionGet { id: execution.id.clone() }))? {
            Line::Execution(&detail).write()?;
        }
    }

    let handoffs = |page| Ok(daemon.call(&HandoffList { scope: scope.clone(), page })?.handoffs);
    every(handoffs, |handoff| &handoff.id)?.iter().try_for_each(|handoff| Line::Handoff(handoff).write())?;

    let decisions = |page| {
        Ok(daemon.call(&DecisionList { scope: scope.clone(), page, ..DecisionList::default() })?.decisions)
    };
    let decisions = every(decisions, |decision| &decision.id)?;
    decisions.iter().try_for_each(|decision| Line::Decision(decision).write())?;

    if scope.session_id.is_some() {
        let driven = sessions.iter().map(|session| &session.run_id);
        let touched: Vec<_> = driven.chain(executions.iter().map(|it| &it.run_id)).flatten().collect();
        runs.retain(|run| touched.contains(&&run.run_id));
    }
    for Run { run_id, .. } in &runs {
        if let Some(run) = found(daemon.call(&RunGet { run_id: run_id.clone() }))? {
            Line::Run(&run).write()?;
            write_notes(daemon, Board { session_id: None, run_id: Some(run.run_id) })?;
        }
    }

    if sessions.is_empty() && decisions.is_empty() && runs.is_empty() {
        eprintln!("{}", printable(&reach.none("records")));
    }
    Ok(ExitCode::SUCCESS)
}

fn sessions(daemon: &mut Connection, scope: &Scope) -> Result<Vec<Session>> {
    let Some(session_id) = scope.session_id.clone() else {
        return listing::sessions(daemon, scope.cwd.clone());
    };
    Ok(found(daemon.call(&SessionGet { session_id }))?.map(|detail| detail.session).into_iter().collect())
}

fn write_notes(daemon: &mut Connection, board: Board) -> Result<()> {
    let listed = found(daemon.call(&NoteList { board: board.clone() }))?;
    listed
        .iter()
        .flat_map(|listed| &listed.notes)
        .try_for_each(|note| Line::Note { board: &board, note }.write())
}
