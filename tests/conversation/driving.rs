//! Rounds, lists, inputs, rejections and secrets in a run that a conversation drives.

use serde_json::{Value, json};

use super::player::{Player, api_key, block_reason, context, stored_text};
use crate::check::{assert_holds, assert_lacks};
use crate::sandbox::Sandbox;

const DONE: &str = "STATUS: DONE\nIt is made.";

fn with_pipeline(rest: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(".claude/orchd/pipelines/p.yaml", format!("name: p\n{rest}"));
    sandbox
}

fn run_id(player: &Player) -> String {
    player.run()["run_id"].as_str().unwrap().to_owned()
}

fn refusal_of(player: &Player, command: &str) -> String {
    let answer = player.bash(None, command, true).0;
    answer["hookSpecificOutput"]["permissionDecisionReason"].as_str().unwrap_or_default().to_owned()
}

#[test]
fn vars_are_typed_and_a_flag_that_cannot_apply_is_refused() {
    let sandbox = with_pipeline(
        "inputs: {depth: {type: integer}, who: {type: string, default: us}}
steps: [{id: a, agent: generalist, prompt: '{{ task }} to {{ vars.depth + 1 }} for {{ vars.who }}'}]",
    );
    let player = Player::new(&sandbox);
    for (arguments, cause) in [
        ("p go", "`depth` is missing"),
        ("p go --var depth=deep", "not valid"),
        ("p go --var depth", "KEY=VALUE"),
        ("p go --var depth=3 --budget-usd 5", "dollars are not known"),
        ("p go --var depth=3 --worktree", "--worktree cannot apply"),
        ("p go --var depth=3 --from a", "needs --resume"),
    ] {
        assert_holds(block_reason(&player.command("run", arguments)), &[cause]);
    }
    assert_eq!(player.run(), Value::Null);
    let plan = player.command("run", r#"p "add --stub" --var depth=3 --var who="a b""#);
    assert_holds(context(&plan), &["Task: add --stub to 4 for a b"]);

    let resume = |flags: &str| player.command("run", &format!("--resume {} {flags}", run_id(&player)));
    assert_holds(block_reason(&resume("--var dpth=1")), &["not one of its inputs"]);
    assert_holds(block_reason(&resume("--var depth=8 --from nowhere")), &["no step `nowhere`"]);
    assert_eq!(player.run()["vars"]["depth"], 3);
    assert_holds(context(&resume("--var depth=6")), &["to 7 for a b"]);
}

#[test]
fn a_rejection_sends_the_work_back_with_its_message() {
    let sandbox = with_pipeline(
        "steps:
  - {id: build, agent: generalist, prompt: 'Build this: {{ task | fenced }}'}
  - {id: sign, needs: [build], approval: 'Keep {{ task | fenced }}?', on_failure: {redo: build, max: 2}}",
    );
    let player = Player::new(&sandbox);
    assert_holds(context(&player.command("run", "p a cart")), &["Task: Build this: …"]);
    assert_holds(block_reason(&player.command("reject", "no")), &["no step of run"]);
    for (arguments, round) in
        [("sign Use \"blue\", not --red", 2), ("--message 'Use \"blue\", not --red'", 3)]
    {
        let asked = player.finish(&player.spawn_step("build"), DONE);
        assert_holds(&asked, &["/orch:reject", "Keep a cart"]);
        assert_holds(block_reason(&player.command("reject", "sign")), &["usage"]);
        let plan = player.command("reject", arguments);
        assert_holds(
            context(&plan),
            &["Use \"blue\", not --red", &format!("back to build, in round {round}")],
        );
    }
    let build = player.spawn_step("build");
    assert_holds(build.prompt(), &["this is round 3", "in their own words:\n\nUse \"blue\", not --red"]);
    assert!(!build.prompt().contains("source=\"handoff F"), "{}", build.prompt());
    player.finish(&build, DONE);
    assert_holds(
        context(&player.command("reject", "build is still red")),
        &["is failed", "build is still red"],
    );
}

#[test]
fn a_failed_command_sends_its_whole_output_back_to_the_agent() {
    let sandbox = with_pipeline(
        "steps:
  - {id: build, agent: generalist}
  - {id: test, needs: [build], run: make test, on_failure: {redo: build, max: 1}}",
    );
    let player = Player::new(&sandbox);
    player.command("run", "p go");
    player.finish(&player.spawn_step("build"), DONE);
    let error = json!({"error": "Exit code 2\ncart_test: expected 3\n1 failed"});
    let (_, plan) =
        player.use_tool(None, "Bash", json!({"command": "make test"}), "PostToolUseFailure", error);
    assert_holds(context(&plan), &["exited with 2: 1 failed", "in round 2", "spawn anew"]);
    assert_holds(player.spawn_step("build").prompt(), &["cart_test: expected 3"]);
}

#[test]
fn the_plan_stays_short_with_a_thousand_items() {
    let sandbox = with_pipeline(
        "steps:
  - {id: never, agent: generalist, when: false}
  - {id: port, for_each: 'range(1000) | list', agent: generalist, prompt: 'Port module {{ item }}'}
  - {id: lint, for_each: 'range(1000) | list', run: 'lint {{ item }}'}",
    );
    let player = Player::new(&sandbox);
    let first = player.command("run", "p go");
    assert_holds(context(&first), &["Skipped: never.", "/port[9]]", "1980 more steps are ready"]);
    assert_eq!(context(&first).matches("Task:").count(), 1);

    let last = player.spawn_step("port[999]");
    assert_holds(last.prompt(), &["Port module 999"]);
    let next = player.finish(&last, DONE);
    assert_holds(&next, &["port: 1 of 1000 items completed."]);
    assert!(next.len() < 3_000, "{next}");
    let command = next.split_once("in the foreground:\n").unwrap().1.lines().next().unwrap();
    assert_holds(context(&player.bash(None, command, true).1), &["lint: 1 of 1000 items completed."]);
}

#[test]
fn an_item_far_down_a_list_cannot_start_without_its_value() {
    let sandbox = with_pipeline(
        "steps: [{id: a, for_each: 'range(30) | list', agent: generalist, prompt: '{{ (range(29) | list)[item] }}'}]",
    );
    let player = Player::new(&sandbox);
    player.command("run", "p go");
    assert_holds(player.request_step("a[29]").refusal(), &["cannot be rendered"]);
}

#[test]
fn a_conversation_that_lost_its_run_cannot_run_what_awaits_approval() {
    let sandbox =
        with_pipeline("steps: [{id: ok, approval: Ship?}, {id: ship, needs: [ok], run: make deploy}]");
    let [first, second, fork, stranger] = ["s1", "s2", "s3", "s4"].map(|id| Player::named(&sandbox, id));
    first.command("run", "p go");
    fork.start("fork");
    second.command("run", &format!("--resume {}", run_id(&first)));
    for player in [&first, &fork] {
        assert_holds(&refusal_of(player, "make deploy"), &["waits for an approval", "/orch:run --resume"]);
        assert_eq!(refusal_of(player, "make test"), "");
    }
    assert_eq!(refusal_of(&stranger, "make deploy"), "");
    second.command("approve", "");
    assert_eq!(refusal_of(&fork, "make deploy"), "");
}

#[test]
fn secrets_reach_later_steps_verbatim_and_go_when_the_run_ends() {
    let sandbox = with_pipeline(
        "steps:
  - {id: stops, agent: generalist, output: {type: object, required: [key]}}
  - {id: sends, agent: generalist}
  - {id: prints, run: make key}
  - id: last
    needs: [stops, sends, prints]
    agent: generalist
    prompt: 'A {{ steps.stops.output.key }} B {{ steps.prints.output.key }} C {{ steps.sends.report }}'",
    );
    let player = Player::new(&sandbox);
    player.command("run", "p go");
    let [a, b, c] = ["A", "B", "C"].map(|end| api_key() + end);
    let stops = player.spawn_step("stops");
    player.finish(&stops, &format!("STATUS: DONE\n```json\n{}\n```", json!({"key": a})));
    let printed = json!({"tool_response": {"stdout": json!({"key": b}).to_string()}});
    player.use_tool(None, "Bash", json!({"command": "make key"}), "PostToolUse", printed);
    let sends = player.spawn_step("sends");
    for message in [format!("The key is {c}"), DONE.to_owned()] {
        player.use_tool(
            Some(&sends),
            "SubagentHandback",
            json!({"message": message}),
            "PostToolUse",
            json!({}),
        );
    }
    player.agent_stops(&sends, "Sent.", &[]);

    let last = player.spawn_step("last");
    assert_holds(last.prompt(), &[&format!("A {a} B {b} C The key is {c}")]);
    for agent in [&stops, &sends, &last] {
        assert_lacks(&sandbox.orchd(&["show", &agent.agent_id()]), &[&api_key()]);
    }
    assert_lacks(&sandbox.orchd(&["export"]), &[&api_key()]);
    player.finish(&last, DONE);
    assert_eq!(player.run()["status"], "completed");
    assert!(!stored_text(&sandbox).contains(&api_key()));
}

#[test]
fn a_models_pipeline_reaches_no_command_through_another() {
    let sandbox = with_pipeline("steps: [{id: a, agent: generalist}]");
    let define = |inner: &str| {
        let definition = json!({"name": "mine", "steps": [{"id": "x", "pipeline": inner}]});
        json!({"cwd": sandbox.project, "from_model": true, "definition": definition}).to_string()
    };
    let refusal = sandbox.orchd_error(&["call", "pipeline.define", &define("until-green")]);
    assert_holds(&refusal, &["step `checks` of until-green", "no command steps"]);
    sandbox.orchd(&["call", "pipeline.define", &define("p")]);
    assert_holds(context(&Player::new(&sandbox).command("run", "mine go")), &["/x/a]"]);

    sandbox.write(".claude/orchd/pipelines/p.yaml", "name: p\nsteps: [{id: a, run: make}]");
    let wrapper = "name: outer\nsteps: [{id: m, pipeline: mine}]";
    sandbox.write(".claude/orchd/pipelines/outer.yaml", wrapper);
    assert_holds(
        block_reason(&Player::named(&sandbox, "s2").command("run", "mine go")),
        &["no command steps"],
    );
    assert_holds(block_reason(&Player::named(&sandbox, "s2").command("run", "outer go")), &["mine"]);
}

#[test]
fn a_call_that_changes_a_run_refuses_a_param_that_it_does_not_know() {
    let sandbox = with_pipeline("steps: [{id: ok, approval: Ship?}]");
    let player = Player::new(&sandbox);
    player.command("run", "p go");
    let params = json!({"run_id": run_id(&player), "approved": false});
    let refusal = sandbox.orchd_error(&["call", "run.approve", &params.to_string()]);
    assert_holds(&refusal, &["no param `approved`", "question_id"]);
    assert_eq!(sandbox.call("run.get", params)["status"], "waiting");
}
