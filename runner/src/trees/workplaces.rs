//! Where each step works, and what happens there before and after it.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use orchd_proto::pipeline::{Pipeline, StepKind};
use orchd_proto::rpc::{AttemptStatus, Claim, Outcome, Run, RunJudge};
use serde_json::Value;

use super::followers::is_followed;
use super::prepare::{make_ready, with_own_time};
use super::run_tree::{Keeper, RunTree};
use super::start::checkout_of;
use super::step_tree::{StepTree, free_path};
use super::{baseline, names};
use crate::daemon::Daemon;
use crate::git::{
    CommitRefused, Ledger, Target, Worktree, clean_commits, commit_work, head, set_aside_strays, top_of,
};
use crate::process::{AttemptLog, CommandRunner};
use crate::run_files::RunFiles;
use crate::worker::Worker;

/// Locks are taken in this order: a worktree's occupants, those of the one around it, `cutting`, the repository.
pub struct Workplaces {
    run_id: String,
    definition: Pipeline,
    nested: BTreeMap<String, Pipeline>,
    headline: String,
    files: RunFiles,
    /// The top of the user's checkout.
    source: PathBuf,
    /// Where in a checkout the steps work.
    below_top: PathBuf,
    own: Option<RunTree>,
    own_base: Option<String>,
    steps_dir: PathBuf,
    /// By the id of the step that has the worktree. The run's own has an empty id.
    occupants: Mutex<HashMap<String, Arc<Mutex<Occupants>>>>,
    /// Held while a step's worktree is named and made.
    cutting: Mutex<()>,
    /// Held while the checks run on an untouched worktree.
    checking: Mutex<()>,
}

/// The steps that are under way in one worktree.
#[derive(Default)]
struct Occupants {
    steps: usize,
    agents: usize,
    /// How many have ever come, by which a step knows whether it stayed alone.
    arrivals: u64,
}

/// A checkout that steps work in.
#[derive(Clone)]
struct Place {
    /// As in `Workplaces::occupants`.
    owner: String,
    /// None for the user's own checkout.
    worktree: Option<Worktree>,
}

/// One attempt, with the places that it is within.
struct Visit<'a> {
    worker: &'a Worker<'a>,
    step_id: &'a str,
    claim: &'a Claim,
    /// Runs commands in the user's checkout, and writes to the attempt's log.
    source: CommandRunner<'a>,
}

/// How a step found its worktree.
struct Arrival {
    head: String,
    /// Known only for the checks, and only if no other step was there.
    uncommitted: Option<Vec<String>>,
    number: u64,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn in_folder(top: &Path, below: &Path) -> PathBuf {
    // Joining an empty path would add a slash.
    top.iter().chain(below).collect()
}

impl Workplaces {
    pub fn new(worker: &Worker, given: Option<&Worktree>, run: &Run) -> anyhow::Result<Self> {
        let own = RunTree::of(worker, given, run)?;
        let source = top_of(&run.cwd).unwrap_or(&run.cwd).to_owned();
        let below_top = match &own {
            Some(own) => own.below_top.clone(),
            None => run.cwd.strip_prefix(&source)?.to_owned(),
        };
        Ok(Self {
            run_id: run.run_id.clone(),
            definition: run.definition.clone(),
            nested: run.nested.clone(),
            headline: names::headline(run),
            files: worker.files.clone(),
            source,
            below_top,
            own_base: own
                .as_ref()
                .and(run.vars.get("base_commit"))
                .and_then(Value::as_str)
                .map(str::to_owned),
            own,
            steps_dir: names::project_dir(&run.project)?.join(names::steps_folder(&run.run_id)),
            occupants: Mutex::default(),
            cutting: Mutex::default(),
            checking: Mutex::default(),
        })
    }

    /// Where a step works, given the `worktrees` and the `cwd` that the daemon tells. A step's worktree
    /// that is still to be cut gets an empty folder, for the files that come with the step's brief.
    pub fn step_dir(&self, worktrees: &[String], cwd: Option<&str>) -> anyhow::Result<PathBuf> {
        let below = in_folder(&self.below_top, Path::new(cwd.unwrap_or_default()));
        let Some(owner) = worktrees.last() else {
            return Ok(in_folder(self.top_of_place(&self.outermost()), &below));
        };
        let _cutting = lock(&self.cutting);
        let top = match StepTree::find(&self.files, owner)? {
            Some(tree) => tree.worktree.path,
            None => free_path(&self.steps_dir, owner),
        };
        if !top.join(".git").exists() {
            fs::create_dir_all(top.join(&below))?;
        }
        Ok(in_folder(&top, &below))
    }

    /// The commit that a step's innermost worktree was cut from.
    pub fn base_commit(&self, worktrees: &[String]) -> anyhow::Result<Option<String>> {
        let Some(owner) = worktrees.last() else { return Ok(self.own_base.clone()) };
        Ok(StepTree::find(&self.files, owner)?.map(|tree| tree.worktree.base.revision()))
    }

    /// What an agent is told of its worktree. It is empty for one that works in the user's folder.
    pub fn told_to_agent(&self, worktrees: &[String]) -> String {
        let mut text = String::new();
        if !worktrees.is_empty() || self.own.as_ref().is_some_and(|own| own.keeper == Keeper::Worker) {
            text += " You work in a git worktree. Stay on its branch, where orchd commits the steps' work.";
        }
        let failing = baseline::told_to_agents(&self.files);
        if failing.is_empty() { text } else { format!("{text}\n\n{failing}") }
    }

    /// Does an attempt's `work` in its worktree, if it has one. That is made ready before, and the work is
    /// committed and merged afterwards. A merge step has no work of its own.
    pub fn perform(
        &self,
        worker: &Worker,
        step_id: &str,
        claim: &Claim,
        outcome: &mut Outcome,
        work: impl FnOnce(&mut Outcome) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        if self.own.is_none() && claim.worktrees.is_empty() {
            return work(outcome);
        }
        let mut source = worker.commands_in(checkout_of(&self.source)?);
        source.log = AttemptLog::open(&self.files.log(step_id, claim.attempt))?;
        let mut visit = Visit { worker, step_id, claim, source };
        let log = visit.source.log.clone();
        let write_down = |error: &anyhow::Error| log.write(&format!("{error:#}"));
        if claim.kind == StepKind::Merge {
            return self.merge_step(&visit).inspect_err(write_down);
        }

        let places = self.open_places(&visit, &claim.worktrees).inspect_err(write_down)?;
        let (outer, here) = (&places[places.len().saturating_sub(2)], &places[places.len() - 1]);
        let arrival = self.arrive(&visit, here).inspect_err(write_down)?;
        let worked = work(outcome);
        visit.source = with_own_time(&visit.source);
        let left = self.leave(&visit, here, &arrival, outcome, worked.is_ok());
        worked?;
        if left.inspect_err(write_down)? && here.owner == step_id {
            self.merge(&visit, here, outer).inspect_err(write_down)?;
            let (from, to) = (self.top_of_place(here), self.top_of_place(outer));
            for artifact in &mut outcome.artifacts {
                if let Ok(within) = Path::new(artifact).strip_prefix(from)
                    && to.join(within).exists()
                {
                    *artifact = to.join(within).display().to_string();
                }
            }
        }
        Ok(())
    }

    fn outermost(&self) -> Place {
        Place { owner: String::new(), worktree: self.own.as_ref().map(|own| own.worktree.clone()) }
    }

    fn top_of_place<'a>(&'a self, place: &'a Place) -> &'a Path {
        place.worktree.as_ref().map_or(&self.source, |worktree| &worktree.path)
    }

    fn occupants_of(&self, owner: &str) -> Arc<Mutex<Occupants>> {
        Arc::clone(lock(&self.occupants).entry(owner.to_owned()).or_default())
    }

    /// The run's folder, and then the ready worktree of each of `owners`.
    fn open_places(&self, visit: &Visit, owners: &[String]) -> anyhow::Result<Vec<Place>> {
        let mut places = vec![self.outermost()];
        for owner in owners {
            let occupants = self.occupants_of(owner);
            let _alone = lock(&occupants);
            let worktree = self.open_worktree(visit, owner, &places[places.len() - 1])?;
            places.push(Place { owner: owner.clone(), worktree: Some(worktree) });
        }
        Ok(places)
    }

    fn open_worktree(&self, visit: &Visit, owner: &str, outer: &Place) -> anyhow::Result<Worktree> {
        let source = with_own_time(&visit.source);
        let open = |mut tree: StepTree| tree.open(&source, &self.run_id).map(|()| tree.worktree);
        let worktree = match StepTree::find(&self.files, owner)? {
            Some(tree) => {
                let _cutting = lock(&self.cutting);
                open(tree)?
            }
            None => self.with_settled(visit, outer, |target| {
                let _cutting = lock(&self.cutting);
                let path = free_path(&self.steps_dir, owner);
                open(StepTree::plan(&self.files, &self.run_id, owner, path, target)?)
            })?,
        };
        let inside = source.in_dir(&worktree.path);
        let show = |line: &str| visit.worker.reporter.step_activity(visit.step_id, line);
        make_ready(&source, &inside, &show, || {
            // The run's own worktree has been checked, if it has one.
            if self.own.is_some() {
                return Ok(());
            }
            let _checking = lock(&self.checking);
            let tell = |line: &str| visit.worker.reporter.notice(line);
            baseline::check(&inside.in_dir(inside.dir.join(&self.below_top)), visit.worker, &tell)
        })?;
        Ok(worktree)
    }

    /// Commits the work so far in `place`, and keeps other steps from coming or going there during `action`.
    fn with_settled<T>(
        &self,
        visit: &Visit,
        place: &Place,
        action: impl FnOnce(Target) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let occupants = self.occupants_of(&place.owner);
        let occupants = lock(&occupants);
        let commands = with_own_time(&visit.source).in_dir(self.top_of_place(place));
        let Some(worktree) = &place.worktree else { return action(Target::Files(&commands)) };
        if occupants.agents > 0 {
            set_aside_strays(&commands, &commands.in_dir(&self.source), "HEAD", &[])?;
        }
        worktree.check_branch(&commands)?;
        commit_work(&commands, &names::subject(&self.headline, &self.definition.name))?;
        action(Target::Worktree(&commands))
    }

    fn arrive(&self, visit: &Visit, place: &Place) -> anyhow::Result<Arrival> {
        let occupants = self.occupants_of(&place.owner);
        let mut occupants = lock(&occupants);
        let inside = with_own_time(&visit.source).in_dir(self.top_of_place(place));
        let mut uncommitted = None;
        if visit.claim.kind == StepKind::Checks && occupants.steps == 0 {
            uncommitted = Some(Worktree::uncommitted_work(&inside)?);
        }
        let head = head(&inside)?;
        occupants.steps += 1;
        occupants.agents += usize::from(visit.claim.kind.asks_a_model());
        occupants.arrivals += 1;
        Ok(Arrival { head, uncommitted, number: occupants.arrivals })
    }

    /// Sorts out what the step left, and commits its work if it has completed. Returns whether it has.
    fn leave(
        &self,
        visit: &Visit,
        place: &Place,
        arrival: &Arrival,
        outcome: &Outcome,
        has_worked: bool,
    ) -> anyhow::Result<bool> {
        let occupants = self.occupants_of(&place.owner);
        let mut occupants = lock(&occupants);
        let is_agent = visit.claim.kind.asks_a_model();
        occupants.steps -= 1;
        occupants.agents -= usize::from(is_agent);

        let inside = visit.source.in_dir(self.top_of_place(place));
        if is_agent {
            set_aside_strays(&inside, &visit.source, &arrival.head, &outcome.artifacts)?;
        } else if visit.claim.kind == StepKind::Shell {
            clean_commits(&inside, &arrival.head)?;
        } else if let Some(before) = &arrival.uncommitted
            && occupants.arrivals == arrival.number
        {
            Ledger::load(&inside)?.note_new_by_products(&inside, before)?;
        }
        if !has_worked || !self.would_complete(visit, outcome)? {
            return Ok(false);
        }
        let is_workflows =
            place.owner.is_empty() && self.own.as_ref().is_some_and(|own| own.keeper == Keeper::Workflow);
        // A commit would catch other steps' files half written, so the last step to leave makes it.
        if is_workflows || occupants.steps > 0 {
            return Ok(true);
        }
        match self.commit(&inside, place, visit.step_id) {
            // The project's hook may run the very checks that a later step is there to get passed.
            Err(error)
                if error.is::<CommitRefused>()
                    && is_followed(&self.definition, &self.nested, visit.step_id) =>
            {
                inside.log.write("git refused the commit, so a later step will commit this work.");
                Ok(true)
            }
            Err(error) => Err(error),
            Ok(()) => {
                // A step's worktree is checked at its merge, and a later step may yet commit in a submodule.
                if place.owner.is_empty() && !is_followed(&self.definition, &self.nested, visit.step_id) {
                    Worktree::check_inner_repositories(&inside)?;
                }
                Ok(true)
            }
        }
    }

    /// The daemon holds a step to its schema and its `expect`, and work that fails them must not be merged.
    fn would_complete(&self, visit: &Visit, outcome: &Outcome) -> anyhow::Result<bool> {
        let (run_id, step) = (self.run_id.clone(), visit.step_id.to_owned());
        let judgement = Daemon::connect()?.call(&RunJudge { run_id, step, outcome: outcome.clone() })?;
        Ok(judgement.status == AttemptStatus::Completed)
    }

    fn commit(&self, inside: &CommandRunner, place: &Place, step_id: &str) -> anyhow::Result<()> {
        let Some(worktree) = &place.worktree else { return Ok(()) };
        worktree.check_branch(inside)?;
        commit_work(inside, &names::subject(&self.headline, step_id))
    }

    fn merge_step(&self, visit: &Visit) -> anyhow::Result<()> {
        let owners = &visit.claim.worktrees;
        let Some(owner) = owners.last() else { return Ok(()) };
        // No step has worked there, or an attempt that was cut short has merged it.
        if StepTree::find(&self.files, owner)?.is_none() {
            _ = fs::remove_dir_all(free_path(&self.steps_dir, owner));
            return Ok(());
        }
        let places = self.open_places(visit, owners)?;
        let (outer, here) = (&places[places.len() - 2], &places[places.len() - 1]);
        self.commit(&with_own_time(&visit.source).in_dir(self.top_of_place(here)), here, owner)?;
        self.merge(visit, here, outer)
    }

    fn merge(&self, visit: &Visit, here: &Place, outer: &Place) -> anyhow::Result<()> {
        let Some(tree) = StepTree::find(&self.files, &here.owner)? else { return Ok(()) };
        self.with_settled(visit, outer, |target| {
            tree.merge_into(
                &with_own_time(&visit.source).in_dir(self.top_of_place(here)),
                target,
                &self.files,
            )
        })
    }
}
