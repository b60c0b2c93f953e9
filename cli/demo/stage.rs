//! A scratch project with a daemon of its own. Neither can see the user's state, settings or agents.

use std::collections::BTreeMap;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, bail, ensure};
use orchd_client::Connection;
use orchd_hosts::claude::variables;
use orchd_proto::home::Home;
use orchd_proto::rpc::{DaemonStop, Method};
use serde_json::Value;
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Stage {
    pub home: Home,
    pub project: PathBuf,
    hook: PathBuf,
    daemon: Child,
    scratch: TempDir,
}

impl Stage {
    pub fn set(files: &BTreeMap<PathBuf, String>) -> anyhow::Result<Self> {
        let orchd = env::current_exe()?.canonicalize()?;
        let hook = orchd.with_file_name("orch-hook");
        ensure!(
            hook.is_file(),
            "{} is missing; `cargo build` or `cargo install` makes both binaries",
            hook.display()
        );

        let scratch = tempfile::Builder::new()
            .prefix("orchd-demo-")
            .tempdir()
            .context("cannot make a scratch folder")?;
        let project = scratch.path().canonicalize()?.join("shop");
        for (path, text) in files {
            let path = project.join(path);
            fs::create_dir_all(path.parent().unwrap_or(&project))
                .and_then(|()| fs::write(&path, text))
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        let home = Home::at(scratch.path().join(".orchd"));
        let mut serve = private_command(&orchd, scratch.path());
        let daemon =
            serve.arg("serve").stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        let mut stage = Self { home, project, hook, daemon, scratch };
        stage.await_daemon()?;
        Ok(stage)
    }

    fn await_daemon(&mut self) -> anyhow::Result<()> {
        let start = Instant::now();
        while Connection::existing(&self.home)?.is_none() {
            if let Some(status) = self.daemon.try_wait()? {
                bail!("the sample's daemon ended ({status}); `orchd serve` may show why");
            }
            ensure!(start.elapsed() < PATIENCE, "the sample's daemon did not start");
            thread::sleep(Duration::from_millis(10));
        }
        Ok(())
    }

    pub fn call<M: Method>(&self, params: &M) -> anyhow::Result<M::Output> {
        Ok(Connection::existing(&self.home)?.context("the sample's daemon has ended")?.call(params)?)
    }

    /// Sends one event through `orch-hook`, and returns its answer, or null.
    pub fn hook(&self, payload: &Value) -> anyhow::Result<Value> {
        let mut hook = private_command(&self.hook, self.scratch.path())
            .env(variables::PROJECT_DIR, &self.project)
            // No host is waiting, so a busy machine need not cost the sample an event.
            .env("ORCHD_DEADLINE_MS", PATIENCE.as_millis().to_string())
            .env(variables::PID, std::process::id().to_string())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot run {}", self.hook.display()))?;
        hook.stdin.take().context("the hook has no input")?.write_all(payload.to_string().as_bytes())?;
        let answer = hook.wait_with_output()?.stdout;
        Ok(if answer.is_empty() { Value::Null } else { serde_json::from_slice(&answer)? })
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        if self.call(&DaemonStop {}).is_err() {
            _ = self.daemon.kill();
        }
        _ = self.daemon.wait();
    }
}

fn private_command(program: &Path, home: &Path) -> Command {
    let mut command = Command::new(program);
    // In a group of its own, Ctrl-C reaches only the demo, which then stops things in order.
    command.env_clear().env("HOME", home).current_dir(home).process_group(0);
    command
}
