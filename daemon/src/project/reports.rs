//! Files with the reports that a brief points to.
//!
//! They go under the folder that the host was started in, the one place that an agent may read
//! without asking. Each session has a subfolder, so that forgetting one leaves the others' files.

use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use nix::unistd::{AccessFlags, access};

use crate::host::paths;

const FOLDER: [&str; 2] = [paths::FOLDER, "orchd-reports"];
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 60 * 60);
/// Starts the name of a session's subfolder.
pub const SESSION_PREFIX: &str = "S";
/// Release 0.1.0 wrote files with such names, and no subfolders.
const OLD_FILE_PREFIX: &str = "H-";

/// The folder for reports, if they can be kept there. It is made with the first of them.
pub fn folder(start_folder: &Path) -> io::Result<PathBuf> {
    let (mut folder, mut existing) = (start_folder.to_owned(), start_folder.to_owned());
    for name in FOLDER {
        folder.push(name);
        match fs::symlink_metadata(&folder) {
            Ok(metadata) if metadata.is_dir() => existing.clone_from(&folder),
            Ok(_) => return Err(not_a_folder(&folder)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
    }
    access(&existing, AccessFlags::W_OK)?;
    Ok(folder)
}

fn not_a_folder(path: &Path) -> io::Error {
    io::Error::other(format!("{} is a link or a file", path.display()))
}

/// Writes a report into a session's subfolder. Making a subfolder also clears away the old ones.
pub fn keep(path: &Path, report: &str) -> io::Result<()> {
    let of_session = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    let folder = of_session.parent().ok_or(io::ErrorKind::InvalidInput)?;
    if of_session.is_symlink() {
        return Err(not_a_folder(of_session));
    }
    if !of_session.is_dir() {
        fs::create_dir_all(of_session)?;
        create(&folder.join(".gitignore"), "*\n")?;
        remove_where(folder, |_, modified| modified.elapsed().unwrap_or_default() >= KEPT_FOR)?;
    }
    create(path, report)
}

/// A file's name is made from its report, so one of that name already holds it.
fn create(path: &Path, text: &str) -> io::Result<()> {
    match File::create_new(path) {
        Ok(mut file) => file.write_all(text.as_bytes()).inspect_err(|_| _ = fs::remove_file(path)),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        Err(error) => Err(error),
    }
}

/// Removes a session's subfolder, and the files of release 0.1.0 that were written while it was active.
pub fn remove_session(
    start_folder: &Path,
    subfolder: &str,
    active: RangeInclusive<SystemTime>,
) -> io::Result<()> {
    let folder = start_folder.join(FOLDER.join("/"));
    if !folder.is_dir() || folder.is_symlink() {
        return Ok(());
    }
    remove_where(&folder, |name, modified| {
        name == subfolder || (name.starts_with(OLD_FILE_PREFIX) && active.contains(&modified))
    })
}

/// Removes only what orchd itself has named.
fn remove_where(folder: &Path, is_due: impl Fn(&str, SystemTime) -> bool) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (name, metadata) = (entry.file_name().to_string_lossy().into_owned(), entry.metadata()?);
        if !is_due(&name, metadata.modified()?) {
            continue;
        }
        if metadata.is_dir() && name.starts_with(&format!("{SESSION_PREFIX}-")) {
            fs::remove_dir_all(entry.path())?;
        } else if metadata.is_file() && name.starts_with(OLD_FILE_PREFIX) {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}
