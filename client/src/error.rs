use std::path::{Path, PathBuf};
use std::{env, io};

use orchd_hosts::claude::{NAME, variables};

pub type Result<T> = std::result::Result<T, Error>;

/// `Rpc` is the daemon's refusal. The other variants mean that no answer came.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{message}")]
    Rpc { code: i32, message: String },
    #[error("cannot find orchd's folder: {0}")]
    NoHome(io::Error),
    #[error("cannot {action} {}: {cause}", path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("the daemon did not start: {0}")]
    Start(String),
    #[error("the daemon did not answer in time")]
    Timeout,
    #[error("the daemon is running but does not answer; run `orchd doctor`")]
    Hung,
    #[error("the daemon closed the connection")]
    Closed,
    #[error("cannot understand the daemon: {0}")]
    Garbled(String),
}

impl Error {
    pub(crate) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action, path: path.to_owned(), cause: with_sandbox_advice(cause) }
    }
}

/// In the host's sandbox, the system's own words would name neither the cause nor a way out.
fn with_sandbox_advice(cause: io::Error) -> io::Error {
    let is_refusal =
        matches!(cause.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem);
    if !is_refusal || env::var_os(variables::SANDBOX).is_none() {
        return cause;
    }
    let advice = format!(
        "{cause}. This command runs in the sandbox of {NAME}, which keeps it from orchd's daemon. Run it in a \
         terminal, or add \"orchd *\" to `sandbox.excludedCommands` in the settings of {NAME}."
    );
    io::Error::new(cause.kind(), advice)
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Garbled(error.to_string())
    }
}
