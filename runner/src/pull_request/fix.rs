//! `pr.fix`: merges the base in, has the agent do what was found, and commits and checks that.

use anyhow::{bail, ensure};
use orchd_hosts::headless::Prompt;
use orchd_proto::rpc::Outcome;
use serde_json::{Value, json};

use super::branch;
use super::requests::Request;
use super::step::PullStep;
use crate::git::{Ledger, Worktree, commit_work, head, name_some, set_aside_strays, top_of};
use crate::github::GitHub;
use crate::process::CommandRunner;
use crate::step::agent;

pub fn perform(step: &PullStep, outcome: &mut Outcome) -> anyhow::Result<Value> {
    let (inside, found) = (step.inside(), step.findings());
    ensure!(!found.is_null(), "`pr.fix` needs a step with `uses: pr.inspect` before it");
    let pull = step.target.pull(&GitHub::new(&inside, step.target.host))?;
    let requests = requests_in(found);
    let needs_base = found["needs_base"] == true;
    // An agent that was cut short may have taken out the markers, and not be done.
    let was_cut_short = branch::is_merging(&inside)?;
    let conflicts = if needs_base { branch::merge_base(step, &inside, &pull)? } else { Vec::new() };

    let since = head(&inside)?;
    let has_failed_checks = found["failed_checks"].as_array().is_some_and(|checks| !checks.is_empty());
    let has_work = !conflicts.is_empty() || !requests.is_empty() || has_failed_checks;
    if !has_work && !was_cut_short && !has_failed_before(step) {
        outcome.report = "The base is merged in, and no agent was needed.".to_owned();
        outcome.output = Some(json!({"answers": []}));
    } else {
        ask(step, &conflicts, outcome)?;
    }

    step.target.worktree.check_branch(&inside)?;
    if needs_base {
        let marked = branch::with_markers(&inside)?;
        ensure!(marked.is_empty(), "conflict markers are left in {}", name_some(&marked));
    }
    let source = inside.in_dir(top_of(&step.run.cwd).unwrap_or(&step.run.project));
    set_aside_strays(&inside, &source, &since, &outcome.artifacts)?;
    let subject = if branch::is_merging(&inside)? {
        branch::merge_subject(&pull)
    } else if requests.is_empty() {
        format!("fix(pr-{}): make the checks pass", pull.number)
    } else {
        format!("fix(pr-{}): address the review", pull.number)
    };
    commit_work(&inside, &subject)?;
    ensure!(!needs_base || branch::has_base(&inside)?, "the merge of the base was undone");

    let said = outcome.output.clone().unwrap_or_default();
    let unanswered: Vec<_> = requests
        .iter()
        .filter(|request| answer_to(&said, request).is_none())
        .map(|it| it.id.as_str())
        .collect();
    ensure!(unanswered.is_empty(), "the output has no answer to {}", unanswered.join(", "));
    run_checks(step, &inside)?;
    Ok(json!({}))
}

pub fn requests_in(findings: &Value) -> Vec<Request> {
    serde_json::from_value(findings["requests"].clone()).unwrap_or_default()
}

pub fn answer_to<'a>(output: &'a Value, request: &Request) -> Option<&'a str> {
    let answer = output["answers"].as_array()?.iter().find(|answer| answer["id"] == request.id)?;
    answer["text"].as_str().filter(|text| !text.trim().is_empty())
}

/// A clean merge may still break the checks, and then the agent has work after all.
fn has_failed_before(step: &PullStep) -> bool {
    let id = step.context.step_id;
    let own = step.run.steps.iter().find(|own| own.id == id);
    step.context.failed_attempts_log().is_some()
        || own.is_some_and(|own| own.feedback.iter().any(|failure| failure.step == id))
}

fn ask(step: &PullStep, conflicts: &[String], outcome: &mut Outcome) -> anyhow::Result<()> {
    let mut request = agent::request(step.context);
    if let (Prompt::Text(brief), [_, ..]) = (&mut request.prompt, conflicts) {
        *brief += "\n\norchd has begun to merge the base branch, and these files are in conflict. Edit each so \
                   that it keeps what both sides meant, with no marker left. Do not abort the merge.\n\n";
        *brief += &orchd_daemon::fence("files in conflict", &conflicts.join("\n"));
    }
    agent::ask(step.context, &request, outcome)
}

/// They are quicker than CI, and a push that fails them would only cost a round.
fn run_checks(step: &PullStep, inside: &CommandRunner) -> anyhow::Result<()> {
    let before = Worktree::uncommitted_work(inside)?;
    let mut faults = Vec::new();
    for (name, command) in &inside.settings.checks {
        step.context.show_activity(&format!("checking {name}"));
        let ended = step.context.commands.shell(command)?;
        if !ended.status.success() {
            faults.push(format!("The check {name}, `{command}`, ended with {}", ended.failure()));
        }
    }
    Ledger::load(inside)?.note_new_by_products(inside, &before)?;
    if !faults.is_empty() {
        bail!("the fix does not hold up.\n{}", faults.join("\n"));
    }
    Ok(())
}
