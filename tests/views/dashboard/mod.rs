//! The dashboard in a real browser.

mod acting;
mod agents;
mod lists;
mod live;
mod looks;
mod runs;

use std::fs::File;
use std::ops::Deref;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::Running;
use super::browser::Browser;
use crate::sandbox::{ORCHD, Sandbox, eventually};
use crate::transport::support::{Lines, envelope, request};

/// A browser on the dashboard of a sandbox.
struct Page {
    browser: Browser,
    address: String,
    ui: Running,
}

impl Page {
    /// Opens a view, such as `run/ID`, at the address that only reads.
    fn open(sandbox: &Sandbox, view: &str) -> Self {
        let ui = Running::start(sandbox.command(ORCHD).arg("ui"));
        Self::at(ui.address(), ui, view)
    }

    /// Opens a view at the address that may act.
    fn acting(sandbox: &Sandbox, args: &[&str], view: &str) -> Self {
        const LABEL: &str = "Dashboard with actions: ";
        let ui = Running::start(sandbox.command(ORCHD).args(args).arg("--allow-actions").stdin(terminal()));
        Self::at(ui.line_with(LABEL).replace(LABEL, ""), ui, view)
    }

    fn at(address: String, ui: Running, view: &str) -> Self {
        Self { browser: Browser::open(&format!("{address}#/{view}")), address, ui }
    }

    fn go(&self, view: &str) {
        self.visit(&format!("{}#/{view}", self.address));
    }

    /// The figure under a label at the top of a page, with its note.
    fn figure(&self, label: &str) -> String {
        let all = self.text(".stats > div");
        all.lines().find_map(|line| line.strip_prefix(label)).unwrap_or_default().to_owned()
    }
}

impl Deref for Page {
    type Target = Browser;

    fn deref(&self) -> &Browser {
        &self.browser
    }
}

fn terminal() -> File {
    File::options().read(true).write(true).open("/dev/ptmx").unwrap()
}

/// Writes one of the project's pipelines.
fn pipeline(sandbox: &Sandbox, name: &str, yaml: &str) {
    sandbox.write(format!(".claude/orchd/pipelines/{name}.yaml"), format!("name: {name}\n{yaml}"));
}

/// Runs `orchd run` until it stops, and returns the run's id.
#[track_caller]
fn run(sandbox: &Sandbox, args: &[&str]) -> String {
    let output = sandbox.try_orchd(&[&["run", "--json"], args].concat());
    let result: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    let run = result.get("runs").map_or(&result, |runs| &runs[0]);
    run["run_id"].as_str().unwrap_or_else(|| panic!("{output:?}")).to_owned()
}

/// Waits until a run has this status and no worker.
#[track_caller]
fn await_rest(sandbox: &Sandbox, run_id: &str, status: &str) -> Value {
    eventually(status, || {
        let run = sandbox.call("run.get", json!({"run_id": run_id}));
        (run["status"] == status && run["driver"].is_null()).then_some(run)
    })
}

/// The selector of a step's panel.
fn step(id: &str) -> String {
    format!("details:has(> [data-panel='step {id}'])")
}

fn prompt(sandbox: &Sandbox, session_id: &str, text: &str) {
    sandbox.hook(json!({"hook_event_name": "UserPromptSubmit", "session_id": session_id, "prompt": text}));
}

/// One connection for a test that needs many records.
struct Recorder<'a> {
    sandbox: &'a Sandbox,
    lines: Lines,
}

impl<'a> Recorder<'a> {
    fn new(sandbox: &'a Sandbox) -> Self {
        sandbox.start_daemon();
        Self { sandbox, lines: Lines::to(sandbox) }
    }

    #[track_caller]
    fn call(&mut self, method: &str, params: Value) -> Value {
        let mut answer = self.lines.ask(request(method, params));
        assert!(answer["error"].is_null(), "{answer}");
        answer["result"].take()
    }

    /// Sends a hook event that happened this many days ago, and returns the hook's answer.
    fn event(&mut self, session_id: &str, days_ago: i64, mut event: Value) -> Value {
        (event["session_id"], event["cwd"]) = (json!(session_id), json!(self.sandbox.project));
        let time = Timestamp::now() - SignedDuration::from_hours(24 * days_ago);
        self.call("hook.event", json!({"envelope": envelope(&time.to_string(), time, event)}))["output"]
            .take()
    }

    /// Plays a foreground agent from its call to its report. The host gives no tokens for it.
    fn agent(&mut self, session_id: &str, days_ago: i64, id: &str, task: &str, report: &str) {
        let mut call = json!({
            "hook_event_name": "PreToolUse", "tool_name": "Agent", "tool_use_id": format!("call-{id}"),
            "tool_input": {"prompt": task, "subagent_type": "general-purpose"},
        });
        let rewritten =
            self.event(session_id, days_ago, call.clone())["hookSpecificOutput"]["updatedInput"].take();
        if !rewritten.is_null() {
            call["tool_input"] = rewritten;
        }
        let mut work =
            json!({"hook_event_name": "SubagentStart", "agent_id": id, "agent_type": "general-purpose"});
        self.event(session_id, days_ago, work.clone());
        (work["hook_event_name"], work["last_assistant_message"]) = (json!("SubagentStop"), json!(report));
        self.event(session_id, days_ago, work);
        call["hook_event_name"] = json!("PostToolUse");
        call["tool_response"] =
            json!({"status": "completed", "agentId": id, "content": [{"type": "text", "text": report}]});
        self.event(session_id, days_ago, call);
    }

    /// Records work that a script did, with a `report` or an `error`, and returns its id.
    fn work(&mut self, session_id: &str, agent: &str, task: &str, mut outcome: Value) -> String {
        let start =
            json!({"session_id": session_id, "cwd": self.sandbox.project, "agent": agent, "task": task});
        outcome["id"] = self.call("execution.start", start)["id"].take();
        self.call("execution.complete", outcome)["id"].as_str().unwrap().to_owned()
    }
}
