//! `issue.review`: finds the step's verdict, and posts it once.

use std::cell::OnceCell;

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
const ASK_FOR_VERDICT: &str = "orchd: your review states no verdict. Your findings are kept, so do not repeat \
    them, review again or post anything. State your status as before, and give your verdict as `review_status` \
    or on a line of its own: `Verdict: approved`, `Verdict: changes requested` or `Verdict: commented`. If \
    something must change before the merge, the verdict is changes requested.";

/// The commit of a pull request that the step reviews.
struct ReviewTarget<'a> {
    step: &'a IssueStep<'a>,
    pull: Pull,
    trust: Trust<'a>,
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
    let findings_before_question = OnceCell::new();
    let ask_for_verdict = |outcome: &Outcome| {
        let said = slash::given_output(target.step, outcome).unwrap_or_default();
        if given_verdict(&said, &outcome.report).is_some()
            || target.latest_on_github()?.as_ref().and_then(verdict_of).is_some()
        {
            return Ok(None);
        }
        findings_before_question.get_or_init(|| given_findings(&said, &outcome.report).to_owned());
        Ok(Some(ASK_FOR_VERDICT))
    };
    slash::ask_and_follow_up(target.step, &target.pull.number.to_string(), Some(&ask_for_verdict), outcome)?;

    let said = outcome.output.clone().unwrap_or_default();
    let verdict = given_verdict(&said, &outcome.report);
    let mut findings = given_findings(&said, &outcome.report).to_owned();
    if let Some(earlier) = findings_before_question.get().filter(|earlier| !findings.contains(*earlier)) {
        findings = format!("{earlier}\n\n{findings}");
        outcome.report = findings.clone();
    }
    let Some(verdict) = verdict else {
        if let Some(result) = target.on_github()? {
            return Ok(result);
        }
        add_output(outcome, json!({"review_status": "incomplete"}));
        bail!(StepError::Failed {
            message: format!(
                "the review is incomplete: it gave no verdict, although it was asked for one. A verdict is a \
                 line such as `Verdict: approved`, with one of {}.",
                VERDICTS.join(", ")
            ),
            obstacle: Phase::Review.retry_or_by_hand(),
        });
    };
    let findings = postable(&orchd_daemon::without_done_lines(&findings));
    let count = said["comment_count"].as_u64().unwrap_or_else(|| prose::list_items(&findings));
    let (verdict, findings) = target.heed_objections(verdict, findings)?;
    target.post(verdict, count, &findings)?;
    Ok(json!({"review_status": verdict, "comment_count": count, "findings": findings}))
}

pub fn by_hand(given: &Value) -> anyhow::Result<Value> {
    let verdict = named_verdict(given).with_context(|| format!("give one of {}", VERDICTS.join(", ")))?;
    Ok(json!({"review_status": verdict, "comment_count": given["comment_count"].as_u64().unwrap_or(0)}))
}

fn given_verdict(output: &Value, report: &str) -> Option<&'static str> {
    named_verdict(output).or_else(|| prose::verdict(report))
}

fn given_findings<'a>(output: &'a Value, report: &'a str) -> &'a str {
    output["findings"].as_str().unwrap_or(report)
}

/// An author can only comment, so a comment's verdict is in its text.
fn verdict_of(review: &Review) -> Option<&'static str> {
    match review.state.as_str() {
        "APPROVED" => Some(APPROVED),
        "CHANGES_REQUESTED" => Some(CHANGES_REQUESTED),
        _ => prose::verdict(&review.body),
    }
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
        let trust = Trust::new(&step.github(), &step.commands.settings.trusted_bots)?;
        Ok(Self { step, pull, trust, path, commit, marker })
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
        // Somebody else may have opened the pull request.
        let is_own = |review: &Review| self.trust.own_mark(&review.author, &review.body).is_some();
        Ok(reviews.into_iter().filter(is_own).find_map(|review| {
            let (findings, hidden) = review.body.rsplit_once(&self.marker)?;
            let mut result: Value = serde_json::from_str(hidden.trim_end().strip_suffix("-->")?).ok()?;
            result.as_object_mut()?.insert("findings".to_owned(), json!(findings.trim()));
            Some(result)
        }))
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
    fn latest_on_github(&self) -> anyhow::Result<Option<Review>> {
        let reviews: Vec<Review> = self.step.github().list(&self.path)?;
        Ok(reviews.into_iter().rfind(|review| {
            let (author, trust) = (&review.author, &self.trust);
            let is_by_this_app = trust.may_be_this_app(author) && author.login() == self.pull.author.login();
            review.commit_id.as_ref() == Some(&self.commit)
                && ["APPROVED", "CHANGES_REQUESTED", "COMMENTED"].contains(&review.state.as_str())
                && (trust.trusts(author) || trust.is_viewer(author) || is_by_this_app)
                && !review.body.contains(MARKER)
        }))
    }

    /// The result by that review.
    fn on_github(&self) -> anyhow::Result<Option<Value>> {
        let Some(review) = self.latest_on_github()? else { return Ok(None) };
        let given = verdict_of(&review).unwrap_or(COMMENTED);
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
