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
    let refusal =
        json!({"status": "done", "reason": "Der Warenkorb ist leer.", "output": {"approved": false}});
    lab.script("BUILD", [say("STATUS: DONE\nBuilt.")]);
    lab.script("REVIEW", [together([say("Now my verdict."), call("StructuredOutput", refusal)])]);

    work(&lab, &["run", "job", "carts"], FAILED);

    assert_holds(&lab.sent_to("BUILD"), &["Der Warenkorb ist leer."]);
}

#[test]
fn an_agent_that_asks_is_blocked_and_gets_the_answer_by_the_printed_command() {
    let lab = Lab::new();
    pipeline(&lab, "  - {id: a, agent: generalist}\n");
    let reply = turn(|request| match request["messages"].to_string().contains("Use SQLite.") {
        true => say("STATUS: DONE\nIt uses SQLite."),
        false => say("STATUS: BLOCKED\nWhich database should I use?"),
    });
    lab.script("STORE", [reply]);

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
