//! The worktree that a whole run works in.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use orchd_proto::rpc::{Run, RunStatus};
use serde_json::{Map, Value, json};

use super::prepare::{make_ready, unless_cancelled};
use super::start::{checkout_of, is_wanted, plan};
use super::{baseline, names};
use crate::git::{Worktree, commit_work, git, has_branch};
use crate::process::{AttemptLog, CommandRunner};
use crate::remedy::{CannotGoOn, Remedy};
use crate::run_files::{Durability, RunFiles, read_json, write_json};
use crate::text::quoted;
use crate::worker::Worker;

pub struct RunTree {
    pub(super) worktree: Worktree,
    pub(super) keeper: Keeper,
    /// The top of the user's checkout.
    source: PathBuf,
    /// Where in a worktree the steps work.
    pub(super) below_top: PathBuf,
}

/// Who decides what is committed, and when.
#[derive(Clone, Copy, PartialEq)]
pub enum Keeper {
    /// Each step's work is committed as the step completes.
    Worker,
    /// Its built-in steps do.
    Workflow,
}

/// The names are kept in a file, since a model can set `vars` and a task may be redacted later.
fn plan_file(files: &RunFiles) -> PathBuf {
    files.dir().join("worktree.json")
}

fn has_begun(run: &Run) -> bool {
    run.steps.iter().any(|step| !step.attempts.is_empty())
}

impl RunTree {
    /// None for a run that works in the user's folder. `given` is its workflow's worktree, if it has one.
    pub fn of(worker: &Worker, given: Option<&Worktree>, run: &Run) -> anyhow::Result<Option<Self>> {
        if given.is_none() && !is_wanted(&run.definition, &worker.options) {
            return Ok(None);
        }
        let source = checkout_of(&run.cwd)?.to_owned();
        if let Some(given) = given {
            let worktree = given.clone();
            return Ok(Some(Self { worktree, keeper: Keeper::Workflow, source, below_top: PathBuf::new() }));
        }
        let worktree = match read_json(&plan_file(&worker.files))? {
            Some(planned) => planned,
            None => {
                let name = names::run_name(&run.run_id, &run.pipeline, &run.task);
                plan(&worker.commands_in(&source), &run.project, &name)?
            }
        };
        let below_top = run.cwd.strip_prefix(&source)?.to_owned();
        Ok(Some(Self { worktree, keeper: Keeper::Worker, source, below_top }))
    }

    pub fn describe(&self) -> String {
        let Worktree { path, branch, base } = &self.worktree;
        format!("Branch: {branch}, from {base}\nWorktree: {}", path.display())
    }

    /// Makes the worktree unless it exists, and returns its `vars`.
    pub fn create(&self, worker: &Worker, run: &Run) -> anyhow::Result<Map<String, Value>> {
        let Worktree { path, branch, base } = &self.worktree;
        if self.keeper == Keeper::Worker {
            write_json(&plan_file(&worker.files), &self.worktree, Durability::Synced)?;
        }
        let source = self.logged_commands(worker)?;
        let inside = source.in_dir(path);
        self.worktree.create(&source, &inside, &run.run_id).context("cannot make the worktree")?;
        let mut vars = Map::new();
        vars.insert("branch_name".to_owned(), json!(branch));
        vars.insert("worktree_path".to_owned(), json!(path));
        // The base may move on, or take the branch in, before a resume.
        if run.vars.get("base_commit").is_none_or(Value::is_null) {
            vars.insert(
                "base_commit".to_owned(),
                json!(git(&inside, &["merge-base", "HEAD", &base.revision()])?),
            );
        }
        Ok(vars)
    }

    pub fn make_ready(&self, worker: &Worker, run: &Run) -> anyhow::Result<()> {
        let source = self.logged_commands(worker)?;
        let inside = source.in_dir(&self.worktree.path);
        let show = |line: &str| worker.reporter.notice(line);
        let check = || {
            let work_dir = inside.dir.join(&self.below_top);
            // The run may have been started in a folder of which git tracks nothing.
            fs::create_dir_all(&work_dir)?;
            // The daemon gives a skipped step or a list its attempt before any worker is ready.
            let has_worked = run.steps.iter().any(|step| worker.files.log(&step.id, 1).exists());
            if has_worked { Ok(()) } else { baseline::check(&inside.in_dir(work_dir), worker, &show) }
        };
        let prepared = unless_cancelled(worker, &run.run_id, || make_ready(&source, &inside, &show, check));
        prepared
            .with_context(|| format!("the worktree is not ready (its log: {})", setup_log(worker).display()))
    }

    fn logged_commands<'a>(&self, worker: &'a Worker) -> anyhow::Result<CommandRunner<'a>> {
        let mut commands = worker.commands_in(&self.source);
        commands.log = AttemptLog::open(&setup_log(worker))?;
        Ok(commands)
    }

    /// The worktree may be gone only if orchd has yet to make it, or has removed it itself.
    pub fn check_resume(&self, worker: &Worker, run: &Run) -> anyhow::Result<()> {
        let was_planned = self.keeper == Keeper::Workflow || plan_file(&worker.files).exists();
        if !was_planned || !has_begun(run) || self.worktree.exists() {
            return Ok(());
        }
        let (path, branch) = (quoted(&self.worktree.path), &self.worktree.branch);
        if !has_branch(&worker.commands_in(&self.source), branch)? {
            if run.vars.get("base_commit").is_some_and(Value::is_null) {
                return Ok(());
            }
            let start = Remedy::StartAgain { pipeline: run.pipeline.clone(), input: run.task.clone() };
            let reason = format!("the worktree {path} and the branch {branch} are gone.");
            bail!(CannotGoOn::new(&run.run_id, reason, [start]));
        }
        if run.status == RunStatus::Completed {
            return self.create(worker, run).map(drop);
        }
        let reason = format!(
            "the worktree {path} is gone. Its commits are on the branch, so restore it first:\n  \
             git -C {} worktree add --force {path} {branch}",
            quoted(&run.project)
        );
        bail!(CannotGoOn::new(&run.run_id, reason, [Remedy::Resume]))
    }

    /// Says where the run's work is, a line each, and removes the worktree after a success.
    fn conclude(&self, worker: &Worker, run: &Run) -> Vec<String> {
        let mut notes = Vec::new();
        let inside = worker.commands_in(&self.worktree.path);
        if self.worktree.exists() && run.status == RunStatus::Completed && self.keeper == Keeper::Worker {
            // A step that was done by hand, or whose failure was allowed, may have left work.
            let subject = names::subject(&names::headline(run), &run.pipeline);
            let committed = self.worktree.check_branch(&inside).and_then(|()| commit_work(&inside, &subject));
            notes
                .extend(committed.err().map(|error| format!("Not all the work is on the branch: {error:#}")));
        }
        notes.push(format!("Branch: {}{}", self.worktree.branch, self.size(worker, run)));
        if !self.worktree.exists() {
            return notes;
        }
        let path = self.worktree.path.display();
        let has_succeeded = run.status == RunStatus::Completed && run.need.is_none();
        if !has_succeeded || worker.options.skip_cleanup {
            notes.push(format!("Worktree: {path}"));
            return notes;
        }
        let shelter = names::shelter(worker.files.dir(), &self.worktree.path);
        match self.remove(&inside, run, &shelter) {
            Ok(left_out) => {
                notes.push("Removed the worktree. The branch stays.".to_owned());
                if !left_out.is_empty() {
                    notes.push(names::sheltered(&left_out, &shelter));
                }
            }
            Err(error) => notes.push(format!("Kept the worktree {path}: {error:#}")),
        }
        notes
    }

    /// As in `, with 2 commits`. It is empty if git cannot tell, as after Ctrl-C.
    fn size(&self, worker: &Worker, run: &Run) -> String {
        let Some(base) = run.vars.get("base_commit").and_then(Value::as_str) else { return String::new() };
        let range = format!("{base}..refs/heads/{}", self.worktree.branch);
        match git(&worker.commands_in(&self.source), &["rev-list", "--count", "--end-of-options", &range])
            .as_deref()
        {
            Ok("0") => ", with no commit".to_owned(),
            Ok("1") => ", with 1 commit".to_owned(),
            Ok(count) => format!(", with {count} commits"),
            Err(_) => String::new(),
        }
    }

    fn remove(&self, inside: &CommandRunner, run: &Run, shelter: &Path) -> anyhow::Result<Vec<String>> {
        self.worktree.check_branch(inside)?;
        if let Some(reason) = unsaved_work(inside, Some(run))? {
            bail!(reason);
        }
        Worktree::remove(inside, shelter)
    }
}

/// Why work would be lost with a worktree, if it would.
pub(super) fn unsaved_work(inside: &CommandRunner, run: Option<&Run>) -> anyhow::Result<Option<String>> {
    let attempts = run.iter().flat_map(|run| &run.steps).flat_map(|step| &step.attempts);
    let made: Vec<_> = attempts.flat_map(|attempt| &attempt.outcome.artifacts).map(String::as_str).collect();
    match Worktree::unsaved_files(inside, &made)? {
        Some(reason) => Ok(Some(reason)),
        None => Worktree::unsaved_commits(inside, None),
    }
}

/// The lines on its worktrees for the summary of a run that has stopped. After a success its own is removed.
pub fn conclude(worker: &Worker, given: Option<&Worktree>, run: &Run) -> Vec<String> {
    let mut notes = match RunTree::of(worker, given, run) {
        Ok(Some(tree)) => tree.conclude(worker, run),
        Ok(None) => Vec::new(),
        Err(error) => vec![format!("The worktree cannot be found: {error:#}")],
    };
    notes.extend(unmerged_steps(run));
    notes
}

fn unmerged_steps(run: &Run) -> Option<String> {
    let folder = names::project_dir(&run.project).ok()?.join(names::steps_folder(&run.run_id));
    // This removes only an empty folder.
    if fs::remove_dir(&folder).is_ok() || !folder.exists() {
        return None;
    }
    Some(format!("Steps' worktrees are left in {}; `orchd worktrees` lists them.", folder.display()))
}

/// Attempts count from 1, so it is no step's log.
fn setup_log(worker: &Worker) -> PathBuf {
    worker.files.log("setup", 0)
}
