//! What the stand-in for GitHub holds, and what people do there.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::process::Command;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::lab::Gate;

/// Issues and pull requests share one series of numbers.
const FIRST_PULL: usize = 301;
/// Who `gh` is signed in as.
pub const VIEWER: &str = "author";

#[derive(Default)]
pub struct Data {
    pub host: String,
    /// By `OWNER/NAME`.
    pub repositories: BTreeMap<String, Value>,
    pub issues: BTreeMap<u64, Value>,
    /// The issues that were moved to acme/mall, where each is number 5.
    pub transferred: Vec<u64>,
    /// The issues that GitHub records as blocking issue 228.
    pub blocked_by: Vec<u64>,
    pub events: Vec<Value>,
    pub comments: Vec<Value>,
    pub pulls: Vec<Value>,
    pub reviews: Vec<Value>,
    pub line_comments: Vec<Value>,
    /// The ids of the first comments of resolved threads.
    pub resolved: Vec<u64>,
    pub ci: Ci,
    pub log: String,
    /// The commit statuses of every commit.
    pub statuses: Vec<Value>,
    pub required_checks: Vec<&'static str>,
    /// The rules of the one ruleset, each with the branch that it applies to. Without any, the plan lacks them.
    pub rules: Vec<(&'static str, Value)>,
    pub may_bypass_rules: bool,
    /// The `refUpdateRule` of every branch.
    pub protection: Value,
    /// Whether the base takes only branches that are up to date with it.
    pub wants_up_to_date: bool,
    pub wants_approval: bool,
    /// Replaces the state of a pull request that has no conflict.
    pub merge_state: Option<&'static str>,
    /// Each is spent on the first request whose method and path end as it says.
    pub faults: Vec<(&'static str, &'static str, Fault)>,
    pub requests: Vec<Seen>,
    /// How often each thing was asked for that takes GitHub a while.
    looks: HashMap<String, u32>,
    last_id: u64,
    bare: PathBuf,
}

#[derive(Default, Clone, Copy)]
pub enum Ci {
    #[default]
    None,
    /// There is a workflow, but it never starts.
    Silent,
    Running,
    /// A job starts, runs, and passes if the commit has this file. Each stage lasts for one look.
    Needs(&'static str),
}

pub enum Fault {
    Refuse(u16),
    /// A 422 with these `errors`.
    Invalid(Value),
    RetryAfter(u32),
    /// A 307 to the same path under the repository's id, as after a rename.
    Renamed,
    /// GraphQL's rate limit, which comes in a 200.
    QueryLimit,
    /// The primary rate limit is used up until this second.
    LimitUntil(i64),
    /// The request takes effect, but the reply is a 502.
    LoseReply,
    /// The request takes effect and the gate opens, but no reply comes.
    Hang(Gate),
}

pub struct Seen {
    pub method: String,
    pub host: String,
    pub path: String,
    pub status: u16,
    pub has_token: bool,
}

/// A post's author. The login says how they are related to the repository.
fn by(login: &str, mut post: Value) -> Value {
    let association = match login {
        "owner" => "OWNER",
        VIEWER | "member" => "MEMBER",
        _ => "NONE",
    };
    post["user"] = user(login);
    post["author_association"] = json!(association);
    post
}

fn user(login: &str) -> Value {
    json!({"login": login, "type": if login.ends_with("[bot]") { "Bot" } else { "User" }})
}

impl Data {
    pub(super) fn new(bare: PathBuf) -> Self {
        let mut data = Self { host: "github.com".to_owned(), bare, ..Self::default() };
        data.add_repository("acme/shop");
        data
    }

    pub(super) fn api_root(&self) -> String {
        match self.host.as_str() {
            "github.com" => "https://api.github.com".to_owned(),
            host => format!("https://{host}/api/v3"),
        }
    }

    fn site(&self) -> String {
        format!("https://{}/acme/shop", self.host)
    }

    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    /// Each call is a second later.
    fn now(&mut self) -> Value {
        json!(Timestamp::UNIX_EPOCH + SignedDuration::from_secs(self.next_id().cast_signed()))
    }

    /// How often `thing` was asked for before.
    pub(super) fn look_at(&mut self, thing: String) -> u32 {
        let looks = self.looks.entry(thing).or_default();
        *looks += 1;
        *looks - 1
    }

    pub fn add_repository(&mut self, name: &str) -> &mut Value {
        let permissions = json!({"pull": true, "push": true, "admin": false});
        let new = json!({"full_name": name, "default_branch": "main", "archived": false, "permissions": permissions});
        self.repositories.entry(name.to_owned()).or_insert(new)
    }

    pub fn add_issue(&mut self, number: u64, state: &str, title: &str, body: Option<&str>) -> &mut Value {
        let issue = json!({
            "number": number, "state": state, "title": title, "body": body, "labels": [],
            "html_url": format!("{}/issues/{number}", self.site()), "updated_at": self.now(),
        });
        self.issues.insert(number, issue);
        self.issues.get_mut(&number).unwrap()
    }

    pub fn label(&mut self, number: u64, login: &str, name: &str) {
        let (now, label) = (self.now(), json!({"name": name}));
        let event = json!({"on": number, "event": "labeled", "actor": user(login), "label": label, "created_at": now});
        self.events.push(event);
        let issue = self.issues.get_mut(&number).unwrap();
        (issue["labels"], issue["updated_at"]) = (json!([label]), now);
    }

    pub fn edit(&mut self, number: u64, body: &str) {
        let now = self.now();
        let issue = self.issues.get_mut(&number).unwrap();
        (issue["body"], issue["lastEditedAt"], issue["updated_at"]) = (json!(body), now.clone(), now);
    }

    /// Comments on an issue, or in a pull request's conversation.
    pub fn comment(&mut self, number: u64, login: &str, body: &str) -> Value {
        let comment = by(login, json!({"on": number, "id": self.next_id(), "body": body}));
        self.comments.push(comment.clone());
        comment
    }

    /// `head` is a branch, or `OWNER:BRANCH`.
    pub fn add_pull(&mut self, head: &str, title: &Value, body: &Value) -> Value {
        let (owner, branch) = head.split_once(':').unwrap_or(("acme", head));
        let number = FIRST_PULL + self.pulls.len();
        let pull = json!({
            "number": number, "html_url": format!("{}/pull/{number}", self.site()), "state": "open",
            "node_id": format!("PR_{number}"), "merged_at": null, "title": title, "body": body, "draft": false, "maintainer_can_modify": false,
            "head": {"ref": branch, "label": format!("{owner}:{branch}"), "repo": {"full_name": format!("{owner}/shop")}},
            "base": {"ref": "main", "repo": {"full_name": "acme/shop", "default_branch": "main"}},
        });
        self.pulls.push(by(VIEWER, pull));
        self.with_commits(self.pulls.last().unwrap().clone())
    }

    pub fn set_author(&mut self, index: usize, login: &str) {
        self.pulls[index] = by(login, self.pulls[index].take());
    }

    /// Reviews the latest pull request, and returns the review's id.
    pub fn review(&mut self, login: &str, state: &str, body: &str) -> u64 {
        let (id, pull) = (self.next_id(), self.with_commits(self.pulls.last().unwrap().clone()));
        let url = format!("{}#pullrequestreview-{id}", pull["html_url"].as_str().unwrap());
        let review = json!({
            "on": pull["number"], "id": id, "state": state, "body": body, "html_url": url,
            "commit_id": pull["head"]["sha"],
        });
        self.reviews.push(by(login, review));
        id
    }

    pub(super) fn is_approved(&self) -> bool {
        self.reviews.iter().any(|review| review["state"] == "APPROVED")
    }

    /// Comments on a line of the latest pull request. As on GitHub, that makes a review to hold it.
    pub fn comment_on_line(&mut self, login: &str, thread: Option<u64>, body: &str) -> u64 {
        let (review, id) = (self.review(login, "COMMENTED", ""), self.next_id());
        let pull = self.pulls.last().unwrap();
        let comment = json!({
            "on": pull["number"], "id": id, "body": body, "path": "cart.txt", "line": 1, "original_line": 1,
            "in_reply_to_id": thread, "pull_request_review_id": review,
            "html_url": format!("{}#discussion_r{id}", pull["html_url"].as_str().unwrap()),
        });
        self.line_comments.push(by(login, comment));
        id
    }

    /// A pull request with the commits at its ends. GitHub keeps the head under `refs/pull/`.
    pub(super) fn with_commits(&self, mut pull: Value) -> Value {
        let name = format!("refs/pull/{}/head", pull["number"]);
        let source = format!("../../{}.git", pull["head"]["repo"]["full_name"].as_str().unwrap());
        self.git(&["fetch", "-q", &source, &format!("+{}:{name}", pull["head"]["ref"].as_str().unwrap())]);
        pull["head"]["sha"] = json!(self.tip(&name).unwrap_or_default());
        pull["base"]["sha"] = json!(self.tip(pull["base"]["ref"].as_str().unwrap()));
        pull
    }

    /// The commit at which a branch stands in the bare repository.
    pub fn tip(&self, branch: &str) -> Option<String> {
        self.git(&["rev-parse", "--verify", branch])
    }

    /// What git prints in the bare repository, if it succeeds.
    pub fn git(&self, args: &[&str]) -> Option<String> {
        let output =
            Command::new("git").env_remove("GIT_DIR").current_dir(&self.bare).args(args).output().unwrap();
        if !output.status.success() {
            return None;
        }
        Some(String::from_utf8(output.stdout).unwrap().trim().to_owned())
    }
}
