//! The demo, the terminal views and the dashboard.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::check::assert_holds;
use crate::sandbox::{Sandbox, eventually};

mod access;
mod browser;
mod dashboard;
mod demo;
mod status;
mod statusline;
mod watch;

/// A command that runs until it is stopped, with all that it has printed so far.
struct Running {
    child: Child,
    printed: Arc<Mutex<String>>,
}

impl Running {
    fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let printed = Arc::new(Mutex::new(String::new()));
        let pipes: [Box<dyn Read + Send>; 2] =
            [Box::new(child.stdout.take().unwrap()), Box::new(child.stderr.take().unwrap())];
        for pipe in pipes {
            let printed = printed.clone();
            std::thread::spawn(move || {
                for line in BufReader::new(pipe).lines().map_while(Result::ok) {
                    *printed.lock().unwrap() += &format!("{line}\n");
                }
            });
        }
        Self { child, printed }
    }

    fn printed(&self) -> String {
        self.printed.lock().unwrap().clone()
    }

    /// Waits for a line that holds `text`.
    #[track_caller]
    fn line_with(&self, text: &str) -> String {
        eventually(text, || self.printed().lines().find(|line| line.contains(text)).map(str::to_owned))
    }

    /// The dashboard's address, which ends in a slash.
    #[track_caller]
    fn address(&self) -> String {
        self.line_with("Dashboard: ").replace("Dashboard: ", "")
    }

    fn signal(&mut self, signal: Signal) -> ExitStatus {
        if let Ok(None) = self.child.try_wait() {
            _ = kill(Pid::from_raw(self.child.id() as i32), signal);
        }
        eventually("the command to end", || self.child.try_wait().unwrap())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.signal(Signal::SIGTERM);
    }
}

/// An HTTP client that returns refusals and redirects as they are.
fn http() -> ureq::Agent {
    ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0).proxy(None).build().into()
}

/// Plays the start of a background agent in session `s1`, with the prompt that the hook gave it.
fn start_agent(sandbox: &Sandbox, id: &str, parent: Option<&str>, subagent_type: &str, prompt: &str) {
    let mut call = json!({
        "hook_event_name": "PreToolUse",
        "tool_name": "Agent",
        "tool_use_id": format!("call-{id}"),
        "tool_input": {"prompt": prompt, "subagent_type": subagent_type},
    });
    if let Some(parent) = parent {
        call["agent_id"] = json!(parent);
    }
    let rewritten = sandbox.hook(call.clone())["hookSpecificOutput"]["updatedInput"].take();
    if rewritten != Value::Null {
        call["tool_input"] = rewritten;
    }
    call["hook_event_name"] = json!("PostToolUse");
    call["tool_response"] = json!({"status": "async_launched", "agentId": id});
    sandbox.hook(call);
    sandbox.hook(json!({"hook_event_name": "SubagentStart", "agent_id": id, "agent_type": subagent_type}));
}

fn stop_agent(sandbox: &Sandbox, id: &str, subagent_type: &str, report: &str) {
    sandbox.hook(json!({
        "hook_event_name": "SubagentStop",
        "agent_id": id,
        "agent_type": subagent_type,
        "last_assistant_message": report,
    }));
}

fn slash_command(sandbox: &Sandbox, name: &str, args: &str) {
    sandbox
        .hook(json!({"hook_event_name": "UserPromptExpansion", "command_name": name, "command_args": args}));
}
