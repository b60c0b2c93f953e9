use serde_json::json;

use super::player::Player;
use crate::check::{assert_holds, assert_lacks};
use crate::sandbox::Sandbox;

#[test]
fn rules_go_only_to_agents_that_the_host_gives_none() {
    let sandbox = Sandbox::new();
    sandbox.write("CLAUDE.md", "# Shop\n- Never log card numbers.\n\nWe sell hats.\n");
    let player = Player::new(&sandbox);
    let explorer = player.request("Explore", "look");
    assert_holds(explorer.prompt(), &["## Project Context", "Never log card numbers."]);
    assert_lacks(explorer.prompt(), &["hats", "## Agent Context"]);
    assert_lacks(player.request("general-purpose", "look").prompt(), &["card numbers", "## Project Context"]);
}

#[test]
fn the_stack_the_testing_reminder_and_the_issue_file_come_when_they_apply() {
    let sandbox = Sandbox::new();
    sandbox.write("Cargo.toml", "[package]\nname = \"shop\"\n");
    sandbox.write("docs/issues/123-totals.md", "Totals are off by a cent.");
    let player = Player::new(&sandbox);
    assert_holds(
        player.request("Explore", "add a test for #123").prompt(),
        &["Rust", "`cargo test`", "test work", "off by a cent"],
    );
    assert_lacks(
        player.request("Explore", "look at the latest #1234 and #123abc").prompt(),
        &["test work", "off by a cent"],
    );
}

#[test]
fn five_pending_tasks_follow_the_hosts_events() {
    let sandbox = Sandbox::new();
    let player = Player::new(&sandbox);
    let task = |event, id: u32| {
        player.send(event, json!({"task_id": id.to_string(), "task_subject": format!("chore {id}")}))
    };
    task("TaskCompleted", 1);
    (1..=8).for_each(|id| _ = task("TaskCreated", id));
    player.use_tool(
        None,
        "TaskUpdate",
        json!({"taskId": "2", "status": "deleted"}),
        "PostToolUse",
        json!({}),
    );

    let call = player.request("Explore", "look");
    assert_holds(call.prompt(), &["chore 3", "chore 7"]);
    assert_lacks(call.prompt(), &["chore 1", "chore 2", "chore 8"]);
    assert_eq!(player.session()["completed_tasks"], json!(["chore 1"]));
}

#[test]
fn everything_shares_one_budget() {
    let sandbox = Sandbox::new();
    sandbox.configure("[briefs]\ncontext_budget = 1000\n");
    sandbox.write("CLAUDE.md", "- Never log card numbers.\n");
    sandbox.write("docs/issues/7.md", "A long story. ".repeat(1_000));
    let player = Player::new(&sandbox);
    player.start("startup");
    sandbox.call(
        "note.set",
        json!({"session_id": "s1", "key": "plan", "value": "A long note. ".repeat(500), "author": "scout"}),
    );

    let call = player.request("Explore", "fix #7");
    let section =
        call.prompt().split_once("## Project Context\n\n").unwrap().1.split_once("\n\n## Task").unwrap().0;
    assert_holds(section, &["card numbers", "A long story.", "plan (by scout): A long note."]);
    assert!(section.chars().count() <= 1_000);
}

#[test]
fn of_racing_writers_one_wins_a_note_and_a_run_keeps_its_notes() {
    let sandbox = Sandbox::new();
    let player = Player::new(&sandbox);
    player.start("startup");
    let claim = json!({"session_id": "s1", "key": "owner", "value": "me", "expected_version": 0}).to_string();
    let wins = std::thread::scope(|scope| {
        let writers: Vec<_> =
            (0..8).map(|_| scope.spawn(|| sandbox.try_orchd(&["call", "note.set", &claim]))).collect();
        writers
            .into_iter()
            .map(|writer| writer.join().unwrap())
            .filter(|output| output.status.success())
            .count()
    });
    assert_eq!(wins, 1);
    player.command("run", "security-audit look");

    let successor = Player::named(&sandbox, "s2");
    successor.start("startup");
    assert_eq!(sandbox.call("note.list", json!({"session_id": "s2"}))["notes"], json!([]));
    successor.command("run", &format!("--resume {}", player.run()["run_id"].as_str().unwrap()));
    assert_holds(successor.request_step("security-auditor").prompt(), &["owner (by user): me"]);
}
