//! Totals, filters and sums.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{column, delegate, start_run};
use crate::conversation::player::Player;
use crate::sandbox::Sandbox;

#[test]
fn every_page_has_the_total() {
    let sandbox = Sandbox::new();
    for (session, agent) in [("s1", "a1"), ("s1", "a2"), ("s1", "a3"), ("s2", "a4"), ("s3", "a5")] {
        delegate(&sandbox, session, agent, "Look around", &format!("Agent {agent} has looked."));
    }
    for (noun, total) in [("session", 3), ("execution", 5), ("decision", 5), ("handoff", 2)] {
        for (offset, rows) in [(0, 2), (total - 1, 1), (total, 0)] {
            let page = sandbox.call(&format!("{noun}.list"), json!({"limit": 2, "offset": offset}));
            let found = (page[format!("{noun}s")].as_array().unwrap().len(), &page["total"]);
            assert_eq!(found, (rows, &json!(total)), "{noun} from {offset}");
        }
    }
    let page = sandbox.call("decision.list", json!({"query": "look", "limit": 2, "offset": 4}));
    assert_eq!((page["decisions"].as_array().unwrap().len(), &page["total"]), (1, &json!(5)));
    assert_eq!(sandbox.call("project.list", json!({}))["projects"], json!([sandbox.project]));
}

#[test]
fn sessions_are_filtered_by_state_and_name_their_failures() {
    let sandbox = Sandbox::new();
    delegate(&sandbox, "good", "a1", "Build it", "STATUS: DONE\nBuilt.");
    delegate(&sandbox, "bad", "a2", "Build it", "STATUS: FAILED\nNo compiler.");
    delegate(&sandbox, "bad", "a3", "Test it", "STATUS: FAILED\nNo test runner.");
    sandbox.hook(json!({"hook_event_name": "SessionEnd", "session_id": "good", "reason": "other"}));
    let in_states =
        |states: Value| sandbox.call("session.list", json!({"states": states}))["sessions"].take();

    assert_eq!(column(&in_states(json!(["ended"])), "session_id"), ["good"]);
    assert_eq!(column(&in_states(json!(["open"])), "session_id"), ["bad"]);
    let all = in_states(json!(["failed", "ended"]));
    assert_eq!((&all[0]["failures"], &all[1]["failures"]["count"]), (&Value::Null, &json!(2)));
    assert!(all[1]["failures"]["summary"].as_str().unwrap().contains("No test runner."));
    assert_eq!(sandbox.call("decision.list", json!({"statuses": ["failed"], "query": "build"}))["total"], 1);
}

#[test]
fn unmatched_spawns_are_grouped_with_their_counts() {
    let sandbox = Sandbox::new();
    let player = Player::new(&sandbox);
    player.spawn("general-purpose", "Polish the brass");
    for number in 0..22 {
        player.spawn("general-purpose", &format!("Water fern {number}"));
    }
    let report = sandbox.call("compliance.get", json!({}));
    assert_eq!(column(&report["unmatched_groups"], "task"), ["Water fern 21", "Polish the brass"]);
    assert_eq!([&report["unmatched_groups"][0]["count"], &report["unmatched_tasks"]], [22, 2]);
}

#[test]
fn usage_adds_what_is_known_and_counts_what_is_not() {
    let sandbox = Sandbox::new();
    let steps = ["priced", "cut", "working"].map(|id| format!("  - {{id: {id}, agent: generalist}}\n"));
    sandbox.write(".claude/orchd/pipelines/job.yaml", format!("name: job\nsteps:\n{}", steps.concat()));
    let (start, worker) = (Timestamp::now() - SignedDuration::from_secs(1), std::process::id());
    let run_id = start_run(&sandbox, "job", json!({"worker": worker}));
    for step in ["priced", "cut", "working"] {
        sandbox.call("run.claim", json!({"run_id": run_id, "worker": worker, "step": step}));
    }
    let finish = |step: &str, status: &str, tokens: u64, cost: f64| {
        let outcome = json!({"status": status, "report": "STATUS: DONE\nHalf is there.", "tokens": tokens, "cost_usd": cost});
        let finished = json!({"step": step, "attempt": 1, "outcome": outcome});
        sandbox.call("run.advance", json!({"run_id": run_id, "worker": worker, "finished": finished}));
    };
    finish("priced", "completed", 500, 0.25);
    finish("cut", "failed", 0, 0.0);
    delegate(&sandbox, "s1", "a1", "Look around", "Looked.");

    let usage = |since: Timestamp| sandbox.call("usage.get", json!({"cwd": sandbox.project, "since": since}));
    assert_eq!(
        usage(start),
        json!({"agents": 4, "cost_usd": 0.25, "cost_unknown": 3, "tokens": 1700, "tokens_unknown": 2})
    );
    assert_eq!(
        usage(Timestamp::now() + SignedDuration::from_secs(1)),
        json!({"agents": 1, "cost_usd": 0.0, "cost_unknown": 1, "tokens": 0, "tokens_unknown": 1})
    );

    let totals = sandbox.call("run.search", json!({}))["totals"].take();
    assert_eq!((&totals["cost_usd"], &totals["cost_unknown"]), (&json!(0.25), &json!(true)));

    let run = sandbox.call("run.get", json!({"run_id": run_id}));
    assert_eq!(
        [&run["tokens_unknown"], &run["steps"][0]["tokens_unknown"], &run["steps"][1]["tokens_unknown"]],
        [true, false, true]
    );
    let cut = sandbox.call("execution.get", json!({"id": run["steps"][1]["attempts"][0]["execution_id"]}));
    assert_eq!((&cut["tokens"], &cut["status"]), (&Value::Null, &json!("failed")));
    assert!(cut["report"].as_str().unwrap().contains("Half is there."));

    assert_eq!(sandbox.session(&run_id)["has_ended"], false);
    sandbox.call("run.release", json!({"run_id": run_id, "worker": worker}));
    assert_eq!(sandbox.session(&run_id)["has_ended"], true);
}
