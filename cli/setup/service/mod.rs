//! The daemon as a user service.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use orchd_hosts::claude::variables;
use orchd_proto::home::Home;
use regex::{Captures, Regex};

use super::scope_files::utf8;
use super::{binaries, files};

mod launchd;
mod systemd;

pub use launchd::Launchd;
pub use systemd::Systemd;

pub trait Manager {
    /// Each of the service's files, and its text.
    fn files(&self, facts: &Facts) -> anyhow::Result<Vec<(PathBuf, String)>>;
    /// Fails if there is no such manager for this user.
    fn reach(&self) -> anyhow::Result<()>;
    fn start(&self) -> anyhow::Result<()>;
    fn stop(&self) -> anyhow::Result<()>;
    /// Tells the manager that its files have changed.
    fn reload(&self) -> anyhow::Result<()>;
    /// Whether the manager has taken the service on, even if it does not serve now.
    fn is_loaded(&self) -> bool;
    /// Whether a client would reach the service's daemon.
    fn is_active(&self) -> bool;
    /// What the user should know after an installation.
    fn advice(&self) -> Option<&'static str>;
}

/// What the templates are filled with.
pub struct Facts {
    program: String,
    socket: String,
    /// A service inherits nothing from the shell, and must still find the same folders.
    environment: Vec<(&'static str, String)>,
}

pub struct Service {
    manager: &'static dyn Manager,
    home: Home,
    pub files: Vec<(PathBuf, String)>,
}

/// The manager of this operating system.
pub const NATIVE: &dyn Manager = if cfg!(target_os = "macos") { &Launchd } else { &Systemd };

impl Service {
    pub fn new(manager: &'static dyn Manager) -> anyhow::Result<Self> {
        let home = Home::from_env()?;
        let mut environment = vec![("ORCHD_HOME", plain(home.dir())?)];
        for name in [variables::CONFIG_DIR, "XDG_CONFIG_HOME"] {
            if let Some(folder) = env::var_os(name).filter(|folder| !folder.is_empty()) {
                environment.push((name, plain(&std::path::absolute(folder)?)?));
            }
        }
        let facts =
            Facts { program: plain(&binaries::path("orchd")?)?, socket: plain(&home.socket())?, environment };
        Ok(Self { manager, home, files: manager.files(&facts)? })
    }

    /// Returns notes for the user.
    pub fn install(&self) -> anyhow::Result<Vec<String>> {
        self.manager.reach().context("no service was installed, and orchd starts itself without one")?;
        self.home.create().with_context(|| format!("cannot use {}", self.home.dir().display()))?;
        let copied = binaries::provide(false)?;
        if self.manager.is_loaded() {
            self.manager.stop()?;
        }
        self.files.iter().try_for_each(|(path, text)| files::write(path, text))?;
        self.manager.reload()?;
        self.manager.start()?;
        Ok(copied.into_iter().chain(self.manager.advice().map(String::from)).collect())
    }

    pub fn uninstall(&self) -> anyhow::Result<()> {
        // Files that were left by a manager that is gone must still be removable.
        let reached = self.manager.reach().is_ok();
        if reached {
            self.manager.stop()?;
        }
        self.files.iter().filter(|(path, _)| path.exists()).try_for_each(|(path, _)| files::delete(path))?;
        if reached { self.manager.reload() } else { Ok(()) }
    }

    pub fn is_installed(&self) -> bool {
        self.files.iter().any(|(path, _)| path.exists())
    }

    /// Whether the installed files are those that this binary would write.
    pub fn is_current(&self) -> bool {
        self.files
            .iter()
            .all(|(path, text)| files::read(path).is_ok_and(|found| found.as_ref() == Some(text)))
    }

    pub fn is_active(&self) -> bool {
        self.manager.is_active()
    }
}

/// A path that both formats can hold.
fn plain(path: &Path) -> anyhow::Result<String> {
    let text = utf8(path)?;
    ensure!(!text.contains(char::is_control), "a service cannot use {text:?}, which has a control character");
    Ok(text.to_owned())
}

fn user_home() -> anyhow::Result<PathBuf> {
    env::home_dir().context("set HOME")
}

/// Replaces each `@NAME@` in one pass, so that a value is never taken for a name.
fn fill(template: &str, values: &[(&str, String)]) -> String {
    let value_of = |found: &Captures| {
        values.iter().find(|(name, _)| *name == &found[1]).map_or(&found[0], |(_, value)| value).to_owned()
    };
    Regex::new("@([A-Z]+)@").expect("the pattern is valid").replace_all(template, value_of).into_owned()
}

fn run(program: &str, args: &[&str]) -> anyhow::Result<()> {
    printed_by(program, args).map(drop)
}

fn printed_by(program: &str, args: &[&str]) -> anyhow::Result<String> {
    let output = Command::new(program).args(args).stdin(Stdio::null()).output();
    let output = output.with_context(|| format!("cannot run {program}"))?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "`{program} {}` failed: {}", args.join(" "), said.trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
