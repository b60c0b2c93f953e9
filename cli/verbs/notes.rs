use std::io;
use std::process::ExitCode;

use anyhow::{Context, Result};
use orchd_hosts::claude::variables;
use orchd_proto::envelope::{RUN_VARIABLE, STEP_VARIABLE};
use orchd_proto::rpc::{Board, NoteList, NoteSet, Notes};

use crate::output::{Format, one_line, table};
use crate::views::scope::{conversation, variable};
use crate::views::words::time;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// A session's blackboard [default: the one that runs this command, else the project's latest]
    #[arg(long, value_name = "ID", global = true, conflicts_with = "run")]
    session: Option<String>,
    /// A run's blackboard
    #[arg(long, global = true)]
    run: Option<String>,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the notes, newest first (the default)
    List,
    /// Print one note's value
    Get { key: String },
    /// Write a note
    Set {
        key: String,
        /// `-` reads it from standard input, and an empty value hides the note
        value: String,
        /// Who writes it [default: user; `shell` in a conversation; the step in a headless run]
        #[arg(long, value_name = "NAME")]
        author: Option<String>,
        /// Write only if the note is at this version; 0 means that it must not exist
        #[arg(long, value_name = "N")]
        if_version: Option<u32>,
    },
}

pub fn run(Args { action, session, run, format }: Args) -> Result<ExitCode> {
    let mut daemon = orchd_client::connect()?;
    let run_id = run.or_else(|| variable(RUN_VARIABLE).filter(|_| session.is_none()));
    let (place, board) = match run_id {
        Some(id) => (format!("run {id}"), Board { run_id: Some(id), session_id: None }),
        None => {
            let id = conversation(&mut daemon, session.as_deref())?;
            (format!("session {id}"), Board { session_id: Some(id), run_id: None })
        }
    };
    match action.unwrap_or(Action::List) {
        Action::List => format.print(&daemon.call(&NoteList { board })?, |notes| list(notes, &place)),
        Action::Get { key } => {
            let note = daemon.call(&NoteList { board })?.notes.into_iter().find(|note| note.key == key);
            let note = note.with_context(|| format!("{place} has no note {key}; see `orchd notes`"))?;
            format.print(&note, |note| note.value.clone())
        }
        Action::Set { key, mut value, author, if_version } => {
            if value == "-" {
                value =
                    io::read_to_string(io::stdin()).context("cannot read the note from standard input")?;
            }
            let author = author.or_else(unattended_author);
            let note = daemon.call(&NoteSet { board, key, value, author, expected_version: if_version })?;
            format.print(&note, |note| format!("Wrote {} in {place}, as version {}.", note.key, note.version))
        }
    }
}

/// A model may be the one at the shell, and other agents must not take its note for the user's.
fn unattended_author() -> Option<String> {
    variable(STEP_VARIABLE).or_else(|| variable(variables::SESSION_ID).map(|_| "shell".into()))
}

fn list(Notes { notes }: &Notes, place: &str) -> String {
    if notes.is_empty() {
        return format!("No notes in {place}. Write one with `orchd notes set KEY VALUE`.");
    }
    let rows = notes.iter().map(|note| {
        [
            note.key.clone(),
            note.version.to_string(),
            note.author.clone(),
            time(note.updated_at),
            one_line(&note.value, 70),
        ]
    });
    table(["KEY", "VERSION", "AUTHOR", "WRITTEN", "VALUE"], rows)
}
