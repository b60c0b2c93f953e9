//! Where orchd keeps its state.

use std::env;
use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nix::unistd::geteuid;

/// The longest socket address on macOS. Linux allows four bytes more.
const MAX_SOCKET_PATH: usize = 103;

#[derive(Debug, Clone)]
pub struct Home {
    dir: PathBuf,
}

impl Home {
    /// `$ORCHD_HOME`, else `~/.orchd`.
    pub fn from_env() -> io::Result<Self> {
        let dir = match env::var_os("ORCHD_HOME").filter(|dir| !dir.is_empty()) {
            Some(dir) => PathBuf::from(dir),
            None => env::home_dir().ok_or_else(|| io::Error::other("set HOME or ORCHD_HOME"))?.join(".orchd"),
        };
        Ok(Self::at(std::path::absolute(dir)?))
    }

    pub fn at(dir: PathBuf) -> Self {
        Self { dir }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Makes the folder if it is missing, and closes it to other users.
    pub fn create(&self) -> io::Result<()> {
        make_private(&self.dir, fs::metadata)
    }

    /// `orchd.sock` in the folder, unless that is too long for a socket address.
    pub fn socket(&self) -> PathBuf {
        let usual = self.dir.join("orchd.sock");
        if usual.as_os_str().len() <= MAX_SOCKET_PATH { usual } else { self.outside("sock") }
    }

    /// A short path for a file that cannot be in the folder. It depends on no variable.
    pub fn outside(&self, extension: &str) -> PathBuf {
        let dir = self.dir.canonicalize().unwrap_or_else(|_| self.dir.clone());
        // FNV-1a, because every release must come to the same name.
        let digest = dir.as_os_str().as_bytes().iter().fold(0xcbf2_9ce4_8422_2325_u64, |digest, byte| {
            (digest ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3)
        });
        outside_dir().join(format!("{digest:016x}.{extension}"))
    }

    /// Makes the private folder that `file` is in: this one, or that of [`Self::outside`].
    pub fn create_for(&self, file: &Path) -> io::Result<()> {
        if file.parent() == Some(&self.dir) {
            return self.create();
        }
        // Anybody can plant a link in /tmp, so none is followed.
        make_private(&outside_dir(), fs::symlink_metadata)
    }

    /// Locked by the daemon for as long as it lives.
    pub fn daemon_lock(&self) -> PathBuf {
        self.dir.join("daemon.lock")
    }

    /// Locked by whoever is starting a daemon.
    pub fn start_lock(&self) -> PathBuf {
        self.dir.join("start.lock")
    }

    /// Holds a folder for each headless run, named by its id.
    pub fn runs(&self) -> PathBuf {
        // A host's permission rules match real paths only.
        self.dir.canonicalize().unwrap_or_else(|_| self.dir.clone()).join("runs")
    }

    /// Locked by a worker for as long as it lives. The worker picks `token` at random.
    pub fn worker_lock(&self, token: u32) -> PathBuf {
        self.dir.join("workers").join(format!("{token:08x}.lock"))
    }

    /// Every `orchd work` holds a shared lock on it.
    pub fn work_lock(&self) -> PathBuf {
        self.dir.join("work.lock")
    }

    pub fn logs(&self) -> PathBuf {
        self.dir.join("log")
    }

    pub fn database(&self) -> PathBuf {
        self.dir.join("orchd.db")
    }

    pub fn spool(&self) -> PathBuf {
        self.dir.join("spool")
    }

    /// The finished files in the spool, oldest first.
    pub fn spooled(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.spool()).into_iter().flatten().flatten();
        let mut files: Vec<_> = entries.map(|entry| entry.path()).collect();
        files.retain(|file| file.extension().is_some_and(|extension| extension == "json"));
        files.sort_unstable_by(|left, right| left.as_os_str().cmp(right.as_os_str()));
        files
    }

    pub fn config(&self) -> PathBuf {
        self.dir.join("config.toml")
    }

    pub fn pipelines(&self) -> PathBuf {
        self.dir.join("pipelines")
    }
}

/// Opens a file that exists only to be locked.
pub fn open_lock(path: &Path) -> io::Result<File> {
    File::options().create(true).append(true).mode(0o600).open(path)
}

fn outside_dir() -> PathBuf {
    PathBuf::from(format!("/tmp/orchd-{}", geteuid()))
}

fn make_private<'a>(dir: &'a Path, inspect: fn(&'a Path) -> io::Result<fs::Metadata>) -> io::Result<()> {
    const STICKY: u32 = 0o1000;
    DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    let found = inspect(dir)?;
    if !found.is_dir() || found.uid() != geteuid().as_raw() || found.mode() & STICKY != 0 {
        return Err(io::Error::other(
            "it is shared or another user's; set ORCHD_HOME to a folder of your own",
        ));
    }
    if found.mode() & 0o077 != 0 {
        fs::set_permissions(dir, Permissions::from_mode(found.mode() & 0o700))?;
    }
    Ok(())
}
