//! Which of a session's tool calls ran, and which the host refused.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::agent::EDITING_TOOLS;
use super::rules;
use crate::headless::{CallTally, RefusedCall};
use crate::values::{items, text};

#[derive(Default)]
pub struct Calls {
    /// Those that have no result yet, by id.
    open: HashMap<String, (String, Value)>,
    /// The ids of the refusals so far. The host tells of each twice.
    refused_ids: BTreeSet<String>,
    pub refused: Vec<RefusedCall>,
    pub tally: CallTally,
    pub written_files: BTreeSet<String>,
}

impl Calls {
    /// Notes a call, and describes it in a few words.
    pub fn start(&mut self, block: &Value) -> String {
        let (tool, input) = (text(&block["name"]), &block["input"]);
        if EDITING_TOOLS.contains(&tool) {
            self.written_files.extend(path_in(input).map(str::to_owned));
        }
        self.open.insert(text(&block["id"]).to_owned(), (tool.to_owned(), input.clone()));
        describe(tool, input)
    }

    /// Takes the results in a `user` event.
    pub fn end(&mut self, event: &Value) {
        for block in items(&event["message"]["content"]) {
            let id = text(&block["tool_use_id"]);
            let Some((tool, input)) = self.open.remove(id) else { continue };
            let meta =
                items(&event["tool_result_meta"]).find(|meta| meta["id"] == id).unwrap_or(&Value::Null);
            if meta["permission_decision"]["decision"] == "reject" {
                self.refuse(id, &tool, &input, can_a_rule_lift(&tool, meta));
            } else if meta["call_ended"] != "target_unavailable" {
                self.tally.any_ran = true;
                self.tally.any_change_ran |= may_change_things(&tool);
            }
        }
    }

    /// Takes a result's `permission_denials`.
    pub fn sum_up(&mut self, result: &Value) {
        for denial in items(&result["permission_denials"]) {
            self.refuse(
                text(&denial["tool_use_id"]),
                text(&denial["tool_name"]),
                &denial["tool_input"],
                true,
            );
        }
    }

    /// Takes a `permission_denied` event, which comes before the call's result and says more of why.
    pub fn note_denial(&mut self, event: &Value) {
        let id = text(&event["tool_use_id"]);
        let Some((tool, input)) = self.open.get(id).cloned() else { return };
        // A command that is refused for no such reason names a path outside the folder.
        let is_final = match event["decision_reason_type"].as_str() {
            Some(reason) => matches!(reason, "safetyCheck" | "rule" | "hook"),
            None => tool == "Bash",
        };
        if is_final {
            self.refuse(id, &tool, &input, false);
        }
    }

    fn refuse(&mut self, id: &str, tool: &str, input: &Value, can_be_allowed: bool) {
        if !self.refused_ids.insert(id.to_owned()) {
            return;
        }
        self.tally.any_change_was_refused |= may_change_things(tool);
        let rules = if can_be_allowed { rules::for_refused_call(tool, input) } else { Vec::new() };
        self.refused.push(RefusedCall { description: describe(tool, input), rules });
    }
}

/// No allow rule overrides a deny rule or a hook, or gives a person's answer.
fn can_a_rule_lift(tool: &str, meta: &Value) -> bool {
    meta["refused_by"].is_null() && !matches!(tool, "AskUserQuestion" | "ExitPlanMode")
}

fn may_change_things(tool: &str) -> bool {
    tool == "Bash" || EDITING_TOOLS.contains(&tool)
}

fn path_in(input: &Value) -> Option<&str> {
    input["file_path"].as_str().or(input["notebook_path"].as_str())
}

fn describe(tool: &str, input: &Value) -> String {
    let subject = path_in(input).or(input["command"].as_str()).or(input["url"].as_str());
    format!("{tool} {}", subject.unwrap_or_default())
}
