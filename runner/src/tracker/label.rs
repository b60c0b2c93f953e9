//! Whether an issue's label is a trusted person's word on the issue as it now reads.

use anyhow::Context;
use jiff::Timestamp;
use serde_json::json;

use crate::github::{GitHub, Issue, IssueEvent, Trust};

/// An edit of the text is no event in the REST API.
const LAST_EDIT: &str = "query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { issue(number: $number) { lastEditedAt } }
}";

/// Why the label does not count, if it does not.
pub fn objection(
    github: &GitHub,
    trust: &Trust,
    repository: &str,
    issue: &Issue,
    label: &str,
) -> anyhow::Result<Option<String>> {
    let mut events: Vec<IssueEvent> =
        github.list(&format!("repos/{repository}/issues/{}/events", issue.number))?;
    events.sort_by_key(|event| event.created_at);
    let applies_it =
        |it: &&IssueEvent| it.event == "labeled" && it.label.as_ref().is_some_and(|it| it.is(label));
    let applied =
        events.iter().rfind(applies_it).context("GitHub does not show yet who applied its label")?;
    // An issue form applies its labels in the name of whoever fills it in.
    let Some(actor) = &applied.actor else {
        return Ok(Some("a deleted account applied its label".to_owned()));
    };
    if !trust.trusts_actor(github, repository, actor)? {
        return Ok(Some(format!("its label was applied by {}, who is no collaborator", actor.login)));
    }

    let (owner, name) = repository.split_once('/').unwrap_or_default();
    let mut data = github.query(LAST_EDIT, &json!({"owner": owner, "name": name, "number": issue.number}))?;
    let edited: Option<Timestamp> =
        serde_json::from_value(data["repository"]["issue"]["lastEditedAt"].take())?;
    let renamed = events.iter().filter(|event| event.event == "renamed").map(|event| event.created_at);
    // Times are in whole seconds, so an edit in the same second may have come after.
    if renamed.chain(edited).any(|changed| changed >= applied.created_at) {
        return Ok(Some(
            "it was edited after it got its label. Read it, and apply the label again".to_owned(),
        ));
    }
    Ok(None)
}
