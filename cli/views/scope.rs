//! Which project or session a verb is about.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use orchd_client::Connection;
use orchd_hosts::claude::variables;
use orchd_proto::rpc::{NOT_FOUND, Scope};

use super::listing;

#[derive(clap::Args)]
pub struct Reach {
    /// Cover all projects, not only this one
    #[arg(long, conflicts_with = "session")]
    all: bool,
    /// Cover one session, by its id or the start of it
    #[arg(long, value_name = "ID")]
    session: Option<String>,
}

impl Reach {
    pub fn scope(&self, daemon: &mut Connection) -> Result<Scope> {
        Ok(match &self.session {
            Some(given) => Scope { session_id: Some(session_id(daemon, given)?), cwd: None },
            None => Scope { session_id: None, cwd: project(self.all)? },
        })
    }

    /// The sentence for a listing with no `records` in it.
    pub fn none(&self, records: &str) -> String {
        match &self.session {
            Some(session) => format!("No {records} in session {session}."),
            None => none(records, self.all),
        }
    }
}

pub fn none(records: &str, all: bool) -> String {
    if all {
        format!("No {records}.")
    } else {
        format!("No {records} in this project; --all covers every project.")
    }
}

pub fn here() -> Result<PathBuf> {
    env::current_dir().context("cannot read the current folder")
}

/// The `cwd` of a listing: this folder, or none for all projects.
pub fn project(all: bool) -> Result<Option<PathBuf>> {
    (!all).then(here).transpose()
}

pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// The id that starts with `given`. An unknown one is kept, since decisions outlive their session.
pub fn session_id(daemon: &mut Connection, given: &str) -> Result<String> {
    if given.is_empty() {
        bail!("the id is empty");
    }
    let ids = listing::sessions(daemon, None)?.into_iter().map(|session| session.session_id);
    let mut ids: Vec<_> = ids.filter(|id| id.starts_with(given)).collect();
    if ids.len() > 1 && !ids.iter().any(|id| id == given) {
        bail!("several sessions start with {given}:\n{}", ids.join("\n"));
    }
    Ok(if ids.len() == 1 { ids.remove(0) } else { given.to_owned() })
}

/// The session that was named, else the one that runs this command, else the project's latest.
pub fn conversation(daemon: &mut Connection, given: Option<&str>) -> Result<String> {
    if let Some(given) = given {
        return session_id(daemon, given);
    }
    if let Some(own) = variable(variables::SESSION_ID) {
        return Ok(own);
    }
    let sessions = listing::sessions(daemon, Some(here()?))?;
    let latest = sessions.into_iter().find(|session| session.worker.is_none());
    latest.map(|session| session.session_id).context(
        "this project has no session yet: run `orchd init` and start Claude Code, or name one with --session",
    )
}

/// Turns the daemon's "not found" into `None`.
pub fn found<T>(answer: Result<T, orchd_client::Error>) -> Result<Option<T>> {
    match answer {
        Err(orchd_client::Error::Rpc { code: NOT_FOUND, .. }) => Ok(None),
        answer => Ok(Some(answer?)),
    }
}
