//! GitHub's REST API, through `gh api`, which holds the user's sign-in.

use std::io::Write;
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Context, bail};
use orchd_proto::rpc::Obstacle;
use regex::Regex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::error::StepError;
use crate::process::CommandRunner;

const PAGE_SIZE: usize = 100;
/// `gh` exits with this when it has no sign-in.
const SIGNED_OUT: i32 = 4;
const NETWORK_FAULTS: [&str; 6] = ["error connecting", "dial ", "timeout", "connection reset", "EOF", "TLS"];
static HTTP_STATUS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"HTTP (\d{3})").unwrap());

#[derive(Deserialize)]
pub struct Repository {
    pub full_name: String,
    pub default_branch: String,
}

#[derive(Deserialize)]
pub struct Issue {
    pub title: String,
    pub body: Option<String>,
    pub state: String,
    pub html_url: String,
    pub labels: Vec<Label>,
    /// GitHub counts pull requests as issues, and marks them with this.
    pub pull_request: Option<Value>,
}

#[derive(Deserialize)]
pub struct Label {
    pub name: String,
}

#[derive(Deserialize)]
pub struct Pull {
    pub number: u64,
    pub html_url: String,
    pub state: String,
    pub merged_at: Option<String>,
    pub head: Head,
    pub user: Option<User>,
}

#[derive(Deserialize)]
pub struct Head {
    #[serde(rename = "ref")]
    pub branch: String,
}

#[derive(Deserialize)]
pub struct Review {
    pub id: u64,
    pub state: String,
    pub body: String,
    pub commit_id: Option<String>,
    pub user: Option<User>,
    /// Such as `MEMBER` or `NONE`.
    pub author_association: String,
}

#[derive(Deserialize, PartialEq)]
pub struct User {
    pub login: String,
}

#[derive(Debug, thiserror::Error)]
#[error("GitHub has no {0}, or your sign-in may not see it")]
struct Missing(String);

#[derive(Debug, thiserror::Error)]
#[error("no remote names a repository on a GitHub host that `gh` knows")]
pub struct UnknownRepository;

pub fn get<T: DeserializeOwned>(commands: &CommandRunner, path: &str) -> anyhow::Result<T> {
    commands.retry(|| request(commands, "GET", path, None))
}

/// None where GitHub answers 404 or 410.
pub fn find<T: DeserializeOwned>(commands: &CommandRunner, path: &str) -> anyhow::Result<Option<T>> {
    get(commands, path).map(Some).or_else(|error| if error.is::<Missing>() { Ok(None) } else { Err(error) })
}

pub fn list<T: DeserializeOwned>(commands: &CommandRunner, path: &str) -> anyhow::Result<Vec<T>> {
    let (mut all, joiner) = (Vec::new(), if path.contains('?') { '&' } else { '?' });
    for page in 1.. {
        let items: Vec<T> = get(commands, &format!("{path}{joiner}per_page={PAGE_SIZE}&page={page}"))?;
        let is_last = items.len() < PAGE_SIZE;
        all.extend(items);
        if is_last {
            break;
        }
    }
    Ok(all)
}

/// Never repeated here: a fault may hide a success, so the caller has to look first.
pub fn post<T: DeserializeOwned>(commands: &CommandRunner, path: &str, body: &Value) -> anyhow::Result<T> {
    request(commands, "POST", path, Some(body))
}

/// A branch's pull requests in any state, newest first.
pub fn pulls(
    commands: &CommandRunner,
    repository: &str,
    owner: &str,
    branch: &str,
) -> anyhow::Result<Vec<Pull>> {
    list(commands, &format!("repos/{repository}/pulls?state=all&head={owner}:{branch}"))
}

fn request<T: DeserializeOwned>(
    commands: &CommandRunner,
    method: &str,
    path: &str,
    body: Option<&Value>,
) -> anyhow::Result<T> {
    let mut command = Command::new("gh");
    command.args(["api", "--method", method, path]);
    let input = body.map(body_file).transpose().context("cannot write a request to a temporary file")?;
    if let Some(file) = &input {
        command.arg("--input").arg(file.path());
    }
    // Either would put colours in the JSON.
    command.env_remove("GH_FORCE_TTY").env_remove("CLICOLOR_FORCE").env("GH_PROMPT_DISABLED", "1");
    let ended = commands.capture(&mut command)?;
    if ended.status.success() {
        return serde_json::from_str(&ended.stdout)
            .with_context(|| format!("cannot read GitHub's answer to {path}"));
    }
    let said = ended.stderr.trim();
    let status = HTTP_STATUS.captures(said).and_then(|found| found[1].parse::<u16>().ok());
    let failure = format!("{method} {path} failed: {said}");
    if status == Some(401) || ended.status.code() == Some(SIGNED_OUT) {
        bail!(StepError::blocked_by(Obstacle::SignIn, "`gh` is not signed in to GitHub. Run: gh auth login"));
    }
    if said.contains("unable to expand placeholder") {
        bail!(UnknownRepository);
    }
    match status {
        Some(404 | 410) => bail!(Missing(path.to_owned())),
        Some(403 | 429) if said.contains("rate limit") => {
            let message = format!("{failure}\nWait until GitHub's rate limit resets.");
            bail!(StepError::blocked_by(Obstacle::Limit { resets_at: None }, message))
        }
        Some(500..) => bail!(StepError::Transient(failure)),
        None if NETWORK_FAULTS.iter().any(|fault| said.contains(fault)) => {
            bail!(StepError::Transient(failure))
        }
        _ => {
            // A failed validation has its reasons only in the body.
            let answer: Value = serde_json::from_str(&ended.stdout).unwrap_or_default();
            bail!("{failure} {}", answer["errors"][0]["message"].as_str().unwrap_or_default())
        }
    }
}

/// From a pipe, `gh` would send the body without a length, which some proxies refuse.
fn body_file(body: &Value) -> std::io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new()?;
    file.write_all(redacted(body).to_string().as_bytes())?;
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

/// `text` cut to a number of characters, since GitHub refuses long titles and bodies.
pub fn clipped(text: &str, characters: usize) -> String {
    text.trim().chars().take(characters).collect()
}
