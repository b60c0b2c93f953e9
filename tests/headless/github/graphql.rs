//! The stand-in's answers to the GraphQL requests that orchd makes. Each is known by a field that it names.

use serde_json::{Value, json};

use super::data::Data;

/// A page may be shorter than was asked for.
const THREADS_PER_PAGE: usize = 1;

pub fn answer(data: &mut Data, body: &Value) -> Value {
    let (query, variables) = (body["query"].as_str().unwrap(), &body["variables"]);
    let number = variables["number"].as_u64().unwrap_or_default();
    if query.contains("convertPullRequestToDraft") {
        let pull = data.pulls.iter_mut().find(|pull| pull["node_id"] == variables["id"]).unwrap();
        pull["draft"] = json!(true);
        return json!({"data": {"convertPullRequestToDraft": {"clientMutationId": null}}});
    }
    let repository = if query.contains("lastEditedAt") {
        json!({"issue": {"lastEditedAt": data.issues[&number]["lastEditedAt"]}})
    } else if query.contains("refUpdateRule") {
        json!({"ref": {"refUpdateRule": data.protection}})
    } else if query.contains("reviewDecision") {
        let decision = if data.is_approved() { "APPROVED" } else { "REVIEW_REQUIRED" };
        json!({"pullRequest": {"reviewDecision": data.wants_approval.then_some(decision)}})
    } else {
        let start = variables["after"].as_str().map_or(0, |cursor| cursor.parse().unwrap());
        json!({"pullRequest": {"reviewThreads": threads(data, number, start)}})
    };
    json!({"data": {"repository": repository}})
}

fn threads(data: &Data, number: u64, start: usize) -> Value {
    let firsts = data.line_comments.iter().filter(|it| it["on"] == number && it["in_reply_to_id"].is_null());
    let end = start + THREADS_PER_PAGE;
    let page_info = json!({"hasNextPage": firsts.clone().count() > end, "endCursor": end.to_string()});
    let nodes = firsts.take(end).skip(start).map(|first| {
        let is_resolved = data.resolved.contains(&first["id"].as_u64().unwrap());
        json!({"isResolved": is_resolved, "comments": {"nodes": [{"url": first["html_url"]}]}})
    });
    json!({"pageInfo": page_info, "nodes": Vec::from_iter(nodes)})
}
