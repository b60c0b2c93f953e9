//! Reads the events that `claude -p --output-format stream-json` prints.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use serde_json::Value;

use super::answer;
use super::calls::Calls;
use crate::headless::{EndStatus, Ending, Event, Prompt, Request, StreamReader, Usage};
use crate::values::{items, plain, sum, text};

/// The tool through which a model gives its structured output.
const OUTPUT_TOOL: &str = "StructuredOutput";
/// Words by which the host tells a spent allowance from a brief rate limit.
const LIMIT_PHRASES: [&str; 5] = ["usage limit", "hit your", "reached your", "out of usage", "extra usage"];
/// In the host's notice that it ignores a project's allow rules. The notice says how to trust the folder.
const UNTRUSTED_PHRASE: &str = "has not been trusted";

#[derive(Default)]
pub struct ClaudeStream {
    /// The name of the slash command that the prompt calls.
    slash_command: Option<String>,
    is_resumed: bool,
    session: Option<String>,
    calls: Calls,
    /// What the main agent said after its last piece of work, each text with the id of its message.
    closing_texts: Vec<(String, String)>,
    /// Whether the main agent's latest reply called a tool, so that it has more to do.
    is_at_work: bool,
    /// The input and the output tokens of each message, as they are spent.
    message_tokens: HashMap<String, (u64, u64)>,
    /// The kind of error in the main agent's latest message.
    api_error: String,
    /// The latest `rate_limit_info`.
    rate_limit: Value,
    /// Why a hook kept the prompt from the model.
    prompt_block: Option<String>,
    /// The ids of the agents that work in the background, and whether any command runs there.
    background_agents: HashSet<String>,
    has_background_command: bool,
    /// Whether one of those agents was stopped, and the main agent has said nothing since.
    has_lost_work: bool,
    /// The latest result. Background work makes the host give more than one.
    result: Value,
    /// Whether the agent has gone on since that result.
    is_result_stale: bool,
    notices: Vec<String>,
}

impl StreamReader for ClaudeStream {
    fn read_line(&mut self, line: &str) -> Vec<Event> {
        let Ok(event) = serde_json::from_str::<Value>(line) else {
            return vec![Event::Log(line.to_owned())];
        };
        match text(&event["type"]) {
            "system" => self.read_system_event(&event),
            "assistant" => self.read_reply(&event),
            "stream_event" => self.read_part_of_reply(&event),
            "user" => {
                self.calls.end(&event);
                items(&event["message"]["content"])
                    .filter(|block| block["type"] == "tool_result")
                    .map(|block| Event::Log(format!("< {}", plain(&block["content"]))))
                    .collect()
            }
            "rate_limit_event" => {
                self.rate_limit = event["rate_limit_info"].clone();
                Vec::new()
            }
            "result" => self.read_result(event),
            _ => Vec::new(),
        }
    }

    fn read_error_line(&mut self, line: &str) {
        if line.contains(UNTRUSTED_PHRASE) {
            self.notices.push(line.trim().to_owned());
        }
    }

    fn tokens(&self) -> u64 {
        self.message_tokens.values().map(|(input, output)| input + output).sum()
    }

    fn ending(&self) -> Ending {
        let status = self.status();
        let answer =
            if self.is_result_stale { None } else { answer::read(&self.result["structured_output"]) };
        // The host's own `result` would be only the last of these texts, or the structured answer.
        let mut report = self.closing_words(answer.is_some());
        if report.is_empty() && answer.is_none() && status == EndStatus::Answered {
            report = text(&self.result["result"]).to_owned();
        }
        Ending {
            status,
            report,
            answer,
            refused: self.calls.refused.clone(),
            calls: self.calls.tally,
            notices: self.notices.clone(),
            written_files: self.calls.written_files.clone(),
            tokens: self.tokens(),
            session_usage: self.session_usage(),
        }
    }
}

impl ClaudeStream {
    pub fn new(request: &Request) -> Self {
        let slash_command = match &request.prompt {
            Prompt::SlashCommand(line) => {
                line.split_whitespace().next().map(|name| name.trim_start_matches('/').to_owned())
            }
            Prompt::Text(_) => None,
        };
        Self { slash_command, is_resumed: request.session.is_some(), ..Self::default() }
    }

    /// A Stop hook can push an agent on after it has stated a status, so only its last message counts.
    /// A structured answer has a status of its own, and the report may then have come before it.
    fn closing_words(&self, has_answer: bool) -> String {
        let Some((last_id, _)) = self.closing_texts.last() else { return String::new() };
        let kept = self.closing_texts.iter().filter(|(id, _)| has_answer || id == last_id);
        kept.map(|(_, words)| words.as_str()).collect::<Vec<_>>().join("\n\n")
    }

    fn read_system_event(&mut self, event: &Value) -> Vec<Event> {
        match text(&event["subtype"]) {
            "init" => return self.read_introduction(event),
            "api_retry" => return vec![Event::Log(format!("The host retries: {}", text(&event["error"])))],
            "permission_denied" => self.calls.note_denial(event),
            "informational" if event["prompt_submit_outcome"]["kind"] == "blocked_by_hook" => {
                self.prompt_block = Some(text(&event["prompt_submit_outcome"]["reason"]).trim().to_owned());
            }
            "background_tasks_changed" => {
                let is_agent = |task: &&Value| {
                    ["agent", "workflow", "teammate"]
                        .iter()
                        .any(|kind| text(&task["task_type"]).contains(kind))
                };
                let (agents, commands): (Vec<_>, Vec<_>) = items(&event["tasks"]).partition(is_agent);
                self.background_agents =
                    agents.iter().map(|task| text(&task["task_id"]).to_owned()).collect();
                self.has_background_command = !commands.is_empty();
            }
            "task_notification" if event["status"] == "stopped" => {
                self.has_lost_work |= self.background_agents.contains(text(&event["task_id"]));
            }
            _ => {}
        }
        Vec::new()
    }

    /// Each turn starts with one.
    fn read_introduction(&mut self, event: &Value) -> Vec<Event> {
        // What the agent said before it waited for background work is no part of its report.
        self.closing_texts.clear();
        self.is_result_stale = true;
        if self.session.is_some() {
            return Vec::new();
        }
        let session = text(&event["session_id"]).to_owned();
        self.session = Some(session.clone());
        let mut events = vec![
            Event::Log(format!("Session {session} on {}", text(&event["model"]))),
            Event::Session(session),
        ];
        // The host would hand an unknown command to the model as plain text, and report success.
        if let Some(name) = &self.slash_command
            && let Some(known) = event["slash_commands"].as_array()
        {
            let in_a_plugin = format!(":{name}");
            if !known.iter().map(text).any(|command| command == name || command.ends_with(&in_a_plugin)) {
                events.push(Event::Abort(format!(
                    "Claude Code has no command /{name} here; add .claude/commands/{name}.md"
                )));
            }
        }
        events
    }

    fn read_reply(&mut self, event: &Value) -> Vec<Event> {
        let message = &event["message"];
        let is_main_agent = event["parent_tool_use_id"].is_null();
        self.count(text(&message["id"]), &message["usage"]);
        if is_main_agent {
            self.api_error = text(&event["error"]).to_owned();
            self.has_lost_work = false;
        }

        let mut events = Vec::new();
        for block in items(&message["content"]) {
            if let Some(words) = block["text"].as_str() {
                events.push(Event::Log(words.to_owned()));
                if is_main_agent {
                    self.closing_texts.push((text(&message["id"]).to_owned(), words.to_owned()));
                    self.is_at_work = false;
                }
            } else if block["type"] == "tool_use" {
                let tool = text(&block["name"]);
                events.push(Event::Log(format!("> {tool} {}", plain(&block["input"]))));
                if is_main_agent {
                    self.is_at_work = tool != OUTPUT_TOOL;
                }
                if tool == OUTPUT_TOOL {
                    continue;
                }
                events.push(Event::ToolCall(self.calls.start(block)));
                if is_main_agent {
                    self.closing_texts.clear();
                }
            }
        }
        events
    }

    /// A reply's output tokens are known only at its end, after its calls were told.
    fn read_part_of_reply(&mut self, event: &Value) -> Vec<Event> {
        let part = &event["event"];
        if part["type"] != "message_delta" {
            return Vec::new();
        }
        self.count(text(&event["api_message_id"]), &part["usage"]);
        if self.is_at_work { vec![Event::TokensSpent] } else { Vec::new() }
    }

    fn count(&mut self, message_id: &str, usage: &Value) {
        let (input, output) = self.message_tokens.entry(message_id.to_owned()).or_default();
        *input = sum(usage, &["input_tokens", "cache_creation_input_tokens"]).max(*input);
        *output = sum(usage, &["output_tokens"]).max(*output);
    }

    fn read_result(&mut self, result: Value) -> Vec<Event> {
        self.calls.sum_up(&result);
        // A resumed session first sums up the commands that ended with its last process.
        if result["num_turns"] == 0 && !result["origin"].is_null() && result["is_error"] != true {
            return Vec::new();
        }
        (self.result, self.is_result_stale) = (result, false);
        let only_commands_remain = self.has_background_command && self.background_agents.is_empty();
        if only_commands_remain { vec![Event::Lingering] } else { Vec::new() }
    }

    /// The host's figures take in the session's earlier processes too.
    fn session_usage(&self) -> Option<Usage> {
        let names = ["inputTokens", "cacheCreationInputTokens", "outputTokens"];
        let tokens = self.result["modelUsage"].as_object()?.values().map(|usage| sum(usage, &names)).sum();
        Some(Usage { tokens, cost_usd: self.result["total_cost_usd"].as_f64() })
    }

    fn status(&self) -> EndStatus {
        if self.result.is_null() || self.is_result_stale {
            return EndStatus::NoAnswer;
        }
        // The host calls each of the next three endings a success.
        if let Some(reason) = &self.prompt_block {
            return EndStatus::Blocked(format!(
                "a UserPromptSubmit hook kept the prompt from the model: {reason}"
            ));
        }
        if self.has_lost_work {
            return EndStatus::Failed("Claude Code stopped a subagent that was still at work".to_owned());
        }
        let is_error = self.result["is_error"] == true;
        if !is_error
            && self.result["num_turns"] == 0
            && self.session_usage().is_none_or(|used| used.tokens == 0)
        {
            let said = text(&self.result["result"]).lines().next().unwrap_or_default();
            return EndStatus::Blocked(format!("the prompt never reached the model: {said}"));
        }
        match text(&self.result["subtype"]) {
            // The status and the output may still be found in the report.
            "error_max_structured_output_retries" => return EndStatus::Answered,
            // The cap was passed by the reply that ended the work.
            "error_max_budget_usd" if !self.is_at_work => return EndStatus::Answered,
            _ if is_error => return self.error_status(),
            _ => {}
        }
        match text(&self.result["terminal_reason"]) {
            "" | "completed" | "stop_hook_prevented" => EndStatus::Answered,
            "hook_stopped" => {
                EndStatus::Blocked("a hook stopped the agent before it had finished".to_owned())
            }
            reason => EndStatus::Failed(format!("Claude Code ended the agent's work early: {reason}")),
        }
    }

    fn error_status(&self) -> EndStatus {
        let said = match self.result["result"].as_str() {
            Some(said) => said.to_owned(),
            None => plain(&self.result["errors"]),
        };
        if self.result["subtype"] == "error_max_turns" {
            return EndStatus::Failed(format!("the agent was stopped at its `maxTurns`: {said}"));
        }
        if self.result["subtype"] == "error_max_budget_usd" {
            return EndStatus::OverBudget;
        }
        if self.is_resumed && self.session.is_none() {
            return EndStatus::SessionLost;
        }
        let http_status = self.result["api_error_status"].as_u64();
        let lowered = said.to_lowercase();
        let was_rejected = self.rate_limit["status"] == "rejected";
        if was_rejected
            || LIMIT_PHRASES.iter().any(|phrase| lowered.contains(phrase))
            || self.api_error == "billing_error"
            || http_status == Some(402)
        {
            // An event that only warns may be about another limit.
            let reset_second = if was_rejected { self.rate_limit["resetsAt"].as_i64() } else { None };
            return EndStatus::UsageLimit {
                message: format!("a usage limit was reached: {said}\nWait for it to reset, or raise it."),
                resets_at: reset_second.and_then(|second| Timestamp::from_second(second).ok()),
            };
        }
        match (self.api_error.as_str(), http_status) {
            ("authentication_failed" | "oauth_org_not_allowed" | "cloud_credential_error", _) => {
                EndStatus::SignedOut(format!(
                    "{said}\nSign in with `claude auth login`, or set a valid API key."
                ))
            }
            ("server_error" | "overloaded" | "rate_limit", _) | (_, Some(408 | 429 | 500..)) => {
                EndStatus::TransientFault(said)
            }
            _ => EndStatus::Failed(format!("claude failed: {said}")),
        }
    }
}
