//! What a run has changed since its base: in its worktree, or on its branch once that is removed.

use std::io::{self, Read, Seek};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use axum::Json;
use axum::extract::State;
use orchd_daemon::redact;
use orchd_proto::home::Home;
use orchd_proto::rpc::{Run, RunGet};
use orchd_runner::printable;
use regex::{Captures, Regex};
use serde::Serialize;

use super::backend::{Backend, Reply, reply};

/// Of each of git's outputs.
const MAX_BYTES: usize = 1 << 20;
/// This much is read past the limit, so that a key at the cut is still known.
const LONGEST_KEY: usize = 16 << 10;

#[derive(Default, Serialize)]
pub struct Diff {
    /// Why there is none.
    unavailable: Option<String>,
    branch: Option<String>,
    base: Option<String>,
    files: Vec<ChangedFile>,
    /// New files of the worktree that git does not track yet. The patch lacks them.
    untracked: Vec<String>,
    patch: String,
    is_cut: bool,
}

/// A binary file has no counts of lines.
#[derive(Serialize)]
struct ChangedFile {
    path: String,
    added: Option<u64>,
    removed: Option<u64>,
}

pub async fn of_run(State(backend): State<Backend>, Json(request): Json<RunGet>) -> Reply<Diff> {
    reply(move || {
        let run = backend.daemon()?.call(&request)?;
        let unavailable = |error| Diff { unavailable: Some(format!("{error:#}")), ..Diff::default() };
        Ok(read(&backend.home, &run).unwrap_or_else(unavailable))
    })
    .await
}

/// A model can set a run's `vars`, so none of them may become an option or lead out of orchd's worktrees.
fn read(home: &Home, run: &Run) -> Result<Diff> {
    let var = |name: &str| run.vars.get(name).and_then(|value| value.as_str());
    let (branch, base) = var("branch_name")
        .zip(var("base_commit"))
        .context("This run has no branch of its own, so its changes cannot be told from others.")?;
    ensure!(base.bytes().all(|byte| byte.is_ascii_hexdigit()), "The run's base is no commit.");
    let worktrees = home.dir().canonicalize()?.join("worktrees");
    let worktree = var("worktree_path")
        .and_then(|path| Path::new(path).canonicalize().ok())
        .filter(|path| path.starts_with(&worktrees) && path.join(".git").is_file());

    let tip = format!("refs/heads/{branch}");
    let (folder, revisions) = match &worktree {
        Some(worktree) => (worktree, vec![base]),
        None => {
            git(&run.project, &["show-ref", "--verify", "--quiet", &tip])
                .ok()
                .with_context(|| format!("The branch {branch} is gone."))?;
            (&run.project, vec![base, &tip])
        }
    };
    let diff = |options: &[&str]| {
        // The page pairs the files with the parts of the patch, so no setting of the user's may change those.
        let plain =
            ["diff", "--no-ext-diff", "--no-textconv", "--no-color", "--no-relative", "--submodule=short"];
        git(folder, &[&plain[..], options, &["--end-of-options"], &revisions, &["--"]].concat())
    };
    let patch = diff(&["--patch", "--no-renames", "--src-prefix=a/", "--dst-prefix=b/"])?;
    let counts = diff(&["--numstat", "--no-renames", "-z"])?;
    let untracked = match &worktree {
        Some(worktree) => git(worktree, &["ls-files", "--others", "--exclude-standard", "-z"])?,
        None => Printed::default(),
    };
    Ok(Diff {
        unavailable: None,
        branch: Some(branch.to_owned()),
        base: Some(base.to_owned()),
        files: counts.records().filter_map(changed_file).collect(),
        untracked: untracked.records().map(printable).collect(),
        is_cut: patch.is_cut || counts.is_cut || untracked.is_cut,
        patch: without_key_lines(&printable(&patch.text)),
    })
}

/// Redaction knows a PEM key by its first line, but a hunk may start below that. So every line with the
/// shape of a key's is hidden, and with it a shorter one before the key's end.
fn without_key_lines(patch: &str) -> String {
    static KEY_LINE: LazyLock<Regex> = LazyLock::new(|| {
        let full = r"[A-Za-z0-9+/]{62,76}={0,2}$";
        let last = r"[A-Za-z0-9+/]+={0,2}(?<end>\n[ +-][ \t]*-----END [A-Z0-9 ]*PRIVATE KEY)";
        // git repeats an earlier line after a hunk's header.
        let pattern = format!(r"(?m)^(?<lead>(?:[ +-]|@@ [^@]+ @@)[ \t]*)(?:{last}|(?<full>{full}))");
        Regex::new(&pattern).expect("a built-in pattern is valid")
    });
    let hide = |line: &Captures| {
        // A hash, a path or a ruler is seldom in both cases.
        let is_mixed = |text: &str| text.contains(char::is_uppercase) && text.contains(char::is_lowercase);
        if line.name("full").is_some_and(|full| !is_mixed(full.as_str())) {
            return line[0].to_owned();
        }
        format!("{}[redacted]{}", &line["lead"], line.name("end").map_or("", |end| end.as_str()))
    };
    KEY_LINE.replace_all(patch, hide).into_owned()
}

fn changed_file(record: &str) -> Option<ChangedFile> {
    let mut fields = record.splitn(3, '\t');
    let (added, removed) = (fields.next()?.parse().ok(), fields.next()?.parse().ok());
    Some(ChangedFile { path: printable(fields.next()?), added, removed })
}

/// The start of what git printed, redacted.
#[derive(Default)]
struct Printed {
    text: String,
    is_cut: bool,
}

impl Printed {
    /// The whole records of a command with `-z`.
    fn records(&self) -> impl Iterator<Item = &str> {
        self.text.split_inclusive('\0').filter_map(|record| record.strip_suffix('\0'))
    }
}

fn git(folder: &Path, args: &[&str]) -> Result<Printed> {
    let mut complaints = tempfile::tempfile()?;
    let mut child = Command::new("git")
        // git would otherwise refresh the index, which a step may be about to write.
        .args(["--no-optional-locks", "-c", "diff.autoRefreshIndex=false"])
        .args(["-c", "core.fsmonitor=false", "-c", "core.quotePath=false"])
        .args(args)
        .current_dir(folder)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(complaints.try_clone()?)
        .spawn()
        .with_context(|| format!("Cannot run git in {}", folder.display()))?;
    let mut bytes = Vec::new();
    // Closing the pipe ends a git that has more to say.
    let output = child.stdout.take().context("git has no output")?;
    output.take((MAX_BYTES + LONGEST_KEY) as u64).read_to_end(&mut bytes)?;
    let is_cut = bytes.len() > MAX_BYTES;
    if !child.wait()?.success() && !is_cut {
        complaints.rewind()?;
        bail!("git failed: {}", redact(io::read_to_string(complaints)?.trim()));
    }
    let mut text = redact(&String::from_utf8_lossy(&bytes)).into_owned();
    if is_cut {
        text.truncate(text.floor_char_boundary(text.len().saturating_sub(LONGEST_KEY).min(MAX_BYTES)));
    }
    Ok(Printed { text, is_cut })
}
