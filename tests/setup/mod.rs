//! The packages, `init`, `uninstall`, the plugin, `service` and `doctor`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::sandbox::{HOOK, ORCHD, Sandbox, answer_of, feed, stdout_of};

mod doctor;
mod host;
mod init;
mod job_summary;
mod macos;
mod packages;
mod registry;
mod service;
mod uninstall;
mod upgrades;

const LOCAL: &str = ".claude/settings.local.json";
const SHARED: &str = ".claude/settings.json";
const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");
const AWKWARD_FOLDER: &str = "My Tools/it's $x";

fn read_json(sandbox: &Sandbox, path: impl AsRef<Path>) -> Value {
    serde_json::from_str(sandbox.read(path).trim_start_matches('\u{feff}')).unwrap()
}

/// Puts both binaries in a folder of the sandbox, and returns `orchd`'s path.
fn install_binaries(sandbox: &Sandbox, folder: &str) -> PathBuf {
    let folder = sandbox.root.join(folder);
    fs::create_dir_all(&folder).unwrap();
    // A copy made by this process could be open for writing in another test's fork, and so be busy.
    assert!(sandbox.command("/bin/cp").args([ORCHD, HOOK]).arg(&folder).status().unwrap().success());
    folder.join("orchd")
}

/// It is as long as this release's, so that it can take that one's place in a binary.
fn older_version() -> String {
    orchd_proto::VERSION.replace(|character: char| character.is_ascii_digit(), "0")
}

/// The same as [`install_binaries`], with binaries that take themselves for an older release.
fn install_older_binaries(sandbox: &Sandbox, folder: &str) -> PathBuf {
    let orchd = install_binaries(sandbox, folder);
    let script = r#"cd "$1"
        perl -0777 -pi -e "s/\Q$2\E/$3/g" orchd orch-hook
        if [ "$(uname)" = Darwin ]; then codesign --force --sign - orchd orch-hook; fi"#;
    let folder = orchd.parent().unwrap().to_str().unwrap();
    shell(sandbox, script, &[folder, orchd_proto::VERSION, &older_version()]);
    orchd
}

/// Runs a script, which must succeed, and returns its output.
#[track_caller]
fn shell(sandbox: &Sandbox, script: &str, args: &[&str]) -> String {
    stdout_of(sandbox.command("/bin/sh").args(["-ec", script, "sh"]).args(args).output().unwrap())
}

/// A handler that `orchd init` wrote.
fn registered_hook(sandbox: &Sandbox) -> Value {
    read_json(sandbox, LOCAL)["hooks"]["Stop"][0]["hooks"][0].take()
}

/// Every file and folder in the sandbox, apart from orchd's own state.
fn snapshot(sandbox: &Sandbox) -> BTreeMap<PathBuf, Option<String>> {
    let (mut found, mut pending) = (BTreeMap::new(), vec![sandbox.root.clone()]);
    while let Some(path) = pending.pop() {
        if path == sandbox.state() {
            continue;
        }
        pending.extend(fs::read_dir(&path).into_iter().flatten().map(|entry| entry.unwrap().path()));
        let text = fs::read(&path).ok().map(|bytes| bytes.escape_ascii().to_string());
        found.insert(path, text);
    }
    found
}

#[track_caller]
fn assert_unchanged(sandbox: &Sandbox, before: &BTreeMap<PathBuf, Option<String>>) {
    let after = snapshot(sandbox);
    for path in before.keys().chain(after.keys()) {
        assert_eq!(after.get(path), before.get(path), "{}", path.display());
    }
}

/// Sends an event through a registered handler as the host would, and returns the answer.
fn run_handler(sandbox: &Sandbox, handler: &Value, session_id: &str) -> Value {
    let program = handler["command"].as_str().unwrap();
    let mut command = match handler["args"].as_array() {
        Some(args) => {
            let mut command = sandbox.command(program);
            command.args(args.iter().map(|arg| arg.as_str().unwrap()));
            command
        }
        None => {
            let mut command = sandbox.command("sh");
            command.args(["-c", program]);
            command
        }
    };
    let event = json!({"hook_event_name": "Stop", "session_id": session_id, "cwd": sandbox.project});
    let output = feed(&mut command, event.to_string().as_bytes());
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    answer_of(output)
}
