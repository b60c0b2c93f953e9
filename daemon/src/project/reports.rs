//! Files with the reports that do not fit a brief.
//!
//! They go under the folder that the host was started in, the one place that an agent may read
//! without asking.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::host::paths;

const FOLDER: [&str; 2] = [paths::FOLDER, "orchd-reports"];
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// Makes the folder for reports, clears it of old ones, and returns its path.
pub fn prepare_folder(start_folder: &Path) -> io::Result<PathBuf> {
    let mut folder = start_folder.to_owned();
    for name in FOLDER {
        folder.push(name);
        if folder.is_symlink() {
            return Err(io::Error::other(format!("{} is a link", folder.display())));
        }
        if !folder.is_dir() {
            fs::create_dir(&folder)?;
        }
    }
    remove_older_than(KEPT_FOR, &folder)?;
    create(&folder.join(".gitignore"), "*\n")?;
    Ok(folder)
}

/// A file's name is made from its report, so one of that name already holds it.
pub fn keep(path: &Path, report: &str) -> io::Result<()> {
    create(path, report)
}

fn create(path: &Path, text: &str) -> io::Result<()> {
    match File::create_new(path) {
        Ok(mut file) => file.write_all(text.as_bytes()).inspect_err(|_| _ = fs::remove_file(path)),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        Err(error) => Err(error),
    }
}

/// A brief that needs one of them writes it again.
pub fn remove_all(start_folder: &Path) -> io::Result<()> {
    let folder = start_folder.join(FOLDER.join("/"));
    if folder.is_dir() && !folder.is_symlink() { remove_older_than(Duration::ZERO, &folder) } else { Ok(()) }
}

fn remove_older_than(limit: Duration, folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let is_old = entry.metadata()?.modified()?.elapsed().unwrap_or_default() >= limit;
        if is_old && entry.file_name().to_string_lossy().starts_with("H-") {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}
