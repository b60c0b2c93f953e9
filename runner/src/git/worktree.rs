//! A worktree with a branch of its own.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};
use serde::{Deserialize, Serialize};

use super::base::Base;
use super::commands::{common_dir, git, git_path, has_branch, lookup, paths, succeeds};
use super::copy::copy_missing;
use super::ledger::Ledger;
use super::lock::RepositoryLock;
use super::status::{Change, changes_with_submodules, name_some};
use super::submodules;
use crate::error::StepError;
use crate::process::CommandRunner;
use crate::text::quoted;

/// In its methods, `project` runs commands in the user's checkout, and `inside` at the top of the worktree.
#[derive(Clone, Serialize, Deserialize)]
pub struct Worktree {
    pub path: PathBuf,
    pub branch: String,
    pub base: Base,
}

impl Worktree {
    /// The commit at which the branch was last seen on the remote. Each worktree has its own such refs.
    pub const SEEN: &str = "refs/worktree/orchd-seen";

    /// By this, a later look can tell that the remote's branch was rewritten.
    pub fn note_seen(inside: &CommandRunner, tip: &str) -> anyhow::Result<()> {
        git(inside, &["update-ref", Self::SEEN, tip])?;
        Ok(())
    }

    pub fn exists(&self) -> bool {
        self.path.join(".git").exists()
    }

    /// The commands that make the branch and the worktree, as a person would type them.
    pub fn creation_commands(&self) -> Vec<String> {
        let line =
            |args: &Vec<String>| format!("git {}", args.iter().map(quoted).collect::<Vec<_>>().join(" "));
        self.creation_steps().iter().map(line).collect()
    }

    fn creation_steps(&self) -> Vec<Vec<String>> {
        let (base, path) = (self.base.revision(), self.path.display().to_string());
        let add = ["worktree", "add", "--quiet", "--no-track", "-b", &self.branch, &path, &base];
        self.base.fetch_args().into_iter().chain([add.map(str::to_owned).to_vec()]).collect()
    }

    /// Makes the worktree unless it exists: from its branch if that does, else from the base.
    pub fn create(
        &self,
        project: &CommandRunner,
        inside: &CommandRunner,
        run_id: &str,
    ) -> anyhow::Result<()> {
        if self.exists() {
            return finish_checkout(inside);
        }
        let _turn = RepositoryLock::acquire(project)?;
        if has_branch(project, &self.branch)? {
            let path = self.path.to_string_lossy();
            // git still lists a worktree whose folder was deleted, and would refuse to make it again.
            succeeds(project, &["worktree", "remove", &path])?;
            git(project, &["worktree", "add", "--quiet", &path, &self.branch])?;
        } else {
            for args in self.creation_steps() {
                git(project, &args.iter().map(String::as_str).collect::<Vec<_>>())?;
            }
            if matches!(self.base, Base::PullRequest { .. }) {
                Self::note_seen(inside, "HEAD")?;
            }
        }
        let mut ledger = Ledger::load(inside)?;
        ledger.run_id = Some(run_id.to_owned());
        ledger.earlier_work = Some(BTreeSet::new());
        ledger.save()
    }

    /// Refuses to go on if a step left the worktree on another branch, where its commits would be missed.
    pub fn check_branch(&self, inside: &CommandRunner) -> anyhow::Result<()> {
        let (path, branch) = (self.path.display(), &self.branch);
        let is_on_it = git(inside, &["branch", "--show-current"])? == *branch;
        ensure!(is_on_it, "the worktree {path} has left its branch; run `git switch {branch}` there");
        Ok(())
    }

    /// Goes back to the branch, after a merge that met a conflict or was cut short.
    pub fn undo_unfinished_merge(&self, inside: &CommandRunner) -> anyhow::Result<()> {
        if git_path(inside, "rebase-merge")?.exists() {
            git(inside, &["rebase", "--abort"])?;
        }
        git(inside, &["switch", "--quiet", &self.branch])?;
        Ok(())
    }

    /// Pushes the branch. It may replace commits that the run has rewritten, but never somebody else's.
    pub fn push(&self, inside: &CommandRunner, remote: &str) -> anyhow::Result<()> {
        self.check_branch(inside)?;
        let branch = self.branch.as_str();
        // A lease alone would refuse even a fast-forward in a clone that tracks only one branch.
        for force in [&[][..], &["--force-with-lease", "--force-if-includes"]] {
            if !force.is_empty() && self.has_lost_others_commits(inside, remote)? {
                break;
            }
            match git(inside, &[&["push", "--quiet"], force, &[remote, branch]].concat()) {
                Ok(_) => return self.set_upstream(inside, remote),
                Err(error) if error.to_string().contains("! [rejected]") => {}
                Err(error) => return Err(error),
            }
        }
        bail!(StepError::blocked(format!(
            "{remote}'s {branch} has commits that the worktree lacks. Take them in first:\n  \
             git -C {} pull --rebase {remote} {branch}",
            quoted(&self.path)
        )))
    }

    /// git's own guards let a push replace any commit that the branch once held, also one that was taken in.
    fn has_lost_others_commits(&self, inside: &CommandRunner, remote: &str) -> anyhow::Result<bool> {
        let lost = format!("HEAD..refs/remotes/{remote}/{}", self.branch);
        let addresses = lookup(inside, &["log", "--no-show-signature", "--format=<%ce>", &lost, "--"])?;
        let own = git(inside, &["var", "GIT_COMMITTER_IDENT"])?;
        Ok(addresses.unwrap_or_default().lines().any(|address| !own.contains(address)))
    }

    /// It is no part of the push, so that other workers need not wait for the network or a slow hook.
    fn set_upstream(&self, inside: &CommandRunner, remote: &str) -> anyhow::Result<()> {
        let (branch, _turn) = (&self.branch, RepositoryLock::acquire(inside)?);
        git(inside, &["config", &format!("branch.{branch}.remote"), remote])?;
        git(inside, &["config", &format!("branch.{branch}.merge"), &format!("refs/heads/{branch}")])?;
        Ok(())
    }

    pub fn delete_branch(&self, project: &CommandRunner) -> anyhow::Result<()> {
        let _turn = RepositoryLock::acquire(project)?;
        git(project, &["branch", "--quiet", "--delete", "--force", &self.branch])?;
        Ok(())
    }

    /// The paths of the work that is in no commit, as a submodule's changed files are.
    pub fn uncommitted_work(inside: &CommandRunner) -> anyhow::Result<Vec<String>> {
        Ok(changes_that_are_work(inside)?.into_iter().map(|change| change.path).collect())
    }

    /// Refuses work in a submodule or another repository within the worktree, which no commit here can hold.
    pub fn check_inner_repositories(inside: &CommandRunner) -> anyhow::Result<()> {
        let mut changes = changes_that_are_work(inside)?;
        changes.retain(|change| {
            change.is_in_submodule || change.is_repository() || change.submodule_commit.is_some()
        });
        let changed: Vec<_> = changes.into_iter().map(|change| change.path).collect();
        ensure!(
            changed.is_empty(),
            "the branch cannot take changes in another repository: {}. Commit, move or undo them in {}",
            name_some(&changed),
            quoted(&inside.dir)
        );
        Ok(())
    }

    /// Why work would be lost with the worktree's files, if it would. Steps wrote `made_files`.
    pub fn unsaved_files(inside: &CommandRunner, made_files: &[&str]) -> anyhow::Result<Option<String>> {
        let uncommitted = Self::uncommitted_work(inside)?;
        if !uncommitted.is_empty() {
            return Ok(Some(format!("it holds uncommitted work: {}", name_some(&uncommitted))));
        }
        // git would remove an ignored file without a word.
        let mut ledger = Ledger::load(inside)?;
        ledger.note_written(made_files);
        let tracked: HashSet<_> =
            paths(inside, &["ls-files", "-z", "--recurse-submodules"])?.into_iter().collect();
        let is_ignored = |path: &&String| inside.dir.join(path).is_file() && !tracked.contains(*path);
        let ignored = ledger.written.iter().find(is_ignored);
        Ok(ignored.map(|path| format!("a step wrote {}, which git ignores", inside.dir.join(path).display())))
    }

    /// Why commits would be lost with the worktree, if they would. A submodule's commit is also saved if
    /// the checkout `merged_into` has it, which has no clone of a submodule that a step added.
    pub fn unsaved_commits(
        inside: &CommandRunner,
        merged_into: Option<&Path>,
    ) -> anyhow::Result<Option<String>> {
        if git(inside, &["branch", "--show-current"])?.is_empty() {
            return Ok(Some("it is on no branch".to_owned()));
        }
        for (path, commit) in submodules::moved(inside, &Ledger::load(inside)?.submodules)? {
            let is_merged = match merged_into.map(|target| target.join(&path)) {
                Some(clone) if clone.join(".git").exists() => {
                    succeeds(&inside.in_dir(clone), &["cat-file", "-e", &commit])?
                }
                Some(_) | None => false,
            };
            if !is_merged && !submodules::is_published(inside, &path)? {
                return Ok(Some(format!("its submodule {path} has commits that are not pushed")));
            }
        }
        Ok(None)
    }

    /// Removes a worktree that holds nothing unsaved. The files that were left out of its commits, and
    /// that no preparation would make again, are copied to `shelter` first. Returns their paths.
    pub fn remove(inside: &CommandRunner, shelter: &Path) -> anyhow::Result<Vec<String>> {
        let ledger = Ledger::load(inside)?;
        let mut changes = changes_with_submodules(inside)?;
        // A submodule's files are listed one by one, and its commits are not unsaved.
        changes.retain(|change| change.submodule_commit.is_none() && ledger.needs_shelter(&change.path));
        let left_out: Vec<_> = changes.into_iter().map(|change| change.path).collect();
        for path in &left_out {
            copy_missing(&inside.dir.join(path), &shelter.join(path))?;
        }
        let (repository, _turn) = (common_dir(inside)?, RepositoryLock::acquire(inside)?);
        // Without `--force`, git keeps any worktree that has a submodule or an untracked file.
        git(&inside.in_dir(repository), &["worktree", "remove", "--force", &inside.dir.to_string_lossy()])?;
        Ok(left_out)
    }
}

fn changes_that_are_work(inside: &CommandRunner) -> anyhow::Result<Vec<Change>> {
    let (ledger, mut changes) = (Ledger::load(inside)?, changes_with_submodules(inside)?);
    changes.retain(|change| !ledger.leaves_out(change));
    Ok(changes)
}

/// git writes the index last. Without one, the worktree's making was cut short, and no step has worked there.
fn finish_checkout(inside: &CommandRunner) -> anyhow::Result<()> {
    let index = git_path(inside, "index")?;
    if index.exists() {
        return Ok(());
    }
    for leftover in ["index.lock", "locked"] {
        _ = fs::remove_file(index.with_file_name(leftover));
    }
    git(inside, &["reset", "--quiet", "--hard"])?;
    Ok(())
}
