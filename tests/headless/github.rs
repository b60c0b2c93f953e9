//! A stand-in for GitHub's API, which the real `gh` reaches over a Unix socket.
//!
//! This file is its HTTP: sign-in, hosts, pages, ETags and limits, as GitHub documents them. Its replies
//! hold a subset of the members that GitHub's reference gives for each endpoint.

mod data;
mod graphql;
mod routes;

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

pub use data::{Ci, Data, Fault, Seen};
use routes::{Reply, refusal};
use serde_json::{Value, json};
use tiny_http::{Header, Request, Response, Server};

use crate::sandbox::Sandbox;

pub const SITE: &str = "https://github.com/acme/shop";
pub const TOKEN: &str = "stand-in";
/// Logs are served from here, with no sign-in.
pub const STORAGE_HOST: &str = "storage.invalid";

pub struct GitHub {
    data: Arc<Mutex<Data>>,
    server: Arc<Server>,
}

impl GitHub {
    pub fn start(sandbox: &Sandbox, bare: PathBuf) -> Self {
        let socket = sandbox.root.join("github.sock");
        sandbox.write(
            sandbox.home.join(".config/gh/config.yml"),
            format!("http_unix_socket: {}\n", socket.display()),
        );
        let data = Arc::new(Mutex::new(Data::new(bare)));
        let server = Arc::new(Server::http_unix(&socket).unwrap());
        let (served, requests) = (data.clone(), server.clone());
        thread::spawn(move || {
            let unanswered =
                requests.incoming_requests().filter_map(|it| serve(&mut served.lock().unwrap(), it));
            drop(unanswered.collect::<Vec<_>>());
        });
        Self { data, server }
    }

    pub fn data(&self) -> MutexGuard<'_, Data> {
        self.data.lock().unwrap()
    }
}

impl Drop for GitHub {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn header(request: &Request, name: &'static str) -> String {
    let found = request.headers().iter().find(|header| header.field.equiv(name));
    found.map(|header| header.value.to_string()).unwrap_or_default()
}

/// Returns the request if it is to hang.
fn serve(data: &mut Data, mut request: Request) -> Option<Request> {
    let (method, host) = (request.method().to_string(), header(&request, "Host"));
    let url = request.url().replace("%3A", ":").replace("%20", " ");
    let (path, query) = url.split_once('?').unwrap_or((&url, ""));
    let query: BTreeMap<_, _> = query.split('&').filter_map(|pair| pair.split_once('=')).collect();
    let body = serde_json::from_reader(request.as_reader()).unwrap_or_default();
    let root = data.api_root();
    let address = format!("https://{host}{path}").replace("/api/graphql", "/api/v3/graphql");

    let fault = data.faults.iter().position(|(verb, end, _)| *verb == method && path.ends_with(end));
    let mut reply = match (address.strip_prefix(&root), fault.map(|index| data.faults.remove(index).2)) {
        _ if host == STORAGE_HOST => Reply { body: json!(data.log), ..Reply::empty(200) },
        (None, _) => refusal(404, "Not Found"),
        _ if header(&request, "Authorization") != format!("token {TOKEN}") => refusal(401, "Bad credentials"),
        _ if method == "POST" && request.body_length().is_none() => refusal(411, "Length Required"),
        (_, Some(Fault::Refuse(status))) => refusal(status, "Refused"),
        (_, Some(Fault::Invalid(errors))) => routes::invalid(&errors),
        (_, Some(Fault::RetryAfter(seconds))) => {
            refusal(403, "You have exceeded a secondary rate limit.").with("Retry-After", seconds)
        }
        (_, Some(Fault::Renamed)) => refusal(307, "Moved Permanently")
            .with("Location", address.replace("/repos/acme/shop", "/repositories/1")),
        (_, Some(Fault::QueryLimit)) => {
            let errors = json!([{"type": "RATE_LIMITED", "message": "API rate limit exceeded"}]);
            Reply { body: json!({"errors": errors}), ..Reply::empty(200) }
                .with("X-RateLimit-Remaining", 0)
                .with("X-RateLimit-Reset", jiff::Timestamp::now().as_second())
        }
        (_, Some(Fault::LimitUntil(reset))) => refusal(403, "API rate limit exceeded")
            .with("X-RateLimit-Remaining", 0)
            .with("X-RateLimit-Reset", reset),
        (Some(path), Some(Fault::LoseReply)) => {
            routes::answer(data, &method, path, &query, &body);
            refusal(502, "Server Error")
        }
        (Some(path), Some(Fault::Hang(gate))) => {
            routes::answer(data, &method, path, &query, &body);
            gate.open();
            return Some(request);
        }
        (Some(path), None) => paged(routes::answer(data, &method, path, &query, &body), &address, &query),
    };

    let (mut text, kind) = match &reply.body {
        Value::String(log) => (log.clone(), "text/plain"),
        other => (other.to_string(), "application/json; charset=utf-8"),
    };
    if method == "GET" && reply.status == 200 {
        let mut hasher = DefaultHasher::new();
        text.hash(&mut hasher);
        let etag = format!("W/\"{:x}\"", hasher.finish());
        if header(&request, "If-None-Match") == etag {
            (reply, text) = (Reply::empty(304), String::new());
        }
        reply = reply.with("ETag", etag);
    }
    let has_token = !header(&request, "Authorization").is_empty();
    data.requests.push(Seen { method, host, path: path.to_owned(), status: reply.status, has_token });
    let mut response = Response::from_data(text).with_status_code(reply.status);
    for (name, value) in reply.with("Content-Type", kind).headers {
        response.add_header(Header::from_bytes(name, value).unwrap());
    }
    _ = request.respond(response);
    None
}

/// A page has 30 items, or as many as were asked for up to 100. Its link names the repository by its id.
fn paged(mut reply: Reply, address: &str, query: &BTreeMap<&str, &str>) -> Reply {
    let list = match &mut reply.body {
        Value::Object(members) if members.contains_key("total_count") => {
            members.values_mut().find_map(Value::as_array_mut)
        }
        other => other.as_array_mut(),
    };
    let Some(list) = list else { return reply };
    let number = |name: &str, default: usize| query.get(name).map_or(default, |text| text.parse().unwrap());
    let (size, page) = (number("per_page", 30).min(100), number("page", 1));
    let has_more = list.len() > size * page;
    *list = list.iter().skip(size * (page - 1)).take(size).cloned().collect();
    if !has_more {
        return reply;
    }
    let kept = query.iter().filter(|(name, _)| **name != "page");
    let kept: String = kept.map(|(name, value)| format!("{name}={}&", value.replace(' ', "%20"))).collect();
    let address = address.replace("/repos/acme/shop", "/repositories/1");
    reply.with("Link", format!("<{address}?{kept}page={}>; rel=\"next\"", page + 1))
}
