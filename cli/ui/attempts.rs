//! An attempt's log and input, from its run's folder. The worker has redacted both.

use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use anyhow::Context;
use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use nix::fcntl::OFlag;
use orchd_proto::pipeline::Step;
use orchd_proto::rpc::{RunGet, RunSummaryGet};
use orchd_runner::{RunFolder, definition_of};
use serde::{Deserialize, Serialize};

use super::backend::{Backend, Refusal, Reply, reply};

const MAX_LOG_PIECE: u64 = 256 << 10;
/// The values come first in a script, so its end is the command.
const MAX_INPUT: u64 = 64 << 10;

#[derive(Deserialize)]
pub struct LogRequest {
    run_id: String,
    /// Without one, the background worker's own output.
    step: Option<String>,
    #[serde(default)]
    attempt: u32,
    /// Without one, the piece is the log's last, or the last before `until`.
    offset: Option<u64>,
    until: Option<u64>,
}

/// A part of a file. Its positions are in bytes.
#[derive(Default, Serialize)]
pub struct Piece {
    exists: bool,
    text: String,
    start: u64,
    end: u64,
    size: u64,
}

#[derive(Deserialize)]
pub struct InputRequest {
    run_id: String,
    step: String,
    attempt: u32,
}

#[derive(Serialize)]
pub struct Input {
    text: Option<String>,
    /// It is the step as its pipeline words it, since what the attempt was given is not kept.
    is_template: bool,
    is_cut: bool,
}

pub async fn log(State(backend): State<Backend>, Json(request): Json<LogRequest>) -> Reply<Piece> {
    reply(move || {
        let folder = folder_of(&backend, &request.run_id)?;
        let path = match &request.step {
            Some(step) => folder.log(step, request.attempt),
            None => folder.worker_log(),
        };
        Ok(read_piece(&path, request.offset, request.until, MAX_LOG_PIECE)?)
    })
    .await
}

pub async fn input(State(backend): State<Backend>, Json(request): Json<InputRequest>) -> Reply<Input> {
    let InputRequest { run_id, step, attempt } = request;
    reply(move || {
        let kept = read_piece(&folder_of(&backend, &run_id)?.input(&step, attempt), None, None, MAX_INPUT)?;
        if kept.exists {
            return Ok(Input { text: Some(kept.text), is_template: false, is_cut: kept.start > 0 });
        }
        let run = backend.daemon()?.call(&RunGet { run_id })?;
        let missing = || Refusal(StatusCode::NOT_FOUND, format!("Run {} has no step {step}.", run.run_id));
        let Step { run: script, prompt, approval, command, .. } =
            definition_of(&run, &step).ok_or_else(missing)?;
        let text = [script, prompt, approval, command].into_iter().flatten().next().cloned();
        Ok(Input { text, is_template: true, is_cut: false })
    })
    .await
}

/// The folder is named by the daemon's id for the run, and never by the request's words.
fn folder_of(backend: &Backend, run_id: &str) -> Result<RunFolder, Refusal> {
    let run = backend.daemon()?.call(&RunSummaryGet { run_id: run_id.to_owned() })?;
    Ok(RunFolder::of(&backend.home, &run.run_id))
}

fn read_piece(path: &Path, offset: Option<u64>, until: Option<u64>, limit: u64) -> anyhow::Result<Piece> {
    let read = || -> io::Result<Piece> {
        // A step could leave a link to another file here, or a pipe that never ends.
        let flags = OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK;
        let file = File::options().read(true).custom_flags(flags.bits()).open(path)?;
        let size = file.metadata()?.len();
        let last = until.unwrap_or(size).min(size);
        let start = offset.unwrap_or(last.saturating_sub(limit)).min(last);
        let mut bytes = vec![0; (last - start).min(limit) as usize];
        file.read_exact_at(&mut bytes, start)?;
        let (from, to) = whole_characters(&bytes, offset.is_none() && start > 0);
        let text = String::from_utf8_lossy(&bytes[from..to]).into_owned();
        Ok(Piece { exists: true, text, start: start + from as u64, end: start + to as u64, size })
    };
    match read() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Piece::default()),
        read => read.with_context(|| format!("cannot read {}", path.display())),
    }
}

/// The range of `bytes` that halves no character, and that starts at a line if one is wanted and there.
fn whole_characters(bytes: &[u8], from_a_line: bool) -> (usize, usize) {
    let is_continuation = |byte: &u8| byte & 0xC0 == 0x80;
    let next_line = bytes.iter().position(|byte| *byte == b'\n').map(|at| at + 1);
    let from = match next_line {
        Some(at) if from_a_line && at < bytes.len() => at,
        Some(_) | None => bytes.iter().take(3).take_while(|byte| is_continuation(byte)).count(),
    };
    let last_start = bytes.iter().rposition(|byte| !is_continuation(byte)).unwrap_or(from).max(from);
    let is_halved = str::from_utf8(&bytes[last_start..]).is_err_and(|error| error.error_len().is_none());
    (from, if is_halved { last_start } else { bytes.len() })
}
