//! Copies files between checkouts.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::{fs, io};

use anyhow::Context;

/// Copies a file, a link or a folder, and replaces nothing. Links are copied as links.
pub fn copy_missing(from: &Path, to: &Path) -> anyhow::Result<()> {
    copy(from, to).with_context(|| format!("cannot copy {} to {}", from.display(), to.display()))
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let kind = from.symlink_metadata()?.file_type();
    let in_place = to.symlink_metadata().ok();
    if kind.is_dir() && in_place.as_ref().is_none_or(fs::Metadata::is_dir) {
        fs::create_dir_all(to)?;
        for entry in fs::read_dir(from)? {
            let name = entry?.file_name();
            copy(&from.join(&name), &to.join(&name))?;
        }
        return Ok(());
    }
    if in_place.is_some() {
        return Ok(());
    }
    if let Some(folder) = to.parent() {
        fs::create_dir_all(folder)?;
    }
    if kind.is_symlink() {
        symlink(fs::read_link(from)?, to)?;
    } else if kind.is_file() {
        fs::copy(from, to)?;
    }
    Ok(())
}
