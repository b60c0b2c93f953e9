//! Sends requests, and deals with pages, redirects, rate limits and faults.

use std::env;
use std::io::Write;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use jiff::Timestamp;
use orchd_proto::rpc::Obstacle;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::address::PUBLIC_HOST;
use super::cache::{Cache, Page};
use super::response::Response;
use super::types::{Pull, User};
use crate::error::StepError;
use crate::process::{Captured, CommandRunner};
use crate::text::one_line;

const GRAPHQL: &str = "graphql";
const PAGE_SIZE: usize = 100;
/// `gh` exits with this when it has no sign-in.
const SIGNED_OUT: i32 = 4;
const NETWORK_FAULTS: [&str; 6] = ["error connecting", "dial ", "timeout", "connection reset", "EOF", "TLS"];
/// A rate limit that lasts longer blocks the step.
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// How often one request is sent, over redirects and rate limits.
const MAX_SENDS: u32 = 5;
const ALLOW_ESCAPES: &str = "--allow-escape-sequences";
const ENTERPRISE_TOKENS: [&str; 2] = ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];
const FIRST_SAFE_GH: [u32; 2] = [2, 33];
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'/');

pub struct GitHub<'a> {
    commands: &'a CommandRunner<'a>,
    host: &'a str,
    cache: Option<Cache>,
}

#[derive(Debug, thiserror::Error)]
#[error("{method} {path} failed with HTTP {status}: {reason}")]
struct Refusal {
    method: &'static str,
    path: String,
    status: u16,
    reason: String,
}

#[derive(Debug, thiserror::Error)]
#[error("no remote names a repository on a GitHub host that `gh` knows")]
pub(super) struct UnknownRepository;

/// The host for a project whose remotes name none.
pub fn default_host() -> String {
    env::var("GH_HOST").unwrap_or_else(|_| PUBLIC_HOST.to_owned())
}

/// A branch, a label or a login as part of a path or a query.
pub fn escaped(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

impl<'a> GitHub<'a> {
    pub fn new(commands: &'a CommandRunner<'a>, host: &'a str) -> Self {
        Self { commands, host, cache: None }
    }

    /// For polling: each GET becomes a conditional request.
    pub fn with_cache(self, cache: Cache) -> Self {
        Self { cache: Some(cache), ..self }
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<T> {
        parse(&self.page(path)?.body, path)
    }

    /// None where GitHub answers 404 or 410, as it also does for what the sign-in may not see.
    pub fn find<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<Option<T>> {
        unless_refused(self.get(path), &[404, 410])
    }

    /// As `find`, for what a plan, an older server or a token's scope may withhold.
    pub fn find_optional<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<Option<T>> {
        unless_refused(self.get(path), &[403, 404, 410])
    }

    /// All the pages of a listing.
    pub fn list<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<Vec<T>> {
        self.list_at(path, "")
    }

    /// The same for pages that are objects. `pointer` leads to the list in each.
    pub fn list_at<T: DeserializeOwned>(&self, path: &str, pointer: &str) -> anyhow::Result<Vec<T>> {
        let joiner = if path.contains('?') { '&' } else { '?' };
        let (mut all, mut next) = (Vec::new(), Some(format!("{path}{joiner}per_page={PAGE_SIZE}")));
        while let Some(path) = next {
            let page = self.page(&path)?;
            let mut answer: Value = parse(&page.body, &path)?;
            let items = answer.pointer_mut(pointer).map(Value::take).unwrap_or_default();
            let items: Vec<T> = serde_json::from_value(items)
                .with_context(|| format!("cannot read GitHub's answer to {path}"))?;
            all.extend(items);
            next = page.next;
        }
        Ok(all)
    }

    /// As `list_at`, and empty where the listing is withheld.
    pub fn list_optional<T: DeserializeOwned>(&self, path: &str, pointer: &str) -> anyhow::Result<Vec<T>> {
        Ok(unless_refused(self.list_at(path, pointer), &[403, 404, 410])?.unwrap_or_default())
    }

    /// Not repeated after a fault, which may hide a success. So the caller has to look first.
    pub fn post<T: DeserializeOwned>(&self, path: &str, body: &Value) -> anyhow::Result<T> {
        parse(&self.send("POST", path, Some(&redacted(body)), None)?.body, path)
    }

    /// As `post`. None where GitHub answers 404 or 410.
    pub fn post_unless_gone<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &Value,
    ) -> anyhow::Result<Option<T>> {
        unless_refused(self.post(path, body), &[404, 410])
    }

    /// Sets members to given values, which is safe to repeat.
    pub fn patch(&self, path: &str, body: &Value) -> anyhow::Result<()> {
        self.commands.retry(|| self.send("PATCH", path, Some(body), None)).map(drop)
    }

    /// What a GraphQL query finds in `repository(owner: $owner, name: $name)`.
    pub fn query(&self, query: &str, repository: &str, mut variables: Value) -> anyhow::Result<Value> {
        let (owner, name) = repository.split_once('/').unwrap_or_default();
        (variables["owner"], variables["name"]) = (json!(owner), json!(name));
        Ok(self.graphql(query, &variables)?["repository"].take())
    }

    /// For what the REST API lacks. It is sent again after a fault, so it must be safe to repeat.
    pub fn graphql(&self, query: &str, variables: &Value) -> anyhow::Result<Value> {
        let request = json!({"query": query, "variables": variables});
        let response = self.commands.retry(|| self.send("POST", GRAPHQL, Some(&request), None))?;
        let mut answer: Value = parse(&response.body, GRAPHQL)?;
        if !answer["errors"].is_null() {
            bail!("GitHub refused a query: {}", response.reason());
        }
        Ok(answer["data"].take())
    }

    /// A text file behind a redirect, such as a log. The inner error says why it cannot be had.
    pub fn download(&self, path: &str) -> anyhow::Result<Result<String, String>> {
        if self.would_forward_token()? {
            return Ok(Err(
                "`gh` before 2.33 would send your Enterprise token to its storage. Update `gh`.".into()
            ));
        }
        // Only the end of a long output is kept, so its headers could not be read.
        let mut ended = self.commands.capture(self.command("GET").arg("--").arg(path))?;
        // A newer `gh` refuses coloured text without this flag, which an older one does not know.
        if !ended.status.success() && ended.stderr.contains(ALLOW_ESCAPES) {
            ended = self.commands.capture(self.command("GET").args([ALLOW_ESCAPES, "--", path]))?;
        }
        Ok(if ended.status.success() { Ok(ended.stdout) } else { Err(one_line(&ended.stderr, 200)) })
    }

    /// An old `gh` sends an Enterprise token from the environment to any host that a redirect names.
    fn would_forward_token(&self) -> anyhow::Result<bool> {
        if self.host == PUBLIC_HOST || ENTERPRISE_TOKENS.iter().all(|name| env::var_os(name).is_none()) {
            return Ok(false);
        }
        // It prints `gh version 2.23.0 (2023-02-27)`.
        let printed = self.commands.capture(Command::new("gh").arg("--version"))?.stdout;
        let version = printed.split_whitespace().nth(2).unwrap_or_default();
        let numbers: Vec<u32> = version.split('.').map_while(|number| number.parse().ok()).collect();
        Ok(numbers[..] < FIRST_SAFE_GH[..])
    }

    /// The signed-in user. None for an app's token.
    pub fn viewer(&self) -> anyhow::Result<Option<User>> {
        self.find_optional("user")
    }

    /// A branch's pull requests in any state, newest first.
    pub fn pulls(&self, repository: &str, owner: &str, branch: &str) -> anyhow::Result<Vec<Pull>> {
        self.list(&format!(
            "repos/{repository}/pulls?state=all&head={}",
            escaped(&format!("{owner}:{branch}"))
        ))
    }

    fn page(&self, path: &str) -> anyhow::Result<Page> {
        let known = self.cache.as_ref().and_then(|cache| cache.load(path));
        let etag = known.as_ref().and_then(|page| page.etag.as_deref());
        let response = self.commands.retry(|| self.send("GET", path, None, etag))?;
        if let (304, Some(known)) = (response.status, known) {
            return Ok(known);
        }
        let (etag, next) = (response.header("etag").map(str::to_owned), response.next_page());
        let page = Page { etag, next, body: response.body };
        // A full last page would be unchanged when another comes to follow it.
        if let Some(cache) = &self.cache
            && (page.next.is_some() || !is_full(&page.body))
        {
            cache.keep(path, &page);
        }
        Ok(page)
    }

    /// Gives a success or a 304. A request that was redirected or limited had no effect, so it is sent again.
    fn send(
        &self,
        method: &'static str,
        path: &str,
        body: Option<&Value>,
        etag: Option<&str>,
    ) -> anyhow::Result<Response> {
        let input = body.map(body_file).transpose().context("cannot write a request to a temporary file")?;
        let (mut path, mut sends) = (path.to_owned(), 0);
        loop {
            let mut command = self.command(method);
            if let Some(file) = &input {
                command.arg("--input").arg(file.path());
            }
            if let Some(etag) = etag {
                command.args(["--header", &format!("If-None-Match: {etag}")]);
            }
            let ended = self.commands.capture(command.args(["--include", "--", &path]))?;
            sends += 1;
            let Some(response) = Response::parse(&ended.stdout) else {
                return Err(self.unanswered(&ended, &format!("{method} {path}")));
            };
            if matches!(response.status, 200..300 | 304) && !(path == GRAPHQL && response.is_limited_query())
            {
                return Ok(response);
            }
            // `gh` follows a redirect by itself, unless it would have to send the body again.
            if let (307 | 308, Some(moved), ..MAX_SENDS) = (response.status, response.location(), sends) {
                path = moved;
                continue;
            }
            let refusal =
                Refusal { method, path: path.clone(), status: response.status, reason: response.reason() };
            let now = Timestamp::now();
            let Some(pause) = response.limit_pause(now) else {
                return Err(match response.status {
                    401 => self.signed_out(),
                    500.. => StepError::Transient(refusal.to_string()).into(),
                    _ => refusal.into(),
                });
            };
            if pause > LONGEST_PAUSE || sends >= MAX_SENDS {
                let resets_at = now.checked_add(pause).ok();
                let message = format!("{refusal}\nWait until GitHub's rate limit resets.");
                bail!(StepError::blocked_by(Obstacle::Limit { resets_at }, message));
            }
            self.commands.log.write(&format!("Waiting {} s for GitHub's rate limit.", pause.as_secs()));
            self.commands.sleep(pause)?;
        }
    }

    fn command(&self, method: &str) -> Command {
        let mut command = Command::new("gh");
        command.args(["api", "--hostname", self.host, "--method", method]);
        // `gh` fills `{owner}/{repo}` from the remotes on this host, even if only a token names it.
        command.env("GH_HOST", self.host).env("GH_PROMPT_DISABLED", "1");
        // Either would put colours in the JSON.
        command.env_remove("GH_FORCE_TTY").env_remove("CLICOLOR_FORCE");
        if self.host == PUBLIC_HOST {
            // They are of no use there, and an old `gh` would send them after a redirect.
            for name in ENTERPRISE_TOKENS {
                command.env_remove(name);
            }
        }
        command
    }

    fn unanswered(&self, ended: &Captured, request: &str) -> anyhow::Error {
        let said = ended.stderr.trim();
        if ended.status.code() == Some(SIGNED_OUT) {
            return self.signed_out();
        }
        if said.contains("unable to expand placeholder") {
            return UnknownRepository.into();
        }
        let failure = format!("{request} failed: {said}");
        if NETWORK_FAULTS.iter().any(|fault| said.contains(fault)) {
            return StepError::Transient(failure).into();
        }
        anyhow!(failure)
    }

    fn signed_out(&self) -> anyhow::Error {
        let message = match self.host {
            PUBLIC_HOST => "`gh` is not signed in to GitHub. Run: gh auth login".to_owned(),
            host => format!(
                "`gh` is not signed in to {host}. Only GitHub is supported; if that is a GitHub Enterprise \
                 host, run: gh auth login --hostname {host}"
            ),
        };
        StepError::blocked_by(Obstacle::SignIn, message).into()
    }
}

fn is_full(body: &str) -> bool {
    serde_json::from_str::<Vec<IgnoredAny>>(body).is_ok_and(|items| items.len() >= PAGE_SIZE)
}

fn parse<T: DeserializeOwned>(body: &str, path: &str) -> anyhow::Result<T> {
    serde_json::from_str(body).with_context(|| format!("cannot read GitHub's answer to {path}"))
}

fn unless_refused<T>(result: anyhow::Result<T>, statuses: &[u16]) -> anyhow::Result<Option<T>> {
    match result {
        Ok(found) => Ok(Some(found)),
        Err(error) => match error.downcast_ref::<Refusal>() {
            Some(refusal) if statuses.contains(&refusal.status) => Ok(None),
            _ => Err(error),
        },
    }
}

/// From a pipe, `gh` would send the body without a length, which some proxies refuse.
fn body_file(body: &Value) -> std::io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new()?;
    file.write_all(body.to_string().as_bytes())?;
    Ok(file)
}

/// Whatever is posted may be public.
fn redacted(body: &Value) -> Value {
    match body {
        Value::String(text) => orchd_daemon::redact(text).into(),
        Value::Object(members) => {
            members.iter().map(|(name, value)| (name.clone(), redacted(value))).collect()
        }
        other => other.clone(),
    }
}
