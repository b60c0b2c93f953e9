use serde_json::{Value, json};

use super::player::{Call, Player};
use crate::check::{assert_holds, column};
use crate::sandbox::Sandbox;

#[test]
fn a_stop_without_a_start_is_ignored_and_a_start_without_a_stop_is_interrupted() {
    let sandbox = Sandbox::new();
    let player = Player::new(&sandbox);
    player.send(
        "SubagentStop",
        json!({"agent_id": "ghost", "agent_type": "test-generator", "last_assistant_message": "Boo."}),
    );
    assert!(player.statuses().is_empty() && player.handoffs().is_empty());

    let (killed, alive) = (player.spawn("test-generator", "cover"), player.spawn("Explore", "look"));
    player.stop("Waiting.", &[&alive]);
    assert_eq!(player.statuses(), ["interrupted", "running"]);
    player.send("SessionEnd", json!({"reason": "other"}));
    assert_eq!(player.statuses(), ["interrupted", "interrupted"]);
    player.agent_stops(&killed, "Covered after all.", &[]);
    assert_eq!(player.statuses(), ["completed", "interrupted"]);
    assert_eq!(player.handoffs(), ["test-generator>security-auditor:pending"]);
}

#[test]
fn a_parent_waits_for_its_child_and_its_later_report_replaces_the_placeholder() {
    let sandbox = Sandbox::new();
    let player = Player::new(&sandbox);
    let parent = player.spawn("test-generator", "cover");
    let child = player.request_from(Some(&parent), json!({"prompt": "look"}));
    player.launch(&child);
    player.agent_stops(&parent, "Waiting for my helper.", &[&parent, &child]);
    assert_eq!(player.statuses(), ["waiting", "running"]);
    assert!(player.handoffs().is_empty());

    player.agent_stops(&child, "Seen.", &[&child]);
    player.agent_event("SubagentStart", &parent, json!({}));
    assert_eq!(player.statuses(), ["running", "completed"]);
    player.finish(&parent, "The real report.");
    let executions = player.session()["executions"].take();
    assert_eq!(column(&executions, "summary"), ["The real report.", "Seen."]);
    assert_eq!(executions[1]["parent"], executions[0]["id"]);
}

#[test]
fn a_list_that_is_older_than_a_start_or_lacks_a_waiting_parent_interrupts_nobody() {
    let sandbox = Sandbox::new();
    let player = Player::new(&sandbox);
    let parent = player.spawn("test-generator", "cover");
    let child = player.request_from(Some(&parent), json!({"prompt": "look"}));
    player.launch(&child);
    player.stop("The list is older than the child.", &[&parent]);
    assert_eq!(player.statuses(), ["running", "running"]);

    player.agent_stops(&parent, "Waiting for my helper.", &[&parent, &child]);
    player.stop("The parent is off the list.", &[&child]);
    assert_eq!(player.statuses(), ["waiting", "running"]);

    player.agent_stops(&child, "Seen.", &[&child]);
    player.agent_event("SubagentStart", &parent, json!({}));
    player.stop("The list is older than the parent's restart.", &[&child]);
    assert_eq!(player.statuses(), ["running", "completed"]);

    player.stop("The parent was killed.", &[]);
    assert_eq!(player.statuses(), ["interrupted", "completed"]);
}

/// A run whose only step has an agent with a child in the background.
fn step_with_child(sandbox: &Sandbox) -> (Player<'_>, Call, Call) {
    let steps = "name: one\nsteps:\n  - {id: cover, agent: test-generator, prompt: Cover it.}\n";
    sandbox.write(".claude/orchd/pipelines/one.yaml", steps);
    let player = Player::new(sandbox);
    player.command("run", "one go");
    let parent = player.spawn_step("cover");
    let child = player.request_from(Some(&parent), json!({"prompt": "look"}));
    player.launch(&child);
    (player, parent, child)
}

#[test]
fn a_step_whose_child_ended_during_its_reply_is_not_sent_back() {
    let sandbox = Sandbox::new();
    let (player, parent, child) = step_with_child(&sandbox);
    player.agent_stops(&child, "Seen.", &[&parent, &child]);
    assert_eq!(player.agent_stops(&parent, "I launched a helper.", &[&parent]), Value::Null);
    assert_eq!(player.run_state(), "running: running");

    player.agent_event("SubagentStart", &parent, json!({}));
    player.finish(&parent, "STATUS: DONE\nTwelve tests.");
    assert_eq!(player.run_state(), "completed: completed");
}

/// The host wakes the parent of such a child at once, and takes that parent's next stop as its last.
#[test]
fn a_step_whose_child_waits_only_for_a_command_is_still_asked_for_its_status() {
    for child_stops_first in [false, true] {
        let sandbox = Sandbox::new();
        let (player, parent, child) = step_with_child(&sandbox);
        let stop = |agent: &Call, message: &str| {
            let tasks = json!([
                {"id": agent.agent_id(), "type": "subagent", "status": "running"},
                {"id": "b1", "type": "shell", "status": "running"},
            ]);
            let fields = json!({"last_assistant_message": message, "background_tasks": tasks});
            player.agent_event("SubagentStop", agent, fields)
        };
        if child_stops_first {
            stop(&child, "Waiting for the tests.");
            assert_eq!(stop(&parent, "I launched a helper."), Value::Null);
        } else {
            player.agent_stops(&parent, "I launched a helper.", &[&parent, &child]);
            stop(&child, "Waiting for the tests.");
        }
        player.agent_event("SubagentStart", &parent, json!({}));

        assert_holds(&stop(&parent, "I added twelve tests.").to_string(), &["states no status"]);
        stop(&parent, "STATUS: DONE\nTwelve tests.");
        assert_eq!(player.run_state(), "completed: completed");
    }
}

#[test]
fn a_step_does_not_wait_for_the_child_of_a_child_that_was_stopped() {
    let sandbox = Sandbox::new();
    let (player, parent, child) = step_with_child(&sandbox);
    let orphan = player.request_from(Some(&child), json!({"prompt": "look closer"}));
    player.launch(&orphan);

    let answer = player.agent_stops(&parent, "I added twelve tests.", &[&parent, &orphan]);

    assert_holds(&answer.to_string(), &["states no status"]);
}

#[test]
fn a_parent_waits_for_a_child_that_waits_in_turn_unless_that_was_killed() {
    for (is_killed, status) in [(false, "waiting"), (true, "completed")] {
        let sandbox = Sandbox::new();
        let player = Player::new(&sandbox);
        let top = player.spawn("test-generator", "cover");
        let middle = player.request_from(Some(&top), json!({"prompt": "fix"}));
        player.launch(&middle);
        let lowest = player.request_from(Some(&middle), json!({"prompt": "look"}));
        player.launch(&lowest);
        player.agent_stops(&middle, "I launched a helper.", &[&top, &middle, &lowest]);
        let listed = if is_killed { vec![&top] } else { vec![&top, &lowest] };
        player.agent_stops(&top, "That is all for now.", &listed);
        assert_eq!(player.statuses()[0], status);
    }
}

#[test]
fn a_step_whose_agent_waits_for_a_child_outlasts_a_stop_of_the_main_agent() {
    let sandbox = Sandbox::new();
    let (player, parent, child) = step_with_child(&sandbox);
    player.agent_stops(&parent, "Ich warte auf meinen Helfer.", &[&parent, &child]);

    sandbox.orchd(&["stop"]);
    assert_eq!(player.stop("It is under way.", &[&child]), Value::Null);
    assert_eq!(player.run_state(), "running: running");

    player.agent_stops(&child, "Seen.", &[&child]);
    player.agent_event("SubagentStart", &parent, json!({}));
    player.finish(&parent, "STATUS: DONE\nTwelve tests.");
    assert_eq!(player.run_state(), "completed: completed");
}

#[test]
fn a_parent_whose_child_ended_first_hands_off_no_placeholder() {
    let sandbox = Sandbox::new();
    let player = Player::new(&sandbox);
    let parent = player.spawn("test-generator", "cover");
    let child = player.request_from(Some(&parent), json!({"prompt": "look"}));
    player.launch(&child);
    player.agent_stops(&child, "Seen.", &[&parent, &child]);
    player.agent_stops(&parent, "Mein Helfer sucht noch.", &[&parent]);
    player.agent_event("SubagentStart", &parent, json!({}));
    assert_eq!(player.statuses(), ["running", "completed"]);
    assert!(player.handoffs().is_empty());

    // It has heard of its child now, so these words only sound like a wait.
    player.agent_stops(&parent, "Covered. The release is waiting for the audit.", &[&parent]);
    assert_eq!(player.statuses(), ["completed", "completed"]);
    assert_holds(player.request("security-auditor", "audit").prompt(), &["Covered."]);
}

#[test]
fn a_parent_waits_again_for_a_second_child_that_ends_during_its_reply_also_after_a_clear() {
    let sandbox = Sandbox::new();
    let before = Player::new(&sandbox);
    let parent = before.spawn("test-generator", "cover");
    let [first, second] =
        ["look", "count"].map(|task| before.request_from(Some(&parent), json!({"prompt": task})));
    before.launch(&first);
    before.launch(&second);
    before.agent_stops(&parent, "Waiting for both.", &[&parent, &first, &second]);
    before.agent_stops(&first, "Seen.", &[&first, &second]);
    before.agent_event("SubagentStart", &parent, json!({}));
    before.agent_event("StopFailure", &second, json!({"error": "overloaded"}));

    let (after, _) = before.clear();
    after.agent_stops(&parent, "One is back. Still waiting for the other.", &[&parent]);
    assert_eq!(after.statuses(), ["waiting"]);
    assert!(after.handoffs().is_empty());
}

#[test]
fn a_parent_that_has_heard_of_its_child_may_report_in_words_of_waiting() {
    let sandbox = Sandbox::new();
    let player = Player::new(&sandbox);
    let parent = player.spawn("test-generator", "cover");
    let child = player.request_from(Some(&parent), json!({"prompt": "look"}));
    player.launch(&child);
    player.agent_stops(&child, "Seen.", &[&parent, &child]);
    player.agent_event("PostToolBatch", &parent, json!({"tool_calls": []}));
    player.agent_stops(&parent, "Fixed: the worker was waiting for a lock that it held.", &[&parent]);
    assert_eq!(player.statuses(), ["completed", "completed"]);
}

#[test]
fn an_idle_teammate_keeps_no_killed_child_running() {
    let sandbox = Sandbox::new();
    let player = Player::new(&sandbox);
    let parent = player.spawn("test-generator", "cover");
    player.launch(&player.request_from(Some(&parent), json!({"prompt": "look"})));
    player.finish(&parent, "Covered.");
    let tasks = json!([{"id": "mate", "type": "teammate", "status": "running"}]);
    player.send("Stop", json!({"last_assistant_message": "Done.", "background_tasks": tasks}));
    assert_eq!(player.statuses(), ["completed", "interrupted"]);
}

#[test]
fn a_report_that_outlives_a_clear_is_kept_and_handed_off() {
    let sandbox = Sandbox::new();
    let before = Player::new(&sandbox);
    let call = before.spawn("test-generator", "cover");
    let (after, _) = before.clear();
    after.stop("Nothing yet.", &[&call]);
    assert_holds(&after.finish(&call, "Twelve tests."), &["security-auditor"]);
    assert_holds(after.request("security-auditor", "audit").prompt(), &["Twelve tests."]);
    assert_eq!(before.statuses(), ["completed"]);
}

#[test]
fn an_empty_report_is_no_result() {
    let sandbox = Sandbox::new();
    let player = Player::new(&sandbox);
    player.finish(&player.spawn("test-generator", "cover"), " \n");
    let execution = &player.session()["executions"][0];
    assert_eq!((&execution["status"], &execution["summary"]), (&json!("no_result"), &json!("No result")));
    assert!(player.handoffs().is_empty());
}

#[test]
fn a_handback_outranks_the_last_message() {
    let sandbox = Sandbox::new();
    let player = Player::new(&sandbox);
    let call = player.spawn("Explore", "look");
    player.use_tool(
        Some(&call),
        "SubagentHandback",
        json!({"message": "Three callers."}),
        "PostToolUse",
        json!({}),
    );
    player.finish(&call, "Handed back.");
    assert_eq!(player.session()["executions"][0]["summary"], "Three callers.");
}

#[test]
fn a_decision_shows_the_parts_of_its_score_and_outlives_the_session() {
    let sandbox = Sandbox::new();
    let player = Player::new(&sandbox);
    let call = player.spawn("test-generator", "cover the cart");
    player.bash(Some(&call), "cargo test", false);
    player.bash(Some(&call), "cargo test", true);
    player.finish(&call, "Rounding of discounts is now covered.");
    player.finish(&player.spawn("Explore", "look"), "I could not complete the task.");
    player.send("SessionEnd", json!({"reason": "other"}));
    sandbox.orchd(&["stop"]);

    let search = |query: &str| {
        sandbox.call("decision.list", json!({"cwd": sandbox.project, "query": query}))["decisions"].take()
    };
    let found = search("discount rounded");
    let decision = &found[0];
    assert!(regex::Regex::new(r"^DEC-\d{8}-\d{4}$").unwrap().is_match(decision["id"].as_str().unwrap()));
    assert_eq!(
        (&decision["category"], &decision["downstream_agents"]),
        (&json!("quality"), &json!(["security-auditor"]))
    );
    assert_eq!(
        column(&decision["quality_parts"], "observed"),
        ["a report exists", "tool failures: 1", "its last check passed"]
    );
    assert_eq!((&decision["quality_score"], &found[1]), (&json!(75), &Value::Null));
    assert_eq!(search("")[0]["quality_score"], 20);
    assert_eq!(search("\"a\" OR (NEAR* -:"), json!([]));
    assert_eq!(
        sandbox.call("execution.get", json!({"id": decision["id"]}))["report"],
        "Rounding of discounts is now covered."
    );
}

#[test]
fn a_script_takes_part_in_handoffs() {
    let sandbox = Sandbox::new();
    let start = |agent| {
        sandbox.call(
            "execution.start",
            json!({"session_id": "s1", "cwd": sandbox.project, "agent": agent, "task": "go"}),
        )
    };
    let completion = json!({"id": start("test-generator")["id"], "report": "Twelve tests.", "tokens": 40});
    assert_eq!(sandbox.call("execution.complete", completion.clone())["status"], "completed");
    assert_holds(
        &sandbox.orchd_error(&["call", "execution.complete", &completion.to_string()]),
        &["already completed"],
    );
    assert_holds(
        start("security-auditor")["brief"].as_str().unwrap(),
        &["## Agent Context", "Twelve tests."],
    );
    assert_eq!(Player::new(&sandbox).handoffs(), ["test-generator>security-auditor:delivered"]);
}

#[test]
fn the_work_of_a_host_that_was_killed_is_interrupted() {
    let sandbox = Sandbox::new();
    let mut host = sandbox.command("sleep").arg("600").spawn().unwrap();
    let player = Player::hosted_by(&sandbox, "s1", host.id());
    player.command("run", "security-audit look");
    player.spawn_step("security-auditor");
    assert_eq!(player.statuses(), ["running"]);
    host.kill().unwrap();
    host.wait().unwrap();
    assert_eq!(
        (player.run_state().as_str(), player.statuses()),
        ("paused: ready pending pending", vec!["interrupted".into()])
    );
}
