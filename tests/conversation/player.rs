//! Plays the host's side of one conversation.

use std::cell::Cell;

use serde_json::{Value, json};

use crate::check::column;
use crate::sandbox::{HOOK, Sandbox, answer_of, feed};

pub struct Player<'a> {
    pub sandbox: &'a Sandbox,
    pub id: String,
    host_pid: u32,
    calls: Cell<u32>,
}

/// An Agent call that has passed PreToolUse.
pub struct Call {
    pub id: String,
    /// The input as the host would run it.
    pub input: Value,
    pub answer: Value,
    /// The agent that made it.
    parent: Option<String>,
}

impl Call {
    pub fn prompt(&self) -> &str {
        self.input["prompt"].as_str().unwrap()
    }

    pub fn agent_id(&self) -> String {
        format!("agent-of-{}", self.id)
    }

    pub fn agent_type(&self) -> &str {
        self.input["subagent_type"].as_str().unwrap_or("general-purpose")
    }

    /// Why it was refused, or an empty text.
    pub fn refusal(&self) -> &str {
        self.answer["hookSpecificOutput"]["permissionDecisionReason"].as_str().unwrap_or_default()
    }
}

/// The context in a hook's answer, or an empty text.
pub fn context(answer: &Value) -> &str {
    answer["hookSpecificOutput"]["additionalContext"].as_str().unwrap_or_default()
}

/// Why a stop or a command was blocked, or an empty text.
pub fn block_reason(answer: &Value) -> &str {
    if answer["hookSpecificOutput"]["hookEventName"] == "Stop" {
        return context(answer);
    }
    answer["reason"].as_str().filter(|_| answer["decision"] == "block").unwrap_or_default()
}

impl<'a> Player<'a> {
    pub fn new(sandbox: &'a Sandbox) -> Self {
        Self::named(sandbox, "s1")
    }

    /// Its host's pid is past any that a process can have.
    pub fn named(sandbox: &'a Sandbox, id: &str) -> Self {
        Self::hosted_by(sandbox, id, 10_000_000 + id.bytes().map(u32::from).sum::<u32>())
    }

    pub fn hosted_by(sandbox: &'a Sandbox, id: &str, host_pid: u32) -> Self {
        Self { sandbox, id: id.to_owned(), host_pid, calls: Cell::new(0) }
    }

    pub fn send(&self, event: &str, mut payload: Value) -> Value {
        let fields = payload.as_object_mut().unwrap();
        fields.insert("hook_event_name".into(), json!(event));
        fields.insert("session_id".into(), json!(self.id));
        fields.entry("cwd").or_insert(json!(self.sandbox.project));
        let mut hook = self.sandbox.command(HOOK);
        hook.env("CLAUDE_PID", self.host_pid.to_string()).env("CLAUDE_PROJECT_DIR", &self.sandbox.project);
        answer_of(feed(&mut hook, payload.to_string().as_bytes()))
    }

    pub fn start(&self, source: &str) -> Value {
        self.send("SessionStart", json!({"source": source}))
    }

    /// Types `/clear`, and returns the conversation that follows.
    pub fn clear(&self) -> (Self, Value) {
        self.send("SessionEnd", json!({"reason": "clear"}));
        let next = Self::hosted_by(self.sandbox, &format!("{}-cleared", self.id), self.host_pid);
        let answer = next.start("clear");
        (next, answer)
    }

    pub fn prompt(&self, text: &str) -> Value {
        self.send("UserPromptSubmit", json!({"prompt": text}))
    }

    pub fn command(&self, name: &str, arguments: &str) -> Value {
        self.prompt(&format!("/orch:{name} {arguments}"));
        self.send(
            "UserPromptExpansion",
            json!({"command_name": format!("orch:{name}"), "command_args": arguments}),
        )
    }

    /// The main agent stops, with these agents still in the background.
    pub fn stop(&self, message: &str, running: &[&Call]) -> Value {
        self.send("Stop", json!({"last_assistant_message": message, "background_tasks": background(running)}))
    }

    fn next_id(&self) -> String {
        format!("toolu-{}-{}", self.id, self.calls.replace(self.calls.get() + 1))
    }

    /// Sends a tool's PreToolUse and then `event`, and returns both answers.
    pub fn use_tool(
        &self,
        agent: Option<&Call>,
        tool: &str,
        input: Value,
        event: &str,
        more: Value,
    ) -> (Value, Value) {
        let mut payload = json!({"tool_name": tool, "tool_input": input, "tool_use_id": self.next_id()});
        if let Some(agent) = agent {
            (payload["agent_id"], payload["agent_type"]) =
                (json!(agent.agent_id()), json!(agent.agent_type()));
        }
        let before = self.send("PreToolUse", payload.clone());
        payload.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
        (before, self.send(event, payload))
    }

    /// Writes a file, and returns PreToolUse's answer.
    pub fn write(&self, agent: Option<&Call>, path: &str) -> Value {
        self.use_tool(
            agent,
            "Write",
            json!({"file_path": self.sandbox.project.join(path)}),
            "PostToolUse",
            json!({}),
        )
        .0
    }

    pub fn bash(&self, agent: Option<&Call>, command: &str, succeeds: bool) -> (Value, Value) {
        let (event, more) = match succeeds {
            true => ("PostToolUse", json!({"tool_response": {"stdout": "all fine"}})),
            false => ("PostToolUseFailure", json!({"error": "Exit code 1"})),
        };
        self.use_tool(agent, "Bash", json!({"command": command}), event, more)
    }

    pub fn request_from(&self, parent: Option<&Call>, input: Value) -> Call {
        let (id, parent) = (self.next_id(), parent.map(Call::agent_id));
        let answer = self.send(
            "PreToolUse",
            json!({"tool_name": "Agent", "tool_input": input, "tool_use_id": id, "agent_id": parent}),
        );
        let input = answer["hookSpecificOutput"].get("updatedInput").unwrap_or(&input).clone();
        Call { id, input, answer, parent }
    }

    pub fn request(&self, subagent_type: &str, prompt: &str) -> Call {
        self.request_from(None, json!({"subagent_type": subagent_type, "prompt": prompt}))
    }

    pub fn call_event(&self, event: &str, call: &Call, more: Value) -> Value {
        let mut payload = json!({"tool_name": "Agent", "tool_input": call.input, "tool_use_id": call.id, "agent_id": call.parent});
        payload.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        self.send(event, payload)
    }

    pub fn agent_event(&self, event: &str, call: &Call, mut payload: Value) -> Value {
        (payload["agent_id"], payload["agent_type"]) = (json!(call.agent_id()), json!(call.agent_type()));
        self.send(event, payload)
    }

    /// Starts the call's agent in the background, and returns SubagentStart's answer.
    pub fn launch(&self, call: &Call) -> Value {
        assert_eq!(call.refusal(), "");
        let answer = self.agent_event("SubagentStart", call, json!({}));
        self.call_event(
            "PostToolUse",
            call,
            json!({"tool_response": {"status": "async_launched", "agentId": call.agent_id()}}),
        );
        answer
    }

    pub fn spawn(&self, subagent_type: &str, prompt: &str) -> Call {
        let call = self.request(subagent_type, prompt);
        self.launch(&call);
        call
    }

    pub fn agent_stops(&self, call: &Call, report: &str, running: &[&Call]) -> Value {
        self.agent_event(
            "SubagentStop",
            call,
            json!({"last_assistant_message": report, "background_tasks": background(running)}),
        )
    }

    /// The agent stops and the main agent is notified. Returns what the main agent hears.
    pub fn finish(&self, call: &Call, report: &str) -> String {
        let mut report = report.to_owned();
        let mut answer = self.agent_stops(call, &report, &[call]);
        // The agent of a step states success when it is asked for its status.
        if block_reason(&answer).contains("states no status") {
            report = format!("STATUS: DONE\n{report}");
            answer = self.agent_stops(call, &report, &[call]);
        }
        assert_eq!(answer, Value::Null);
        let notification = format!(
            "<task-notification><task-id>{}</task-id><tool-use-id>{}</tool-use-id><status>completed</status>\
             <result>{report}</result><usage><subagent_tokens>1000</subagent_tokens></usage></task-notification>",
            call.agent_id(),
            call.id,
        );
        context(&self.prompt(&notification)).to_owned()
    }

    pub fn session(&self) -> Value {
        self.sandbox.session(&self.id)
    }

    pub fn statuses(&self) -> Vec<String> {
        column(&self.session()["executions"], "status").into_iter().map(str::to_owned).collect()
    }

    /// Each handoff as `from>to:status`.
    pub fn handoffs(&self) -> Vec<String> {
        let listed = self.sandbox.call("handoff.list", json!({"session_id": self.id}));
        let [from, to, status] = ["from", "to", "status"].map(|field| column(&listed["handoffs"], field));
        (0..from.len()).map(|index| format!("{}>{}:{}", from[index], to[index], status[index])).collect()
    }

    /// The project's newest run.
    pub fn run(&self) -> Value {
        self.sandbox.call("run.list", json!({"cwd": self.sandbox.project}))["runs"][0].clone()
    }

    /// Its status, and then each step's.
    pub fn run_state(&self) -> String {
        let run = self.run();
        format!("{}: {}", run["status"].as_str().unwrap(), column(&run["steps"], "status").join(" "))
    }

    pub fn request_step(&self, step: &str) -> Call {
        self.request(
            "general-purpose",
            &format!("[orchd-step {}/{step}] Do it.", self.run()["run_id"].as_str().unwrap()),
        )
    }

    pub fn spawn_step(&self, step: &str) -> Call {
        let call = self.request_step(step);
        self.launch(&call);
        call
    }
}

fn background(running: &[&Call]) -> Value {
    running
        .iter()
        .map(|call| json!({"id": call.agent_id(), "type": "subagent", "status": "running"}))
        .collect()
}

/// Every byte in orchd's state folder, as text.
pub fn stored_text(sandbox: &Sandbox) -> String {
    let mut folders = vec![sandbox.state()];
    let mut text = String::new();
    while let Some(folder) = folders.pop() {
        for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else if path.is_file() {
                text += &String::from_utf8_lossy(&std::fs::read(path).unwrap());
            }
        }
    }
    text
}

/// A made-up key in a well-known format.
pub fn api_key() -> String {
    format!("sk-ant-api03-{}", "Zq7x".repeat(24))
}
