//! `issue.plan`: finds the plan that the step wrote, and commits it.

use std::fs;
use std::path::Path;

use anyhow::{Context, bail};
use orchd_proto::rpc::Outcome;
use serde_json::{Value, json};

use super::step::{IssueStep, Phase};
use super::ticket::Ticket;
use super::{prose, slash};
use crate::error::StepError;
use crate::git::{Ledger, Worktree, commit_file, git, paths};
use crate::process::CommandRunner;

const SPECS: &str = "docs/specs";

pub fn perform(step: &IssueStep, outcome: &mut Outcome) -> anyhow::Result<Value> {
    let ticket = step.ticket;
    let before = git(step.commands, &["merge-base", "HEAD", &step.worktree.base.revision()])?;
    slash::ask(step, &step.issue_argument(), outcome)?;

    let claimed = outcome.output.as_ref().and_then(|output| output["plan_file"].as_str());
    let made = newest_made(step.commands, ticket, &before)?;
    let mut candidates = claimed.into_iter().chain(made.as_deref()).chain(prose::spec_paths(&outcome.report));
    let Some(plan_file) = candidates.find_map(|path| inside(&step.commands.dir, path)) else {
        let dir = step.commands.dir.display();
        let message =
            format!("the step named no plan that exists under a plain name. Give its path in {dir}.");
        bail!(StepError::blocked_by(Phase::Plan.by_hand(), message));
    };
    outcome.artifacts = step.context.existing_files([&plan_file]);
    accept(step.commands, step.worktree, ticket, &plan_file)
}

pub fn by_hand(
    commands: &CommandRunner,
    worktree: &Worktree,
    ticket: &Ticket,
    given: &Value,
) -> anyhow::Result<Value> {
    let plan_file = given["plan_file"].as_str().and_then(|path| inside(&commands.dir, path));
    let plan_file = plan_file.with_context(|| {
        format!("name a plan file in {}, without special characters", commands.dir.display())
    })?;
    accept(commands, worktree, ticket, &plan_file)
}

/// The latest `TYPE-NUMBER-*.md` that differs from the commit `before`.
fn newest_made(commands: &CommandRunner, ticket: &Ticket, before: &str) -> anyhow::Result<Option<String>> {
    let pattern = match ticket.issue_number {
        Some(number) => format!("{SPECS}/{}-{number}-*.md", ticket.issue_type),
        None => format!("{SPECS}/{}-*.md", ticket.issue_type),
    };
    let changed = paths(commands, &["diff", "--name-only", "--relative", "-z", before, "--", &pattern])?;
    let untracked = paths(commands, &["ls-files", "--others", "-z", "--", &pattern])?;
    let modified =
        |path: &String| fs::metadata(commands.dir.join(path)).and_then(|file| file.modified()).ok();
    Ok(changed.into_iter().chain(untracked).max_by_key(modified))
}

/// `path` relative to `dir`, if it is a file in there with a plain name.
fn inside(dir: &Path, path: &str) -> Option<String> {
    let file = dir.join(path.trim()).canonicalize().ok().filter(|file| file.is_file())?;
    let relative = file.strip_prefix(dir.canonicalize().ok()?).ok()?.to_str()?;
    if !is_plain(relative) {
        return None;
    }
    Some(relative.to_owned())
}

/// The path becomes the argument of `/implement`, which may put it in a shell command, and in which
/// the host attaches any `@path`.
fn is_plain(path: &str) -> bool {
    path.chars().all(|character| character.is_alphanumeric() || "-_./+@ ".contains(character))
        && !path.split(' ').any(|word| word.starts_with(['@', '-']) && word != "-")
}

fn accept(
    commands: &CommandRunner,
    worktree: &Worktree,
    ticket: &Ticket,
    plan_file: &str,
) -> anyhow::Result<Value> {
    let inside = commands.in_dir(&worktree.path);
    // An ignored plan stays out of the branch as the project wants, and so has to keep the worktree.
    let mut ledger = Ledger::load(&inside)?;
    ledger.note_written([commands.dir.join(plan_file)]);
    ledger.save()?;
    let from_top = git(commands, &["rev-parse", "--show-prefix"])? + plan_file;
    commit_file(&inside, &from_top, &format!("{}: add the plan", ticket.scoped("docs")))?;
    Ok(json!({"plan_file": plan_file, "issue_type": ticket.issue_type}))
}
