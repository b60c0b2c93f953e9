//! A step's result is stated, or asked for.

use super::*;
use crate::check::column;
use crate::conversation::player::Player;
use crate::lab::{call, together};

#[test]
fn no_step_completes_on_a_report_that_does_not_state_success() {
    let lab = Lab::new();
    pipeline(
        &lab,
        "
  - {id: heading, agent: generalist, prompt: HEADING}
  - {id: error, agent: generalist, prompt: BROKEN}
  - {id: bullet, agent: generalist, prompt: BULLET}
  - {id: prose, agent: generalist, prompt: PROSE}
  - {id: next, needs: [prose], run: 'true'}
",
    );
    lab.script("HEADING", [say("## Report\nSTATUS: FAILED\nNo compiler.")]);
    lab.script("BROKEN", [say("STATUS: ERROR")]);
    lab.script("BULLET", [say("I tried.\n\n- **Status:** BLOCKED\n- I have no key.")]);
    lab.script("PROSE", vec![say("I could not finish, but I left notes"); 9]);

    let run = work(&lab, &["run", "job", "go"], FAILED);

    assert_eq!(history(&run), "heading: failed; error: failed; bullet: blocked; prose: failed; next:");
    assert_eq!((lab.requests("HEADING").len(), lab.requests("PROSE").len()), (1, 3));
    assert_holds(error(&run, "prose"), &["states no status", "I left notes"]);
}

#[test]
fn an_unclear_report_goes_back_to_the_same_agent_and_each_token_counts_once() {
    let lab = Lab::new();
    pipeline(&lab, ONE_AGENT);
    let second_thoughts = say("STATUS: DONE\nOder doch nicht.\nSTATUS: FAILED");
    lab.script("WARENKORB", [second_thoughts, say("Der Warenkorb ist fertig."), say("**STATUS: DONE**")]);

    let run = work(&lab, &["run", "job", "WARENKORB"], 0);

    assert_holds(&lab.sent_to("WARENKORB"), &["status is unclear", "states no status"]);
    let attempt = last_attempt(&run, "a");
    assert_eq!(attempt["report"], "**STATUS: DONE**\n\nDer Warenkorb ist fertig.");
    assert_eq!((&attempt["tokens"], &attempt["host"]), (&json!(360), &json!("claude")));
}

#[test]
fn an_agent_with_a_schema_can_fail_and_cannot_succeed_without_its_output() {
    let lab = Lab::new();
    pipeline(
        &lab,
        r##"
  - {id: fails, agent: generalist, prompt: GIVE-UP, output: {type: object, required: [route]}}
  - id: list
    agent: generalist
    prompt: NAME-THEM
    output: {type: array, items: {$ref: "#/$defs/name"}, $defs: {name: {type: string}}}
"##,
    );
    let state = |answer: Value| call("StructuredOutput", answer);
    lab.script("GIVE-UP", [state(json!({"status": "failed", "reason": "There is no router."}))]);
    let without_output =
        together([say("I could not complete the task at first."), state(json!({"status": "done"}))]);
    let list = |names: Value| state(json!({"status": "done", "output": names}));
    lab.script("NAME-THEM", [without_output, list(json!([7])), list(json!(["cart"]))]);

    let run = work(&lab, &["run", "job", "go"], FAILED);

    assert_eq!(history(&run), "fails: failed; list: completed");
    assert_eq!(error(&run, "fails"), "There is no router.");
    assert_eq!(step(&run, "list")["output"], json!(["cart"]));
    let record = lab.call("execution.get", json!({"id": last_attempt(&run, "list")["execution_id"]}));
    assert_eq!((&record["status"], &record["status_source"]), (&json!("completed"), &json!("stated")));
}

#[test]
fn a_scripts_own_status_is_a_stated_one() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, "  - {id: a, agent: generalist}\n  - {id: b, agent: generalist}\n");
    let worker = std::process::id();
    let start =
        json!({"cwd": sandbox.project, "pipeline": "job", "task": "go", "driver": {"worker": worker}});
    let mut run = sandbox.call("run.start", start);
    for (step, report) in
        [("a", "I could not complete the old form, so here is a new one."), ("b", "STATUS: FAILED")]
    {
        let mut params = json!({"run_id": id(&run), "worker": worker, "step": step});
        sandbox.call("run.claim", params.clone());
        (params["attempt"], params["status"], params["report"]) =
            (json!(1), json!("completed"), json!(report));
        run = sandbox.call("run.finish", params);
    }
    assert_eq!(history(&run), "a: completed; b: failed");
}

#[test]
fn a_record_outside_a_run_says_how_its_status_is_known() {
    let sandbox = Sandbox::new();
    let player = Player::new(&sandbox);
    for report in
        ["# Result\n\n- **Status:** failed\n- No compiler.", "I could not complete the task.", "Found it."]
    {
        player.finish(&player.spawn("Explore", "look"), report);
    }
    assert_eq!(player.statuses(), ["failed", "failed", "completed"]);
    assert_eq!(column(&player.session()["executions"], "status_source"), ["stated", "inferred", "inferred"]);
    let decisions = sandbox.call("decision.list", json!({}));
    assert_eq!(column(&decisions["decisions"], "status_source"), ["inferred", "inferred", "stated"]);
}
