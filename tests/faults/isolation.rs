//! What one late hook, one long spool, one damaged row or one huge session may cost the rest.

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::check::{assert_holds, column};
use crate::conversation::player::{Player, block_reason, context, stored_text};
use crate::sandbox::{HOOK, Sandbox, answer_of, eventually, feed, feed_at_once, stdout_of};

fn database(sandbox: &Sandbox) -> Connection {
    Connection::open(sandbox.orchd_home().database()).unwrap()
}

/// Sends an event while the write lock is held, and lets go only when the hook has given up.
fn miss_the_deadline(sandbox: &Sandbox, mut payload: Value) {
    payload["session_id"] = json!("s1");
    payload["cwd"] = json!(sandbox.project);
    let events = sandbox.session("s1")["events"].as_u64().unwrap();
    let holder = database(sandbox);
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    let mut hook = sandbox.command(HOOK);
    let answer =
        answer_of(feed_at_once(hook.env("ORCHD_DEADLINE_MS", "200"), payload.to_string().as_bytes()));
    assert_eq!((answer.get("hookSpecificOutput"), answer.get("decision")), (None, None));
    holder.execute_batch("COMMIT").unwrap();
    eventually("the late event", || (sandbox.session("s1")["events"] == events + 1).then_some(()));
}

#[test]
fn a_write_whose_refusal_came_too_late_is_not_recorded_as_blocked() {
    let sandbox = Sandbox::new();
    sandbox.configure("[guard]\nmode = \"block\"\nwhen = \"always\"");
    let player = Player::new(&sandbox);
    player.write(None, "src/early.rs");
    let input = json!({"file_path": sandbox.project.join("src/late.rs")});
    miss_the_deadline(
        &sandbox,
        json!({"hook_event_name": "PreToolUse", "tool_name": "Write", "tool_use_id": "late", "tool_input": input}),
    );
    let writes = &player.session()["direct_writes"];
    assert_eq!((&writes[0]["blocked"], &writes[1]["blocked"]), (&json!(true), &json!(false)), "{writes}");
}

#[test]
fn a_stop_that_was_answered_too_late_leaves_the_loop_in_its_round() {
    let sandbox = Sandbox::new();
    let player = Player::new(&sandbox);
    player.command("loop", "fix it");
    miss_the_deadline(&sandbox, json!({"hook_event_name": "Stop", "last_assistant_message": "Late."}));
    assert_eq!(player.session()["loop"]["round"], 1);
    assert_holds(block_reason(&player.stop("On.", &[])), &["fix it"]);
    assert_eq!(player.session()["loop"]["round"], 2);
}

#[test]
fn advice_that_was_not_heard_is_given_later() {
    let sandbox = Sandbox::new();
    let player = Player::new(&sandbox);
    player.command("sprint", "on");
    miss_the_deadline(&sandbox, json!({"hook_event_name": "UserPromptSubmit", "prompt": "thanks"}));
    assert_holds(&context(&player.prompt("ok")).to_lowercase(), &["sprint"]);
}

#[test]
fn a_hook_or_a_command_waits_only_for_its_own_projects_spool() {
    let mut sandbox = Sandbox::new();
    sandbox.env.push(("ORCHD_LOG".into(), "debug".into()));
    let other = sandbox.root.join("other");
    std::fs::create_dir(&other).unwrap();
    let send = |mut hook: std::process::Command, prompt: &str| {
        let payload = json!({"hook_event_name": "UserPromptSubmit", "session_id": "s2", "cwd": other, "prompt": prompt});
        feed(hook.env("CLAUDE_PROJECT_DIR", &other), payload.to_string().as_bytes());
    };
    for prompt in ["first", "second", "third"] {
        send(sandbox.stranded_hook(), prompt);
    }
    // A daemon replays the whole spool when it starts, so the files are put back once it has.
    let (spool, aside) = (sandbox.orchd_home().spool(), sandbox.root.join("aside"));
    std::fs::rename(&spool, &aside).unwrap();
    let player = Player::new(&sandbox);
    player.start("startup");
    assert_eq!(player.session()["events"], 1);
    eventually("the chores of its start", || sandbox.daemon_log().find("pruned"));
    std::fs::rename(&aside, &spool).unwrap();

    assert_holds(context(&player.write(None, "src/a.rs")), &["DELEGATION REQUIRED"]);
    sandbox.orchd(&["runs"]);
    sandbox.orchd(&["status"]);
    assert_eq!(player.session()["direct_writes"][0]["path"], "src/a.rs");
    assert_eq!(sandbox.spooled(), 3);
    send(sandbox.command(HOOK), "fourth");
    assert_eq!(sandbox.spooled(), 0);
    let session = sandbox.session("s2");
    assert_eq!((&session["first_query"], &session["events"]), (&json!("first"), &json!(4)));
}

#[test]
fn a_loop_that_follows_a_clear_leaves_no_cancelled_one_behind() {
    let sandbox = Sandbox::new();
    let player = Player::new(&sandbox);
    player.command("loop", "fix it");
    player.clear();
    assert_eq!(column(&sandbox.call("loop.list", json!({}))["loops"], "status"), ["paused"]);
}

#[test]
fn a_report_is_stored_once_and_goes_with_its_session() {
    let sandbox = Sandbox::new();
    sandbox.configure("[routes]\nExplore = [\"test-generator\", \"security-auditor\"]");
    let player = Player::new(&sandbox);
    let report = format!("Found it.\n\n{}The quokka is last.", "More words. ".repeat(100));
    player.finish(&player.spawn("Explore", "look"), &report);
    assert_eq!(player.handoffs().len(), 2);
    let copies =
        "SELECT count(*) FROM (SELECT state AS text FROM executions UNION ALL SELECT state FROM handoffs
                  UNION ALL SELECT text FROM reports) WHERE text LIKE '%quokka%'";
    assert_eq!(database(&sandbox).query_row(copies, [], |row| row.get::<_, i64>(0)).unwrap(), 1);
    assert_holds(player.request("test-generator", "test it").prompt(), &[&report]);

    sandbox.call("data.forget", json!({"session_id": "s1"}));
    assert!(!stored_text(&sandbox).contains("quokka"));
}

#[test]
fn a_row_that_cannot_be_read_breaks_no_listing() {
    let sandbox = Sandbox::new();
    sandbox.configure("[routes]\nExplore = [\"test-generator\"]");
    for id in ["s1", "s2"] {
        let player = Player::named(&sandbox, id);
        player.finish(&player.spawn("Explore", id), "Found it.");
        player.command("loop", "fix it");
    }
    database(&sandbox)
        .execute_batch(
            "UPDATE sessions SET state = '{' WHERE id = 's1'; UPDATE executions SET state = '[]' WHERE session_id = 's1';
             UPDATE handoffs SET state = '{' WHERE session_id = 's1'; UPDATE loops SET state = '{}' WHERE session_id = 's1';
             UPDATE decisions SET record = 'null' WHERE session_id = 's1'",
        )
        .unwrap();
    for noun in ["session", "execution", "handoff", "loop", "decision"] {
        let listed = sandbox.call(&format!("{noun}.list"), json!({}));
        assert_eq!(column(&listed[format!("{noun}s")], "session_id"), ["s2"], "{noun}");
    }
    assert_holds(&sandbox.orchd(&["status"]), &["Explore"]);
}

#[test]
fn the_status_of_5000_subagents_is_as_small_as_that_of_50() {
    let sandbox = Sandbox::new();
    let player = Player::new(&sandbox);
    player.finish(&player.spawn("Explore", "look"), "Found it.");
    let activity_with = |from: u32, to: u32| {
        let numbers =
            format!("WITH RECURSIVE n(i) AS (SELECT {from} UNION ALL SELECT i + 1 FROM n WHERE i < {to})");
        let copy = format!(
            "{numbers} INSERT INTO executions SELECT 'E' || i, session_id, first_session_id, lineage, project, NULL, NULL,
                 unsettled, hidden, started_us, state FROM n, (SELECT * FROM executions LIMIT 1);
             {numbers} INSERT INTO counted_calls SELECT 'E' || i, session_id, project, time_us, agent, compliant, repaired,
                 named, task, record FROM n, (SELECT * FROM counted_calls LIMIT 1)"
        );
        database(&sandbox).execute_batch(&copy).unwrap();
        sandbox.call("activity.get", json!({"session_id": "s1"}))
    };
    let (few, many) = (activity_with(2, 50), activity_with(51, 5_000));
    assert_eq!(many["executions"], few["executions"]);
    assert_eq!(many["executions"].as_array().unwrap().len(), 5);
    assert_eq!(many["compliance"]["total_task_calls"], 5_000);
    let totals =
        database(&sandbox).query_row("SELECT count(*) FROM call_totals", [], |row| row.get::<_, i64>(0));
    assert_eq!(totals.unwrap(), 1);

    let status: Value = serde_json::from_str(&sandbox.orchd(&["status", "--json"])).unwrap();
    assert_eq!((&status["executions"], &status["compliance"]), (&many["executions"], &many["compliance"]));
    // On a loaded machine the command may give up before the daemon answers.
    let line = eventually("a status line", || {
        let mut command = sandbox.command(crate::sandbox::ORCHD);
        let line = stdout_of(feed_at_once(command.arg("statusline"), br#"{"session_id":"s1"}"#));
        (!line.contains("no answer")).then_some(line)
    });
    assert_holds(&line, &["idle", "briefed"]);
}
