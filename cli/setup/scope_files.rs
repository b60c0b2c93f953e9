//! The places where the host looks for hooks, commands and MCP servers.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::Context;
use orchd_hosts::claude::paths::{self, Definitions};
use orchd_hosts::claude::{registration, variables};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    Local,
    Project,
    User,
}

impl Scope {
    pub const ALL: [Self; 3] = [Self::Local, Self::Project, Self::User];

    /// The registration's name, which is the hook's argument.
    pub fn name(self) -> &'static str {
        match self {
            Self::Local => "local",
            Self::Project => "project",
            Self::User => "user",
        }
    }

    /// The command that applies `verb` to this scope.
    pub fn command(self, verb: &str) -> String {
        if self == Self::Local { format!("orchd {verb}") } else { format!("orchd {verb} --{}", self.name()) }
    }
}

/// The files of one scope. They are recorded, because the folder may be gone by the time of `uninstall --all`.
#[derive(Clone, Serialize, Deserialize)]
pub struct ScopeFiles {
    pub scope: Scope,
    /// The project's folder, or the host's folder for the user.
    pub root: PathBuf,
    pub settings: PathBuf,
    pub mcp_file: PathBuf,
    pub commands: PathBuf,
    /// The file that can hold the protocol. The ledger on disk keeps its first name.
    #[serde(rename = "claude_md")]
    pub rules_file: PathBuf,
    /// Git's private ignore list, for a private file in a repository.
    pub git_exclude: Option<PathBuf>,
}

impl ScopeFiles {
    /// The files of `scope`, seen from the current folder.
    pub fn here(scope: Scope) -> anyhow::Result<Self> {
        let cwd = env::current_dir().context("cannot find the current folder")?;
        let user = paths::user_dir().with_context(|| format!("set HOME or {}", variables::CONFIG_DIR))?;
        let user = std::path::absolute(user)?;
        let host_state = paths::state_file(&user);
        let commands = user.join(Definitions::Commands.folder_name());
        let git_path = |flag| git(&cwd, &["rev-parse", flag]).and_then(|path| fs::canonicalize(path).ok());
        let checkout = git_path("--show-toplevel").unwrap_or_else(|| cwd.clone());
        let rules_file = if scope == Scope::User { &user } else { &checkout }.join(paths::RULES);
        let (root, settings, mcp_file, git_exclude) = match scope {
            Scope::User => (user, paths::USER_SETTINGS, host_state, None),
            Scope::Project => {
                (checkout.clone(), paths::SHARED_SETTINGS, checkout.join(paths::SHARED_SERVERS), None)
            }
            // In every worktree, the host uses the private settings of the main one.
            Scope::Local => {
                let git_dir = git_path("--git-common-dir");
                let main = git_dir.as_deref().filter(|dir| dir.ends_with(".git")).and_then(Path::parent);
                let root = main.map_or(checkout, Path::to_owned);
                (root, paths::LOCAL_SETTINGS, host_state, git_dir.map(|dir| dir.join("info/exclude")))
            }
        };
        Ok(Self { scope, settings: root.join(settings), root, mcp_file, commands, rules_file, git_exclude })
    }

    /// Where in `mcp_file` orchd's server stands.
    pub fn mcp_path(&self) -> anyhow::Result<Vec<&str>> {
        Ok(match self.scope {
            Scope::Local => registration::server_path(Some(utf8(&self.root)?)),
            Scope::Project | Scope::User => registration::server_path(None),
        })
    }

    /// What to do about a project that is no longer where it was registered.
    pub fn gone_notice(&self) -> Option<String> {
        let (root, command) = (self.root.display(), self.scope.command("uninstall"));
        if self.scope == Scope::User || self.root.exists() {
            return None;
        }
        Some(format!("{root} is gone. If it was moved, run `{command}` in its new place."))
    }

    /// Whether this is the project scope of the home folder, whose file is really the user's.
    pub fn is_home(&self) -> bool {
        let real = |path: &Path| fs::canonicalize(path).ok();
        let user = paths::user_dir().and_then(|dir| Some(real(dir.parent()?)?.join(dir.file_name()?)));
        self.scope == Scope::Project && user.as_deref() == self.settings.parent()
    }
}

/// What git prints, if it is installed and succeeds.
pub fn git(folder: &Path, args: &[&str]) -> Option<String> {
    let output = Command::new("git").current_dir(folder).args(args).stdin(Stdio::null()).output().ok()?;
    if !output.status.success() {
        return None;
    }
    let printed = String::from_utf8(output.stdout).ok()?;
    Some(printed.trim_end_matches('\n').to_owned())
}

pub fn utf8(path: &Path) -> anyhow::Result<&str> {
    path.to_str().with_context(|| format!("cannot register {}: the path is not UTF-8", path.display()))
}
