//! A conversation of the real host that drives rounds, lists and slow commands.

use regex::Regex;
use serde_json::{Value, json};

use super::{lab, session};
use crate::check::{assert_holds, column};
use crate::lab::{Lab, Turn, call, say, spawn, text_of, together, turn};

const FLAGS: [&str; 4] = ["--permission-mode", "acceptEdits", "--allowedTools", "Bash,mcp__orchd"];

fn with_pipeline(steps: &str) -> Lab {
    let lab = lab();
    lab.write(".claude/orchd/pipelines/p.yaml", format!("name: p\nsteps:\n{steps}"));
    lab
}

fn run(lab: &Lab) -> Value {
    let run_id = lab.call("run.list", json!({}))["runs"][0]["run_id"].take();
    lab.call("run.get", json!({"run_id": run_id}))
}

fn latest_plan(request: &Value) -> String {
    text_of(&request["messages"]).rsplit("orchd: run ").next().unwrap().to_owned()
}

/// A main agent that spawns what the latest plan lists. The agent of step `a` runs the script `DO-a`.
fn follow_plans() -> Vec<Turn> {
    let ready = Regex::new(r"- (\w+)\S*: subagent_type `(\S+)`, tag (\[orchd-step \S+\])").unwrap();
    let next = turn(move |request| {
        let plan = latest_plan(request);
        let calls = ready.captures_iter(&plan).map(|step| {
            let prompt = format!("DO-{} {}", &step[1], &step[3]);
            spawn(json!({"subagent_type": &step[2], "prompt": prompt, "run_in_background": false}))
        });
        let calls: Vec<_> = calls.collect();
        if calls.is_empty() { say("Nothing is ready.") } else { together(calls) }
    });
    vec![next; 12]
}

fn answer(output: Value) -> Turn {
    say(format!("STATUS: DONE\n```json\n{output}\n```"))
}

fn slow_call(command: &str) -> Turn {
    call("Bash", json!({"command": command, "timeout": 1000}))
}

/// It ends only after the main agent has stopped to wait for it.
const SLOW: &str = "until test -f go; do sleep 0.1; done; sleep 2; echo built";

/// A reply whose stop lets that command end. A hook runs after the host has listed the command as running.
fn release(lab: &Lab) -> Turn {
    let hooks = json!({"Stop": [{"hooks": [{"type": "command", "command": "touch go"}]}]});
    lab.write(".claude/settings.json", json!({"hooks": hooks}).to_string());
    say("Waiting.")
}

#[test]
fn the_work_goes_round_a_review_until_it_is_approved() {
    let lab = with_pipeline(
        "  - {id: build, agent: generalist, prompt: 'Build it'}
  - id: review
    needs: [build]
    agent: code-quality-reviewer
    prompt: 'Review round {{ round }}'
    output: {type: object, required: [verdict]}
    expect: output.verdict == 'approved'
    on_failure: {redo: build, max: 3}",
    );
    lab.script("MAIN", follow_plans());
    lab.script("DO-build", [say("STATUS: DONE\nBuilt.")]);
    let review = turn(|request| match text_of(&request["messages"]).contains("Review round 1") {
        true => answer(json!({"verdict": "changes_requested", "why": "The total ignores tax"})),
        false => answer(json!({"verdict": "approved"})),
    });
    lab.script("DO-review", [review]);
    lab.claude("/orch:run p MAIN a cart", &FLAGS);

    let run = run(&lab);
    assert_eq!(run["status"], "completed");
    assert_eq!(column(&run["steps"][1]["attempts"], "status"), ["failed", "completed"]);
    assert_holds(&lab.sent_to("MAIN"), &["goes back to build, in round 2"]);
    assert_holds(&lab.sent_to("DO-build"), &["The total ignores tax"]);
}

#[test]
fn a_models_own_pipeline_works_through_a_list() {
    let lab = lab();
    let steps = json!([
        {"id": "list", "agent": "generalist", "prompt": "List them", "output": {"type": "object", "required": ["files"]}},
        {"id": "port", "needs": ["list"], "agent": "generalist", "for_each": "steps.list.output.files",
            "parallel": 2, "prompt": "Port {{ item }} to {{ vars.to }}"},
    ]);
    let start =
        call("mcp__orchd__start_run", json!({"task": "port", "steps": steps, "vars": {"to": "Rust"}}));
    lab.script("MAIN", [start].into_iter().chain(follow_plans()));
    lab.script("DO-list", [answer(json!({"files": ["a.c", "b.c", "c.c"]}))]);
    lab.script("DO-port", [say("STATUS: DONE\nPorted.")]);
    lab.claude("MAIN run a pipeline", &FLAGS);

    assert_eq!(run(&lab)["status"], "completed");
    assert_eq!(lab.requests("DO-port").len(), 3);
    assert_holds(&lab.sent_to("DO-port"), &["Port c.c to Rust"]);
    assert_holds(&lab.sent_to("MAIN"), &["port: 2 of 3 items completed."]);
}

#[test]
fn of_three_spawns_with_one_tag_only_one_runs() {
    let lab = with_pipeline("  - {id: work, agent: generalist, prompt: 'Do it'}");
    let next = follow_plans().remove(0);
    lab.script("MAIN", [together([next.clone(), next.clone(), next])]);
    lab.script("DO-work", [say("STATUS: FAILED\nNo database.")]);
    lab.claude("/orch:run p MAIN go", &FLAGS);

    assert_eq!((lab.requests("DO-work").len(), &run(&lab)["status"]), (1, &json!("failed")));
    assert_eq!(lab.sent_to("MAIN").matches("takes only one agent").count(), 2);
}

#[test]
fn a_spawn_that_another_hook_denies_can_be_made_again_at_once() {
    let lab = with_pipeline("  - {id: work, agent: generalist, prompt: 'Do it'}");
    let deny_once = json!({"type": "command", "command": "test -f denied || { touch denied; exit 2; }"});
    let settings = json!({"hooks": {"PreToolUse": [{"matcher": "Agent", "hooks": [deny_once]}]}});
    lab.write(lab.home.join(".claude/settings.json"), settings.to_string());
    lab.script("MAIN", follow_plans().into_iter().take(2));
    lab.script("DO-work", [say("STATUS: DONE\nMade.")]);
    lab.claude("/orch:run p MAIN go", &FLAGS);
    assert_eq!((lab.project.join("denied").exists(), &run(&lab)["status"]), (true, &json!("completed")));
}

#[test]
fn a_step_counts_when_it_outlasts_its_timeout_and_keeps_all_of_a_long_output() {
    let long = "seq 1 20000; echo 20000 passed";
    let lab = with_pipeline(&format!("  - {{id: long, run: '{long}'}}\n  - {{id: slow, run: '{SLOW}'}}"));
    lab.script("MAIN", [call("Bash", json!({"command": long})), slow_call(SLOW), release(&lab)]);
    lab.claude("/orch:run p MAIN go", &FLAGS);

    let run = run(&lab);
    assert_eq!(run["status"], "completed");
    let report = |step: usize| run["steps"][step]["attempts"][0]["report"].as_str().unwrap();
    assert_eq!((report(0).lines().count(), report(0).lines().last()), (20_001, Some("20000 passed")));
    assert_eq!(report(1), "built");
    assert!(!lab.sent_to("MAIN").contains("reminder 1/"));
}

#[test]
fn a_loop_waits_for_a_command_that_outlasts_its_timeout() {
    let lab = lab();
    lab.script("MAIN", [slow_call(SLOW), release(&lab), say("<promise>DONE</promise>")]);
    lab.claude(&format!("/orch:loop MAIN call it \"Keep\". --until \"{SLOW}\""), &FLAGS);
    let state = session(&lab)["loop"].take();
    assert_eq!((&state["status"], &state["round"]), (&json!("done"), &json!(1)));
}

#[test]
fn a_fork_cannot_run_a_command_that_awaits_approval_and_the_user_can_reject_it() {
    let lab = with_pipeline("  - {id: ok, approval: Ship?}\n  - {id: ship, needs: [ok], run: touch shipped}");
    lab.script("MAIN", [say("May I?"), call("Bash", json!({"command": "touch shipped"}))]);
    let first = lab.claude("/orch:run p MAIN go", &FLAGS);
    let resumed = [&FLAGS[..], &["--resume", first["session_id"].as_str().unwrap()]].concat();
    lab.claude("carry on", &[&resumed[..], &["--fork-session"]].concat());
    assert_holds(&lab.sent_to("MAIN"), &["does not drive that run"]);

    lab.claude("/orch:reject not on a Friday", &resumed);
    assert_holds(run(&lab)["reason"].as_str().unwrap(), &["not on a Friday"]);
    assert!(!lab.project.join("shipped").exists());
}
