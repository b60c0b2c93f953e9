use jiff::Zoned;
use jiff::tz::{TimeZone, offset};
use orchd_proto::pipeline::Step;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::faults::status_of;
use super::limits::{Access, flags, objection};
use super::stream::CodexStream;
use crate::headless::{AgentLimits, EndStatus, StreamReader};

fn now() -> Zoned {
    "2026-12-25T19:24:00Z".parse::<jiff::Timestamp>().unwrap().to_zoned(TimeZone::fixed(offset(9)))
}

fn limits(fields: Value) -> AgentLimits {
    AgentLimits { fields: fields.as_object().unwrap().clone(), is_trusted: true, ..AgentLimits::default() }
}

#[test]
fn each_failure_that_the_host_was_seen_to_give_has_its_meaning() {
    for (said, meaning) in [
        ("unexpected status 401 Unauthorized: bad key, url: x", "SignedOut"),
        ("Missing environment variable: `LAB_KEY`.", "SignedOut"),
        ("Quota exceeded. Check your plan and billing details.", "UsageLimit"),
        ("We’re currently experiencing high demand, which may cause temporary errors.", "TransientFault"),
        ("Selected model is at capacity. Please try a different model.", "TransientFault"),
        ("unexpected status 502 Bad Gateway: bad, url: x", "TransientFault"),
        ("exceeded retry limit, last status: 429 Too Many Requests", "TransientFault"),
        ("stream disconnected before completion: stream closed before response.completed", "TransientFault"),
        ("Connection failed: error sending request", "TransientFault"),
        ("unexpected status 403 Forbidden: no, url: x", "Failed"),
        (r#"{"error": {"type": "invalid_request_error", "message": "no such model"}}"#, "Failed"),
    ] {
        assert!(format!("{:?}", status_of(said, &now())).starts_with(meaning), "{said}");
    }
}

#[test]
fn a_reset_is_read_in_the_local_time_zone_to_the_end_of_its_minute() {
    for (ending, expected) in [
        ("or try again at 4:25 AM.", Some("2026-12-25T19:26:00Z")),
        ("Try again at 12:05 PM.", Some("2026-12-26T03:06:00Z")),
        ("or try again at May 18th, 2033 3:33 AM.", Some("2033-05-17T18:34:00Z")),
        ("or try again at Jan 1st, 2027 12:00 AM.", Some("2026-12-31T15:01:00Z")),
        ("Try again later.", None),
    ] {
        let status = status_of(&format!("You’ve hit your usage limit. {ending}"), &now());
        let EndStatus::UsageLimit { resets_at, .. } = status else { panic!("{status:?}") };
        assert_eq!(resets_at.map(|time| time.to_string()).as_deref(), expected, "{ending}");
    }
}

#[test]
fn an_agents_tools_choose_its_sandbox_or_are_refused() {
    for (fields, expected) in [
        (json!({}), Some((true, true))),
        (json!({"tools": "Read, Grep, Glob"}), Some((false, true))),
        (json!({"tools": ["Read", "Bash"]}), Some((false, true))),
        (json!({"disallowedTools": "Write, Edit"}), Some((false, true))),
        (json!({"permissionMode": "plan"}), Some((false, true))),
        (json!({"tools": "WebSearch"}), Some((false, false))),
        (json!({"tools": "Read, Edit"}), None),
        (json!({"disallowedTools": "Bash"}), None),
        (json!({"disallowedTools": "Bash(rm:*)"}), None),
        (json!({"maxTurns": 3}), None),
        (json!({"hooks": {}}), None),
    ] {
        let limits = limits(fields.clone());
        let access = Access::widest(&limits);
        let is_kept = objection(&Step::default(), &limits).is_none();
        assert_eq!(is_kept.then_some((access.may_edit, access.has_shell)), expected, "{fields}");
    }
}

#[test]
fn an_agent_keeps_only_the_servers_that_its_tools_name() {
    let limits = limits(json!({"tools": "Read, mcp__docs, mcp__git__log"}));
    let servers = json!([{"name": "docs"}, {"name": "git"}, {"name": "doc"}]).to_string();
    let flags = flags(Access::widest(&limits), &limits, &servers);
    let expected = r#"--config=mcp_servers={"git"={enabled_tools=["log"]},"doc"={enabled=false}}"#;
    assert_eq!(flags.last().unwrap(), expected);
}

#[test]
fn tokens_leave_out_reads_from_the_cache() {
    let mut stream = CodexStream::default();
    let usage = json!({"input_tokens": 300, "cached_input_tokens": 200, "output_tokens": 60});
    stream.read_line(&json!({"type": "turn.completed", "usage": usage}).to_string());
    assert_eq!(stream.ending().session_usage.unwrap().tokens, 160);
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn no_message_of_a_failure_passes_for_an_answer(
        said in "(usage limit|unexpected status |last status: |again at |May |, |[0-9]{1,4}|:| AM|\\PC){0,12}",
    ) {
        prop_assert_ne!(status_of(&said, &now()), EndStatus::Answered);
    }

    #[test]
    fn the_report_is_the_last_message_that_no_work_followed(items in prop::collection::vec(0..3_u8, 0..8)) {
        let (mut stream, mut expected) = (CodexStream::default(), String::new());
        for (id, kind) in items.into_iter().enumerate() {
            let item = match kind {
                0 => json!({"type": "agent_message", "text": id.to_string()}),
                1 => json!({"type": "command_execution", "id": id.to_string(), "exit_code": 0}),
                _ => json!({"type": "error", "message": "a warning"}),
            };
            if kind < 2 {
                expected = item["text"].as_str().unwrap_or_default().to_owned();
            }
            stream.read_line(&json!({"type": "item.completed", "item": item}).to_string());
        }
        let ending = stream.ending();
        prop_assert_eq!((ending.status, ending.report), (EndStatus::NoAnswer, expected));
    }
}
