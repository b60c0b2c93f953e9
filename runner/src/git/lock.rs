//! Makes workers take turns at what a repository's checkouts share.
//!
//! git fails rather than waits when two commands update one ref, its settings or its list of worktrees.

use std::fs::{File, TryLockError};
use std::time::Duration;

use anyhow::Context;
use orchd_proto::home::open_lock;

use super::commands::common_dir;
use crate::process::CommandRunner;

/// It does not end in `.lock`, since people delete such files as git's leftovers.
const FILE_NAME: &str = "orchd-turns";
const PAUSE: Duration = Duration::from_millis(20);

/// It excludes other threads too, and the kernel releases it however the process ends.
pub struct RepositoryLock {
    _file: File,
}

impl RepositoryLock {
    pub fn acquire(commands: &CommandRunner) -> anyhow::Result<Self> {
        let path = common_dir(commands)?.join(FILE_NAME);
        let cannot_lock = || format!("cannot lock {}", path.display());
        let file = open_lock(&path).with_context(cannot_lock)?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Self { _file: file }),
                // A blocking lock would not heed Ctrl-C, a cancel or the time limit.
                Err(TryLockError::WouldBlock) => commands.sleep(PAUSE)?,
                Err(TryLockError::Error(error)) => return Err(error).with_context(cannot_lock),
            }
        }
    }
}
