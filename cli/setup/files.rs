//! Reads and replaces the user's files.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, ensure};
use orchd_hosts::claude::paths;

use super::json_text::JsonText;

/// A file's text, or `None` if it is missing.
pub fn read(path: &Path) -> anyhow::Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// A JSON file. A missing one is an empty object.
pub fn read_json(path: &Path) -> anyhow::Result<JsonText> {
    parse_json(path, &read(path)?.unwrap_or_default())
}

pub fn parse_json(path: &Path, text: &str) -> anyhow::Result<JsonText> {
    JsonText::parse(text).with_context(|| format!("{} is not valid JSON", path.display()))
}

/// Replaces a file at one stroke. It keeps its permissions, and a symbolic link stays one.
pub fn write(path: &Path, text: &str) -> anyhow::Result<()> {
    let replace = || {
        let target = if path.is_symlink() { path.canonicalize()? } else { path.to_owned() };
        let folder = target.parent().context("it has no folder")?;
        fs::create_dir_all(folder)?;
        // The host keeps credentials in its state file.
        let mode = if path.ends_with(paths::STATE_FILE) { 0o600 } else { 0o666 };
        let mut draft =
            tempfile::Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(folder)?;
        if let Ok(old) = fs::metadata(&target) {
            ensure!(!old.permissions().readonly(), "it is read-only");
            draft.as_file().set_permissions(old.permissions())?;
        }
        draft.write_all(text.as_bytes())?;
        draft.as_file().sync_all()?;
        draft.persist(&target)?;
        Ok(())
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}

pub fn delete(path: &Path) -> anyhow::Result<()> {
    fs::remove_file(path).with_context(|| format!("cannot delete {}", path.display()))
}
