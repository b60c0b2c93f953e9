//! What CI says of a commit: its check runs, its commit statuses, and the workflow runs that make more.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::step::Target;
use crate::github::{GitHub, Rule, clipped, escaped};
use crate::text::{one_line, sanitized, tail};

const LOG_BYTES: usize = 6_000;
const SUMMARY_CHARACTERS: usize = 3_000;
const PASSING: [&str; 3] = ["success", "neutral", "skipped"];
const NEEDS_A_PERSON: &str = "action_required";

static LOG_TIME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^\u{feff}?\d{4}-[\d-]+T[\d:.]+Z ?").unwrap());

#[derive(Default)]
pub struct Checks {
    /// Of all that have reported.
    pub names: BTreeSet<String>,
    pub failed: Vec<FailedCheck>,
    pub running: Vec<String>,
    /// Those that a person must approve or act on, each with its address.
    pub held: Vec<String>,
    /// Whether GitHub Actions has started anything for the commit.
    pub has_workflow_run: bool,
}

pub struct FailedCheck {
    pub name: String,
    url: String,
    summary: String,
    /// Its id with GitHub Actions, which alone keeps logs on GitHub.
    job: Option<u64>,
}

#[derive(Deserialize)]
struct CheckRun {
    id: u64,
    name: String,
    /// Null until it is completed.
    conclusion: Option<String>,
    html_url: Option<String>,
    #[serde(default)]
    output: Value,
    #[serde(default)]
    app: Value,
    #[serde(default)]
    check_suite: Value,
}

#[derive(Deserialize)]
struct CommitStatus {
    context: String,
    state: String,
    description: Option<String>,
    target_url: Option<String>,
}

#[derive(Deserialize)]
struct WorkflowRun {
    id: u64,
    workflow_id: u64,
    event: String,
    name: Option<String>,
    conclusion: Option<String>,
    check_suite_id: Option<u64>,
    html_url: String,
}

impl Checks {
    pub fn of(github: &GitHub, target: &Target, commit: &str) -> anyhow::Result<Self> {
        // These come first: one that ended between the requests would otherwise hide its last jobs.
        let workflows = github
            .list_optional(&target.path(&format!("actions/runs?head_sha={commit}")), "/workflow_runs")?;
        let runs = github.list_at(&target.path(&format!("commits/{commit}/check-runs")), "/check_runs")?;
        // The combined `state` is `pending` for a commit with no status at all, so only the list is read.
        let statuses = github.list_at(&target.path(&format!("commits/{commit}/status")), "/statuses")?;
        Ok(Self::sort(&workflows, runs, statuses))
    }

    fn sort(workflows: &[WorkflowRun], mut runs: Vec<CheckRun>, statuses: Vec<CommitStatus>) -> Self {
        let mut checks = Self { has_workflow_run: !workflows.is_empty(), ..Self::default() };
        for workflow in workflows {
            let is_of_it =
                |run: &CheckRun| workflow.check_suite_id.is_some_and(|id| run.check_suite["id"] == id);
            let replaces_it = |other: &WorkflowRun| {
                other.workflow_id == workflow.workflow_id
                    && other.event == workflow.event
                    && other.id > workflow.id
            };
            if workflows.iter().any(replaces_it) {
                runs.retain(|run| !is_of_it(run));
                continue;
            }
            // A job has no check run until those that it needs have ended, or if its workflow cannot start.
            if workflow.conclusion.is_none() || !runs.iter().any(is_of_it) {
                let name = one_line(workflow.name.as_deref().unwrap_or("a workflow"), 100);
                let check =
                    FailedCheck { name, url: workflow.html_url.clone(), summary: String::new(), job: None };
                checks.add(check, workflow.conclusion.as_deref());
            }
        }
        for run in runs {
            let parts =
                ["title", "summary", "text"].map(|part| run.output[part].as_str().unwrap_or_default());
            let job = if run.app["slug"] == "github-actions" { Some(run.id) } else { None };
            checks.has_workflow_run |= job.is_some();
            let (name, url) = (one_line(&run.name, 300), run.html_url.unwrap_or_default());
            checks.names.insert(name.clone());
            checks.add(FailedCheck { name, url, summary: parts.join("\n"), job }, run.conclusion.as_deref());
        }
        for status in statuses {
            let conclusion = if status.state == "pending" { None } else { Some(status.state.as_str()) };
            let (name, url) = (one_line(&status.context, 300), status.target_url.unwrap_or_default());
            checks.names.insert(name.clone());
            let summary = status.description.unwrap_or_default();
            checks.add(FailedCheck { name, url, summary, job: None }, conclusion);
        }
        checks
    }

    /// A conclusion that orchd does not know is a failure.
    fn add(&mut self, mut check: FailedCheck, conclusion: Option<&str>) {
        match conclusion {
            None => self.running.push(check.name),
            Some(NEEDS_A_PERSON) => self.held.push(format!("{} ({})", check.name, one_line(&check.url, 200))),
            Some(conclusion) if PASSING.contains(&conclusion) => {}
            Some(conclusion) => {
                check.summary =
                    format!("Result: {conclusion}\n{}", clipped(&check.summary, SUMMARY_CHARACTERS));
                self.failed.push(check);
            }
        }
    }
}

impl FailedCheck {
    /// Its summary and the end of its log, for an agent.
    pub fn describe(&self, github: &GitHub, target: &Target) -> anyhow::Result<String> {
        let mut text = format!("Failed check: {} {}\n{}", self.name, self.url, self.summary.trim());
        if let Some(job) = self.job {
            text += &match github.download(&target.path(&format!("actions/jobs/{job}/logs")))? {
                Ok(log) => format!("\nThe end of its log:\n{}", end_of_log(&log)),
                Err(reason) => format!("\nIts log cannot be read: {reason}"),
            };
        }
        Ok(sanitized(&text).into_owned())
    }
}

/// The runner's own cleanup follows a job's last error, and would crowd out what led to it.
fn end_of_log(log: &str) -> String {
    let error = log.rfind("##[error]");
    let end = error.and_then(|start| Some(start + log[start..].find('\n')?)).unwrap_or(log.len());
    let plain = LOG_TIME.replace_all(tail(&log[..end], 4 * LOG_BYTES), "");
    tail(plain.trim_end(), LOG_BYTES).to_owned()
}

/// The checks without which a branch takes no merge, by its protection and by rulesets.
pub fn required(github: &GitHub, target: &Target, branch: &str) -> anyhow::Result<BTreeSet<String>> {
    let path = target.path(&format!("branches/{}", escaped(branch)));
    let found: Value = github.find_optional(&path)?.unwrap_or_default();
    let protected =
        found["protection"]["required_status_checks"]["contexts"].as_array().into_iter().flatten();
    let rules = Rule::all(github, target.repository, branch)?;
    let ruled = rules.iter().filter_map(|rule| rule.parameters["required_status_checks"].as_array());
    let names = protected.chain(ruled.flatten().map(|check| &check["context"]));
    Ok(names.filter_map(Value::as_str).map(|name| one_line(name, 300)).collect())
}

/// Whether a commit with no checks may still get some: the repository has a workflow, or its base was checked.
pub fn are_in_use(github: &GitHub, target: &Target, base_commit: &str) -> anyhow::Result<bool> {
    Ok(has_workflows(github, target)? || !Checks::of(github, target, base_commit)?.names.is_empty())
}

/// Whether the repository has an active workflow of its own.
pub fn has_workflows(github: &GitHub, target: &Target) -> anyhow::Result<bool> {
    let workflows: Vec<Value> = github.list_optional(&target.path("actions/workflows"), "/workflows")?;
    // GitHub lists its own services too, under `dynamic/`.
    let is_own =
        |workflow: &Value| workflow["path"].as_str().is_some_and(|path| path.starts_with(".github/"));
    Ok(workflows.iter().any(|workflow| workflow["state"] == "active" && is_own(workflow)))
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    fn workflow(id: u64, conclusion: Option<&str>) -> WorkflowRun {
        let run = json!({
            "id": id, "workflow_id": 1, "event": "pull_request", "name": "CI", "conclusion": conclusion,
            "check_suite_id": id, "html_url": "",
        });
        from_value(run).unwrap()
    }

    fn job(suite: u64, conclusion: &str) -> CheckRun {
        from_value(json!({"id": 9, "name": "test", "conclusion": conclusion, "check_suite": {"id": suite}}))
            .unwrap()
    }

    #[test]
    fn workflow_runs_tell_what_check_runs_cannot() {
        for (workflows, jobs, expected) in [
            // A newer run of the workflow replaces the one that it cancelled.
            (
                vec![workflow(1, Some("cancelled")), workflow(2, Some("success"))],
                vec![job(1, "cancelled"), job(2, "success")],
                (0, 0, 0),
            ),
            (vec![workflow(1, None)], vec![job(1, "success")], (0, 1, 0)),
            (vec![workflow(1, Some("startup_failure"))], vec![], (1, 0, 0)),
            (vec![workflow(1, Some("action_required"))], vec![], (0, 0, 1)),
            (vec![workflow(1, Some("failure"))], vec![job(1, "timed_out"), job(1, "skipped")], (1, 0, 0)),
        ] {
            let checks = Checks::sort(&workflows, jobs, Vec::new());
            assert_eq!((checks.failed.len(), checks.running.len(), checks.held.len()), expected);
        }
    }

    #[test]
    fn a_log_ends_at_its_last_error() {
        let lines = [
            "\u{feff}2026-01-02T03:04:05.1234567Z 2 != 3",
            "2026-01-02T03:04:06.1Z ##[error]Exit 1",
            "Cleanup",
        ];
        assert_eq!(end_of_log(&lines.join("\n")), "2 != 3\n##[error]Exit 1");
        assert_eq!(end_of_log("no error\n"), "no error");
    }
}
