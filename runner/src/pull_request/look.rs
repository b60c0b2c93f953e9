//! A pull request at one moment, and how it is told to people and to later steps.

use serde_json::{Value, json};

use super::checks::Checks;
use super::merge_state::Hindrance;
use super::requests::Discussion;
use crate::github::{MergeState, Pull};
use crate::text::one_line;

pub struct Look {
    pub pull: Pull,
    pub checks: Checks,
    pub discussion: Discussion,
    /// These are looked for only when there is no work.
    pub hindrances: Vec<Hindrance>,
}

pub fn listed<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    one_line(&Vec::from_iter(names.into_iter().map(String::as_str)).join(", "), 300)
}

impl Look {
    pub fn needs_base(&self) -> bool {
        self.pull.mergeable == Some(false) || self.pull.mergeable_state == Some(MergeState::Behind)
    }

    /// Whether there is no work for orchd.
    pub fn is_ready(&self) -> bool {
        let has_work =
            self.needs_base() || !self.checks.failed.is_empty() || !self.discussion.requests.is_empty();
        self.pull.merged_at.is_some() || !has_work
    }

    pub fn can_merge(&self) -> bool {
        self.is_ready() && self.hindrances.is_empty() && self.pull.merged_at.is_none()
    }

    /// A few lines for a person.
    pub fn summary(&self) -> Vec<String> {
        let Self { pull, checks, discussion, .. } = self;
        if pull.merged_at.is_some() {
            return vec!["The pull request is merged.".to_owned()];
        }
        let mut lines = vec![match (&checks.failed[..], &checks.running[..], checks.names.len()) {
            ([], [], 0) if self.is_ready() => "Checks: the repository has none".to_owned(),
            ([], [], 0) => "Checks: none has started".to_owned(),
            ([], [], count) => format!("Checks: {count} passed"),
            ([], running, _) => format!("Checks still running: {}", listed(running)),
            (failed, _, _) => {
                format!("Checks that failed: {}", listed(failed.iter().map(|check| &check.name)))
            }
        }];
        if self.needs_base() {
            lines.push(format!("The base, {}, must be merged in", one_line(&pull.base.branch, 200)));
        }
        if !discussion.requests.is_empty() {
            lines.push(format!("Requests to answer: {}", discussion.requests.len()));
        }
        if self.can_merge() {
            lines.push("It is ready to merge.".to_owned());
        } else if self.is_ready() {
            lines.push("It is not ready to merge. What is left needs a person:".to_owned());
            lines.extend(self.hindrances.iter().map(|hindrance| format!("- {}", hindrance.describe())));
        }
        lines.extend(discussion.heard.note());
        lines
    }

    pub fn output(&self) -> Value {
        json!({
            "ready": self.is_ready(),
            "can_merge": self.can_merge(),
            "summary": self.summary(),
            "commit": self.pull.head.sha,
            "checks": self.checks.names,
            "failed_checks": Vec::from_iter(self.checks.failed.iter().map(|check| &check.name)),
            "needs_base": self.needs_base(),
            "requests": self.discussion.requests,
            "ignored": self.discussion.heard.ignored,
        })
    }
}
