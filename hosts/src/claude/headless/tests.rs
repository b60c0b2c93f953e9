use std::collections::BTreeSet;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::stream::ClaudeStream;
use crate::headless::{EndStatus, Ending, Event, StreamReader};

fn after(events: &[Value]) -> Ending {
    let mut stream = ClaudeStream::default();
    for event in events {
        stream.read_line(&event.to_string());
    }
    stream.ending()
}

#[test]
fn errors_are_transient_blocking_or_final() {
    for (kind, status, said, expected) in [
        ("server_error", json!(529), "API Error: 529 Overloaded.", "transient"),
        ("server_error", json!(null), "API Error: Connection refused", "transient"),
        ("rate_limit", json!(429), "API Error: Request rejected (429)", "transient"),
        ("rate_limit", json!(429), "You've hit your limit · resets 3pm", "blocked"),
        (
            "unknown",
            json!(400),
            "API Error: 400 You have reached your specified API usage limits.",
            "blocked",
        ),
        ("billing_error", json!(400), "Credit balance is too low", "blocked"),
        ("authentication_failed", json!(401), "Failed to authenticate.", "blocked"),
        ("invalid_request", json!(400), "Prompt is too long", "final"),
    ] {
        let result = json!({"type": "result", "is_error": true, "api_error_status": status, "result": said});
        let found = match after(&[json!({"type": "assistant", "error": kind}), result]).status {
            EndStatus::TransientFault(_) => "transient",
            EndStatus::UsageLimit { .. } | EndStatus::SignedOut(_) => "blocked",
            EndStatus::Failed(_) => "final",
            EndStatus::Answered | EndStatus::Refused(_) | EndStatus::NoAnswer => "no error",
        };
        assert_eq!(found, expected, "{said}");
    }
}

#[test]
fn a_later_result_keeps_the_output_and_denials_of_an_earlier_one() {
    let denials = json!([{"tool_name": "Bash", "tool_input": {}}]);
    let first = json!({"type": "result", "structured_output": {"a": 1}, "permission_denials": denials});
    let ending = after(&[first, json!({"type": "result", "permission_denials": []})]);
    let EndStatus::Refused(calls) = ending.status else { panic!("the refusal was lost") };
    assert_eq!((ending.output, calls.len()), (Some(json!({"a": 1})), 1));
}

#[test]
fn a_usage_limit_says_when_it_resets() {
    let limit = json!({"status": "rejected", "resetsAt": 1_800_000_000});
    let ending = after(&[
        json!({"type": "rate_limit_event", "rate_limit_info": limit}),
        json!({"type": "result", "is_error": true, "api_error_status": 429, "result": "No."}),
    ]);
    let EndStatus::UsageLimit { resets_at, .. } = ending.status else { panic!("the limit was missed") };
    assert_eq!(resets_at.unwrap().as_second(), 1_800_000_000);
}

proptest! {
    #![proptest_config(crate::seeded(256))]

    #[test]
    fn the_report_is_what_the_main_agent_said_after_its_last_call(
        replies in prop::collection::vec((any::<bool>(), any::<bool>(), "\\PC{1,20}"), 0..12),
        noise in "warning: \\PC{0,20}",
    ) {
        let mut stream = ClaudeStream::default();
        for (is_main, is_call, words) in &replies {
            let block = match is_call {
                true => json!({"type": "tool_use", "name": "Write", "input": {"file_path": words}}),
                false => json!({"type": "text", "text": words}),
            };
            let (parent, message) = ((!is_main).then_some("call"), json!({"content": [block]}));
            let event = json!({"type": "assistant", "parent_tool_use_id": parent, "message": message});
            let events = stream.read_line(&event.to_string());
            prop_assert_eq!(events.iter().any(|event| matches!(event, Event::ToolCall(_))), *is_call);
            prop_assert_eq!(stream.read_line(&noise), [Event::Log(noise.clone())]);
        }
        let main: Vec<_> = replies.iter().filter(|(is_main, ..)| *is_main).collect();
        let closing = main.rsplit(|(_, is_call, _)| *is_call).next().unwrap();
        let said: Vec<_> = closing.iter().map(|(.., words)| words.as_str()).collect();
        prop_assert_eq!(stream.ending().report, said.join("\n\n"));
        let written = replies.into_iter().filter_map(|(_, is_call, path)| is_call.then_some(path));
        prop_assert_eq!(stream.ending().written_files, BTreeSet::from_iter(written));
    }
}
