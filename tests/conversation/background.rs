//! Commands of steps and loops whose end or output the host gives later.

use serde_json::{Value, json};

use super::player::{Player, block_reason, context};
use crate::check::{assert_holds, column};
use crate::sandbox::Sandbox;

const SLOW: &str = "
name: slow
steps:
  - {id: build, run: make}
  - {id: tell, needs: [build], agent: generalist, prompt: 'Announce {{ steps.build.output.version }}'}
";
const PROMISE: &str = "<promise>DONE</promise>";

fn started(sandbox: &Sandbox) -> Player<'_> {
    sandbox.write(".claude/orchd/pipelines/slow.yaml", SLOW);
    let player = Player::new(sandbox);
    player.command("run", "slow go");
    player
}

/// Runs `make`, which outlasts its timeout. `printed` is what its file holds in the end.
fn outlast(player: &Player, task: &str, printed: &str) -> Value {
    let file = player.sandbox.write(player.sandbox.root.join(task), printed);
    let response = json!({"tool_response": {"backgroundTaskId": task, "backgroundOutputPath": file}});
    player.use_tool(None, "Bash", json!({"command": "make"}), "PostToolUse", response).1
}

fn notify(player: &Player, task: &str, status: &str, ending: &str) -> Value {
    player.prompt(&format!(
        "<task-notification><task-id>{task}</task-id><status>{status}</status>\
         <summary>Background command \"make\" {ending}</summary></task-notification>"
    ))
}

fn stop_while(player: &Player, task: &str) -> Value {
    let tasks = json!([{"id": task, "type": "shell", "status": "running"}]);
    player.send("Stop", json!({"last_assistant_message": PROMISE, "background_tasks": tasks}))
}

#[test]
fn a_step_in_the_background_counts_by_its_exit_code_also_after_a_clear() {
    let sandbox = Sandbox::new();
    let player = started(&sandbox);
    assert_holds(context(&outlast(&player, "b1", "")), &["goes on in the background"]);
    assert_eq!(stop_while(&player, "b1"), Value::Null);
    notify(&player, "b1", "completed", "completed (exit code 1: No matches found)");
    assert_eq!(player.run_state(), "failed: failed pending");

    outlast(&player, "b2", "{\"version\": \"2.0\"}\n\n[exited with code 0]\n");
    sandbox.orchd(&["stop"]);
    let (cleared, _) = player.clear();
    assert_holds(context(&notify(&cleared, "b2", "completed", "completed (exit code 0)")), &["Announce 2.0"]);
}

#[test]
fn a_command_that_is_gone_with_no_word_is_judged_by_its_file_or_runs_again() {
    let sandbox = Sandbox::new();
    let player = started(&sandbox);
    outlast(&player, "b1", "half of it");
    assert_holds(block_reason(&stop_while(&player, "dev-server")), &["Step build: run exactly"]);
    outlast(&player, "b2", "");
    // The model kills that one, and starts another.
    outlast(&player, "b3", "{\"version\": \"3\"}\n[exited with code 0]");
    notify(&player, "b2", "killed", "was stopped");
    assert_eq!(player.run_state(), "running: running pending");
    assert_holds(block_reason(&player.stop("Hm.", &[])), &["Announce 3"]);
    let attempts = &player.run()["steps"][0]["attempts"];
    assert_eq!(column(attempts, "status"), ["interrupted", "interrupted", "completed"]);
}

#[test]
fn a_cancelled_run_takes_no_late_result() {
    let sandbox = Sandbox::new();
    let player = started(&sandbox);
    outlast(&player, "b1", "{}");
    player.command("cancel", "");
    notify(&player, "b1", "completed", "completed (exit code 0)");
    assert_eq!(column(&player.run()["steps"][0]["attempts"], "status"), ["interrupted"]);
}

#[test]
fn output_that_cannot_pass_whole_fails_the_step() {
    let sandbox = Sandbox::new();
    let player = started(&sandbox);
    let huge = sandbox.write(sandbox.root.join("huge"), "line\n".repeat(4 << 20));
    for (file, cause) in [(huge, "limit of"), (sandbox.root.join("gone"), "cannot be read")] {
        let response = json!({"tool_response": {"stdout": "line", "persistedOutputPath": file}});
        let (_, answer) = player.use_tool(None, "Bash", json!({"command": "make"}), "PostToolUse", response);
        assert_holds(context(&answer), &["is failed", cause]);
    }
}

#[test]
fn a_loop_waits_for_its_command_and_an_edit_meanwhile_voids_it() {
    let sandbox = Sandbox::new();
    let player = Player::new(&sandbox);
    player.command("loop", "fix it --until make");
    outlast(&player, "b1", "");
    player.write(None, "src/a.rs");
    notify(&player, "b1", "completed", "completed (exit code 0)");
    assert_holds(block_reason(&player.stop(PROMISE, &[])), &["has not seen `make` succeed", "LOOP 2/"]);

    outlast(&player, "b2", "");
    assert_eq!(stop_while(&player, "b2"), Value::Null);
    notify(&player, "b2", "completed", "completed (exit code 0)");
    player.stop(PROMISE, &[]);
    let state = player.session()["loop"].take();
    assert_eq!((&state["status"], &state["round"]), (&json!("done"), &json!(2)));
}
