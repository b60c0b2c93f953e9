//! The real Claude Code, run in a sandbox against a scripted model on loopback.
//!
//! Only the model's replies are scripted, so the hook events and the requests are real.
//! No account is needed.

use std::fs::{self, File};
use std::ops::{Deref, DerefMut};
use std::os::unix::fs::symlink;
use std::process::{Child, Command, Output, Stdio};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

use crate::sandbox::Sandbox;

mod codex;
mod host;
mod model;
mod responses;
mod script;
mod terminal;
mod tests;

pub use codex::{CODEX_KEY_VARIABLE, CodexLab, codex_shell, codex_write};
pub use host::CODEX_VERSION;
pub use model::text_of;
pub use script::{Gate, Turn, api_error, call, costing, say, spawn, together, turn, usage_limit};
pub use terminal::Terminal;

const API_KEY: &str = "scripted-model";
/// Long enough for a loaded machine. Only a stuck test waits for it.
const PATIENCE: Duration = Duration::from_secs(180);

pub struct Lab {
    model: model::Model,
    sandbox: Sandbox,
    _slot: Arc<File>,
}

impl Lab {
    /// A sandbox with a first commit, `claude` on its `PATH`, and the model's address in its `env`.
    pub fn new() -> Self {
        let binary = host::binary();
        let slot = host::slot();
        let model = model::Model::start();
        let mut sandbox = Sandbox::new();
        let scratch = sandbox.root.join("tmp");
        fs::create_dir(&scratch).unwrap();
        fs::create_dir(sandbox.root.join("bin")).unwrap();
        symlink(binary, sandbox.root.join("bin/claude")).unwrap();
        let env = [
            ("ANTHROPIC_BASE_URL", model.url.as_str()),
            ("ANTHROPIC_API_KEY", API_KEY),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("DISABLE_AUTOUPDATER", "1"),
            // A scripted error is final, and a host that outlives its test gives up at once.
            ("CLAUDE_CODE_MAX_RETRIES", "0"),
            ("CLAUDE_CODE_TMPDIR", scratch.to_str().unwrap()),
            // On a loaded machine, a hook would otherwise drop its answer.
            ("ORCHD_DEADLINE_MS", "30000"),
            ("CLAUDE_CODE_SESSIONEND_HOOKS_TIMEOUT_MS", "30000"),
        ];
        sandbox.env.extend(env.map(|(name, value)| (name.to_owned(), value.to_owned())));
        sandbox.git(&["commit", "-qm", "Start", "--allow-empty"]);
        Self { model, sandbox, _slot: slot }
    }

    /// Gives the host a made-up subscription in place of the key.
    pub fn use_subscription(&mut self) {
        self.sandbox.env.retain(|(name, _)| name != "ANTHROPIC_API_KEY");
        self.sandbox.env.push(("CLAUDE_CODE_OAUTH_TOKEN".to_owned(), API_KEY.to_owned()));
    }

    /// Sets the replies to each conversation whose opening message holds `key`.
    ///
    /// If it holds several, the first in its `## Task` section counts, else the first of all.
    /// After its last turn, or without a script, the model says "done". The agent of a step then states
    /// success if it has said nothing yet, and repeats its report with that status if it is sent back.
    pub fn script(&self, key: &str, turns: impl IntoIterator<Item = Turn>) {
        self.model.script(key, turns.into_iter().collect());
    }

    /// Runs `claude -p` to its end, and returns its JSON result.
    #[track_caller]
    pub fn claude(&self, prompt: &str, flags: &[&str]) -> Value {
        result_of(self.start_claude(prompt, flags))
    }

    /// Starts `claude -p` with its output piped. [`result_of`] waits for it.
    pub fn start_claude(&self, prompt: &str, flags: &[&str]) -> Child {
        self.claude_command(prompt, flags).spawn().unwrap()
    }

    /// The command that `start_claude` runs, for a test that changes its folder or environment.
    pub fn claude_command(&self, prompt: &str, flags: &[&str]) -> Command {
        let mut command = self.command(self.root.join("bin/claude"));
        command.args(["-p", prompt, "--output-format", "json"]).args(flags);
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Starts the interactive CLI, and waits for its prompt. It accepts edits unless `flags` name a mode.
    pub fn interactive(&self, flags: &[&str]) -> Terminal<'_> {
        Terminal::start(self, flags)
    }

    /// The requests of the conversations that ran script `key`, oldest first.
    pub fn requests(&self, key: &str) -> Vec<Value> {
        self.model.requests(key)
    }

    /// All the text in the last of those requests.
    #[track_caller]
    pub fn sent_to(&self, key: &str) -> String {
        let Some(request) = self.requests(key).pop() else { panic!("no conversation ran the script {key}") };
        format!("{}\n{}", text_of(&request["system"]), text_of(&request["messages"]))
    }
}

impl Deref for Lab {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl DerefMut for Lab {
    fn deref_mut(&mut self) -> &mut Sandbox {
        &mut self.sandbox
    }
}

/// Waits for a `claude -p`, and returns its JSON result, which may report an error.
#[track_caller]
pub fn result_of(child: Child) -> Value {
    let output = finish(child);
    let Ok(result) = serde_json::from_slice(&output.stdout) else {
        panic!("claude gave no result: {output:?}")
    };
    result
}

#[track_caller]
fn finish(child: Child) -> Output {
    let pid = Pid::from_raw(child.id().try_into().unwrap());
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(child.wait_with_output().unwrap()));
    let Ok(output) = receiver.recv_timeout(PATIENCE) else {
        _ = kill(pid, Signal::SIGKILL);
        panic!("claude did not finish in {PATIENCE:?}");
    };
    output
}
