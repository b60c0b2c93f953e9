//! Ties the issue steps to the worker.

use std::path::Path;

use anyhow::Context;
use orchd_proto::pipeline::Step;
use orchd_proto::rpc::{Outcome, Run, StepStatus};
use orchd_proto::settings::Runs;
use serde_json::{Value, json};

use super::outputs::{output_of, step_of};
use super::step::{IssueStep, Phase};
use super::ticket::Ticket;
use super::{build, plan, preflight, prose, pull, review, said, slash};
use crate::git::{Worktree, top_of};
use crate::process::CommandRunner;
use crate::pull_request::{self, PullStep, Target};
use crate::remedy::{CannotGoOn, Remedy};
use crate::run_files::{Durability, write_json};
use crate::step::StepContext;
use crate::text::quoted;
use crate::uses::{add_output, fields};
use crate::worker::Worker;
use crate::workflow::{Conclusion, Fields, StepOutline, Verdict, Workflow};

/// What `state.json` holds of the run's `vars`.
const EXPORTED_VARS: [&str; 6] =
    ["issue_number", "issue_title", "issue_type", "worktree_name", "worktree_path", "branch_name"];
/// What `state.json` holds of each step's output.
const EXPORTED_OUTPUTS: [(Phase, &[&str]); 4] = [
    (Phase::Plan, &["plan_file"]),
    (Phase::Build, &["validation_level", "lint", "typecheck", "tests"]),
    (Phase::PullRequest, &["pr_number", "pr_url"]),
    (Phase::Review, &["review_status", "comment_count"]),
];

pub struct IssueWorkflow {
    ticket: Ticket,
    worktree: Worktree,
}

impl IssueWorkflow {
    pub fn for_issue(
        commands: &CommandRunner,
        input: &str,
        force: bool,
        label: Option<&str>,
    ) -> anyhow::Result<Self> {
        Ok(Self::new(preflight::of_issue(commands, input, force, label)?))
    }

    pub fn for_task(commands: &CommandRunner, task: &str) -> anyhow::Result<Self> {
        Ok(Self::new(preflight::of_task(commands, task)?))
    }

    pub fn restore(run: &Run) -> anyhow::Result<Self> {
        let ticket = serde_json::from_value(json!(run.vars)).map_err(|error| {
            let start = Remedy::StartAgain { pipeline: run.pipeline.clone(), input: "NUMBER".to_owned() };
            CannotGoOn::new(&run.run_id, format!("this run had no preflight: {error}"), [start])
        })?;
        Ok(Self::new(ticket))
    }

    fn new(ticket: Ticket) -> Self {
        Self { worktree: ticket.worktree(), ticket }
    }

    /// The pull request that the run has opened.
    fn target(&self, run: &Run) -> anyhow::Result<Target<'_>> {
        let number = output_of(run, Phase::PullRequest)["pr_number"].as_u64();
        let number = number.context("this step needs one with `uses: issue.pr` before it")?;
        let Ticket { github_host, repository, base_remote, .. } = &self.ticket;
        Ok(Target { host: github_host, repository, base_remote, number, worktree: &self.worktree })
    }
}

impl Workflow for IssueWorkflow {
    fn describe(&self) -> String {
        self.ticket.describe()
    }

    fn stored_vars(&self) -> Fields {
        fields(json!(self.ticket))
    }

    fn prepared_var_names(&self) -> &'static [&'static str] {
        &["checks", "build_faults", "review_findings"]
    }

    fn check_vars(&self, vars: &Fields) -> anyhow::Result<()> {
        pull::is_draft(vars).map(drop)
    }

    fn worktree(&self) -> &Worktree {
        &self.worktree
    }

    fn prepare(&self, worker: &Worker, run: &Run) -> anyhow::Result<Fields> {
        let ticket = &self.ticket;
        let issue = json!({"number": ticket.issue_number, "title": ticket.issue_title, "body": ticket.body_to_keep()});
        write_json(&worker.files.issue(), &issue, Durability::Unsynced)?;

        let checks: Vec<_> = worker.settings.checks.values().map(|command| format!("`{command}`")).collect();
        let checks = if checks.is_empty() { "none".to_owned() } else { checks.join(", ") };
        let last_build = step_of(run, Phase::Build).and_then(|step| step.attempts.last());
        let faults = last_build.and_then(|attempt| attempt.outcome.error.as_deref()).unwrap_or("none");
        let findings = said::open_findings(run).unwrap_or("none");
        Ok(fields(json!({"checks": checks, "build_faults": faults, "review_findings": findings})))
    }

    fn handles(&self, step: &Step) -> bool {
        Phase::of(step).is_some() || pull_request::Phase::of(step).is_some()
    }

    fn perform(&self, context: &StepContext, run: &Run, outcome: &mut Outcome) -> anyhow::Result<()> {
        if let Some(phase) = pull_request::Phase::of(&context.claim.definition) {
            return pull_request::perform(
                phase,
                &PullStep { context, run, target: self.target(run)? },
                outcome,
            );
        }
        let phase = Phase::of(&context.claim.definition).context("this is not an issue step")?;
        let (ticket, worktree) = (&self.ticket, &self.worktree);
        let step = IssueStep { phase, context, commands: &context.commands, run, ticket, worktree };
        let found = match phase {
            Phase::Plan => plan::perform(&step, outcome)?,
            Phase::Build => build::perform(&step, outcome)?,
            Phase::PullRequest => pull::perform(&step, outcome)?,
            Phase::Review => review::perform(&step, outcome)?,
        };
        add_output(outcome, found);
        Ok(())
    }

    fn complete_by_hand(
        &self,
        worker: &Worker,
        run: &Run,
        step: &Step,
        mut given: Fields,
    ) -> anyhow::Result<Fields> {
        if let Some(phase) = pull_request::Phase::of(step) {
            return Ok(phase.complete_by_hand(given));
        }
        let Some(phase) = Phase::of(step) else { return Ok(given) };
        let commands = worker.commands_in(&self.worktree.path);
        let values = Value::Object(given.clone());
        let derived = match phase {
            Phase::Plan => plan::by_hand(&commands, &self.worktree, &self.ticket, &values),
            Phase::Build => build::by_hand(&commands),
            Phase::PullRequest => pull::by_hand(&commands, &self.ticket, &values),
            Phase::Review => review::by_hand(&values),
        };
        let again = Remedy::MarkComplete { step: step.id.clone(), set: phase.values_by_hand() };
        given.extend(fields(derived.map_err(|error| CannotGoOn::new(&run.run_id, error, [again]))?));
        Ok(given)
    }

    fn allowed_commands(&self, step: &Step, settings: &Runs) -> Vec<String> {
        Phase::of(step).map(|phase| phase.allowed_commands(settings)).unwrap_or_default()
    }

    fn exported_state(&self, run: &Run) -> Fields {
        let mut state: Fields =
            EXPORTED_VARS.iter().map(|name| (name.to_string(), json!(run.vars.get(*name)))).collect();
        for (phase, names) in EXPORTED_OUTPUTS {
            // A failed attempt tells which check failed, or that the review is incomplete.
            let stopped = step_of(run, phase)
                .filter(|step| matches!(step.status, StepStatus::Failed | StepStatus::Blocked));
            let partial = stopped.and_then(|step| step.attempts.last()?.outcome.output.as_ref());
            let values = partial.unwrap_or(output_of(run, phase));
            state.extend(names.iter().map(|name| (name.to_string(), values[name].clone())));
        }
        state
    }

    fn conclude(&self, run: &Run) -> Conclusion {
        let mut conclusion = Conclusion::default();
        if let Some(url) = output_of(run, Phase::PullRequest)["pr_url"].as_str() {
            conclusion.notes.push(format!("Pull request: {url}"));
        }
        let review = output_of(run, Phase::Review)["review_status"].as_str();
        if let Some(verdict) = review {
            conclusion.notes.push(format!("Review: {}", verdict.replace('_', " ")));
        }
        if review == Some(prose::CHANGES_REQUESTED) {
            let remedy = step_of(run, Phase::Build).map(|build| Remedy::Redo { step: build.id.clone() });
            conclusion.verdict = Verdict::ChangesRequested { remedy };
        }
        conclusion.notes.extend(pull_request::notes(run));
        conclusion
    }

    fn preview_setup(&self) -> Vec<String> {
        self.worktree.creation_commands()
    }

    fn preview_step(&self, step: &Step, settings: &Runs, cwd: &Path) -> StepOutline {
        if let Some(phase) = pull_request::Phase::of(step) {
            return phase.preview(settings);
        }
        let Some(phase) = Phase::of(step) else { return StepOutline::default() };
        let push = format!("git push {} {}", quoted(&self.ticket.push_remote), quoted(&self.worktree.branch));
        let post = |path: &str| format!("gh api --method POST repos/{}/pulls{path}", self.ticket.repository);
        let commit = |what: &str| format!("git commit  # {what}");
        let (commands_before, commands_after) = match phase {
            Phase::Plan => (vec![], vec![commit("the plan")]),
            Phase::Build => (
                vec![],
                [commit("what is left")].into_iter().chain(settings.checks.values().cloned()).collect(),
            ),
            Phase::PullRequest => (vec![push], vec![post("")]),
            Phase::Review => (vec![push], vec![post("/NUMBER/reviews")]),
        };
        let checkout = top_of(cwd);
        let slash_command = checkout.and_then(|root| slash::own_command(step, &self.ticket, root));
        StepOutline { commands_before, slash_command: slash_command.map(str::to_owned), commands_after }
    }
}
