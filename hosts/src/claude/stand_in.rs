//! Stands in for Claude Code: sends the events that it would, and obeys the hook's answers as it would.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Context;
use serde_json::{Value, json};

const MODEL: &str = "sample-model";

/// Gives a payload to the hook, and returns its output, or null.
pub type Hook<'a> = Box<dyn Fn(&Value) -> anyhow::Result<Value> + 'a>;

pub struct StandIn<'a> {
    session_id: &'a str,
    project: &'a Path,
    hook: Hook<'a>,
    agents: HashMap<String, Agent>,
    calls: u32,
}

/// How a subagent's work went.
pub struct Work<'a> {
    pub files: &'a [String],
    pub report: &'a str,
    pub tokens: u64,
}

#[derive(Clone)]
struct Agent {
    parent: Option<String>,
    tool_use_id: String,
    /// The call's input after the hook's rewrite.
    input: Value,
    started: u32,
}

impl<'a> StandIn<'a> {
    pub fn new(session_id: &'a str, project: &'a Path, hook: Hook<'a>) -> Self {
        Self { session_id, project, hook, agents: HashMap::new(), calls: 0 }
    }

    pub fn start_session(&self) -> anyhow::Result<()> {
        self.send(None, "SessionStart", json!({"source": "startup"})).map(drop)
    }

    pub fn end_session(&self) -> anyhow::Result<()> {
        self.send(None, "SessionEnd", json!({"reason": "other"})).map(drop)
    }

    pub fn prompt(&self, text: &str) -> anyhow::Result<()> {
        self.send(None, "UserPromptSubmit", json!({"prompt": text})).map(drop)
    }

    /// Ends the main agent's turn with this message.
    pub fn stop(&self, message: &str) -> anyhow::Result<()> {
        let stop =
            json!({"stop_hook_active": false, "last_assistant_message": message, "background_tasks": []});
        self.send(None, "Stop", stop).map(drop)
    }

    /// Sends an event of the main agent, or of the subagent `from`, and returns the answer's own fields.
    fn send(&self, from: Option<&str>, event: &str, mut payload: Value) -> anyhow::Result<Value> {
        payload["session_id"] = json!(self.session_id);
        payload["cwd"] = json!(self.project.to_string_lossy());
        payload["hook_event_name"] = json!(event);
        if let Some(id) = from {
            payload["agent_id"] = json!(id);
            payload["agent_type"] = self.agent(id)?.input["subagent_type"].clone();
        }
        Ok((self.hook)(&payload)?["hookSpecificOutput"].take())
    }

    pub fn command(&self, name: &str, args: &str) -> anyhow::Result<()> {
        let prompt = format!("/{name} {args}");
        let expansion = json!({"expansion_type": "slash_command", "command_name": name, "command_args": args, "prompt": prompt});
        self.send(None, "UserPromptExpansion", expansion)?;
        self.prompt(&prompt)
    }

    /// Starts a foreground agent, and returns the id of its call. `now` is in seconds.
    pub fn spawn(
        &mut self,
        id: &str,
        parent: Option<&str>,
        subagent_type: &str,
        prompt: &str,
        now: u32,
    ) -> anyhow::Result<String> {
        let input = json!({"description": id, "prompt": prompt, "subagent_type": subagent_type, "run_in_background": false});
        let tool_use_id = self.next_call();
        let call = json!({"tool_name": "Agent", "tool_input": input, "tool_use_id": tool_use_id});
        let answer = self.send(parent, "PreToolUse", call)?;
        let input = answer.get("updatedInput").unwrap_or(&input).clone();
        let agent = Agent {
            parent: parent.map(str::to_owned),
            tool_use_id: tool_use_id.clone(),
            input,
            started: now,
        };
        self.agents.insert(id.to_owned(), agent);
        self.send(Some(id), "SubagentStart", json!({}))?;
        Ok(tool_use_id)
    }

    /// Ends an agent, and returns the id of its call.
    pub fn finish(&mut self, id: &str, work: Work, now: u32) -> anyhow::Result<String> {
        let Work { files, report, tokens } = work;
        for path in files {
            self.write(Some(id), path)?;
        }
        self.send(
            Some(id),
            "SubagentStop",
            json!({"stop_hook_active": false, "last_assistant_message": report}),
        )?;
        let Agent { parent, tool_use_id, input, started } = self.agent(id)?.clone();
        let response = json!({
            "status": "completed",
            "prompt": input["prompt"],
            "agentId": id,
            "agentType": input["subagent_type"],
            "content": [{"type": "text", "text": report}],
            "resolvedModel": MODEL,
            "totalDurationMs": 1000 * (now - started),
            "totalTokens": tokens,
        });
        let call = json!({"tool_name": "Agent", "tool_input": input, "tool_response": response, "tool_use_id": tool_use_id});
        self.send(parent.as_deref(), "PostToolUse", call)?;
        Ok(tool_use_id)
    }

    /// Writes a file, and returns what orchd told the writer.
    pub fn write(&mut self, from: Option<&str>, path: &str) -> anyhow::Result<Option<String>> {
        let input = json!({"file_path": self.project.join(path), "content": ""});
        let call = json!({"tool_name": "Write", "tool_input": input, "tool_use_id": self.next_call()});
        let before = self.send(from, "PreToolUse", call.clone())?;
        let after = self.send(from, "PostToolUse", call)?;
        Ok([before, after].iter().find_map(|answer| answer["additionalContext"].as_str().map(str::to_owned)))
    }

    fn next_call(&mut self) -> String {
        self.calls += 1;
        format!("toolu_{:03}", self.calls)
    }

    fn agent(&self, id: &str) -> anyhow::Result<&Agent> {
        self.agents.get(id).with_context(|| format!("the sample never spawned {id}"))
    }
}
