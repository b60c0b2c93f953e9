//! An agent that is sent a message after it has reported.

use serde_json::json;

use super::player::{Call, Player};
use crate::check::assert_holds;
use crate::sandbox::Sandbox;

const RED: &str = "STATUS: DONE\nTwo of the twelve cart tests are red.";
const GREEN: &str = "STATUS: DONE\nAll of the twelve cart tests are green.";

fn resume(player: &Player, agent: &Call) {
    let message = json!({"to": agent.agent_id(), "message": "And now?"});
    player.use_tool(None, "SendMessage", message, "PostToolUse", json!({}));
    player.agent_event("SubagentStart", agent, json!({}));
}

#[test]
fn its_latest_report_counts_even_in_the_words_of_an_earlier_one() {
    let sandbox = Sandbox::new();
    let player = Player::new(&sandbox);
    let tester = player.spawn("test-generator", "cover");
    player.finish(&tester, RED);
    for report in [GREEN, RED] {
        resume(&player, &tester);
        player.finish(&tester, report);
        assert_eq!(sandbox.orchd(&["show", &tester.agent_id(), "--report"]).trim(), report);
    }
    assert_holds(player.spawn("security-auditor", "audit").prompt(), &["are red."]);
}

#[test]
fn an_error_after_its_report_is_shown_with_that_report() {
    let sandbox = Sandbox::new();
    let player = Player::new(&sandbox);
    let tester = player.spawn("test-generator", "cover");
    player.finish(&tester, GREEN);
    resume(&player, &tester);
    player.agent_event("StopFailure", &tester, json!({"error": "API Error: 529 overloaded"}));
    assert_holds(&sandbox.orchd(&["show", &tester.agent_id()]), &["failed", "are green.", "529 overloaded"]);
}

#[test]
fn a_correction_after_its_handoff_was_delivered_reaches_the_next_agent() {
    let sandbox = Sandbox::new();
    let player = Player::new(&sandbox);
    let tester = player.spawn("test-generator", "cover");
    player.finish(&tester, RED);
    assert_holds(player.spawn("security-auditor", "audit").prompt(), &["are red."]);
    for (word, expected) in [("No, three.", "No, three."), (GREEN, "are green."), (RED, "are red.")] {
        resume(&player, &tester);
        player.finish(&tester, word);
        assert_holds(player.spawn("security-auditor", "audit").prompt(), &[expected]);
    }
}
