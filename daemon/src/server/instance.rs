//! Being the only daemon of a state folder: the kernel lock, and the socket.

use std::fs::{self, File, TryLockError};
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::{Duration, Instant};
use std::{io, thread};

use anyhow::{Context, bail, ensure};
use listenfd::ListenFd;
use orchd_proto::home::{Home, open_lock};

use super::watch::KnownFile;

pub struct Instance {
    home: Home,
    _lock: File,
    /// The service manager's socket, until [`Self::listen`] takes it.
    activated: Option<UnixListener>,
    /// The socket's file, if this process made it.
    bound: Option<KnownFile>,
    files: Vec<KnownFile>,
}

impl Instance {
    /// Takes the lock. It waits for a daemon that is stopping, and refuses beside one that is serving.
    pub fn lock(home: &Home) -> anyhow::Result<Self> {
        let activated =
            ListenFd::from_env().take_unix_listener(0).context("cannot use the service's socket")?;
        home.create().with_context(|| format!("cannot use {}", home.dir().display()))?;
        let path = home.daemon_lock();
        let lock = open_lock(&path).with_context(|| format!("cannot open {}", path.display()))?;
        let deadline = Instant::now() + 2 * super::GRACE;
        while let Err(error) = lock.try_lock() {
            if let TryLockError::Error(error) = error {
                bail!("cannot lock {}: {error}", path.display());
            }
            // The service manager has replaced the other daemon's socket, which makes that one stop.
            let is_serving = activated.is_none() && UnixStream::connect(home.socket()).is_ok();
            ensure!(!is_serving, "a daemon is already running; `orchd serve --replace` takes its place");
            ensure!(Instant::now() < deadline, "a daemon that does not answer holds {}", path.display());
            thread::sleep(Duration::from_millis(5));
        }
        // Clients take a refusal under this lock for a hung daemon, so a dead one's socket goes at once.
        let is_refused = |error: io::Error| error.kind() == io::ErrorKind::ConnectionRefused;
        if activated.is_none() && UnixStream::connect(home.socket()).is_err_and(is_refused) {
            _ = fs::remove_file(home.socket());
        }
        let files = vec![KnownFile::at(path)];
        Ok(Self { home: home.clone(), _lock: lock, activated, bound: None, files })
    }

    pub fn listen(&mut self) -> anyhow::Result<UnixListener> {
        let path = self.home.socket();
        let listener = match self.activated.take() {
            Some(listener) => listener,
            None => {
                // Under the lock, only a service manager can be listening.
                ensure!(
                    UnixStream::connect(&path).is_err(),
                    "the user service listens on {}; `orchd service uninstall` removes it",
                    path.display()
                );
                let bound = self.home.create_for(&path).and_then(|()| {
                    _ = fs::remove_file(&path);
                    UnixListener::bind(&path)
                });
                self.bound = Some(KnownFile::at(path.clone()));
                bound.with_context(|| format!("cannot listen on {}", path.display()))?
            }
        };
        self.files.extend([path, self.home.database()].map(KnownFile::at));
        // Commits to a deleted log would be lost at a kill. Stopping moves them into the database.
        // SQLite keeps the log beside the real file, if the database is a link.
        let mut log = self.home.database().canonicalize()?.into_os_string();
        log.push("-wal");
        self.files.push(KnownFile::at(log.into()));
        listener.set_nonblocking(true)?;
        Ok(listener)
    }

    /// The files without which this daemon should give way to a new one.
    pub fn files(&self) -> &[KnownFile] {
        &self.files
    }

    /// Removes the socket's file, unless it is the service manager's or a successor's.
    pub fn unlink_socket(&self) {
        if let Some(socket) = self.bound.as_ref().filter(|socket| !socket.is_lost()) {
            _ = fs::remove_file(&socket.path);
        }
    }
}
