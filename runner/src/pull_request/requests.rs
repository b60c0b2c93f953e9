//! What reviewers have asked of a pull request, and which of that is still to be answered.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::github::{Comment, GitHub, Heard, LineComment, Review, Trust};

const APPROVED: &str = "APPROVED";
const CHANGES_REQUESTED: &str = "CHANGES_REQUESTED";
const DISMISSED: &str = "DISMISSED";
/// A draft, which only its author sees.
const PENDING: &str = "PENDING";
/// What the marker of an answer holds before its request's id.
pub const ANSWERS: &str = "answers ";

/// The REST API does not tell which threads are resolved.
const THREADS: &str = "query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewThreads(first: 100, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes { isResolved comments(first: 1) { nodes { url } } }
    }
  } }
}";

/// A review's text, or the latest comment of a thread on a line.
#[derive(Clone, Serialize, Deserialize)]
pub struct Request {
    /// `review-ID` or `comment-ID`.
    pub id: String,
    pub url: String,
    /// The first comment of its thread, to which GitHub wants any reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread: Option<u64>,
    #[serde(skip)]
    pub text: String,
    #[serde(skip)]
    thread_url: String,
}

/// A person's request for changes that they have neither withdrawn nor had dismissed.
pub struct Objection {
    pub reviewer: String,
    pub commit: Option<String>,
    /// Whether orchd has answered its text or one of its threads.
    pub is_answered: bool,
}

/// A review that `issue.review` has posted.
pub struct OwnReview {
    pub url: String,
    pub asks_for_changes: bool,
}

#[derive(Default)]
pub struct Threads {
    /// The address of the first comment of each.
    resolved: BTreeSet<String>,
    pub open: usize,
}

/// Only the words of trusted people and bots are in it.
#[derive(Default)]
pub struct Discussion {
    pub requests: Vec<Request>,
    pub objections: Vec<Objection>,
    /// The latest one, unless a person has approved since. A push does not settle it, since it may fix nothing.
    pub own_review: Option<OwnReview>,
    /// The conversation, which asks for no answer.
    pub comments: Vec<String>,
    pub heard: Heard,
    /// The ids of the requests that orchd has answered.
    pub answered: BTreeSet<String>,
}

impl Discussion {
    pub fn read(github: &GitHub, trust: &Trust, repository: &str, number: u64) -> anyhow::Result<Self> {
        let reviews: Vec<Review> = github.list(&format!("repos/{repository}/pulls/{number}/reviews"))?;
        let on_lines: Vec<LineComment> =
            github.list(&format!("repos/{repository}/pulls/{number}/comments"))?;
        let comments: Vec<Comment> = github.list(&format!("repos/{repository}/issues/{number}/comments"))?;
        let mut discussion = Self::sort(trust, &reviews, &on_lines, &comments);
        if discussion.requests.iter().any(|request| request.thread.is_some()) {
            let threads = threads(github, repository, number)?;
            discussion.requests.retain(|request| !threads.resolved.contains(&request.thread_url));
        }
        Ok(discussion)
    }

    fn sort(trust: &Trust, reviews: &[Review], on_lines: &[LineComment], comments: &[Comment]) -> Self {
        let mut found = Self::default();
        let posts = comments.iter().map(|it| (&it.author, &it.body));
        for (author, body) in posts.chain(on_lines.iter().map(|it| (&it.author, &it.body))) {
            let id = trust.own_mark(author, body).and_then(|mark| mark.strip_prefix(ANSWERS));
            found.answered.extend(id.map(str::to_owned));
        }
        found.comments = trust.conversation(comments, &mut found.heard);
        for review in reviews {
            found.take_review(trust, review, reviews, on_lines);
        }
        for review in reviews {
            if let Some(own) = own_review(trust, review) {
                found.own_review = Some(own);
            } else if review.state == APPROVED && trust.trusts(&review.author) {
                found.own_review = None;
            }
        }
        found.take_threads(trust, on_lines, reviews);
        found.requests.retain(|request| !found.answered.contains(&request.id));
        found
    }

    fn take_review(&mut self, trust: &Trust, review: &Review, all: &[Review], on_lines: &[LineComment]) {
        // GitHub makes such a review to hold each comment on a line.
        let is_a_holder = review.state == "COMMENTED" && review.body.trim().is_empty();
        if is_a_holder
            || !trust.admits(&review.author, &review.body, &mut self.heard)
            || is_settled(review, all)
        {
            return;
        }
        let (reviewer, body) = (review.author.login(), review.body.trim());
        if review.state == APPROVED {
            if !body.is_empty() {
                self.comments.push(format!("{reviewer} approved, and wrote:\n{body}"));
            }
            return;
        }
        let mut did = "reviewed it";
        if review.state == CHANGES_REQUESTED {
            did = "asks for changes";
            self.objections.retain(|earlier| earlier.reviewer != reviewer);
            let is_answered = self.has_answered(review, on_lines);
            self.objections.push(Objection {
                reviewer: reviewer.to_owned(),
                commit: review.commit_id.clone(),
                is_answered,
            });
        }
        if !body.is_empty() {
            self.requests.push(Request {
                id: format!("review-{}", review.id),
                url: review.html_url.clone(),
                thread: None,
                text: format!("{reviewer} {did}:\n{body}"),
                thread_url: String::new(),
            });
        }
    }

    fn has_answered(&self, review: &Review, on_lines: &[LineComment]) -> bool {
        let thread_of = |comment: &LineComment| comment.in_reply_to_id.unwrap_or(comment.id);
        let answered = on_lines.iter().filter(|it| self.answered.contains(&format!("comment-{}", it.id)));
        let threads: BTreeSet<u64> = answered.map(thread_of).collect();
        self.answered.contains(&format!("review-{}", review.id))
            || on_lines
                .iter()
                .any(|it| it.pull_request_review_id == Some(review.id) && threads.contains(&thread_of(it)))
    }

    fn take_threads(&mut self, trust: &Trust, on_lines: &[LineComment], reviews: &[Review]) {
        let mut threads: BTreeMap<u64, Vec<&LineComment>> = BTreeMap::new();
        for comment in on_lines {
            threads.entry(comment.in_reply_to_id.unwrap_or(comment.id)).or_default().push(comment);
        }
        for (thread, comments) in threads {
            let (mut said, mut latest) = (Vec::new(), None);
            for &comment in &comments {
                let review = reviews.iter().find(|review| Some(review.id) == comment.pull_request_review_id);
                if review.is_some_and(|review| review.state == PENDING) {
                    continue;
                }
                if trust.admits(&comment.author, &comment.body, &mut self.heard) {
                    said.push(format!("{} wrote:\n{}", comment.author.login(), comment.body.trim()));
                    latest = Some((comment, review));
                } else if trust.own_mark(&comment.author, &comment.body).is_some() {
                    let (answer, _marker) = comment.body.trim_end().rsplit_once('\n').unwrap_or_default();
                    said.push(format!("orchd answered:\n{}", answer.trim()));
                }
            }
            let Some((latest, review)) = latest else { continue };
            if review.is_some_and(|review| is_settled(review, reviews)) {
                continue;
            }
            let place = match (latest.line, latest.original_line) {
                (Some(line), _) => format!("{}, line {line}", latest.path),
                (None, Some(line)) => format!("{}, at what was line {line}", latest.path),
                (None, None) => latest.path.clone(),
            };
            self.requests.push(Request {
                id: format!("comment-{}", latest.id),
                url: latest.html_url.clone(),
                thread: Some(thread),
                text: format!("On {place}, {}", said.join("\n")),
                thread_url: comments[0].html_url.clone(),
            });
        }
    }
}

/// The hidden line of such a review ends in its result, as JSON.
fn own_review(trust: &Trust, review: &Review) -> Option<OwnReview> {
    let mark = trust.own_mark(&review.author, &review.body)?;
    let result: Value = serde_json::from_str(&mark[mark.find('{')?..]).ok()?;
    Some(OwnReview {
        url: review.html_url.clone(),
        asks_for_changes: result["review_status"] == "changes_requested",
    })
}

/// Whether a review asks for nothing any more. Reviews are listed oldest first.
fn is_settled(review: &Review, all: &[Review]) -> bool {
    let later = all.iter().skip_while(|other| other.id != review.id).skip(1);
    let mut by_the_same = later.filter(|other| other.author.login() == review.author.login());
    // An approval that a push made stale is listed as dismissed.
    [DISMISSED, PENDING].contains(&review.state.as_str())
        || by_the_same.any(|other| [APPROVED, DISMISSED].contains(&other.state.as_str()))
}

pub fn threads(github: &GitHub, repository: &str, number: u64) -> anyhow::Result<Threads> {
    let (mut threads, mut after) = (Threads::default(), Value::Null);
    loop {
        let found = github.query(THREADS, repository, json!({"number": number, "after": after}))?;
        let page = &found["pullRequest"]["reviewThreads"];
        for thread in page["nodes"].as_array().into_iter().flatten() {
            if thread["isResolved"] == true {
                threads.resolved.extend(thread["comments"]["nodes"][0]["url"].as_str().map(str::to_owned));
            } else {
                threads.open += 1;
            }
        }
        if page["pageInfo"]["hasNextPage"] != true {
            return Ok(threads);
        }
        after = page["pageInfo"]["endCursor"].clone();
    }
}
