//! Reads the events that `claude -p --output-format stream-json` prints.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;
use serde_json::Value;

use super::rules;
use crate::headless::{EndStatus, Ending, Event, RefusedCall, StreamReader};

/// The tool through which a model gives its structured output.
const OUTPUT_TOOL: &str = "StructuredOutput";
/// Words by which the host tells a spent allowance from a brief rate limit.
const LIMIT_PHRASES: [&str; 5] = ["usage limit", "hit your", "reached your", "out of usage", "extra usage"];

#[derive(Default)]
pub struct ClaudeStream {
    /// The name of the slash command that the prompt calls.
    slash_command: Option<String>,
    written_files: BTreeSet<String>,
    /// What the main agent said after its last piece of work.
    closing_texts: Vec<String>,
    /// Tokens by message, for a host that is stopped before it sums up.
    message_tokens: HashMap<String, u64>,
    /// The kind of error in the main agent's latest message.
    api_error: String,
    /// The latest `rate_limit_info`.
    rate_limit: Value,
    /// The latest result. Background work makes the host give more than one.
    result: Value,
    output: Option<Value>,
    denials: Vec<Value>,
}

impl StreamReader for ClaudeStream {
    fn read_line(&mut self, line: &str) -> Vec<Event> {
        let Ok(event) = serde_json::from_str::<Value>(line) else {
            return vec![Event::Log(line.to_owned())];
        };
        match (text(&event["type"]), text(&event["subtype"])) {
            ("system", "init") => self.read_introduction(&event),
            ("system", "api_retry") => {
                vec![Event::Log(format!("The host retries: {}", text(&event["error"])))]
            }
            ("assistant", _) => self.read_reply(&event),
            ("user", _) => items(&event["message"]["content"])
                .filter(|block| block["type"] == "tool_result")
                .map(|block| Event::Log(format!("< {}", plain(&block["content"]))))
                .collect(),
            ("rate_limit_event", _) => {
                self.rate_limit = event["rate_limit_info"].clone();
                Vec::new()
            }
            ("result", _) => {
                self.read_result(event);
                Vec::new()
            }
            _ => Vec::new(),
        }
    }

    fn tokens(&self) -> u64 {
        let names = ["inputTokens", "cacheCreationInputTokens", "outputTokens"];
        match self.result["modelUsage"].as_object() {
            Some(models) => models.values().map(|usage| sum(usage, names)).sum(),
            None => self.message_tokens.values().sum(),
        }
    }

    fn ending(&self) -> Ending {
        // The host's own `result` would be only the last of these texts, or the structured output.
        let report = if self.closing_texts.is_empty() {
            text(&self.result["result"]).to_owned()
        } else {
            self.closing_texts.join("\n\n")
        };
        Ending {
            status: self.status(),
            report,
            output: self.output.clone(),
            written_files: self.written_files.clone(),
            tokens: self.tokens(),
            cost_usd: self.result["total_cost_usd"].as_f64(),
        }
    }
}

impl ClaudeStream {
    /// A reader for the answer to `/name arguments`.
    pub fn for_slash_command(line: &str) -> Self {
        let name = line.split_whitespace().next().unwrap_or_default().trim_start_matches('/');
        Self { slash_command: Some(name.to_owned()), ..Self::default() }
    }

    fn read_introduction(&self, event: &Value) -> Vec<Event> {
        let session = format!("Session {} on {}", text(&event["session_id"]), text(&event["model"]));
        let mut events = vec![Event::Log(session)];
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
        let used = sum(&message["usage"], ["input_tokens", "cache_creation_input_tokens", "output_tokens"]);
        self.message_tokens.insert(text(&message["id"]).to_owned(), used);
        if is_main_agent {
            self.api_error = text(&event["error"]).to_owned();
        }

        let mut events = Vec::new();
        for block in items(&message["content"]) {
            if let Some(words) = block["text"].as_str() {
                events.push(Event::Log(words.to_owned()));
                if is_main_agent {
                    self.closing_texts.push(words.to_owned());
                }
            } else if block["type"] == "tool_use" {
                let (tool, input) = (text(&block["name"]), &block["input"]);
                events.push(Event::Log(format!("> {tool} {}", plain(input))));
                if tool == OUTPUT_TOOL {
                    continue;
                }
                let path = input["file_path"].as_str().or(input["notebook_path"].as_str());
                if matches!(tool, "Write" | "Edit" | "MultiEdit" | "NotebookEdit") {
                    self.written_files.extend(path.map(str::to_owned));
                }
                events.push(Event::ToolCall(format!("{tool} {}", path.unwrap_or(text(&input["command"])))));
                if is_main_agent {
                    self.closing_texts.clear();
                }
            }
        }
        events
    }

    fn read_result(&mut self, result: Value) {
        if !result["structured_output"].is_null() {
            self.output = Some(result["structured_output"].clone());
        }
        self.denials.extend(items(&result["permission_denials"]).cloned());
        self.result = result;
    }

    fn status(&self) -> EndStatus {
        if self.result.is_null() {
            return EndStatus::NoAnswer;
        }
        // When the model gave no valid structured output, that may still be found in the report.
        if self.result["is_error"] == true && self.result["subtype"] != "error_max_structured_output_retries"
        {
            return self.error_status();
        }
        // The host reports success even when it refused every call.
        if !self.denials.is_empty() {
            return EndStatus::Refused(self.denials.iter().map(refused_call).collect());
        }
        EndStatus::Answered
    }

    fn error_status(&self) -> EndStatus {
        let said = match self.result["result"].as_str() {
            Some(said) => said.to_owned(),
            None => plain(&self.result["errors"]),
        };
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

fn refused_call(denial: &Value) -> RefusedCall {
    let (tool, input) = (text(&denial["tool_name"]), &denial["tool_input"]);
    let subject = ["command", "file_path", "url"].iter().find_map(|name| input[name].as_str());
    RefusedCall {
        description: format!("{tool} {}", subject.unwrap_or_default()),
        rules: rules::for_refused_call(tool, input),
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn sum(usage: &Value, names: [&str; 3]) -> u64 {
    names.iter().filter_map(|name| usage[name].as_u64()).sum()
}

/// A value without JSON's escapes, which would hide a key from redaction.
fn plain(value: &Value) -> String {
    match value {
        Value::String(words) => words.clone(),
        Value::Array(values) => values.iter().map(plain).collect::<Vec<_>>().join("\n"),
        Value::Object(block) if value["type"] == "image" && block.contains_key("source") => {
            "[image]".to_owned()
        }
        Value::Object(_) if value["type"] == "text" => plain(&value["text"]),
        Value::Object(members) => members
            .iter()
            .map(|(name, member)| format!("{name}: {}", plain(member)))
            .collect::<Vec<_>>()
            .join(", "),
        other => other.to_string(),
    }
}
