//! Puts an answer into the form that the host reads from a hook's standard output.

use orchd_proto::event::{Answer, EventKind, Rewrite, Tool, ToolCall};
use serde_json::{Map, Value, json};

use super::Payload;
use crate::claude::PROFILE;

impl Payload {
    /// What the hook prints, or `None` when there is nothing to say.
    pub fn output(&self, mut answer: Answer) -> Option<Value> {
        // Context keeps a turn going too, and the model reads it once and not as an error. But a long one is cut.
        if matches!(self.event.kind, EventKind::Stopped(_)) {
            let fits = |reason: &mut String| reason.encode_utf16().count() <= PROFILE.max_context;
            answer.context.extend(answer.refusal.take_if(fits));
        }
        let (mut output, mut specific) = (Map::new(), Map::new());
        if let Some(reason) = answer.refusal {
            if matches!(self.event.kind, EventKind::ToolRequested(_)) {
                specific.insert("permissionDecision".into(), json!("deny"));
                specific.insert("permissionDecisionReason".into(), json!(reason));
            } else {
                output.insert("decision".into(), json!("block"));
                output.insert("reason".into(), json!(reason));
            }
        }
        if let Some(input) = answer.rewrite.and_then(|rewrite| self.rewritten_input(rewrite)) {
            specific.insert("updatedInput".into(), input.into());
        }
        if !answer.context.is_empty() {
            specific.insert("additionalContext".into(), json!(answer.context.join("\n\n")));
        }
        if !specific.is_empty() {
            specific.insert("hookEventName".into(), json!(self.event.name));
            output.insert("hookSpecificOutput".into(), specific.into());
        }
        if !answer.notices.is_empty() {
            output.insert("systemMessage".into(), json!(answer.notices.join("\n")));
        }
        if output.is_empty() {
            return None;
        }
        Some(output.into())
    }

    /// The whole input of the spawn with these changes, or `None` if they change nothing.
    fn rewritten_input(&self, rewrite: Rewrite) -> Option<Map<String, Value>> {
        let EventKind::ToolRequested(ToolCall { tool: Tool::Spawn(spawn), .. }) = &self.event.kind else {
            return None;
        };
        let mut changes = Map::new();
        if rewrite.prompt != spawn.prompt {
            changes.insert("prompt".into(), rewrite.prompt.into());
        }
        if rewrite.subagent_type != spawn.subagent_type {
            changes.insert("subagent_type".into(), rewrite.subagent_type.into());
        }
        if rewrite.model.is_some() && rewrite.model != spawn.model {
            changes.insert("model".into(), rewrite.model.into());
        }
        if changes.is_empty() {
            return None;
        }
        let mut input = self.spawn_input.clone();
        input.extend(changes);
        Some(input)
    }
}
