//! Lists the worktrees in orchd's home, and removes those that are done with.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use orchd_proto::home::Home;
use orchd_proto::rpc::{Need, Run, RunStatus, StepStatus};
use orchd_proto::settings::Runs;
use serde::Serialize;

use super::names::{shelter, worktrees_dir};
use super::run_tree::unsaved_work;
use crate::git::{Ledger, Worktree, common_dir, git, top_of};
use crate::process::{Children, CommandRunner};
use crate::run_files::RunFiles;

/// An issue's worktree is at `OWNER/NAME/BRANCH`, and a step's at `PROJECT/RUN-steps/STEP`.
const MAX_DEPTH: usize = 3;

#[derive(Serialize)]
pub struct ListedWorktree {
    pub path: PathBuf,
    /// None if it is on no branch.
    pub branch: Option<String>,
    pub run_id: Option<String>,
    /// None if its run is no longer stored.
    pub run_status: Option<RunStatus>,
    #[serde(flatten)]
    pub state: WorktreeState,
}

#[derive(Serialize, PartialEq)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum WorktreeState {
    /// Its run may go on.
    InUse,
    /// Work would be lost with it.
    Unsaved {
        reason: String,
    },
    Removable,
    Removed,
    NotRemoved {
        reason: String,
    },
}

/// The worktrees of the repository that holds `cwd`, or of all. `runs` are all that the daemon has.
pub fn list_worktrees(
    cwd: Option<&Path>,
    runs: &[Run],
    settings: &Runs,
) -> anyhow::Result<Vec<ListedWorktree>> {
    let children = Children::new()?;
    survey(&|dir| CommandRunner::new(&children, settings, dir.to_owned()), cwd, runs)
}

/// The same, after removing those that are removable. Their branches stay.
pub fn clean_worktrees(
    cwd: Option<&Path>,
    runs: &[Run],
    settings: &Runs,
) -> anyhow::Result<Vec<ListedWorktree>> {
    let (children, home, root) = (Children::new()?, Home::from_env()?, worktrees_dir()?);
    let commands_in = |dir: &Path| CommandRunner::new(&children, settings, dir.to_owned());
    let mut worktrees = survey(&commands_in, cwd, runs)?;
    for listed in worktrees.iter_mut().filter(|listed| listed.state == WorktreeState::Removable) {
        let run_dir = home.runs().join(listed.run_id.as_deref().unwrap_or("forgotten"));
        listed.state = match Worktree::remove(&commands_in(&listed.path), &shelter(&run_dir, &listed.path)) {
            Ok(_) => WorktreeState::Removed,
            Err(error) => WorktreeState::NotRemoved { reason: format!("{error:#}") },
        };
        if let Some(folder) = listed.path.parent().filter(|folder| folder.parent() != Some(&root)) {
            // This removes only an empty folder.
            _ = fs::remove_dir(folder);
        }
    }
    Ok(worktrees)
}

fn survey<'a>(
    commands_in: &dyn Fn(&Path) -> CommandRunner<'a>,
    cwd: Option<&Path>,
    runs: &[Run],
) -> anyhow::Result<Vec<ListedWorktree>> {
    let mut repository = None;
    if let Some(cwd) = cwd {
        let Some(top) = top_of(cwd) else { return Ok(Vec::new()) };
        repository = Some(common_dir(&commands_in(top))?);
    }
    let by_id: HashMap<_, _> = runs.iter().map(|run| (run.run_id.as_str(), run)).collect();
    let mut paths = Vec::new();
    find_checkouts(&worktrees_dir()?, MAX_DEPTH, &mut paths);
    paths.sort();

    let mut listed = Vec::new();
    for path in paths {
        let inside = commands_in(&path);
        if repository.is_some() && common_dir(&inside).ok() != repository {
            continue;
        }
        let run_id = Ledger::load(&inside).ok().and_then(|ledger| ledger.run_id);
        let run = match &run_id {
            Some(run_id) => by_id.get(run_id.as_str()).copied(),
            None => runs.iter().find(|run| names_the_worktree(run, &path)),
        };
        listed.push(ListedWorktree {
            branch: git(&inside, &["branch", "--show-current"]).ok().filter(|branch| !branch.is_empty()),
            state: state_of(&inside, run_id.as_deref(), run),
            run_id: run.map(|run| run.run_id.clone()).or(run_id),
            run_status: run.map(|run| run.status),
            path,
        });
    }
    Ok(listed)
}

/// Release 0.1.0 kept no ledger, and neither has a worktree that a person restored.
fn names_the_worktree(run: &Run, path: &Path) -> bool {
    let named = run.vars.get("worktree_path").and_then(|named| named.as_str());
    named.and_then(|named| fs::canonicalize(named).ok()).is_some_and(|named| named == path)
}

fn state_of(inside: &CommandRunner, run_id: Option<&str>, run: Option<&Run>) -> WorktreeState {
    let is_in_use = match run {
        Some(run) => may_go_on(run),
        // A run that started after the daemon listed them has its folder, and a forgotten one has none.
        None => run_id.is_some_and(|id| RunFiles::has_had_a_worker(id).unwrap_or(true)),
    };
    if is_in_use {
        return WorktreeState::InUse;
    }
    match unsaved_work(inside, run) {
        Ok(None) => WorktreeState::Removable,
        Ok(Some(reason)) => WorktreeState::Unsaved { reason },
        Err(error) => WorktreeState::Unsaved { reason: format!("git cannot read it: {error:#}") },
    }
}

/// A cancelled run may still be cleaning up, and a review that asks for changes sends a completed one back.
fn may_go_on(run: &Run) -> bool {
    !run.status.has_ended()
        || run.need == Some(Need::Review)
        || run.steps.iter().any(|step| step.status == StepStatus::Running)
}

fn find_checkouts(folder: &Path, depth: usize, found: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            continue;
        }
        let path = entry.path();
        if path.join(".git").is_file() {
            found.push(path);
        } else if depth > 1 {
            find_checkouts(&path, depth - 1, found);
        }
    }
}
