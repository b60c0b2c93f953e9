//! Who makes a call. One server process serves a conversation, all its subagents, and what follows
//! a `/clear`, so this is asked anew each time.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use orchd_client::{Connection, switch};
use orchd_hosts::claude::variables;
use orchd_proto::home::Home;
use orchd_proto::rpc::{Caller, CallerGet, SessionGet};

use crate::views::scope::{found, here, variable};

pub struct Call {
    /// New for each call, so that the server outlives any one daemon.
    pub daemon: Connection,
    caller: Option<Caller>,
}

impl Call {
    pub fn open(tool_use_id: Option<String>) -> Result<Self> {
        let home = Home::from_env()?;
        // A model's call must not start a daemon that the user has switched off.
        ensure!(switch::off(&home).is_none(), "the user has switched orchd off. Go on without it.");
        let mut daemon = Connection::open(&home)?;
        let caller = match tool_use_id {
            Some(tool_use_id) => found(daemon.call(&CallerGet { tool_use_id }))?,
            None => None,
        };
        Ok(Self { daemon, caller })
    }

    pub fn cwd(&self) -> Result<PathBuf> {
        self.caller.as_ref().map_or_else(here, |caller| Ok(caller.cwd.clone()))
    }

    /// The session to read from, if the daemon knows it. The variable goes stale after `/clear`,
    /// but never names another conversation.
    pub fn session_to_read(&mut self) -> Result<Option<String>> {
        if let Some(caller) = &self.caller {
            return Ok(Some(caller.session_id.clone()));
        }
        let Some(session_id) = variable(variables::SESSION_ID) else { return Ok(None) };
        let known = found(self.daemon.call(&SessionGet { session_id }))?;
        Ok(known.map(|detail| detail.session.session_id))
    }

    /// The caller, which a write must know for certain.
    pub fn writer(&self) -> Result<Caller> {
        self.caller.clone().context(UNKNOWN_CALLER)
    }
}

pub const UNKNOWN_CALLER: &str = "cannot tell which conversation made this call, since its hook did not \
    reach the daemon. The user can find out why with `orchd doctor`.";
