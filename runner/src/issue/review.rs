//! `issue.review`: finds the step's verdict, and posts it once.

use anyhow::{Context, bail};
use orchd_proto::rpc::{Obstacle, Outcome};
use serde_json::{Value, json};

use super::outputs::{output_of, step_of};
use super::prose::{self, APPROVED, CHANGES_REQUESTED, COMMENTED};
use super::said::{Said, reviews_by};
use super::step::{IssueStep, Phase};
use super::{pull, slash};
use crate::error::StepError;
use crate::git::git;
use crate::github::{MARKER, Pull, Review, Trust, postable};
use crate::uses::add_output;

const VERDICTS: [&str; 3] = [APPROVED, CHANGES_REQUESTED, COMMENTED];

/// The commit of a pull request that the step reviews.
struct ReviewTarget<'a> {
    step: &'a IssueStep<'a>,
    pull: Pull,
    /// The API's path to the pull request's reviews.
    path: String,
    commit: String,
    /// Opens the hidden line by which a later attempt knows this review.
    marker: String,
}

/// Only findings send the work back. Any other failure is the step's own, and no new build would mend it.
pub fn perform(step: &IssueStep, outcome: &mut Outcome) -> anyhow::Result<Value> {
    find_verdict(step, outcome).map_err(|error| {
        // A verdict that may not be posted is no review yet.
        if outcome.output.as_ref().and_then(named_verdict).is_some() {
            outcome.output = None;
        }
        match error.downcast_ref() {
            Some(StepError::Blocked { .. } | StepError::Failed { .. } | StepError::Interrupted) => error,
            Some(_) | None => StepError::Failed {
                message: format!("{error:#}"),
                obstacle: Phase::Review.retry_or_by_hand(),
            }
            .into(),
        }
    })
}

fn find_verdict(step: &IssueStep, outcome: &mut Outcome) -> anyhow::Result<Value> {
    let target = ReviewTarget::new(step)?;
    let result = match target.posted()? {
        Some(result) => result,
        None => review(&target, outcome)?,
    };
    if result["review_status"] == CHANGES_REQUESTED
        && let Some(build) = step_of(step.run, Phase::Build)
    {
        outcome.obstacle = Some(Obstacle::Review { redo: build.id.clone() });
    }
    // The daemon would take a reviewer's "I cannot approve this" for a step that could not be done.
    let verdict = result["review_status"].as_str().unwrap_or_default().replace('_', " ");
    outcome.report = format!("The review of {} is posted: {verdict}.", target.pull.html_url);
    Ok(result)
}

fn review(target: &ReviewTarget, outcome: &mut Outcome) -> anyhow::Result<Value> {
    slash::ask(target.step, &target.pull.number.to_string(), outcome)?;

    let said = outcome.output.clone().unwrap_or_default();
    let Some(verdict) = named_verdict(&said).or_else(|| prose::verdict(&outcome.report)) else {
        if let Some(result) = target.on_github()? {
            return Ok(result);
        }
        add_output(outcome, json!({"review_status": "incomplete"}));
        bail!(StepError::Failed {
            message: format!(
                "the review is incomplete: it gave no verdict. A verdict is a line such as \
                 `Verdict: approved`, with one of {}.",
                VERDICTS.join(", ")
            ),
            obstacle: Phase::Review.retry_or_by_hand(),
        });
    };
    let findings = postable(said["findings"].as_str().unwrap_or(&outcome.report));
    let count = said["comment_count"].as_u64().unwrap_or_else(|| prose::list_items(&findings));
    let (verdict, findings) = target.heed_objections(verdict, findings)?;
    target.post(verdict, count, &findings)?;
    Ok(json!({"review_status": verdict, "comment_count": count, "findings": findings}))
}

pub fn by_hand(given: &Value) -> anyhow::Result<Value> {
    let verdict = named_verdict(given).with_context(|| format!("give one of {}", VERDICTS.join(", ")))?;
    Ok(json!({"review_status": verdict, "comment_count": given["comment_count"].as_u64().unwrap_or(0)}))
}

fn named_verdict(output: &Value) -> Option<&'static str> {
    let named = output["review_status"].as_str()?.trim().to_lowercase().replace([' ', '-'], "_");
    VERDICTS.into_iter().find(|verdict| *verdict == named)
}

impl<'a> ReviewTarget<'a> {
    fn new(step: &'a IssueStep) -> anyhow::Result<Self> {
        let (ticket, step_id) = (step.ticket, step.context.step_id);
        // A person may have committed since the pull request was opened.
        step.push()?;
        let pull = match output_of(step.run, Phase::PullRequest)["pr_number"].as_u64() {
            Some(number) => pull::numbered(step.commands, ticket, number)?,
            None => pull::of_branch(step.commands, ticket)?,
        };
        let pull = pull.with_context(|| format!("{} has no pull request to review", ticket.branch_name))?;
        let commit = git(step.commands, &["rev-parse", "HEAD"])?;
        // A review that the user has redone is a new one, even of the same commit.
        let own = step.run.steps.iter().filter(|it| it.id == step_id);
        let round = own.flat_map(reviews_by).count();
        let marker = format!("{MARKER}{} {step_id} {round} {commit} ", step.run.run_id);
        let path = format!("repos/{}/pulls/{}/reviews", ticket.repository, pull.number);
        Ok(Self { step, pull, path, commit, marker })
    }

    /// Nothing is approved over a person's request for changes, which only they can withdraw.
    fn heed_objections(
        &self,
        verdict: &'static str,
        findings: String,
    ) -> anyhow::Result<(&'static str, String)> {
        if verdict == CHANGES_REQUESTED {
            return Ok((verdict, findings));
        }
        let objections = Said::read(self.step)?.objections;
        if let Some(unmet) = objections.iter().find(|it| it.commit.as_ref() == Some(&self.commit)) {
            let note = format!("{} asks for changes, and nothing has changed since.", unmet.reviewer);
            return Ok((CHANGES_REQUESTED, format!("{note}\n\n{findings}")));
        }
        let Some(standing) = objections.first() else { return Ok((verdict, findings)) };
        let note = format!("{} has asked for changes, and has yet to review them.", standing.reviewer);
        Ok((COMMENTED, format!("{note}\n\n{findings}")))
    }

    /// This review's result, if an earlier attempt got as far as posting it.
    fn posted(&self) -> anyhow::Result<Option<Value>> {
        let reviews: Vec<Review> = self.step.github().list(&self.path)?;
        Ok(reviews.into_iter().filter(|review| review.author.login() == self.pull.author.login()).find_map(
            |review| {
                let (findings, hidden) = review.body.rsplit_once(&self.marker)?;
                let mut result: Value = serde_json::from_str(hidden.trim_end().strip_suffix("-->")?).ok()?;
                result.as_object_mut()?.insert("findings".to_owned(), json!(findings.trim()));
                Some(result)
            },
        ))
    }

    /// GitHub refuses an author's approval, so the verdict goes in the text of a comment.
    fn post(&self, verdict: &str, count: u64, findings: &str) -> anyhow::Result<()> {
        let result = json!({"review_status": verdict, "comment_count": count});
        let body = format!(
            "**Verdict: {}**\n\n{findings}\n\n{}{result} -->",
            verdict.replace('_', " "),
            self.marker
        );
        let request = json!({"event": "COMMENT", "commit_id": self.commit, "body": body});
        self.step.commands.retry(|| match self.posted()? {
            Some(_) => Ok(()),
            None => self.step.github().post::<Value>(&self.path, &request).map(drop),
        })
    }

    /// The latest review of this commit, as a project's own command may have posted it. Anyone can
    /// approve a public pull request, so a stranger's does not count.
    fn on_github(&self) -> anyhow::Result<Option<Value>> {
        let reviews: Vec<Review> = self.step.github().list(&self.path)?;
        let trust = Trust::new(&self.step.github(), &self.step.commands.settings.trusted_bots)?;
        let counts = |review: &&Review| {
            review.commit_id.as_ref() == Some(&self.commit)
                && (trust.trusts(&review.author) || review.author.login() == self.pull.author.login())
                && !review.body.contains(MARKER)
        };
        let latest = reviews.iter().rev().filter(counts).find_map(|review| match review.state.as_str() {
            "APPROVED" => Some((review, APPROVED)),
            "CHANGES_REQUESTED" => Some((review, CHANGES_REQUESTED)),
            "COMMENTED" => Some((review, prose::verdict(&review.body).unwrap_or(COMMENTED))),
            _ => None,
        });
        let Some((review, given)) = latest else { return Ok(None) };
        let comments: Vec<Value> =
            self.step.github().list(&format!("{}/{}/comments", self.path, review.id))?;
        let (verdict, findings) = self.heed_objections(given, review.body.clone())?;
        // The pull request would otherwise show only the verdict that does not hold.
        if verdict != given {
            self.post(verdict, comments.len() as u64, &postable(&findings))?;
        }
        Ok(Some(json!({"review_status": verdict, "comment_count": comments.len(), "findings": findings})))
    }
}
