//! Holding the model to each kind of step.

use serde_json::{Value, json};

use super::player::{Player, block_reason, context};
use crate::check::{assert_holds, assert_lacks};
use crate::sandbox::{Sandbox, stdout_of};

const ENDPOINT: &str = r#"
name: endpoint
steps:
  - id: design
    agent: backend-system-architect
    model: Opus
    prompt: "Design this endpoint: {{ task }}"
    output: {type: object, required: [route], properties: {route: {type: string}}}
  - id: tests
    needs: [design]
    agent: test-generator
    retries: 1
    prompt: "Write tests for {{ steps.design.output.route }}"
  - {id: check, needs: [tests], run: "cargo test {{ steps.design.output.route }}"}
  - {id: sign, needs: [check], approval: "Ship {{ task }}?"}
"#;
const DESIGN: &str = "One route.\n```json\n{\"route\": \"/a'; rm x\"}\n```";
const CHECK: &str = r#"orchd_1='/a'\''; rm x'; cargo test "${orchd_1}""#;

fn started(sandbox: &Sandbox) -> Player<'_> {
    sandbox.write(".claude/orchd/pipelines/endpoint.yaml", ENDPOINT);
    let player = Player::new(sandbox);
    assert_holds(
        context(&player.command("run", "endpoint list orders")),
        &["/design]", "tests waits for design."],
    );
    player
}

#[test]
fn a_run_goes_through_agents_a_command_and_an_approval() {
    let sandbox = Sandbox::new();
    let player = started(&sandbox);
    assert_holds(player.request("test-generator", "cover").refusal(), &["needs design first", "/design]"]);
    assert_eq!(player.request("Explore", "unrelated").answer, Value::Null);

    // Untagged, and of a type that only orchd knows.
    let design = player.spawn("backend-system-architect", "go");
    assert_eq!((design.agent_type(), &design.input["model"]), ("general-purpose", &json!("opus")));
    assert_holds(
        design.prompt(),
        &["`backend-system-architect`", "Design this endpoint: list orders", "## Output Format"],
    );
    assert_holds(player.request_step("design").refusal(), &["already running"]);
    assert_lacks(&player.finish(&design, DESIGN), &["frontend-ui-developer"]);

    let tests = player.spawn_step("tests");
    assert_holds(tests.prompt(), &["Write tests for /a'; rm x", "One route."]);
    player.write(Some(&tests), "tests/orders.rs");
    let early = json!({"tool_name": "Bash", "tool_input": {"command": CHECK}, "tool_use_id": "early"});
    player.send("PreToolUse", early.clone());
    let heard = player.finish(&tests, "Written.");
    assert_holds(&heard, &[CHECK]);
    assert_lacks(&heard, &["VERIFICATION"]);

    player.send("PostToolUse", early);
    player.bash(None, &format!("{CHECK} || true"), true);
    player.use_tool(
        None,
        "Bash",
        json!({"command": CHECK, "run_in_background": true}),
        "PostToolUse",
        json!({}),
    );
    assert_eq!(player.run_state(), "running: completed completed ready pending");
    player.use_tool(
        None,
        "Bash",
        json!({"command": CHECK}),
        "PostToolUse",
        json!({"tool_response": {"exitMeaning": "no_match"}}),
    );
    player.bash(None, CHECK, false);
    assert_eq!(player.run_state(), "failed: completed completed failed pending");
    assert_holds(context(&player.bash(None, CHECK, true).1), &["Ship list orders?", "/orch:approve"]);

    assert_holds(player.request_step("sign").refusal(), &["only the user"]);
    assert_holds(player.stop("May I?", &[])["systemMessage"].as_str().unwrap(), &["/orch:approve"]);
    assert_holds(context(&player.command("approve", "")), &["is completed"]);
    assert_eq!(player.run()["steps"][1]["attempts"][0]["artifacts"], json!(["tests/orders.rs"]));
}

#[test]
fn a_broken_output_is_sent_back_twice_and_then_fails_the_step() {
    let sandbox = Sandbox::new();
    let player = started(&sandbox);
    let design = player.spawn_step("design");
    assert_holds(
        block_reason(&player.agent_stops(&design, "STATUS: DONE\nNo JSON.", &[])),
        &["no JSON output", "whole report"],
    );
    assert_holds(
        block_reason(&player.agent_stops(&design, "STATUS: DONE\n{\"route\": 7}", &[])),
        &["/route", "string"],
    );
    assert_eq!(player.run_state(), "running: running pending pending pending");
    assert_holds(&player.finish(&design, "STATUS: DONE\n{\"route\": 8}"), &["is failed", "schema"]);
}

#[test]
fn a_step_that_did_not_do_the_work_is_never_completed() {
    let cases = [
        ("STATUS: FAILED\nNo database.", "failed"),
        ("## Report\nSTATUS: FAILED\nNo database.", "failed"),
        ("STATUS: ERROR", "failed"),
        ("I tried.\n\n- **Status:** BLOCKED\n- No key.", "blocked"),
        ("I could not finish, but I left notes", "failed"),
        ("Leider ging es nicht.", "failed"),
        ("", "failed"),
        ("You've hit your usage limit.", "blocked"),
        ("All set.", "blocked"),
    ];
    for (report, expected) in cases {
        let sandbox = Sandbox::new();
        let player = Player::new(&sandbox);
        player.command("run", "security-audit look");
        let step = player.spawn_step("security-auditor");
        if report == "All set." {
            player.use_tool(
                Some(&step),
                "Write",
                json!({"file_path": "a.rs"}),
                "PermissionDenied",
                json!({}),
            );
        }
        // It sticks to its words, however often it is sent back.
        let send_backs = (0..3).take_while(|_| !player.agent_stops(&step, report, &[]).is_null()).count();
        assert_eq!(send_backs, if report.to_lowercase().contains("status") { 0 } else { 2 }, "{report}");
        assert_eq!(player.run_state(), format!("{expected}: {expected} pending pending"), "{report}");
    }
}

#[test]
fn a_call_that_never_runs_gives_its_step_back_and_a_failure_uses_a_retry() {
    let sandbox = Sandbox::new();
    let player = started(&sandbox);
    player.finish(&player.spawn_step("design"), DESIGN);
    let tests_are = || player.run()["steps"][1]["status"].take();

    player.call_event("PermissionDenied", &player.request_step("tests"), json!({}));
    assert_eq!(tests_are(), "ready");
    player.send("PostToolBatch", json!({"tool_calls": [{"tool_use_id": player.request_step("tests").id}]}));
    assert_eq!(tests_are(), "ready");
    // Another hook denies this one, and only the end of the turn shows it.
    player.request_step("tests");
    assert_holds(block_reason(&player.stop("Denied.", &[])), &["/tests]"]);
    player.spawn_step("tests");
    player.stop("It was killed.", &[]);
    assert_eq!(tests_are(), "ready");

    for expected in ["ready", "failed"] {
        player.agent_event("StopFailure", &player.spawn_step("tests"), json!({"error": "overloaded"}));
        assert_eq!(tests_are(), expected);
    }
}

#[test]
fn a_template_that_lacks_its_value_fails_the_step_with_the_cause() {
    let sandbox = Sandbox::new();
    sandbox.write(
        ".claude/orchd/pipelines/p.yaml",
        "name: p\nsteps: [{id: a, agent: Explore, prompt: '{{ vars.branch }}'}]\n",
    );
    assert_holds(context(&Player::new(&sandbox).command("run", "p go")), &["is failed", "branch"]);
}

#[test]
fn a_command_behind_an_approval_is_refused_and_then_runs_in_its_folder() {
    let sandbox = Sandbox::new();
    let steps = "[{id: ok, approval: Ship?}, {id: ship, needs: [ok], run: make deploy}, {id: where, needs: [ship], run: pwd, cwd: app}]";
    sandbox.write(".claude/orchd/pipelines/p.yaml", format!("name: p\nsteps: {steps}\n"));
    sandbox.write("app/file", "");
    let player = Player::new(&sandbox);
    player.command("run", "p go");
    assert_eq!(player.bash(None, "make deploy", true).0["hookSpecificOutput"]["permissionDecision"], "deny");
    player.command("approve", "");

    let plan = player.bash(None, "make deploy", true).1;
    let command = context(&plan).split_once("in the foreground:\n").unwrap().1;
    let printed = stdout_of(sandbox.command("sh").args(["-c", command]).output().unwrap());
    assert_eq!(printed.trim(), sandbox.project.join("app").to_str().unwrap());
    player.bash(None, command, true);
    assert_eq!(player.run_state(), "completed: completed completed completed");
}

#[test]
fn a_teammates_question_leaves_its_step_open_and_its_stated_success_ends_it_at_once() {
    let sandbox = Sandbox::new();
    let player = Player::new(&sandbox);
    player.command("run", "security-audit look");
    let mate = player.request_step("security-auditor");
    player.call_event(
        "PostToolUse",
        &mate,
        json!({"tool_response": {"status": "teammate_spawned", "agentId": mate.agent_id()}}),
    );
    let tell = |from, to: &str, message| {
        player.use_tool(from, "SendMessage", json!({"to": to, "message": message}), "PostToolUse", json!({}))
    };
    tell(Some(&mate), "team-lead", "Before I start: Postgres or SQLite?");
    player.agent_stops(&mate, "Asked.", &[]);
    assert_eq!(
        (player.statuses(), player.run_state()),
        (vec!["waiting".into()], "running: running pending pending".into())
    );

    tell(None, &mate.agent_id(), "SQLite.");
    player.agent_event("SubagentStart", &mate, json!({}));
    tell(Some(&mate), "team-lead", "STATUS: DONE\nNo injection found.");
    assert_holds(player.spawn_step("ai-safety-auditor").prompt(), &["No injection found."]);
    assert!(player.handoffs().contains(&"security-auditor>ai-safety-auditor:delivered".to_owned()));
}
