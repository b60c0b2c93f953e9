use serde_json::json;

use super::{lab, session};
use crate::check::assert_holds;
use crate::lab::{Gate, call, say};
use crate::sandbox::eventually;

const PROMISE: &str = "Finished.\n\n<promise>DONE</promise>";

#[test]
fn a_loop_runs_twelve_rounds_and_ends_on_its_promise() {
    let lab = lab();
    let notes = lab.write("notes.txt", "more");
    let round = |number| {
        [call("Read", json!({"file_path": notes})), say(if number == 12 { PROMISE } else { "Not yet." })]
    };
    lab.script("MAIN", (1..=12).flat_map(round));
    assert_eq!(lab.claude("/orch:loop MAIN keep reading", &[])["result"], PROMISE);

    assert_holds(&lab.sent_to("MAIN"), &["RALPH LOOP 1/20", "RALPH LOOP 12/20"]);
    let state = session(&lab)["loop"].take();
    assert_eq!(
        (&state["status"], &state["round"], lab.requests("MAIN").len()),
        (&json!("done"), &json!(12), 24)
    );
    assert!(state["tokens"].as_u64().unwrap() >= 22 * 120);
}

#[test]
fn a_promise_waits_for_its_command() {
    let lab = lab();
    let bash = |command| call("Bash", json!({"command": command}));
    lab.script(
        "MAIN",
        [bash("test -f done"), say(PROMISE), bash("echo > done"), bash("test -f done"), say(PROMISE)],
    );
    lab.claude("/orch:loop MAIN finish --until \"test -f done\"", &["--allowedTools", "Bash"]);
    let state = session(&lab)["loop"].take();
    assert_eq!((&state["status"], &state["round"]), (&json!("done"), &json!(2)));
}

#[test]
fn escape_pauses_a_loop_and_the_user_is_told() {
    let lab = lab();
    let thinking = Gate::new();
    lab.script("MAIN", [thinking.open_then(Gate::new().wait_then(say("Never said.")))]);
    let terminal = lab.interactive(&[]);
    terminal.enter("/orch:loop MAIN think");
    thinking.wait();
    terminal.key("Escape");
    eventually("the pause", || (session(&lab)["loop"]["status"] == "paused").then_some(()));

    lab.script("MAIN", [say("An answer.")]);
    terminal.key("C-u");
    terminal.enter("something else");
    terminal.wait_for("the loop is paused");
}
