//! The lock by which the daemon knows that a worker lives.
//!
//! A pid would not do: it may pass to another process, and means nothing in another pid namespace.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::Context;
use orchd_proto::home::Home;

/// The kernel releases the lock however the process ends. Children do not inherit it.
pub struct WorkerLock {
    token: u32,
    path: PathBuf,
    _file: File,
}

impl WorkerLock {
    pub fn acquire() -> anyhow::Result<Self> {
        let home = Home::from_env()?;
        loop {
            let token = fastrand::u32(..);
            let path = home.worker_lock(token);
            match create_locked(&path) {
                Ok(file) => return Ok(Self { token, path, _file: file }),
                // A run may still name the dead worker that left this file.
                Err(error) if error.kind() == ErrorKind::AlreadyExists && path.is_file() => {}
                Err(error) => return Err(error).with_context(|| format!("cannot lock {}", path.display())),
            }
        }
    }

    pub fn token(&self) -> u32 {
        self.token
    }
}

impl Drop for WorkerLock {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}

fn create_locked(path: &Path) -> io::Result<File> {
    if let Some(dir) = path.parent() {
        DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    }
    let file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
    file.lock()?;
    Ok(file)
}
