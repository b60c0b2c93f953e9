//! What people have said of the issue and of its pull request. It is read anew for each attempt.

use orchd_proto::rpc::{Run, RunStep};
use serde_json::{Value, json};

use super::outputs::step_of;
use super::prose::{APPROVED, CHANGES_REQUESTED, COMMENTED};
use super::step::{IssueStep, Phase};
use crate::github::{Comment, Heard, Trust};
use crate::pull_request::{Discussion, Objection};

#[derive(Default)]
pub struct Said {
    /// The texts of trusted people, oldest first.
    pub on_issue: Vec<String>,
    pub on_pull: Vec<String>,
    pub objections: Vec<Objection>,
    /// What the run's own last review asked for.
    pub findings: Option<String>,
    /// Whether the brief has the findings already, as feedback.
    brief_has_findings: bool,
    pub heard: Heard,
}

impl Said {
    pub fn read(step: &IssueStep) -> anyhow::Result<Self> {
        let (github, repository) = (step.github(), &step.ticket.repository);
        let trust = Trust::new(&github, &step.commands.settings.trusted_bots)?;
        let mut said = Self::default();
        // A redo of the build undoes the step that opened the pull request, but not the pull request.
        let opened = step_of(step.run, Phase::PullRequest).into_iter().flat_map(outputs);
        if let Some(number) = opened.filter_map(|output| output["pr_number"].as_u64()).next_back() {
            let Discussion { requests, objections, comments, heard, .. } =
                Discussion::read(&github, &trust, repository, number)?;
            let on_pull = requests.into_iter().map(|request| request.text).chain(comments).collect();
            said = Self { on_pull, objections, heard, ..said };
        }
        if let Some(number) = step.ticket.issue_number {
            let comments: Vec<Comment> =
                github.list(&format!("repos/{repository}/issues/{number}/comments"))?;
            said.on_issue = trust.conversation(&comments, &mut said.heard);
        }
        if step.phase == Phase::Build {
            said.brief_has_findings = has_review_as_feedback(step);
            said.findings = open_findings(step.run).map(str::to_owned);
        }
        Ok(said)
    }

    /// What is added to a brief. It is empty if nobody has said anything.
    pub fn for_brief(&self, brief: &str) -> String {
        let mut text = String::new();
        let mut add = |introduction: &str, source: &str, said: &str| {
            if !said.is_empty() && !brief.contains(said) {
                text += &format!("\n\n{introduction}\n\n{}", orchd_daemon::fence(source, said));
            }
        };
        add(
            "The project's maintainers have commented on the issue. Where they correct it, the latest word holds.",
            "comments on the issue",
            &self.on_issue.join("\n\n"),
        );
        add(
            "The project's maintainers have said this of the pull request. The work must meet what they ask for.",
            "reviews of the pull request",
            &self.on_pull.join("\n\n"),
        );
        if !self.brief_has_findings {
            let findings = self.findings.as_deref().unwrap_or_default();
            add("An earlier review found this, to address as well.", "the run's review", findings);
        }
        text
    }

    /// The issue's file, for a project's own command.
    pub fn for_file(&self, step: &IssueStep) -> Value {
        let ticket = step.ticket;
        json!({
            "number": ticket.issue_number, "title": ticket.issue_title, "body": ticket.body_to_keep(),
            "comments": self.on_issue, "reviews": self.on_pull, "findings": self.findings,
        })
    }
}

fn outputs(step: &RunStep) -> impl DoubleEndedIterator<Item = &Value> {
    step.attempts.iter().filter_map(|attempt| attempt.outcome.output.as_ref())
}

/// The outputs of a review step's attempts that came to a verdict, whether or not that sent the work back.
pub fn reviews_by(step: &RunStep) -> impl DoubleEndedIterator<Item = &Value> {
    let is_verdict = |status: &Value| [APPROVED, CHANGES_REQUESTED, COMMENTED].iter().any(|it| status == it);
    outputs(step).filter(move |output| is_verdict(&output["review_status"]))
}

/// What the latest review asked to have changed, for a build that is redone.
pub fn open_findings(run: &Run) -> Option<&str> {
    let latest = reviews_by(step_of(run, Phase::Review)?).next_back()?;
    if latest["review_status"] == CHANGES_REQUESTED { latest["findings"].as_str() } else { None }
}

fn has_review_as_feedback(step: &IssueStep) -> bool {
    let Some(review) = step_of(step.run, Phase::Review) else { return false };
    let latest = review.attempts.last().map(|attempt| attempt.number);
    let own = step.run.steps.iter().filter(|own| own.id == step.context.step_id);
    own.flat_map(|own| &own.feedback)
        .any(|failure| failure.step == review.id && Some(failure.attempt) == latest)
}
