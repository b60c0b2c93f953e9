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
            other => panic!("{said}: {other:?}"),
        };
        assert_eq!(found, expected, "{said}");
    }
}

#[test]
fn a_later_turn_replaces_the_answer_and_keeps_the_refusals() {
    let denials = json!([{"tool_name": "Bash", "tool_input": {}}]);
    let answer = json!({"status": "done", "output": {"a": 1}});
    let first = json!({"type": "result", "structured_output": answer, "permission_denials": denials});
    let ending = after(&[first, json!({"type": "result", "permission_denials": []})]);
    assert_eq!((ending.answer, ending.refused.len()), (None, 1));
}

#[test]
fn a_status_does_not_outlast_its_message() {
    let say = |id: &str, words: &str| json!({"type": "assistant", "message": {"id": id, "content": [{"type": "text", "text": words}]}});
    let ending = after(&[
        say("first", "STATUS: DONE"),
        say("second", "The hook is right."),
        say("second", "I could not finish."),
        json!({"type": "result", "subtype": "success", "num_turns": 2}),
    ]);
    assert_eq!(ending.report, "The hook is right.\n\nI could not finish.");
}

#[test]
fn an_ending_that_the_host_calls_a_success_may_be_none() {
    let success = json!({"type": "result", "subtype": "success", "num_turns": 2});
    let tasks = json!([{"task_id": "a1", "task_type": "local_agent"}]);
    let started = json!({"type": "system", "subtype": "background_tasks_changed", "tasks": tasks});
    let stopped =
        json!({"type": "system", "subtype": "task_notification", "task_id": "a1", "status": "stopped"});
    assert!(matches!(after(&[started, stopped, success.clone()]).status, EndStatus::Failed(_)));
    assert_eq!(after(&[success, json!({"type": "system", "subtype": "init"})]).status, EndStatus::NoAnswer);
    assert!(matches!(after(&[json!({"type": "result", "num_turns": 0})]).status, EndStatus::Blocked(_)));
    let cut_short = json!({"type": "result", "terminal_reason": "aborted_tools"});
    assert!(matches!(after(&[cut_short]).status, EndStatus::Failed(_)));
}

#[test]
fn a_refused_script_gets_a_rule_for_each_command_or_none() {
    for (script, expected) in [
        ("sh a.sh --now 2>&1 | tail -5", vec!["Bash(sh a.sh:*)", "Bash(tail -5)"]),
        ("make\nnpm test", vec!["Bash(make)", "Bash(npm test:*)"]),
        ("git commit -m 'fix(a): b; $c'", vec!["Bash(git commit:*)"]),
        ("bash -c 'touch z'", vec!["Bash(bash -c 'touch z')"]),
        ("git -C sub fetch", vec!["Bash(git -C sub fetch)"]),
        ("rm -rf x", vec!["Bash(rm -rf x)"]),
        ("rm -rf *", vec![]),
        ("make > /var/log/make", vec![]),
        ("for f in a b; do make; done", vec![]),
        ("(cd web && make)", vec![]),
        ("CI=1 make", vec![]),
        ("make \"$TARGET\"", vec![]),
    ] {
        assert_eq!(super::rules::for_refused_call("Bash", &json!({"command": script})), expected, "{script}");
    }
}

#[test]
fn the_oldest_host_for_steps_is_the_tested_one() {
    let tested = concat!(env!("CARGO_MANIFEST_DIR"), "/../plugin/host-version");
    assert_eq!(std::fs::read_to_string(tested).unwrap().trim(), super::OLDEST_VERSION);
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
