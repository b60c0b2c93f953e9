//! What orchd knows of a worktree's files: which are work, and which only lie there.
//!
//! It is kept in git's own folder for the worktree, so it lasts exactly as long as the worktree does.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::ensure;
use serde::{Deserialize, Serialize};

use super::commands::git_path;
use super::status::{Change, changes_with_submodules};
use super::submodules;
use crate::process::CommandRunner;
use crate::run_files::{Durability, read_json, write_json};
use crate::text::quoted;

const FILE_NAME: &str = "orchd.json";

/// How far the last try at the preparation came.
#[derive(Serialize, Deserialize)]
enum LastTry {
    /// If it is no longer under way, it was cut short, and nobody knows what it left.
    Begun,
    /// It left these files, each with a digest of its content, and the submodules at these commits.
    Failed { files: BTreeMap<String, u64>, commits: BTreeMap<String, String> },
}

/// Paths start at the top of the worktree. A worktree of release 0.1.0 has an empty ledger.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    #[serde(skip)]
    file: PathBuf,
    #[serde(skip)]
    top: PathBuf,
    pub run_id: Option<String>,
    /// When its preparation ended.
    pub ready_at: Option<SystemTime>,
    /// What was uncommitted before the preparation began, and so is somebody's work.
    pub earlier_work: Option<BTreeSet<String>>,
    last_try: Option<LastTry>,
    /// What a try at the preparation may have left, and a person may have edited since.
    doubtful: BTreeSet<String>,
    /// The files that the preparation or the checks left, each with a digest of its content.
    by_products: BTreeMap<String, u64>,
    /// What other tools wrote while an agent worked.
    pub(super) strays: BTreeSet<String>,
    /// What steps are known to have written. That is work, whatever else is said of it.
    pub(super) written: BTreeSet<String>,
    /// The commit of each submodule when the preparation ended, apart from those that a person moved.
    pub(super) submodules: BTreeMap<String, String>,
    /// The submodules that a person took to another commit before a try at the preparation.
    moved_by_person: BTreeSet<String>,
}

impl Ledger {
    /// `inside` runs commands at the top of the worktree.
    pub fn load(inside: &CommandRunner) -> anyhow::Result<Self> {
        let file = git_path(inside, FILE_NAME)?;
        let stored: Self = read_json(&file)?.unwrap_or_default();
        Ok(Self { file, top: inside.dir.canonicalize()?, ..stored })
    }

    pub fn save(&self) -> anyhow::Result<()> {
        write_json(&self.file, self, Durability::Synced)
    }

    /// Notes what is somebody's work, before a try at the preparation.
    pub fn begin_preparation(&mut self, inside: &CommandRunner) -> anyhow::Result<()> {
        let changes = changes_with_submodules(inside)?;
        let mut earlier = match self.earlier_work.take() {
            Some(earlier) => earlier,
            None => changes.iter().map(|change| change.path.clone()).collect(),
        };
        match self.last_try.replace(LastTry::Begun) {
            None => {
                let moved = changes.into_iter().filter(|change| change.submodule_commit.is_some());
                self.moved_by_person.extend(moved.map(|change| change.path));
            }
            Some(LastTry::Begun) => {
                for change in changes {
                    if self.is_persons_move(inside, &change)? {
                        self.moved_by_person.insert(change.path.clone());
                        earlier.insert(change.path);
                    } else {
                        self.doubtful.insert(change.path);
                    }
                }
            }
            Some(LastTry::Failed { files, commits }) => {
                self.moved_by_person.extend(submodules::moved(inside, &commits)?.into_keys());
                for change in changes {
                    let digest = files.get(&change.path);
                    if digest == Some(&self.digest(&change)) {
                        continue;
                    }
                    // A copied `.env` must stay out of the commits, even if it was mended by hand.
                    if digest.is_some() && change.is_new() {
                        self.doubtful.insert(change.path);
                    } else {
                        earlier.insert(change.path);
                    }
                }
            }
        }
        self.earlier_work = Some(earlier);
        self.save()
    }

    /// After a try that was cut short, a person says by staging a submodule that its commit is theirs.
    fn is_persons_move(&self, inside: &CommandRunner, change: &Change) -> anyhow::Result<bool> {
        if change.submodule_commit.is_none() {
            return Ok(false);
        }
        if change.is_wholly_staged() || self.moved_by_person.contains(&change.path) {
            return Ok(true);
        }
        let folder = inside.dir.join(&change.path);
        let (parent, name) =
            (quoted(folder.parent().unwrap_or(&folder)), quoted(folder.file_name().unwrap_or_default()));
        ensure!(
            submodules::is_published(inside, &change.path)?,
            "the preparation was cut short, and the submodule {} has commits that are not pushed. \
             If they are yours, keep them with:\n  git -C {parent} add -- {name}\n\
             If the setup made them, drop them with:\n  git -C {parent} submodule update -- {name}",
            change.path
        );
        Ok(false)
    }

    /// The folders of the submodules that a preparation must leave at their present commits.
    pub fn submodules_to_leave(&self, inside: &CommandRunner) -> Vec<PathBuf> {
        self.moved_by_person.iter().map(|path| inside.dir.join(path)).collect()
    }

    /// Notes what a failed preparation left, so that the next try can tell what a person did since.
    pub fn mark_failed(&mut self, inside: &CommandRunner) -> anyhow::Result<()> {
        let mut files = BTreeMap::new();
        for change in changes_with_submodules(inside)? {
            files.insert(change.path.clone(), self.digest(&change));
        }
        self.last_try = Some(LastTry::Failed { files, commits: submodules::commits(inside)? });
        self.save()
    }

    /// Notes that all which has changed since the preparation began is its by-product.
    pub fn mark_ready(&mut self, inside: &CommandRunner) -> anyhow::Result<()> {
        let earlier = self.earlier_work.take().unwrap_or_default();
        for change in changes_with_submodules(inside)? {
            if !earlier.contains(&change.path) {
                self.add_by_product(&change);
            }
        }
        self.submodules = submodules::commits(inside)?;
        self.submodules.retain(|path, _| !self.moved_by_person.contains(path));
        self.last_try = None;
        self.ready_at = Some(SystemTime::now());
        self.save()
    }

    /// Notes the new files of a check. What it did to tracked ones, as a formatter does, is work, unless they
    /// are a submodule's, which no commit here can hold.
    pub fn note_new_by_products(
        &mut self,
        inside: &CommandRunner,
        work_before: &[String],
    ) -> anyhow::Result<()> {
        let work_before: BTreeSet<_> = work_before.iter().collect();
        for change in changes_with_submodules(inside)? {
            let is_untracked = change.is_new() && !change.is_staged();
            if (is_untracked || change.is_in_submodule) && !work_before.contains(&change.path) {
                self.add_by_product(&change);
            }
        }
        self.save()
    }

    fn add_by_product(&mut self, change: &Change) {
        self.by_products.insert(change.path.clone(), self.digest(change));
    }

    /// Notes files that a step wrote. Those outside the worktree are passed over.
    pub fn note_written(&mut self, files: impl IntoIterator<Item = impl AsRef<Path>>) {
        for file in files {
            if let Ok(real) = self.top.join(file).canonicalize()
                && let Ok(within) = real.strip_prefix(&self.top)
            {
                self.written.insert(within.to_string_lossy().into_owned());
            }
        }
    }

    /// Whether a change is no step's work, and so stays out of the commits.
    pub(super) fn leaves_out(&self, change: &Change) -> bool {
        if change.is_new() {
            return self.leaves_out_new(&change.path);
        }
        if self.written.contains(&change.path) {
            return false;
        }
        let is_as_prepared = self.by_products.get(&change.path) == Some(&self.digest(change));
        is_as_prepared || self.strays.contains(&change.path)
    }

    pub(super) fn leaves_out_new(&self, path: &str) -> bool {
        if self.written.contains(path) {
            return false;
        }
        self.strays.contains(path) || self.by_products.contains_key(path)
    }

    /// Whether a left-out file may hold something that no preparation would make again.
    pub(super) fn needs_shelter(&self, path: &str) -> bool {
        let Ok(modified) = self.top.join(path).symlink_metadata().and_then(|file| file.modified()) else {
            return false;
        };
        !self.by_products.contains_key(path)
            || self.doubtful.contains(path)
            || self.ready_at.is_none_or(|ready_at| modified > ready_at)
    }

    /// A submodule has the digest of its commit. Another folder or a missing file has that of an empty file.
    fn digest(&self, change: &Change) -> u64 {
        let content = match &change.submodule_commit {
            Some(commit) => commit.clone().into_bytes(),
            None => fs::read(self.top.join(&change.path)).unwrap_or_default(),
        };
        twox_hash::XxHash3_64::oneshot(&content)
    }
}
