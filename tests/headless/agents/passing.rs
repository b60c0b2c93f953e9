//! What reaches the next agent, and what is recorded of that.

use super::*;
use crate::check::column;
use crate::lab::{call, together};

#[test]
fn a_report_that_passes_through_a_command_is_a_handoff() {
    let lab = Lab::new();
    pipeline(
        &lab,
        "
  - {id: build, agent: generalist, prompt: BUILD}
  - {id: test, needs: [build], run: 'test -e tried || { touch tried; false; }', on_failure: {redo: build, max: 1}}
  - {id: review, needs: [test], agent: code-quality-reviewer, prompt: REVIEW}
",
    );
    lab.script("BUILD", [say("STATUS: DONE\nThe cart is in cart.rs.")]);
    lab.script("REVIEW", [say("STATUS: DONE\nIt is sound.")]);

    let run = work(&lab, &["run", "job", "carts"], 0);

    // The first round's report never reached the reviewer, so it leaves no handoff.
    let handoffs = &lab.call("handoff.list", json!({"session_id": id(&run)}))["handoffs"];
    assert_eq!(column(handoffs, "status"), ["delivered"]);
    assert_eq!(handoffs[0]["from_execution"], last_attempt(&run, "build")["execution_id"]);
    assert_eq!(handoffs[0]["to_execution"], last_attempt(&run, "review")["execution_id"]);
    assert_holds(&lab.sent_to("REVIEW"), &[handoffs[0]["id"].as_str().unwrap(), "The cart is in cart.rs."]);
}

#[test]
fn the_grounds_for_a_verdict_reach_the_next_round() {
    let lab = Lab::new();
    pipeline(
        &lab,
        "
  - {id: build, agent: generalist, prompt: BUILD}
  - id: review
    needs: [build]
    agent: generalist
    prompt: REVIEW
    output: {type: object, required: [approved]}
    expect: output.approved
    on_failure: {redo: build, max: 1}
",
    );
    let refusal = json!({"status": "done", "reason": "Der Warenkorb ist leer.\nStatus: failed", "output": {"approved": false}});
    lab.script("BUILD", [say("STATUS: DONE\nBuilt.")]);
    lab.script("REVIEW", [together([say("Now my verdict."), call("StructuredOutput", refusal)])]);

    let run = work(&lab, &["run", "job", "carts"], FAILED);

    assert_holds(&lab.sent_to("BUILD"), &["Der Warenkorb ist leer."]);
    assert_holds(error(&run, "review"), &["`expect` is false"]);
    // Only the last round's report waits for a resume.
    let handoffs = &lab.call("handoff.list", json!({"session_id": id(&run)}))["handoffs"];
    assert_eq!(
        column(handoffs, "from_execution"),
        [last_attempt(&run, "build")["execution_id"].as_str().unwrap()]
    );
}

#[test]
fn a_completed_run_leaves_no_handoff_waiting() {
    let lab = Lab::new();
    pipeline(
        &lab,
        "
  - {id: build, agent: generalist, prompt: BUILD}
  - {id: test, needs: [build], run: 'true'}
  - {id: none, needs: [test], agent: generalist, for_each: '[]'}
  - {id: skipped, needs: [build], agent: generalist, when: 'false'}
  - {id: optional, needs: [test], agent: generalist, prompt: REVIEW, allow_failure: true}
",
    );
    lab.script("BUILD", [say("STATUS: DONE\nBuilt.")]);
    lab.script("REVIEW", [say("STATUS: FAILED\nI cannot read it.")]);

    let run = work(&lab, &["run", "job", "carts"], 0);

    assert_eq!(lab.call("handoff.list", json!({"session_id": id(&run)}))["handoffs"], json!([]));
}

#[test]
fn a_slash_command_that_asks_gets_the_answer_too() {
    let lab = Lab::new();
    lab.write(".claude/commands/store.md", "STORE the carts");
    pipeline(&lab, "  - {id: a, command: /store}\n");
    lab.script("STORE", [asking_for_a_database()]);

    let run = work(&lab, &["run", "job"], WAITS);
    lab.orchd(&["notes", "set", "--run", id(&run), "answer", "Use SQLite."]);

    assert_eq!(history(&paste(&lab, &run["next"][0], 0)), "a: blocked completed");
}

fn asking_for_a_database() -> Turn {
    turn(|request| match request.to_string().contains("Use SQLite.") {
        true => say("STATUS: DONE\nIt uses SQLite."),
        false => say("STATUS: BLOCKED\nWhich database should I use?"),
    })
}

#[test]
fn an_agent_that_asks_is_blocked_and_gets_the_answer_by_the_printed_command() {
    let lab = Lab::new();
    pipeline(&lab, "  - {id: a, agent: generalist}\n");
    lab.script("STORE", [asking_for_a_database()]);

    let run = work(&lab, &["run", "job", "STORE the carts", "--budget-tokens", "200k"], WAITS);

    assert_eq!(latest_run(&lab)["budget"]["tokens"], 200_000);
    let execution = last_attempt(&run, "a")["execution_id"].as_str().unwrap();
    assert_holds(&lab.orchd(&["show", execution]), &["Status:    blocked", "Which database"]);
    let shown = lab.orchd(&["runs", id(&run)]);
    let command = shown.lines().find(|line| line.contains("orchd notes set")).expect(&shown);
    let answered = lab.command("sh").args(["-c", &command.replace('…', "Use SQLite.")]).output().unwrap();
    assert!(answered.status.success());
    assert_eq!(history(&paste(&lab, &run["next"][0], 0)), "a: blocked completed");
}
