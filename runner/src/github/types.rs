//! The members of GitHub's answers that orchd reads.

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;

#[derive(Deserialize)]
pub struct Repository {
    pub full_name: String,
    pub default_branch: String,
    #[serde(default)]
    pub archived: bool,
    /// What the signed-in user may do.
    pub permissions: Option<Permissions>,
}

#[derive(Deserialize)]
pub struct Permissions {
    #[serde(default)]
    pub pull: bool,
    #[serde(default)]
    pub push: bool,
}

impl Repository {
    /// An app's token gets no permissions here, or only false ones, whatever it may do.
    pub fn refuses_pushes(&self) -> bool {
        self.permissions.as_ref().is_some_and(|permissions| permissions.pull && !permissions.push)
    }
}

#[derive(Deserialize)]
pub struct Issue {
    pub number: u64,
    pub title: String,
    pub body: Option<String>,
    pub state: String,
    pub html_url: String,
    pub labels: Vec<Label>,
    pub updated_at: Timestamp,
    /// GitHub counts pull requests as issues, and marks them with this.
    pub pull_request: Option<IgnoredAny>,
}

impl Issue {
    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    /// GitHub redirects a request for an issue that was transferred, and `gh` follows without a word.
    pub fn is_in(&self, repository: &str) -> bool {
        self.html_url.to_lowercase().contains(&format!("/{}/issues/", repository.to_lowercase()))
    }

    pub fn text(&self) -> String {
        self.body.as_deref().unwrap_or_default().replace("\r\n", "\n")
    }

    pub fn has_label(&self, name: &str) -> bool {
        self.labels.iter().any(|label| label.is(name))
    }
}

#[derive(Deserialize)]
pub struct Label {
    pub name: String,
}

impl Label {
    /// GitHub ignores the letter case of labels.
    pub fn is(&self, name: &str) -> bool {
        self.name.to_lowercase() == name.to_lowercase()
    }
}

#[derive(Deserialize)]
pub struct IssueEvent {
    pub event: String,
    pub actor: Option<User>,
    pub label: Option<Label>,
    pub created_at: Timestamp,
}

#[derive(Deserialize)]
pub struct Pull {
    pub number: u64,
    /// Its id in GraphQL.
    pub node_id: String,
    pub title: String,
    pub html_url: String,
    pub state: String,
    #[serde(default)]
    pub draft: bool,
    pub merged_at: Option<String>,
    pub head: PullEnd,
    pub base: PullEnd,
    #[serde(flatten)]
    pub author: Author,
    /// Null while GitHub is still working it out. Listings lack it.
    pub mergeable: Option<bool>,
    pub mergeable_state: Option<MergeState>,
    #[serde(default)]
    pub maintainer_can_modify: bool,
}

/// The REST API gives the values of GraphQL's `MergeStateStatus`, in lower case.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MergeState {
    Clean,
    /// Clean, on a server with pre-receive hooks.
    HasHooks,
    /// A check that is not required has not passed.
    Unstable,
    /// The base takes only branches that are up to date with it.
    Behind,
    /// A rule of the base is not met.
    Blocked,
    Dirty,
    Draft,
    #[serde(other)]
    Unknown,
}

#[derive(Deserialize)]
pub struct PullEnd {
    #[serde(rename = "ref")]
    pub branch: String,
    pub sha: String,
    /// Null once a fork is deleted.
    pub repo: Option<RepositoryName>,
}

#[derive(Deserialize)]
pub struct RepositoryName {
    pub full_name: String,
    pub default_branch: Option<String>,
}

#[derive(Deserialize)]
pub struct Review {
    pub id: u64,
    pub state: String,
    pub body: String,
    pub html_url: String,
    pub commit_id: Option<String>,
    #[serde(flatten)]
    pub author: Author,
}

/// On an issue, or in a pull request's conversation.
#[derive(Deserialize)]
pub struct Comment {
    #[serde(default)]
    pub body: String,
    #[serde(flatten)]
    pub author: Author,
}

#[derive(Deserialize)]
pub struct LineComment {
    pub id: u64,
    pub body: String,
    pub html_url: String,
    pub path: String,
    /// Null once the line has changed.
    pub line: Option<u64>,
    pub original_line: Option<u64>,
    /// The first comment of its thread.
    pub in_reply_to_id: Option<u64>,
    pub pull_request_review_id: Option<u64>,
    #[serde(flatten)]
    pub author: Author,
}

#[derive(Deserialize)]
pub struct Author {
    /// Null once the account is deleted.
    pub user: Option<User>,
    /// Such as `MEMBER` or `NONE`.
    #[serde(default)]
    pub author_association: String,
}

impl Author {
    pub fn login(&self) -> &str {
        self.user.as_ref().map_or("ghost", |user| &user.login)
    }
}

#[derive(Deserialize)]
pub struct User {
    pub login: String,
    #[serde(rename = "type", default)]
    pub kind: String,
}

impl User {
    pub fn is_bot(&self) -> bool {
        self.kind == "Bot"
    }
}
