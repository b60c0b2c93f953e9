//! Whether an issue's label is a trusted person's word on the issue as it now reads.

use anyhow::{Context, ensure};
use jiff::Timestamp;
use serde_json::json;

use super::client::GitHub;
use super::trust::Trust;
use super::types::{Issue, IssueEvent};

/// An edit of the text is no event in the REST API.
const LAST_EDIT: &str = "query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { issue(number: $number) { lastEditedAt } }
}";

/// Fails with the reason if the label does not count.
pub fn check_label(
    github: &GitHub,
    trust: &Trust,
    repository: &str,
    issue: &Issue,
    label: &str,
) -> anyhow::Result<()> {
    ensure!(issue.has_label(label), "it does not have the label {label}");
    let mut events: Vec<IssueEvent> =
        github.list(&format!("repos/{repository}/issues/{}/events", issue.number))?;
    events.sort_by_key(|event| event.created_at);
    let applies_it =
        |it: &&IssueEvent| it.event == "labeled" && it.label.as_ref().is_some_and(|it| it.is(label));
    let applied =
        events.iter().rfind(applies_it).context("GitHub does not show yet who applied its label")?;
    // An issue form applies its labels in the name of whoever fills it in.
    let actor = applied.actor.as_ref().context("a deleted account applied its label")?;
    ensure!(
        trust.trusts_actor(github, repository, actor)?,
        "its label was applied by {}, who is no collaborator",
        actor.login
    );

    let mut found = github.query(LAST_EDIT, repository, json!({"number": issue.number}))?;
    // An issue that GitHub withholds must not pass for one that was never edited.
    let edited = found.pointer_mut("/issue/lastEditedAt").context("GitHub does not show its edits")?;
    let edited: Option<Timestamp> = serde_json::from_value(edited.take())?;
    let renamed = events.iter().filter(|event| event.event == "renamed").map(|event| event.created_at);
    // Times are in whole seconds, so an edit in the same second may have come after.
    ensure!(
        renamed.chain(edited).all(|changed| changed < applied.created_at),
        "it was edited after it got its label. Read it, and apply the label again"
    );
    Ok(())
}
