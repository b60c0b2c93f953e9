//! Telling the person something when no daemon answers.
//!
//! `orch-hook` calls this. It uses no `serde_json::Value`, which would bring all of its code into that binary.

use serde::Deserialize;
use serde::de::IgnoredAny;

/// The main agent's events at which the host shows a `systemMessage` to the person.
pub(super) const SHOWN_AT: [&str; 5] =
    ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"];

/// Whether a person is likely to see a notice in the answer to this payload.
pub fn is_shown(payload: &str) -> bool {
    #[derive(Deserialize)]
    struct Heading {
        hook_event_name: String,
        agent_id: Option<IgnoredAny>,
    }
    serde_json::from_str(payload).is_ok_and(|heading: Heading| {
        heading.agent_id.is_none() && SHOWN_AT.contains(&heading.hook_event_name.as_str())
    })
}

/// The hook output that shows this notice and says nothing else.
pub fn output(notice: &str) -> Option<String> {
    let notice = serde_json::to_string(notice).ok()?;
    Some(format!(r#"{{"systemMessage":{notice}}}"#))
}
