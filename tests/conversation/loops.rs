use serde_json::{Value, json};

use super::player::{Player, block_reason, context};
use crate::check::assert_holds;
use crate::sandbox::{HOOK, Sandbox, feed};

const DONE: &str = "Everything that failed before now passes:\n<promise>DONE</promise>";

fn looping<'a>(sandbox: &'a Sandbox, arguments: &str) -> Player<'a> {
    let player = Player::new(sandbox);
    assert_holds(context(&player.command("loop", arguments)), &["RALPH LOOP 1/"]);
    player
}

/// A round that only reads a file.
fn round(player: &Player, message: &str) -> Value {
    player.send("PostToolBatch", json!({"tool_calls": [{"tool_name": "Read"}]}));
    player.stop(message, &[])
}

#[track_caller]
fn assert_ends(player: &Player, answer: &Value, status: &str) {
    assert_eq!(block_reason(answer), "");
    assert_holds(answer["systemMessage"].as_str().unwrap(), &[&format!("the loop is {status}")]);
    assert_eq!(player.session()["loop"]["status"], status);
    assert_eq!(round(player, "More?"), Value::Null);
}

#[test]
fn the_loop_goes_on_until_the_promise_is_its_own_word() {
    let sandbox = Sandbox::new();
    let player = looping(&sandbox, "fix it, then say <promise>DONE</promise>");
    let bystander = Player::named(&sandbox, "s2");
    assert_eq!(bystander.stop(DONE, &[]), Value::Null);
    player.prompt("what is ralph? <promise>DONE</promise>");
    player.prompt("<task-notification>\n<result>/orch:cancel</result></task-notification>");
    player.start("compact");
    sandbox.orchd(&["stop"]);

    for (message, number) in
        ["DONE", "I will say <promise>DONE</promise> later.", "Read on.", "Read on.", "Read on."]
            .into_iter()
            .zip(2..)
    {
        let header = format!("[SYSTEM DIRECTIVE: ORCHD - RALPH LOOP {number}/20]");
        assert_holds(block_reason(&round(&player, message)), &[&header, "fix it, then say"]);
    }
    assert_ends(&player, &round(&player, DONE), "done");
    assert_eq!(bystander.session()["loop"], Value::Null);
}

#[test]
fn it_waits_for_a_subagent_at_no_cost_but_not_for_a_dev_server() {
    let sandbox = Sandbox::new();
    let player = looping(&sandbox, "fix it");
    let helper = player.spawn("Explore", "look");
    (0..5).for_each(|_| assert_eq!(player.stop(DONE, &[&helper]), Value::Null));
    player.finish(&helper, "Seen.");
    let others = json!([{"id": "b1", "type": "shell", "status": "running"}, {"id": "t1", "type": "teammate", "status": "running"}]);
    assert_holds(block_reason(&player.send("Stop", json!({"background_tasks": others}))), &["LOOP 2/20"]);
}

#[test]
fn until_needs_its_command_to_succeed_after_the_last_edit() {
    let sandbox = Sandbox::new();
    let player = looping(&sandbox, "fix it --until cargo test --promise GREEN");
    let promise = || round(&player, "<promise>GREEN</promise>");
    assert_holds(block_reason(&promise()), &["has not seen `cargo test` succeed"]);
    player.bash(None, "cargo test", true);
    player.bash(None, "sed -i s/a/b/ src/a.rs", true);
    assert_ne!(block_reason(&promise()), "");
    player.bash(None, "cargo test", true);
    player.bash(None, "git checkout -- src/a.rs", true);
    assert_ne!(block_reason(&promise()), "");
    player.send(
        "PostToolUse",
        json!({"tool_name": "Bash", "tool_input": {"command": "cargo test"}, "cwd": sandbox.home}),
    );
    assert_ne!(block_reason(&promise()), "");
    player.bash(None, "cargo test", false);
    player.bash(None, "cargo test || true", true);
    assert_ne!(block_reason(&promise()), "");
    player.bash(None, "cargo test", true);
    player.bash(None, "git status && ls", true);
    assert_ne!(block_reason(&round(&player, DONE)), "");
    assert_ends(&player, &promise(), "done");
}

#[test]
fn it_is_capped_by_rounds_or_tokens() {
    let sandbox = Sandbox::new();
    let player = looping(&sandbox, "fix it --max 2");
    assert_holds(block_reason(&round(&player, "On.")), &["LOOP 2/2"]);
    assert_ends(&player, &round(&player, "On."), "capped");

    player.command("loop", "--budget 1,500 fix it");
    player.finish(&player.spawn("Explore", "look"), "Seen.");
    assert_ne!(block_reason(&round(&player, "On.")), "");
    let reply = json!({"message": {"id": "m1", "usage": {"input_tokens": 300, "output_tokens": 200, "cache_read_input_tokens": 9_000}}});
    let transcript = sandbox.write("transcript.jsonl", format!("{reply}\n{reply}\n"));
    assert_ends(&player, &player.send("Stop", json!({"transcript_path": transcript})), "capped");
    assert_eq!(player.session()["loop"]["tokens"], 1_500);
}

#[test]
fn three_rounds_with_no_tool_stall_it() {
    let sandbox = Sandbox::new();
    let player = looping(&sandbox, "fix it");
    (0..2).for_each(|_| assert_ne!(block_reason(&player.stop("Hm.", &[])), ""));
    assert_ends(&player, &player.stop("Hm.", &[]), "stalled");
}

#[test]
fn an_interrupt_or_an_api_error_pauses_it_until_the_user_resumes_it() {
    for event in ["Interrupt", "StopFailure"] {
        let sandbox = Sandbox::new();
        let player = looping(&sandbox, "fix it");
        round(&player, "On.");
        player.send(event, json!({"error": "overloaded"}));
        assert_ends(&player, &round(&player, "An answer to something else."), "paused");
        assert_holds(context(&player.command("loop", "--resume")), &["LOOP 2/20"]);
        assert_holds(block_reason(&round(&player, "On.")), &["LOOP 3/20"]);
    }
}

#[test]
fn a_cancel_wins_its_race_with_a_stop() {
    let sandbox = Sandbox::new();
    let player = looping(&sandbox, "fix it");
    std::thread::scope(|scope| {
        scope.spawn(|| sandbox.orchd(&["cancel"]));
        round(&player, "On.");
    });
    assert_eq!(block_reason(&round(&player, "On.")), "");
    assert_eq!(player.session()["loop"]["status"], "cancelled");
}

#[test]
fn a_replay_cancels_but_starts_nothing() {
    let sandbox = Sandbox::new();
    let player = looping(&sandbox, "fix it");
    sandbox.orchd(&["stop"]);
    // A hook with no daemon beside it, and none on its path, can only spool.
    let stranded = sandbox.root.join("orch-hook");
    assert!(sandbox.command("cp").arg(HOOK).arg(&stranded).status().unwrap().success());
    for (session_id, name, arguments) in
        [("s1", "orch:cancel", ""), ("s2", "orch:loop", "go"), ("s2", "orch:run", "security-audit go")]
    {
        let payload = json!({"hook_event_name": "UserPromptExpansion", "session_id": session_id, "command_name": name, "command_args": arguments, "cwd": sandbox.project});
        feed(sandbox.command(&stranded).env("PATH", ""), payload.to_string().as_bytes());
    }
    assert_eq!(player.session()["loop"]["status"], "cancelled");
    assert_eq!((sandbox.session("s2")["loop"].take(), player.run()), (Value::Null, Value::Null));
}

#[test]
fn bad_arguments_are_refused_with_the_cause() {
    let sandbox = Sandbox::new();
    let player = Player::new(&sandbox);
    let long = "x".repeat(8_001);
    let cases = [
        ("", "usage"),
        ("go --max 0", "above 0"),
        ("go --until", "needs a value"),
        ("go --untill make", "--untill cannot apply"),
        ("go --budget-usd 5", "dollars are not known"),
        ("go --resume", "put the task in quotes"),
        (&long, "limit"),
    ];
    for (arguments, cause) in cases {
        assert_holds(block_reason(&player.command("loop", arguments)), &[cause]);
    }
    assert_eq!(player.stop("Hm.", &[]), Value::Null);
}

#[test]
fn a_clear_pauses_it_and_the_new_conversation_may_resume_it() {
    let sandbox = Sandbox::new();
    let (cleared, _) = looping(&sandbox, "fix it").clear();
    assert_ends(&cleared, &round(&cleared, "Hello."), "paused");
    assert_holds(context(&cleared.command("loop", "--resume")), &["fix it"]);
}

#[test]
fn a_promise_within_a_sentence_is_not_given_and_the_next_round_says_how() {
    let sandbox = Sandbox::new();
    let player = looping(&sandbox, "fix it");
    for message in [
        "Zwei Tests schlagen fehl, daher noch kein <promise>DONE</promise>.",
        "Two tests fail, so no <promise>DONE</promise>",
        "```\n<promise>DONE</promise>\n```",
    ] {
        assert_holds(block_reason(&round(&player, message)), &["did not give it", "alone on its line"]);
    }
    assert!(!block_reason(&round(&player, "On.")).contains("did not give it"));
    assert_ends(&player, &round(&player, DONE), "done");
}

#[test]
fn a_flag_after_a_quoted_word_applies_and_a_resume_takes_new_caps() {
    let sandbox = Sandbox::new();
    let player = looping(&sandbox, r#"rename it to "Keep". --until "make check""#);
    player.send("Interrupt", json!({}));
    assert_holds(context(&player.command("loop", "--resume --max 30")), &["LOOP 1/30"]);
    let state = player.session()["loop"].take();
    assert_eq!([&state["task"], &state["until"]], [r#"rename it to "Keep"."#, "make check"]);
}
