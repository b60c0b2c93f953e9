use regex::Regex;
use serde_json::{Value, json};

use super::{ACCEPT_EDITS, handoffs, lab};
use crate::check::{assert_holds, column};
use crate::lab::{Gate, Lab, Turn, call, say, spawn, text_of, together, turn};
use crate::sandbox::eventually;

const STEPS: [&str; 4] =
    ["backend-system-architect", "frontend-ui-developer", "test-generator", "security-auditor"];

/// The key of a step's script. It is in the step's own prompt and nowhere else.
fn key(step: &str) -> String {
    format!("DO-{}", step.to_uppercase())
}

/// A main agent that does what orchd's plans say and nothing else. `more` goes into each spawn.
fn follow_the_plan(more: fn(&str) -> Value) -> Vec<Turn> {
    let ready =
        Regex::new(r"- (\S+): subagent_type `(\S+)`, tag (\[.*?\])|in the foreground:\n(.*)").unwrap();
    let next = turn(move |request| {
        let (heard, mut said) = (text_of(&request["messages"]), request["messages"].to_string());
        let mut calls = Vec::new();
        for found in ready.captures_iter(&heard) {
            let marker = found.get(1).map_or_else(|| "RAN-COMMAND".to_owned(), |step| key(step.as_str()));
            if said.contains(&marker) {
                continue;
            }
            said += &marker;
            calls.push(match found.get(4) {
                Some(command) => call("Bash", json!({"command": command.as_str(), "description": marker})),
                None => {
                    let mut input = more(&found[1]);
                    (input["subagent_type"], input["prompt"]) =
                        (json!(&found[2]), json!(format!("{marker} {}", &found[3])));
                    spawn(input)
                }
            });
        }
        if calls.is_empty() { say("Waiting.") } else { together(calls) }
    });
    vec![next; 30]
}

fn run(lab: &Lab) -> Value {
    lab.call("run.list", json!({}))["runs"][0].clone()
}

#[test]
fn full_stack_feature_completes_with_its_last_two_steps_in_parallel() {
    let lab = lab();
    lab.script("MAIN", follow_the_plan(|_| json!({})));
    let report = |step: &str| say(format!("STATUS: DONE\nReport of {step}."));
    STEPS[..2].iter().for_each(|step| lab.script(&key(step), [report(step)]));
    // Neither of the last two can finish before the other has started.
    let (testing, auditing) = (Gate::new(), Gate::new());
    lab.script(&key(STEPS[2]), [testing.open_then(auditing.wait_then(report(STEPS[2])))]);
    lab.script(&key(STEPS[3]), [auditing.open_then(testing.wait_then(report(STEPS[3])))]);
    lab.claude("/orch:run full-stack-feature MAIN add a wishlist", &ACCEPT_EDITS);

    assert_eq!((&run(&lab)["status"], &run(&lab)["tokens"]), (&json!("completed"), &json!(480)));
    for step in &STEPS[2..] {
        let role = format!("briefs you as `{step}`");
        assert_holds(
            &lab.sent_to(&key(step)),
            &[
                &role,
                "add a wishlist",
                "Report of backend-system-architect.",
                "Report of frontend-ui-developer.",
            ],
        );
    }
    assert_eq!(column(&handoffs(&lab), "status"), ["delivered"; 5]);
}

#[test]
fn a_run_that_is_killed_midway_finishes_in_a_new_conversation() {
    let lab = lab();
    let in_foreground = |_: &str| json!({"run_in_background": false});
    lab.script("MAIN", follow_the_plan(in_foreground));
    STEPS.iter().for_each(|step| lab.script(&key(step), [say(format!("STATUS: DONE\nReport of {step}."))]));
    let midway = Gate::new();
    lab.script(&key(STEPS[1]), [midway.open_then(Gate::new().wait_then(say("Never said.")))]);
    let mut host = lab.start_claude("/orch:run full-stack-feature MAIN add a wishlist", &ACCEPT_EDITS);
    midway.wait();
    host.kill().unwrap();
    host.wait().unwrap();
    let daemon = lab.call("daemon.status", json!({}))["pid"].to_string();
    assert!(lab.command("kill").args(["-9", &daemon]).status().unwrap().success());

    lab.script(&key(STEPS[1]), [say("STATUS: DONE\nA second try.")]);
    lab.script("--resume", follow_the_plan(in_foreground));
    lab.claude(&format!("/orch:run --resume {}", run(&lab)["run_id"].as_str().unwrap()), &ACCEPT_EDITS);

    assert_eq!(run(&lab)["status"], "completed");
    assert_eq!(STEPS.map(|step| lab.requests(&key(step)).len()), [1, 2, 1, 1]);
    assert_holds(&lab.sent_to(&key(STEPS[3])), &["Report of backend-system-architect.", "A second try."]);
}

const ENDPOINT: &str = "
name: endpoint
steps:
  - {id: design, agent: backend-system-architect, output: {type: object, required: [route]}}
  - {id: check, needs: [design], run: 'echo {{ steps.design.output.route }} > route.txt'}
  - {id: sign, needs: [check], approval: 'Ship it?'}
  - {id: notes, needs: [sign], agent: generalist}
";
const DESIGN: &str = r#"{"route": "/orders; touch pwned"}"#;

#[test]
fn a_model_is_held_to_an_output_a_command_and_an_approval() {
    let lab = lab();
    lab.write(".claude/orchd/pipelines/endpoint.yaml", ENDPOINT);
    // It tries to stop at once, and then to skip ahead.
    let mut turns =
        vec![say("Nothing to do."), spawn(json!({"prompt": "As the generalist agent, skip ahead"}))];
    turns.extend(follow_the_plan(|_| json!({"run_in_background": false})));
    lab.script("MAIN", turns);
    lab.script(
        &key("design"),
        [say("STATUS: DONE\nI forgot the output."), say(format!("STATUS: DONE\n{DESIGN}"))],
    );
    lab.script(&key("notes"), [say("Noted.")]);
    let flags = ["--permission-mode", "acceptEdits", "--allowedTools", "Bash"];
    let first = lab.claude("/orch:run endpoint MAIN list orders", &flags);

    assert_holds(&lab.sent_to("MAIN"), &["reminder 1/20", "it needs sign first", "Ship it?"]);
    assert_holds(&lab.sent_to(&key("design")), &["send the whole report again"]);
    assert_eq!(lab.read("route.txt"), "/orders; touch pwned\n");
    assert_eq!(run(&lab)["status"], "waiting");
    lab.claude("/orch:approve", &[&flags[..], &["--resume", first["session_id"].as_str().unwrap()]].concat());
    assert_eq!(run(&lab)["status"], "completed");
    assert_holds(&lab.sent_to(&key("notes")), &[DESIGN]);
}

#[test]
fn teammates_complete_a_run() {
    let mut lab = lab();
    lab.env.push(("CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS".into(), "1".into()));
    lab.script("MAIN", follow_the_plan(|step| json!({"name": format!("mate{}", step.len())})));
    for step in STEPS {
        let report = json!({"to": "team-lead", "message": format!("STATUS: DONE\nReport of {step}."), "summary": "report"});
        lab.script(&key(step), [call("SendMessage", report), say("Sent.")]);
    }
    let terminal = lab.interactive(&["--teammate-mode", "in-process"]);
    terminal.enter("/orch:run full-stack-feature MAIN add a wishlist");

    eventually("the run to complete", || (run(&lab)["status"] == "completed").then_some(()));
    assert_holds(
        &lab.sent_to(&key(STEPS[3])),
        &["Report of backend-system-architect.", "Report of frontend-ui-developer."],
    );
}

#[test]
fn a_step_that_waits_for_its_own_command_is_judged_by_its_real_report() {
    let lab = lab();
    lab.script("MAIN", follow_the_plan(|_| json!({})));
    let tests = call(
        "Bash",
        json!({"command": "until orchd call execution.list | grep -q waiting; do sleep 0.2; done; sleep 2", "run_in_background": true}),
    );
    lab.script(
        &key("security-auditor"),
        [tests, say("Waiting for the tests."), say("STATUS: FAILED\nThey crash.")],
    );
    let terminal = lab.interactive(&["--allowedTools", "Bash"]);
    terminal.enter("/orch:run security-audit MAIN look");

    eventually("the run to fail", || (run(&lab)["status"] == "failed").then_some(()));
    assert_eq!(column(&run(&lab)["steps"][0]["attempts"], "error"), ["They crash."]);
}
