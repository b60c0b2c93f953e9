//! The endpoints of the stand-in for GitHub.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::data::{Ci, Data, VIEWER};
use super::{STORAGE_HOST, graphql};

type Query<'a> = BTreeMap<&'a str, &'a str>;

pub struct Reply {
    pub status: u16,
    pub body: Value,
    pub headers: Vec<(&'static str, String)>,
}

impl Reply {
    pub fn empty(status: u16) -> Self {
        Self { status, body: Value::Null, headers: Vec::new() }
    }

    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }
}

fn reply(status: u16, body: Value) -> Reply {
    Reply { body, ..Reply::empty(status) }
}

pub fn refusal(status: u16, message: &str) -> Reply {
    reply(status, json!({"message": message, "documentation_url": "https://docs.github.com/rest"}))
}

pub fn invalid(errors: &Value) -> Reply {
    reply(422, json!({"message": "Validation Failed", "errors": errors}))
}

fn found(body: Option<Value>) -> Reply {
    body.map_or_else(|| refusal(404, "Not Found"), |body| reply(200, body))
}

/// The posts or events on one issue or pull request.
fn on(all: &[Value], number: u64) -> Value {
    all.iter().filter(|it| it["on"] == number).cloned().collect()
}

pub fn answer(data: &mut Data, method: &str, path: &str, query: &Query, body: &Value) -> Reply {
    let path = path.replace("/repositories/1/", "/repos/acme/shop/");
    let parts: Vec<_> = path.split('/').skip(1).collect();
    match (method, &parts[..]) {
        ("GET", ["user"]) => reply(200, json!({"login": VIEWER, "type": "User"})),
        ("POST", ["graphql"]) => reply(200, graphql::answer(data, body)),
        ("GET", ["repositories", "2", "issues", "5"]) => {
            let mut moved = data.issues[&data.transferred[0]].clone();
            (moved["number"], moved["html_url"]) = (json!(5), json!("https://github.com/acme/mall/issues/5"));
            reply(200, moved)
        }
        ("GET", ["repos", owner, name]) => found(data.repositories.get(&format!("{owner}/{name}")).cloned()),
        ("GET", ["repos", "acme", "shop", below @ ..]) => read(data, below, query),
        ("POST", ["repos", "acme", "shop", below @ ..]) => write(data, below, body),
        ("PATCH", ["repos", "acme", "shop", "pulls", number]) => {
            let pull = data.pulls.iter_mut().find(|pull| pull["number"] == number.parse::<u64>().unwrap());
            found(pull.map(|pull| {
                pull["base"]["ref"] = body["base"].clone();
                pull.clone()
            }))
        }
        _ => found(None),
    }
}

fn read(data: &mut Data, parts: &[&str], query: &Query) -> Reply {
    let number = parts.get(1).and_then(|part| part.parse::<u64>().ok()).unwrap_or_default();
    let pull = data.pulls.iter().find(|pull| pull["number"] == number).cloned();
    let state = *query.get("state").unwrap_or(&"open");
    let is_in_state = |it: &&Value| state == "all" || it["state"] == state;
    found(match parts {
        ["issues", _] if data.transferred.contains(&number) => {
            let location = format!("{}/repositories/2/issues/5", data.api_root());
            return refusal(301, "Moved Permanently").with("Location", location);
        }
        ["issues"] => {
            let has_label = |issue: &&Value| issue["labels"][0]["name"] == query["labels"];
            Some(data.issues.values().filter(is_in_state).filter(has_label).cloned().collect())
        }
        ["issues", _] => data.issues.get(&number).cloned(),
        ["issues", _, "comments"] => Some(on(&data.comments, number)),
        ["issues", _, "events"] => Some(on(&data.events, number)),
        ["issues", "228", "dependencies", "blocked_by"] => {
            Some(data.blocked_by.iter().map(|other| data.issues[other].clone()).collect())
        }
        // Anybody may read a public repository.
        ["collaborators", login, "permission"] => Some(match *login {
            "owner" => json!({"permission": "admin", "role_name": "admin"}),
            "member" => json!({"permission": "read", "role_name": "triage"}),
            _ => json!({"permission": "read", "role_name": "read"}),
        }),
        ["pulls"] => {
            let of_head = |pull: &&Value| query.get("head").is_none_or(|head| pull["head"]["label"] == *head);
            let listed = data.pulls.iter().rev().filter(is_in_state).filter(of_head);
            Some(listed.map(|pull| data.with_commits(pull.clone())).collect())
        }
        ["pulls", _] => pull.map(|pull| with_mergeable(data, pull)),
        ["pulls", _, "reviews"] => pull.map(|_| on(&data.reviews, number)),
        ["pulls", _, "comments"] => pull.map(|_| on(&data.line_comments, number)),
        ["pulls", _, "reviews", _, "comments"] => pull.map(|_| json!([])),
        ["branches", _] => {
            Some(json!({"protection": {"required_status_checks": {"contexts": data.required_checks}}}))
        }
        ["rules", "branches", _] if data.rules.is_empty() => {
            return refusal(403, "Upgrade to GitHub Pro to enable this feature.");
        }
        ["rules", "branches", branch] => {
            let rules = data.rules.iter().filter(|(name, _)| name == branch);
            let listed = |rule: &Value| json!({"type": rule["type"], "parameters": rule["parameters"], "ruleset_id": 4});
            Some(rules.map(|(_, rule)| listed(rule)).collect())
        }
        ["rulesets", "4"] => {
            let bypass = if data.may_bypass_rules { "always" } else { "never" };
            Some(json!({"id": 4, "name": "House rules", "current_user_can_bypass": bypass}))
        }
        ["commits", commit, "check-runs"] => {
            let runs = Vec::from_iter(check_run(data, commit));
            Some(json!({"total_count": runs.len(), "check_runs": runs}))
        }
        ["commits", _, "status"] => {
            Some(json!({"state": "pending", "total_count": data.statuses.len(), "statuses": data.statuses}))
        }
        ["actions", "runs"] => Some(json!({"total_count": 0, "workflow_runs": []})),
        ["actions", "workflows"] => Some(match data.ci {
            Ci::None => json!({"total_count": 0, "workflows": []}),
            Ci::Silent | Ci::Running | Ci::Needs(_) => {
                json!({"total_count": 1, "workflows": [{"path": ".github/workflows/ci.yml", "state": "active"}]})
            }
        }),
        ["actions", "jobs", "7", "logs"] => {
            return Reply::empty(302).with("Location", format!("https://{STORAGE_HOST}/log"));
        }
        _ => None,
    })
}

/// The first request after a change only starts the test merge.
fn with_mergeable(data: &mut Data, pull: Value) -> Value {
    let mut pull = data.with_commits(pull);
    let [base, head] = ["base", "head"].map(|end| pull[end]["sha"].as_str().unwrap().to_owned());
    if data.look_at(format!("{base} {head}")) == 0 {
        pull["mergeable_state"] = json!("unknown");
        return pull;
    }
    let state = if data.git(&["merge-tree", "--write-tree", &base, &head]).is_none() {
        "dirty"
    } else if let Some(state) = data.merge_state {
        state
    } else if data.wants_up_to_date && data.git(&["merge-base", "--is-ancestor", &base, &head]).is_none() {
        "behind"
    } else if pull["draft"] == true {
        "draft"
    } else if data.wants_approval && !data.is_approved() {
        "blocked"
    } else {
        "clean"
    };
    (pull["mergeable"], pull["mergeable_state"]) = (json!(state != "dirty"), json!(state));
    pull
}

fn check_run(data: &mut Data, commit: &str) -> Option<Value> {
    let conclusion = match (data.ci, data.look_at(commit.to_owned())) {
        (Ci::None | Ci::Silent, _) | (Ci::Needs(_), 0) => return None,
        (Ci::Running, _) | (Ci::Needs(_), 1) => None,
        (Ci::Needs(file), _) if data.tip(&format!("{commit}:{file}")).is_some() => Some("success"),
        (Ci::Needs(_), _) => Some("failure"),
    };
    Some(json!({
        "id": 7, "name": "test", "status": if conclusion.is_some() { "completed" } else { "in_progress" },
        "conclusion": conclusion, "html_url": "https://github.com/acme/shop/runs/7", "app": {"slug": "github-actions"},
        "output": {"title": null, "summary": "One test ran.", "text": null}, "check_suite": {"id": 1},
    }))
}

fn write(data: &mut Data, parts: &[&str], body: &Value) -> Reply {
    let number = parts.get(1).and_then(|part| part.parse::<u64>().ok()).unwrap_or_default();
    let text = body["body"].as_str().unwrap_or_default();
    match parts {
        ["pulls"] => open_pull(data, body),
        ["issues", _, "comments"] => reply(201, data.comment(number, VIEWER, text)),
        ["pulls", _, "reviews"] if body["event"] != "COMMENT" => {
            invalid(&json!(["Can not approve your own pull request"]))
        }
        ["pulls", _, "reviews"] => {
            let tip = data.with_commits(data.pulls.last().unwrap().clone())["head"]["sha"].take();
            if text.is_empty() || *body.get("commit_id").unwrap_or(&tip) != tip {
                return invalid(&json!(["A comment needs a body, and a commit of the pull request"]));
            }
            data.review(VIEWER, "COMMENTED", text);
            reply(200, data.reviews.last().unwrap().clone())
        }
        ["pulls", _, "comments", thread, "replies"] => {
            let thread: u64 = thread.parse().unwrap();
            if !data.line_comments.iter().any(|it| it["id"] == thread && it["in_reply_to_id"].is_null()) {
                return invalid(&json!(["Replies to replies are not supported"]));
            }
            data.comment_on_line(VIEWER, Some(thread), text);
            reply(201, data.line_comments.last().unwrap().clone())
        }
        _ => found(None),
    }
}

fn open_pull(data: &mut Data, body: &Value) -> Reply {
    let head = body["head"].as_str().unwrap_or_default();
    let (owner, branch) = head.split_once(':').unwrap_or(("acme", head));
    let repository = format!("../../{owner}/shop.git");
    for (field, is_valid) in [
        ("head", data.git(&["-C", &repository, "rev-parse", "--verify", branch]).is_some()),
        ("base", body["base"].as_str().is_some_and(|base| data.tip(base).is_some())),
        ("title", body["title"].is_string()),
    ] {
        if !is_valid {
            return invalid(&json!([{"resource": "PullRequest", "field": field, "code": "invalid"}]));
        }
    }
    if data.pulls.iter().any(|pull| pull["head"]["ref"] == branch && pull["state"] == "open") {
        let message = format!("A pull request already exists for {owner}:{branch}.");
        return invalid(&json!([{"resource": "PullRequest", "code": "custom", "message": message}]));
    }
    data.add_pull(head, &body["title"], &body["body"]);
    let pull = data.pulls.last_mut().unwrap();
    (pull["base"]["ref"], pull["draft"]) = (body["base"].clone(), json!(body["draft"] == true));
    let pull = pull.clone();
    reply(201, data.with_commits(pull))
}
