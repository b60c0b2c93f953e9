//! The path by which hooks, the MCP entry and the service name orchd's binaries. It must outlast an upgrade.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, io};

use anyhow::{Context, ensure};
use orchd_proto::VERSION;
use orchd_proto::home::Home;
use regex::Regex;

use super::files;

/// The folder in orchd's home for binaries whose own place will not last.
pub const COPIES: &str = "binaries";
const VERSION_FILE: &str = "version";
const NAMES: [&str; 2] = ["orchd", "orch-hook"];

/// A version or a Nix hash in a folder's name. The next release of orchd or of Node gets another folder.
static VERSIONED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[0-9]\.[0-9]|/[0-9a-z]{32}-").expect("the pattern is valid"));

/// The path to register for the binary `name`. [`provide`] makes sure that something is there.
pub fn path(name: &str) -> anyhow::Result<PathBuf> {
    let folder = lasting_folder(&running_folder()?).map_or_else(copies_folder, Ok)?;
    Ok(folder.join(name))
}

/// Copies the binaries into orchd's home if they have no lasting path, and returns a note that says so.
pub fn provide(dry_run: bool) -> anyhow::Result<Option<String>> {
    let (running, copies) = (running_folder()?, copies_folder()?);
    if lasting_folder(&running).is_some() || leads_to(&copies, &running) {
        return Ok(None);
    }
    if !dry_run {
        copy(&running, &copies)?;
    }
    let verb = if dry_run { "Would copy" } else { "Copied" };
    Ok(Some(format!(
        "{verb} the binaries to {}, since an upgrade may remove {}.\n\
         If your shell does not find `orchd`, add the first folder to the end of your PATH.",
        copies.display(),
        running.display()
    )))
}

/// Replaces the copies of an older release, whose daemon might not read what this one stores.
pub fn refresh_copies() -> anyhow::Result<()> {
    let Ok(copies) = copies_folder() else { return Ok(()) };
    let copied_version = fs::read_to_string(copies.join(VERSION_FILE)).unwrap_or_default();
    if orchd_client::is_older(copied_version.trim(), VERSION) {
        copy(&running_folder()?, &copies)?;
    }
    Ok(())
}

/// Whether `program` is this installation's binary `name`, by whichever path.
pub fn is_ours(program: &Path, name: &str) -> bool {
    let Some(folder) = program.parent().filter(|_| program.is_absolute() && program.ends_with(name)) else {
        return false;
    };
    running_folder().is_ok_and(|running| leads_to(folder, &running))
        || copies_folder().is_ok_and(|copies| copies == folder)
}

/// Whether an upgrade leaves this path in place.
pub fn lasts(path: &Path) -> bool {
    if copies_folder().is_ok_and(|copies| path.starts_with(copies)) {
        return true;
    }
    let text = path.to_string_lossy();
    // The other places of a package are caches, such as that of npx, or belong to a project.
    let is_global_package = text.contains("/lib/node_modules/orchd");
    !VERSIONED.is_match(&text) && (is_global_package || !is_in_node_package(path))
}

fn is_in_node_package(path: &Path) -> bool {
    path.iter().any(|name| name == "node_modules")
}

/// The real folder of the running binary, in which the other one must be too.
fn running_folder() -> anyhow::Result<PathBuf> {
    let running =
        env::current_exe().and_then(|path| path.canonicalize()).context("cannot find orchd's binary")?;
    for path in NAMES.map(|name| running.with_file_name(name)) {
        ensure!(path.is_file(), "{} is missing: keep orchd and orch-hook in one folder", path.display());
    }
    Ok(running.parent().context("orchd's binary has no folder")?.to_owned())
}

fn copies_folder() -> anyhow::Result<PathBuf> {
    Ok(Home::from_env()?.dir().join(COPIES))
}

/// The binaries' own folder, or else one with links to them, such as Homebrew's `bin` or a Nix profile.
fn lasting_folder(running: &Path) -> Option<PathBuf> {
    if lasts(running) {
        return Some(running.to_owned());
    }
    // A manager of Node versions may make links that last only as long as one shell.
    if is_in_node_package(running) {
        return None;
    }
    let called_as = PathBuf::from(env::args_os().next().unwrap_or_default());
    let search_path = env::var_os("PATH").unwrap_or_default();
    let mut folders = env::split_paths(&search_path).chain(called_as.parent().map(Path::to_owned));
    folders.find(|folder| folder.is_absolute() && lasts(folder) && leads_to(folder, running))
}

fn leads_to(folder: &Path, running: &Path) -> bool {
    NAMES.iter().all(|name| folder.join(name).canonicalize().is_ok_and(|real| real == running.join(name)))
}

/// Each file is replaced at one stroke, since a hook may start it at any time.
fn copy(from: &Path, to: &Path) -> anyhow::Result<()> {
    let replace_both = || {
        Home::from_env()?.create()?;
        fs::create_dir_all(to)?;
        for name in NAMES {
            let runnable = Permissions::from_mode(0o755);
            let mut draft = tempfile::Builder::new().permissions(runnable).tempfile_in(to)?;
            io::copy(&mut File::open(from.join(name))?, draft.as_file_mut())?;
            draft.as_file().sync_all()?;
            // A file that is still open for writing cannot be run.
            draft.into_temp_path().persist(to.join(name))?;
        }
        files::write(&to.join(VERSION_FILE), VERSION)
    };
    replace_both().with_context(|| format!("cannot copy orchd's binaries to {}", to.display()))
}
