use orchd_proto::event::{Answer, Rewrite};
use serde_json::json;

use super::*;

fn parse(event: &str, mut payload: Value) -> Payload {
    payload["hook_event_name"] = json!(event);
    payload["session_id"] = json!("s1");
    Payload::parse(&payload.to_string()).unwrap()
}

#[test]
fn a_prompt_says_who_wrote_it() {
    for (text, expected) in [
        ("Explain /orch:run", PromptKind::Request),
        (" /orch:run audit", PromptKind::OrchdCommand),
        ("/orchestrator", PromptKind::OtherCommand),
        ("\n<teammate-message teammate_id=\"a\">Done</teammate-message>", PromptKind::TeammateMessage),
    ] {
        let kind = parse("UserPromptSubmit", json!({"prompt": text})).event.kind;
        assert!(matches!(&kind, EventKind::Prompt(prompt) if prompt.kind == expected), "{kind:?}");
    }
}

#[test]
fn only_orchds_commands_have_a_verb() {
    for (name, verb) in [("orch:run", Some("run")), ("/orch:loop", Some("loop")), ("orchard:run", None)] {
        let kind = parse("UserPromptExpansion", json!({"command_name": name})).event.kind;
        assert!(
            matches!(&kind, EventKind::Command(command) if command.orchd_verb.as_deref() == verb),
            "{kind:?}"
        );
    }
}

#[test]
fn a_rewrite_keeps_every_other_key_and_is_left_out_when_it_changes_nothing() {
    let input = json!({"prompt": "Fix it", "model": "opus", "isolation": "worktree"});
    let payload = parse("PreToolUse", json!({"tool_name": "Agent", "tool_input": input}));
    let output = |prompt: &str| {
        let rewrite = Rewrite { prompt: prompt.into(), subagent_type: "general-purpose".into(), model: None };
        payload.output(Answer { rewrite: Some(rewrite), ..Answer::default() })
    };
    assert_eq!(output("Fix it"), None);
    let input = json!({"prompt": "Briefed", "model": "opus", "isolation": "worktree"});
    let expected = json!({"hookSpecificOutput": {"updatedInput": input, "hookEventName": "PreToolUse"}});
    assert_eq!(output("Briefed"), Some(expected));
}

#[test]
fn a_refusal_takes_the_form_of_its_event() {
    let refuse =
        |event| parse(event, json!({})).output(Answer { refusal: Some("No".into()), ..Answer::default() });
    assert_eq!(refuse("SubagentStop"), Some(json!({"decision": "block", "reason": "No"})));
    assert_eq!(refuse("Stop").unwrap()["hookSpecificOutput"]["additionalContext"], "No");
    let long = Answer { refusal: Some("🙂".repeat(5_000)), ..Answer::default() };
    assert_eq!(parse("Stop", json!({})).output(long).unwrap()["decision"], "block");
    assert_eq!(refuse("PreToolUse").unwrap()["hookSpecificOutput"]["permissionDecision"], "deny");
}

#[test]
fn the_hook_and_the_daemon_agree_on_when_a_notice_is_shown() {
    for (event, agent_id, shown) in
        [("Stop", None, true), ("PreToolUse", Some("a1"), false), ("SessionEnd", None, false)]
    {
        let payload = json!({"hook_event_name": event, "session_id": "s1", "agent_id": agent_id}).to_string();
        assert_eq!(notice::is_shown(&payload), shown, "{event}");
        assert_eq!(Payload::parse(&payload).unwrap().event.shows_notices, shown, "{event}");
    }
}
