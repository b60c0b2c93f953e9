//! Reads the events that `codex exec --json` prints.

use std::collections::BTreeSet;

use jiff::Zoned;
use serde_json::Value;

use super::faults;
use crate::headless::{CallTally, EndStatus, Ending, Event, RefusedCall, StreamReader, Usage};
use crate::values::{items, plain, sum, text};

/// In the line on standard error about a tool call that failed before it ran.
const CALL_ERROR: &str = "tools::router: error=";
const LOST_THREAD: &str = "no rollout found";
const ABOUT_REFUSALS: &str = "Codex writes only in the step's folder, and only if both the agent's tools and \
    the run's permission mode let it edit. The step's log has its reasons.";

#[derive(Default)]
pub struct CodexStream {
    /// The agent's last message, unless it has worked since.
    report: String,
    /// The ids of the calls that have been told of.
    started: BTreeSet<String>,
    refused: Vec<RefusedCall>,
    calls: CallTally,
    written_files: BTreeSet<String>,
    /// `turn.completed` or `turn.failed`.
    last_word: Value,
    has_lost_thread: bool,
}

impl StreamReader for CodexStream {
    fn read_line(&mut self, line: &str) -> Vec<Event> {
        let Ok(event) = serde_json::from_str::<Value>(line) else {
            return vec![Event::Log(line.to_owned())];
        };
        match text(&event["type"]) {
            "thread.started" => {
                let thread = text(&event["thread_id"]);
                vec![Event::Log(format!("Thread {thread} of Codex")), Event::Session(thread.to_owned())]
            }
            "item.started" => self.start_call(&event["item"]),
            "item.completed" => self.read_item(&event["item"]),
            // These are also warnings and retries, so only the end of the turn counts.
            "error" => vec![Event::Log(format!("The host says: {}", text(&event["message"])))],
            "turn.completed" | "turn.failed" => {
                self.last_word = event;
                Vec::new()
            }
            _ => Vec::new(),
        }
    }

    fn read_error_line(&mut self, line: &str) {
        self.has_lost_thread |= line.contains(LOST_THREAD);
        let Some((_, error)) = line.split_once(CALL_ERROR) else { return };
        if let Some(reason) = error.strip_prefix("patch rejected: ") {
            self.calls.any_change_was_refused = true;
            self.refuse(format!("a patch: {}", reason.split(';').next().unwrap_or(reason)));
        } else if let Some((_, rejection)) = error.split_once(r#"Rejected(\""#) {
            self.refuse(rejection.split(r#"\")"#).next().unwrap_or(rejection).to_owned());
        }
    }

    /// Codex tells its tokens only when the turn has ended, and then for the whole thread.
    fn tokens(&self) -> u64 {
        0
    }

    fn ending(&self) -> Ending {
        let status = match text(&self.last_word["type"]) {
            "turn.completed" => EndStatus::Answered,
            "turn.failed" => faults::status_of(text(&self.last_word["error"]["message"]), &Zoned::now()),
            _ if self.has_lost_thread => EndStatus::SessionLost,
            _ => EndStatus::NoAnswer,
        };
        Ending {
            status,
            report: self.report.clone(),
            answer: None,
            refused: self.refused.clone(),
            calls: self.calls,
            notices: if self.refused.is_empty() { Vec::new() } else { vec![ABOUT_REFUSALS.to_owned()] },
            written_files: self.written_files.clone(),
            tokens: self.tokens(),
            session_usage: self.thread_usage(),
        }
    }
}

impl CodexStream {
    fn start_call(&mut self, item: &Value) -> Vec<Event> {
        let Some(description) = describe_call(item) else { return Vec::new() };
        if !self.started.insert(text(&item["id"]).to_owned()) {
            return Vec::new();
        }
        self.report.clear();
        vec![Event::Log(format!("> {description}")), Event::ToolCall(description)]
    }

    fn read_item(&mut self, item: &Value) -> Vec<Event> {
        match text(&item["type"]) {
            "agent_message" => {
                text(&item["text"]).clone_into(&mut self.report);
                vec![Event::Log(self.report.clone())]
            }
            "error" => vec![Event::Log(format!("The host says: {}", text(&item["message"])))],
            _ => self.end_call(item),
        }
    }

    fn end_call(&mut self, item: &Value) -> Vec<Event> {
        let Some(description) = describe_call(item) else { return Vec::new() };
        let mut events = self.start_call(item);
        let (kind, status) = (text(&item["type"]), text(&item["status"]));
        // Codex also reads with commands, so only a patch shows that it has changed something.
        let (is_command, is_patch) = (kind == "command_execution", kind == "file_change");
        if status == "declined" || (is_command && status == "failed" && item["exit_code"].is_null()) {
            self.calls.any_change_was_refused |= is_patch;
            self.refuse(description);
        } else {
            self.calls.any_ran = true;
            self.calls.any_change_ran |= is_patch && status == "completed";
        }
        if status == "completed" {
            self.written_files.extend(changed_paths(item).map(str::to_owned));
        }
        let results = [&item["aggregated_output"], &item["result"]["content"], &item["error"]["message"]];
        let said = results.into_iter().find(|result| !result.is_null()).map(plain).unwrap_or_default();
        events.push(Event::Log(format!("< {status} {said}")));
        events
    }

    fn refuse(&mut self, description: String) {
        self.refused.push(RefusedCall { description, rules: Vec::new() });
    }

    fn thread_usage(&self) -> Option<Usage> {
        let usage = self.last_word.get("usage")?;
        let all = sum(usage, &["input_tokens", "output_tokens"]);
        Some(Usage { tokens: all.saturating_sub(sum(usage, &["cached_input_tokens"])), cost_usd: None })
    }
}

fn changed_paths(item: &Value) -> impl Iterator<Item = &str> {
    items(&item["changes"]).map(|change| text(&change["path"]))
}

/// None for an item that is no tool call.
fn describe_call(item: &Value) -> Option<String> {
    Some(match text(&item["type"]) {
        "command_execution" => text(&item["command"]).to_owned(),
        "file_change" => format!("patch {}", changed_paths(item).collect::<Vec<_>>().join(", ")),
        "mcp_tool_call" => {
            format!("{} {} {}", text(&item["server"]), text(&item["tool"]), plain(&item["arguments"]))
        }
        "web_search" => format!("search {}", text(&item["query"])),
        _ => return None,
    })
}
