//! Starting the daemon.

use std::fs::{File, TryLockError};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use orchd_hosts::claude::variables;
use orchd_proto::home::{Home, open_lock};

use crate::wire::Wire;
use crate::{Error, Result};

/// All that a daemon takes from the environment of whoever happens to start it.
const INHERITED: [&str; 4] = ["HOME", variables::CONFIG_DIR, "XDG_CONFIG_HOME", "ORCHD_LOG"];

/// While this is held, no other client starts a daemon.
pub struct StartLock {
    _file: File,
}

impl StartLock {
    pub fn wait(home: &Home, deadline: Instant) -> Result<Self> {
        until(deadline, || Self::take(home))
    }

    fn take(home: &Home) -> Result<Option<Self>> {
        home.create().map_err(Error::io("use", home.dir()))?;
        let path = home.start_lock();
        let file = open_lock(&path).map_err(Error::io("open", &path))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self { _file: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(Error::io("lock", &path)(cause)),
        }
    }
}

/// Connects to the daemon, which this process starts unless another is doing so.
pub fn start(home: &Home, deadline: Instant) -> Result<Wire> {
    until(deadline, || {
        let lock = StartLock::take(home)?;
        match Wire::connect(home)? {
            None if lock.is_some() => spawn_and_connect(home, deadline).map(Some),
            wire => Ok(wire),
        }
    })
}

fn spawn_and_connect(home: &Home, deadline: Instant) -> Result<Wire> {
    let mut daemon = spawn(home)?;
    let wire = until(deadline, || {
        let exit = daemon.try_wait().ok().flatten();
        match (Wire::connect(home)?, exit) {
            (None, Some(status)) => {
                let said = daemon.stderr.take().and_then(|pipe| io::read_to_string(pipe).ok());
                let said = said.filter(|said| !said.is_empty()).unwrap_or_else(|| status.to_string());
                Err(Error::Start(said.trim().trim_start_matches("orchd: ").to_owned()))
            }
            (wire, _) => Ok(wire),
        }
    });
    // A client that outlives the daemon would otherwise keep a zombie.
    _ = thread::Builder::new().spawn(move || daemon.wait());
    wire
}

fn spawn(home: &Home) -> Result<Child> {
    let program = daemon_program()
        .ok_or_else(|| Error::Start("`orchd` is neither beside this program nor on the PATH".into()))?;
    Command::new(&program)
        .args(["serve", "--detach"])
        .env_clear()
        .envs(INHERITED.iter().filter_map(|name| Some((name, env::var_os(name)?))))
        .env("ORCHD_HOME", home.dir())
        .current_dir("/")
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(Error::io("run", &program))
}

fn daemon_program() -> Option<PathBuf> {
    let this = env::current_exe().ok().map(|this| this.canonicalize().unwrap_or(this));
    let beside = this.map(|this| this.with_file_name("orchd"));
    let path = env::var_os("PATH").unwrap_or_default();
    // A relative entry would run a program of the project's.
    let on_path = env::split_paths(&path).filter(|dir| dir.is_absolute()).map(|dir| dir.join("orchd"));
    beside.into_iter().chain(on_path).find(|program| program.is_file())
}

/// Polls, at first quickly, since a daemon is usually up in a few milliseconds.
fn until<T>(deadline: Instant, mut attempt: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let began = Instant::now();
    loop {
        if let Some(value) = attempt()? {
            return Ok(value);
        }
        if Instant::now() >= deadline {
            return Err(Error::Timeout);
        }
        thread::sleep((began.elapsed() / 16).clamp(Duration::from_micros(250), Duration::from_millis(20)));
    }
}
