//! What still keeps a pull request from its merge, once orchd has no work left on it.

use serde_json::json;

use super::requests::{Discussion, threads};
use super::step::Target;
use crate::github::{GitHub, MergeState, Pull, Rule};
use crate::text::one_line;

const DECISION: &str = "query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { reviewDecision } }
}";

/// Something that only a person can settle.
pub enum Hindrance {
    Draft,
    Objection { reviewer: String, is_answered: bool },
    OwnReview { url: String },
    NoApproval,
    OpenThreads(usize),
}

pub enum Standing {
    /// With none of these, it can be merged.
    LeftToPeople(Vec<Hindrance>),
    /// GitHub sees something that orchd does not. This says what to wait for.
    Unexplained(&'static str),
}

pub fn standing(
    github: &GitHub,
    target: &Target,
    pull: &Pull,
    discussion: &Discussion,
) -> anyhow::Result<Standing> {
    let mut hindrances = Vec::new();
    if pull.draft {
        hindrances.push(Hindrance::Draft);
    }
    for objection in &discussion.objections {
        let reviewer = one_line(&objection.reviewer, 100);
        hindrances.push(Hindrance::Objection { reviewer, is_answered: objection.is_answered });
    }
    match pull.mergeable_state {
        Some(MergeState::Clean | MergeState::HasHooks) => {}
        Some(MergeState::Draft) if pull.draft => {}
        Some(MergeState::Blocked) => {
            hindrances.extend(causes_of_block(github, target, pull)?);
            if hindrances.is_empty() {
                return Ok(Standing::Unexplained(
                    "GitHub to allow the merge, which a rule of the base blocks",
                ));
            }
        }
        Some(MergeState::Unstable) => {
            return Ok(Standing::Unexplained("a check that GitHub counts as not passed, but does not list"));
        }
        Some(MergeState::Unknown | MergeState::Draft | MergeState::Dirty | MergeState::Behind) | None => {
            return Ok(Standing::Unexplained("GitHub to tell whether it can be merged"));
        }
    }
    if let Some(own) = &discussion.own_review
        && own.asks_for_changes
    {
        hindrances.push(Hindrance::OwnReview { url: one_line(&own.url, 200) });
    }
    Ok(Standing::LeftToPeople(hindrances))
}

/// GitHub does not say which rule blocks a merge. These are those that a reviewer meets.
fn causes_of_block(github: &GitHub, target: &Target, pull: &Pull) -> anyhow::Result<Vec<Hindrance>> {
    let found = github.query(DECISION, target.repository, json!({"number": target.number}))?;
    let lacks_approval = match found["pullRequest"]["reviewDecision"].as_str() {
        Some(decision) => decision != "APPROVED",
        // The decision may be null where only a ruleset asks for reviews.
        None => Rule::all(github, target.repository, &pull.base.branch)?.iter().any(|rule| {
            rule.parameters["required_approving_review_count"].as_u64().is_some_and(|count| count > 0)
                || rule.parameters["require_code_owner_review"] == true
        }),
    };
    let mut causes = Vec::from_iter(lacks_approval.then_some(Hindrance::NoApproval));
    match threads(github, target.repository, target.number)?.open {
        0 => {}
        open => causes.push(Hindrance::OpenThreads(open)),
    }
    Ok(causes)
}

impl Hindrance {
    pub fn describe(&self) -> String {
        match self {
            Self::Draft => "It is a draft".to_owned(),
            Self::Objection { reviewer, is_answered: true } => {
                format!("Answered, and yet to review again: {reviewer}")
            }
            Self::Objection { reviewer, is_answered: false } => format!("{reviewer} still asks for changes"),
            Self::OwnReview { url } => format!("orchd's own review asks for changes: {url}"),
            Self::NoApproval => "It needs an approving review".to_owned(),
            Self::OpenThreads(count) => format!("Threads that are not resolved: {count}"),
        }
    }
}
