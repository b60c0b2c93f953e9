//! `issue.build`: commits what the step left, and checks its claims.

use std::path::Path;

use anyhow::{bail, ensure};
use orchd_proto::rpc::Outcome;
use serde_json::{Value, json};

use super::outputs::output_of;
use super::prose::{self, CHECKS, FAIL, PASS};
use super::step::{IssueStep, Phase};
use super::ticket::{self, Ticket};
use super::{commits, slash};
use crate::error::StepError;
use crate::git::{
    Ledger, Worktree, commit_work, has_message_hook, head, mend_subjects, paths, set_aside_strays, top_of,
};
use crate::process::CommandRunner;
use crate::text::one_line;
use crate::uses::add_output;

const NOT_RUN: &str = "skipped";

pub fn perform(step: &IssueStep, outcome: &mut Outcome) -> anyhow::Result<Value> {
    let plan_file = output_of(step.run, Phase::Plan)["plan_file"].as_str();
    let worktree = step.worktree;
    let since = head(step.commands)?;
    slash::ask(step, &plan_file.map_or_else(|| step.issue_argument(), str::to_owned), outcome)?;

    let mut results = claims(outcome);
    commit(step, &since, outcome)?;
    let range = format!("{}...HEAD", worktree.base.revision());
    let mut changed = paths(step.commands, &["diff", "--name-only", "-z", &range])?;
    changed.retain(|path| Some(path.as_str()) != plan_file);
    ensure!(!changed.is_empty(), "the build changed no file");
    outcome
        .artifacts
        .extend(step.context.existing_files(changed.iter().map(|path| worktree.path.join(path))));

    let mut faults = Vec::new();
    for name in CHECKS {
        // A check that orchd runs itself overrides the step's claim.
        if results[name] == FAIL && !step.commands.settings.checks.contains_key(name) {
            faults.push(format!("The step itself reports that {name} failed."));
        }
    }
    let inside = step.commands.in_dir(&worktree.path);
    let before_checks = Worktree::uncommitted_work(&inside)?;
    for (name, command) in &step.commands.settings.checks {
        step.context.show_activity(&format!("checking {name}"));
        let ended = step.commands.shell(command)?;
        results[name] = json!(if ended.status.success() { PASS } else { FAIL });
        results["validation_level"] = json!("checked");
        if !ended.status.success() {
            faults.push(format!("The check {name}, `{command}`, ended with {}", ended.failure()));
        }
    }
    Ledger::load(&inside)?.note_new_by_products(&inside, &before_checks)?;
    if faults.is_empty() {
        return Ok(results);
    }
    add_output(outcome, results);
    bail!(StepError::Failed {
        message: format!("the build does not hold up.\n{}", faults.join("\n")),
        obstacle: Phase::Build.retry_or_by_hand(),
    })
}

pub fn by_hand(commands: &CommandRunner) -> anyhow::Result<Value> {
    let edited = paths(commands, &["diff", "--name-only", "-z", "HEAD", "--"])?;
    // git names only the submodule, for an edit within one.
    let is_edited = |path: &String| edited.iter().any(|edited| Path::new(path).starts_with(edited));
    let is_committed = !Worktree::uncommitted_work(commands)?.iter().any(is_edited);
    ensure!(is_committed, "commit your changes in {} first", commands.dir.display());
    Ok(json!({"validation_level": "manual"}))
}

/// What the step says of each check: in its output, else in its text, else by having ended well.
fn claims(outcome: &Outcome) -> Value {
    let mut results = json!({"validation_level": "exit_status"});
    for name in CHECKS {
        let given = outcome.output.as_ref().and_then(|output| output[name].as_str());
        let claim = given.or_else(|| prose::check_result(&outcome.report, name));
        results[name] = json!(claim.unwrap_or(NOT_RUN));
        if claim.is_some_and(|claim| claim != NOT_RUN) {
            results["validation_level"] = json!("reported");
        }
    }
    results
}

/// Commits what the agent left, and mends its subjects. It began its work at the commit `since`.
fn commit(step: &IssueStep, since: &str, outcome: &Outcome) -> anyhow::Result<()> {
    let (ticket, worktree) = (step.ticket, step.worktree);
    let inside = step.commands.in_dir(&worktree.path);
    worktree.check_branch(&inside)?;
    let source = step.commands.in_dir(top_of(&step.run.cwd).unwrap_or(&step.run.project));
    set_aside_strays(&inside, &source, since, &outcome.artifacts)?;
    let own = own_subject(ticket);
    // The project's own hook has passed each subject, and it outranks orchd's form.
    if !has_message_hook(&inside)? {
        let prefix = ticket.subject_prefix();
        mend_subjects(&inside, &worktree.base.revision(), |message| commits::mended(message, &prefix, &own))?;
    }
    commit_work(&inside, &own)
}

/// A subject from the issue's title, unless that would break the rules.
pub fn own_subject(ticket: &Ticket) -> String {
    let (prefix, title) = (ticket.subject_prefix(), ticket::split_prefix(&ticket.issue_title).1);
    let subject = one_line(&format!("{prefix}: {title}"), 72);
    if commits::is_sound(&subject) { subject } else { format!("{prefix}: resolve the issue") }
}
