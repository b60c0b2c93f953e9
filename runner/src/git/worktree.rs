//! A worktree with a branch of its own.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};

use super::commands::{git, has_branch, has_uncommitted_work, paths};
use crate::error::StepError;
use crate::process::CommandRunner;
use crate::text::quoted;

/// In its methods, `project` runs commands in the main checkout, and `inside` in the worktree.
pub struct Worktree {
    pub path: PathBuf,
    pub branch: String,
    pub base_remote: String,
    pub base_branch: String,
}

impl Worktree {
    /// The ref that the branch was cut from.
    pub fn base_ref(&self) -> String {
        format!("refs/remotes/{}/{}", self.base_remote, self.base_branch)
    }

    pub fn exists(&self) -> bool {
        self.path.join(".git").exists()
    }

    /// The arguments of the git commands that make the branch and the worktree.
    pub fn creation_steps(&self) -> [Vec<String>; 2] {
        let (base, path) = (self.base_ref(), self.path.display().to_string());
        let refspec = format!("+refs/heads/{}:{base}", self.base_branch);
        let fetch = ["fetch", "--quiet", &self.base_remote, &refspec];
        let add = ["worktree", "add", "--quiet", "--no-track", "-b", &self.branch, &path, &base];
        [fetch.map(str::to_owned).to_vec(), add.map(str::to_owned).to_vec()]
    }

    /// Makes the worktree unless it exists: from its branch if that does, else from the base.
    pub fn create(&self, project: &CommandRunner) -> anyhow::Result<()> {
        if self.exists() {
            return Ok(());
        }
        if has_branch(project, &self.branch)? {
            git(project, &["worktree", "add", "--quiet", &self.path.to_string_lossy(), &self.branch])?;
            return Ok(());
        }
        for args in self.creation_steps() {
            git(project, &args.iter().map(String::as_str).collect::<Vec<_>>())?;
        }
        Ok(())
    }

    /// Refuses to go on if a step left the worktree on another branch, whose commits would not be pushed.
    pub fn check_branch(&self, inside: &CommandRunner) -> anyhow::Result<()> {
        let (path, branch) = (self.path.display(), &self.branch);
        let is_on_it = git(inside, &["branch", "--show-current"])? == *branch;
        ensure!(is_on_it, "the worktree {path} has left its branch; run `git switch {branch}` there");
        Ok(())
    }

    /// Pushes the branch. It may replace commits that the run has rewritten, but never somebody else's.
    pub fn push(&self, inside: &CommandRunner) -> anyhow::Result<()> {
        self.check_branch(inside)?;
        let branch = self.branch.as_str();
        // A lease alone would refuse even a fast-forward in a clone that tracks only one branch.
        for force in [&[][..], &["--force-with-lease", "--force-if-includes"]] {
            match git(inside, &[&["push", "--quiet", "--set-upstream"], force, &["origin", branch]].concat())
            {
                Ok(_) => return Ok(()),
                Err(error) if error.to_string().contains("! [rejected]") => {}
                Err(error) => return Err(error),
            }
        }
        bail!(StepError::blocked(format!(
            "origin's {branch} has commits that the worktree lacks. Take them in first:\n  \
             git -C {} pull --rebase origin {branch}",
            quoted(&self.path)
        )))
    }

    /// Removes the worktree, unless work would be lost with it. `made_files` are those that steps wrote.
    pub fn remove(
        &self,
        project: &CommandRunner,
        inside: &CommandRunner,
        made_files: &[&Path],
    ) -> anyhow::Result<()> {
        ensure!(!has_uncommitted_work(inside)?, "it holds uncommitted work");
        // git would remove an ignored file without a word.
        let tracked: HashSet<_> =
            paths(inside, &["ls-files", "-z"])?.iter().map(|path| self.path.join(path)).collect();
        for file in made_files.iter().map(|file| self.path.join(file)) {
            if file.is_file() && !tracked.contains(&file) {
                bail!("a step wrote {}, which git ignores", file.display());
            }
        }
        self.check_branch(inside)?;
        git(project, &["worktree", "remove", &self.path.to_string_lossy()])?;
        Ok(())
    }
}
