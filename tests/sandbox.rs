//! A scratch home and git project, with a private daemon and an environment that inherits nothing.

use std::ffi::OsStr;
use std::fs;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

pub const ORCHD: &str = env!("CARGO_BIN_EXE_orchd");
pub const HOOK: &str = env!("CARGO_BIN_EXE_orch-hook");

pub struct Sandbox {
    pub root: PathBuf,
    pub home: PathBuf,
    pub project: PathBuf,
    /// Given to every command, after `HOME` and `PATH`.
    pub env: Vec<(String, String)>,
    _scratch: TempDir,
}

impl Sandbox {
    pub fn new() -> Self {
        let scratch = tempfile::Builder::new().prefix("orchd").tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let (home, project) = (root.join("home"), root.join("project"));
        let sandbox = Self { root, home, project, env: Vec::new(), _scratch: scratch };
        sandbox.write(sandbox.home.join(".gitconfig"), "[user]\nname = Test\nemail = test@example.com\n");
        fs::create_dir(&sandbox.project).unwrap();
        sandbox.git(&["init", "-qb", "main"]);
        sandbox
    }

    /// orchd's state folder.
    pub fn state(&self) -> PathBuf {
        self.home.join(".orchd")
    }

    /// Writes a file. A relative path is in the project.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Writes a shell script that can be run. A relative path is in the project.
    pub fn write_script(&self, path: impl AsRef<Path>, body: &str) {
        let draft = self.write(self.root.join("draft"), format!("#!/bin/sh\n{body}\n"));
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        // In a process of its own, since a file that another thread's child holds open cannot be run.
        stdout_of(self.command("install").arg(draft).arg(path).output().unwrap());
    }

    /// Puts a shell script on the sandbox's `PATH`.
    pub fn install_script(&self, name: &str, body: &str) {
        self.write_script(self.root.join("bin").join(name), body);
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.project.join(path)).unwrap()
    }

    /// Writes the project's settings.
    pub fn configure(&self, toml: &str) {
        self.write(".claude/orchd/config.toml", toml);
    }

    /// Writes one of the project's agents.
    pub fn agent(&self, name: &str, description: &str, body: &str) -> PathBuf {
        let text = format!("---\nname: {name}\ndescription: {description}\n---\n{body}\n");
        self.write(format!(".claude/agents/{name}.md"), text)
    }

    /// A command in the project. `bin/` in the sandbox comes first on its `PATH`.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let binaries = Path::new(ORCHD).parent().unwrap().display();
        let path = format!("{}/bin:{binaries}:/usr/local/bin:/usr/bin:/bin", self.root.display());
        let mut command = Command::new(program);
        command.env_clear().env("HOME", &self.home).env("PATH", path);
        // A loaded machine must not cost a test its answers.
        command.env("ORCHD_DEADLINE_MS", "30000").envs(self.env.iter().cloned());
        command.current_dir(&self.project).stdin(Stdio::null());
        command
    }

    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        stdout_of(self.command("git").args(args).output().unwrap())
    }

    pub fn try_orchd(&self, args: &[&str]) -> Output {
        self.command(ORCHD).args(args).output().unwrap()
    }

    /// Runs `orchd`, which must succeed, and returns its output.
    #[track_caller]
    pub fn orchd(&self, args: &[&str]) -> String {
        stdout_of(self.try_orchd(args))
    }

    /// Runs `orchd`, which must fail, and returns its error.
    #[track_caller]
    pub fn orchd_error(&self, args: &[&str]) -> String {
        let output = self.try_orchd(args);
        assert!(!output.status.success(), "orchd {args:?} succeeded: {output:?}");
        String::from_utf8(output.stderr).unwrap()
    }

    #[track_caller]
    pub fn call(&self, method: &str, params: Value) -> Value {
        serde_json::from_str(&self.orchd(&["call", method, &params.to_string()])).unwrap()
    }

    #[track_caller]
    pub fn session(&self, session_id: &str) -> Value {
        self.call("session.get", json!({"session_id": session_id}))
    }

    /// Sends a payload through `orch-hook`, and returns its answer, or null.
    /// `session_id` is `s1` and `cwd` is the project, unless the payload has its own.
    #[track_caller]
    pub fn hook(&self, mut payload: Value) -> Value {
        let fields = payload.as_object_mut().unwrap();
        fields.entry("session_id").or_insert(json!("s1"));
        fields.entry("cwd").or_insert(json!(self.project));
        answer_of(feed(&mut self.command(HOOK), payload.to_string().as_bytes()))
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        _ = self.command(ORCHD).current_dir("/").arg("stop").output();
    }
}

/// Runs a command with `input` on its standard input.
pub fn feed(command: &mut Command, input: &[u8]) -> Output {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // A command may rightly exit without reading it all.
    _ = child.stdin.take().unwrap().write_all(input);
    child.wait_with_output().unwrap()
}

/// As `feed`, but the input is whole before the command starts, so that a short deadline cannot cut it off.
pub fn feed_at_once(command: &mut Command, input: &[u8]) -> Output {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input).unwrap();
    file.rewind().unwrap();
    command.stdin(file).output().unwrap()
}

#[track_caller]
pub fn stdout_of(output: Output) -> String {
    let stdout = String::from_utf8(output.stdout).unwrap();
    assert!(
        output.status.success(),
        "{}: {stdout}{}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    stdout
}

/// What a hook printed, or null.
#[track_caller]
pub fn answer_of(output: Output) -> Value {
    let stdout = stdout_of(output);
    if stdout.is_empty() { Value::Null } else { serde_json::from_str(&stdout).unwrap() }
}

/// Polls until `check` gives a value.
#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(90);
    loop {
        if let Some(value) = check() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
