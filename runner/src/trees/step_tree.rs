//! The worktree of one step or item: cut from the run's work so far, and merged back into it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use orchd_proto::rpc::Obstacle;
use serde::{Deserialize, Serialize};

use super::names;
use crate::error::StepError;
use crate::git::{
    Base, Merged, Target, Worktree, copy_missing, has_branch, head, merge, name_some, snapshot,
};
use crate::process::CommandRunner;
use crate::run_files::{Durability, RunFiles, file_stem, read_json, write_json};
use crate::text::quoted;

/// Its record lasts from its cutting to its merge or conflict. So a step with none gets a fresh worktree,
/// and one that failed goes on in its old one.
#[derive(Serialize, Deserialize)]
pub struct StepTree {
    #[serde(skip)]
    record: PathBuf,
    pub worktree: Worktree,
    /// A merge was begun, and may have left the worktree off its branch.
    is_merging: bool,
}

fn record_of(files: &RunFiles, step_id: &str) -> PathBuf {
    files.dir().join("worktrees").join(format!("{}.json", file_stem(step_id)))
}

/// An earlier round's worktree may have been kept, for a file that would have been lost with it.
pub fn free_path(steps_dir: &Path, step_id: &str) -> PathBuf {
    // No step's id has a dot, so no two steps come to one name.
    let mut paths = names::numbered(file_stem(step_id), '.').map(|name| steps_dir.join(name));
    paths.find(|path| !path.join(".git").exists()).unwrap_or_default()
}

impl StepTree {
    pub fn find(files: &RunFiles, step_id: &str) -> anyhow::Result<Option<Self>> {
        let record = record_of(files, step_id);
        Ok(read_json(&record)?.map(|stored| Self { record, ..stored }))
    }

    /// Chooses its branch and its base. `outer` is what it will be merged into.
    pub fn plan(
        files: &RunFiles,
        run_id: &str,
        step_id: &str,
        path: PathBuf,
        outer: Target,
    ) -> anyhow::Result<Self> {
        let (commands, commit) = match outer {
            Target::Worktree(commands) => (commands, head(commands)?),
            Target::Files(commands) => (commands, snapshot(commands)?.commit),
        };
        let mut branch = String::new();
        // The branch of an attempt that met a conflict still holds its work.
        for name in names::numbered(format!("{run_id}/{}", names::slug_of(step_id, "step")), '-') {
            branch = names::branch(&name);
            if !has_branch(commands, &branch)? {
                break;
            }
        }
        let worktree = Worktree { path, branch, base: Base::Commit(commit) };
        let planned = Self { record: record_of(files, step_id), worktree, is_merging: false };
        planned.save()?;
        Ok(planned)
    }

    fn save(&self) -> anyhow::Result<()> {
        write_json(&self.record, self, Durability::Synced)
    }

    /// Makes the worktree, or puts it back as a step left it. `source` runs commands in the user's checkout.
    pub fn open(&mut self, source: &CommandRunner, run_id: &str) -> anyhow::Result<()> {
        let path = &self.worktree.path;
        let inside = source.in_dir(path);
        // The daemon has put the brief's long reports there already, and git wants an empty folder.
        let early_files = tempfile::tempdir()?;
        if path.is_dir() && !self.worktree.exists() {
            copy_missing(path, early_files.path())?;
            fs::remove_dir_all(path)?;
        }
        self.worktree.create(source, &inside, run_id).context("cannot make the step's worktree")?;
        copy_missing(early_files.path(), path)?;
        if self.is_merging {
            self.worktree.undo_unfinished_merge(&inside)?;
            self.is_merging = false;
            self.save()?;
        }
        Ok(())
    }

    /// Merges its commits into `outer`, and removes it. After a conflict its branch stays.
    pub fn merge_into(
        mut self,
        inside: &CommandRunner,
        outer: Target,
        files: &RunFiles,
    ) -> anyhow::Result<()> {
        let uncommitted = Worktree::uncommitted_work(inside)?;
        ensure!(
            uncommitted.is_empty(),
            "only commits can be merged, and {} holds changes in another repository: {}",
            inside.dir.display(),
            name_some(&uncommitted)
        );
        self.is_merging = true;
        self.save()?;
        let merged = merge(&self.worktree, inside, outer)?;
        fs::remove_file(&self.record).with_context(|| format!("cannot remove {}", self.record.display()))?;

        let (Target::Worktree(outside) | Target::Files(outside)) = outer;
        // The outcome stands whether or not the worktree can go.
        if let Err(error) = self.clear_away(inside, outside, &merged, files) {
            inside.log.write(&format!("Kept the worktree {}: {error:#}", inside.dir.display()));
        }
        let Merged::Conflict { files } = merged else { return Ok(()) };
        let branch = self.worktree.branch;
        bail!(StepError::Failed {
            message: format!(
                "its changes conflict with work that was merged before them, in {}. They are kept on the branch {}. \
                 Another attempt starts from the merged state.",
                name_some(&files),
                quoted(&branch)
            ),
            obstacle: Obstacle::Conflict { files, branch },
        })
    }

    fn clear_away(
        &self,
        inside: &CommandRunner,
        outside: &CommandRunner,
        merged: &Merged,
        files: &RunFiles,
    ) -> anyhow::Result<()> {
        let unsaved_commits = match merged {
            Merged::Cleanly => {
                self.worktree.follow_merge(inside)?;
                Worktree::unsaved_commits(inside, Some(&outside.dir))?
            }
            Merged::Conflict { .. } => Worktree::unsaved_commits(inside, None)?,
        };
        if let Some(reason) = Worktree::unsaved_files(inside, &[])?.or(unsaved_commits) {
            bail!(reason);
        }
        let shelter = names::shelter(files.dir(), &self.worktree.path);
        let left_out = Worktree::remove(inside, &shelter)?;
        if !left_out.is_empty() {
            inside.log.write(&names::sheltered(&left_out, &shelter));
        }
        match merged {
            Merged::Cleanly => self.worktree.delete_branch(outside),
            Merged::Conflict { .. } => Ok(()),
        }
    }
}
