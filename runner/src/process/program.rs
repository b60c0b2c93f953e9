//! orchd's own program, which a process that lives long must still find after an upgrade.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, ensure};

static PROGRAM: OnceLock<Option<PathBuf>> = OnceLock::new();

/// Call this at the start. Once an upgrade has replaced the file, Linux names only the deleted one.
pub fn remember_own_program() -> Option<&'static Path> {
    PROGRAM.get_or_init(|| env::current_exe().ok()).as_deref()
}

pub fn own_program() -> anyhow::Result<&'static Path> {
    let program = remember_own_program().context("cannot find orchd's own program")?;
    ensure!(program.is_file(), "{} is gone; after an upgrade, start this command again", program.display());
    Ok(program)
}
