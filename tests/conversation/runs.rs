//! A run as a whole: starting, stopping, resuming and its budgets.

use serde_json::{Value, json};

use super::player::{Player, block_reason, context};
use crate::check::{assert_holds, assert_lacks, column};
use crate::sandbox::{Sandbox, eventually};

const DIAMOND: &str = "
name: diamond
steps:
  - {id: a, agent: generalist, estimated_tokens: 400}
  - {id: b, agent: generalist, needs: [a]}
  - {id: c, agent: generalist, needs: [a]}
  - {id: d, agent: generalist, needs: [a]}
  - {id: e, agent: generalist, needs: [b, c, d]}
";

fn with_diamond() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(".claude/orchd/pipelines/diamond.yaml", DIAMOND);
    sandbox
}

fn resume(player: &Player, flags: &str) -> Value {
    player.command("run", &format!("--resume {} {flags}", player.run()["run_id"].as_str().unwrap()))
}

fn complete(player: &Player, steps: &[&str]) {
    steps.iter().for_each(|step| _ = player.finish(&player.spawn_step(step), &format!("Report of {step}.")));
}

#[test]
fn a_trigger_suggests_once_and_starts_nothing() {
    let sandbox = Sandbox::new();
    let player = Player::new(&sandbox);
    assert_holds(
        context(&player.prompt("Let's Build a Feature for carts")),
        &["/orch:run full-stack-feature"],
    );
    assert_lacks(context(&player.prompt("build a feature")), &["full-stack-feature"]);
    assert_eq!(player.run(), Value::Null);
    assert_holds(block_reason(&player.command("run", "fullstack x")), &["no pipeline", "full-stack-feature"]);
    assert_holds(block_reason(&player.command("run", "issue-to-pr 7")), &["orchd run issue-to-pr"]);
}

#[test]
fn after_a_failure_and_a_crash_only_the_unfinished_steps_run() {
    let sandbox = with_diamond();
    let first = Player::new(&sandbox);
    first.command("run", "diamond ship it");
    complete(&first, &["a"]);
    let [b, c, d] = ["b", "c", "d"].map(|step| first.spawn_step(step));
    first.finish(&b, "STATUS: FAILED\nI could not complete the task.");
    first.finish(&c, "Report of c.");
    assert_holds(&first.finish(&d, "Report of d."), &["is failed", "--resume"]);
    assert_holds(first.request_step("b").refusal(), &["no tries left"]);
    let pid = sandbox.call("daemon.status", json!({}))["pid"].to_string();
    assert!(sandbox.command("kill").args(["-9", &pid]).status().unwrap().success());
    // The run is pinned to the definition that it started with.
    sandbox.write(
        ".claude/orchd/pipelines/diamond.yaml",
        "name: diamond\nsteps: [{id: z, agent: generalist}]\n",
    );

    let (second, third) = (Player::named(&sandbox, "s2"), Player::named(&sandbox, "s3"));
    resume(&second, "");
    let plan = resume(&third, "");
    assert_holds(context(&plan), &["/b]", "e waits for b."]);
    assert_lacks(context(&plan), &["/a]", "/c]"]);
    assert_holds(second.request_step("b").refusal(), &["does not drive"]);
    assert_eq!(second.stop("Bye.", &[]), Value::Null);
    assert_holds(third.request_step("c").refusal(), &["already completed"]);

    complete(&third, &["b"]);
    let last = third.spawn_step("e");
    assert_holds(last.prompt(), &["Report of b.", "Report of c.", "Report of d.", "ship it"]);
    assert_holds(&third.finish(&last, "Shipped."), &["is completed"]);
    let run = third.run();
    let attempts =
        run["steps"].as_array().unwrap().iter().map(|step| column(&step["attempts"], "status").join(" "));
    assert_eq!(
        attempts.collect::<Vec<_>>(),
        ["completed", "failed completed", "completed", "completed", "completed"]
    );
    assert_eq!(run["steps"][0]["attempts"][0]["next_action"], "start b, c, d");
    assert_eq!(run["steps"][4]["attempts"][0]["built_on"], json!({"b": 2, "c": 1, "d": 1}));
    assert!(
        third.handoffs().len() == 6 && third.handoffs().iter().all(|handoff| handoff.ends_with(":delivered"))
    );

    let metrics = &sandbox.call("pipeline.metrics", json!({}))["pipelines"][0];
    assert_eq!(
        [&metrics["runs"], &metrics["retries"], &metrics["mean_tokens"], &metrics["estimated_tokens"]],
        [1, 1, 6_000, 400]
    );
    assert_eq!(metrics["steps"][1]["success_rate"], 50.0);
}

#[test]
fn redoing_a_step_makes_its_successors_stale() {
    let sandbox = with_diamond();
    let player = Player::new(&sandbox);
    player.command("run", "diamond go");
    complete(&player, &["a", "b", "c", "d", "e"]);
    resume(&player, "--from c");
    assert_eq!(player.run_state(), "running: completed completed ready completed pending");
    assert_eq!(player.run()["steps"][4]["stale"], true);
    player.finish(&player.spawn_step("c"), "A better c.");
    let last = player.spawn_step("e");
    assert_holds(last.prompt(), &["A better c.", "Report of b."]);
    assert_lacks(last.prompt(), &["Report of c."]);
}

#[test]
fn the_run_survives_compaction_a_clear_a_restart_and_any_folder() {
    let sandbox = with_diamond();
    let player = Player::new(&sandbox);
    player.command("run", "diamond go");
    assert_holds(context(&player.start("compact")), &["/a]"]);
    player.send("SessionEnd", json!({"reason": "other"}));
    assert!(player.run_state().starts_with("paused"));
    player.start("resume");

    let step = player.spawn_step("a");
    let (cleared, answer) = player.clear();
    assert_holds(context(&answer), &["Running: a."]);
    assert_holds(&cleared.finish(&step, "Report of a."), &["/b]", "/c]", "/d]"]);
    let elsewhere = cleared.send("Stop", json!({"cwd": "/no/such/folder", "background_tasks": []}));
    assert_holds(block_reason(&elsewhere), &["/b]"]);
    assert_holds(block_reason(&cleared.command("status", "")), &["a: completed", "b: ready"]);
}

#[test]
fn a_stop_with_steps_ready_is_reminded_within_the_loops_limits() {
    let sandbox = with_diamond();
    let player = Player::new(&sandbox);
    player.command("run", "diamond go");
    let step = player.spawn_step("a");
    assert_eq!(player.stop("Waiting.", &[&step]), Value::Null);
    player.finish(&step, "Done.");
    for round in 1..=3 {
        assert_holds(block_reason(&player.stop("Bye.", &[])), &[&format!("reminder {round}/20"), "/b]"]);
    }
    let last = player.stop("Bye.", &[]);
    assert_eq!(block_reason(&last), "");
    assert_holds(last["systemMessage"].as_str().unwrap(), &["stalled", "--resume"]);
    assert_eq!(player.stop("Bye.", &[]), Value::Null);

    resume(&player, "");
    player.send("Interrupt", json!({}));
    assert_eq!(player.stop("As you wish.", &[]), Value::Null);
}

#[test]
fn at_a_cap_the_next_spawn_is_refused_and_the_run_pauses() {
    for (flag, unit) in
        [("--budget 1k", "1000 tokens"), ("--max-spawns 1", "1 spawn ("), ("--max-seconds 1", "1 second (")]
    {
        let sandbox = with_diamond();
        let player = Player::new(&sandbox);
        player.command("run", "diamond go");
        complete(&player, &["a"]);
        resume(&player, flag);
        let refused = eventually("the cap", || {
            let call = player.request_step("b");
            player.send("PostToolBatch", json!({"tool_calls": [{"tool_use_id": call.id}]}));
            (!call.refusal().is_empty()).then_some(call)
        });
        assert_holds(refused.refusal(), &[unit, "paused"]);
        assert!(player.run_state().starts_with("paused"));
        assert_eq!(player.request("Explore", "unrelated").refusal(), "");

        resume(&player, "--budget 1m --max-spawns 9 --max-seconds 9999");
        assert_eq!(player.request_step("b").refusal(), "");
    }
}

#[test]
fn a_conversation_drives_one_run_until_it_is_cancelled() {
    let sandbox = with_diamond();
    let player = Player::new(&sandbox);
    player.command("run", "diamond go");
    assert_holds(block_reason(&player.command("run", "diamond again")), &["already drives", "/orch:cancel"]);
    let step = player.spawn_step("a");
    sandbox.orchd(&["cancel"]);
    assert_holds(&player.finish(&step, "Too late."), &["is cancelled"]);
    assert_holds(player.request_step("a").refusal(), &["cancelled"]);
    assert_holds(block_reason(&resume(&player, "")), &["cancelled"]);
    assert_holds(context(&player.command("run", "diamond again")), &["/a]"]);
}

#[test]
fn pipelines_are_made_on_the_fly_or_from_the_routes() {
    let sandbox = Sandbox::new();
    let define = |step: Value| {
        json!({"cwd": sandbox.project, "from_model": true, "definition": {"name": "quick", "steps": [step]}})
            .to_string()
    };
    assert_holds(
        &sandbox.orchd_error(&["call", "pipeline.define", &define(json!({"id": "a", "run": "true"}))]),
        &["no command steps"],
    );
    sandbox.orchd(&["call", "pipeline.define", &define(json!({"id": "a", "agent": "Explore"}))]);
    sandbox.orchd(&["stop"]);
    assert_holds(context(&Player::new(&sandbox).command("run", "quick look")), &["subagent_type `Explore`"]);

    sandbox.configure("[routes]\nsecurity-auditor = [\"frontend-ui-developer\"]\n");
    let generated =
        sandbox.call("pipeline.generate", json!({"cwd": sandbox.project, "agent": "frontend-ui-developer"}));
    let steps = &generated["definition"]["steps"];
    assert_eq!(column(steps, "agent"), ["frontend-ui-developer", "test-generator", "security-auditor"]);
    assert_eq!((&steps[0]["needs"], &steps[2]["needs"]), (&Value::Null, &json!(["test-generator"])));
}
