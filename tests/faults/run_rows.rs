//! How runs are stored: in proportion to their output, all counted, and never in the way of a listing.

use serde_json::{Value, json};

use crate::check::{assert_holds, column};
use crate::sandbox::Sandbox;
use crate::transport::support::{Lines, request};

fn pipeline(sandbox: &Sandbox, steps: &str) {
    sandbox.write(".claude/orchd/pipelines/job.yaml", format!("name: job\nsteps:\n{steps}"));
}

fn count(sandbox: &Sandbox, query: &str) -> u32 {
    let database = rusqlite::Connection::open(sandbox.orchd_home().database()).unwrap();
    database.query_row(query, [], |row| row.get(0)).unwrap()
}

/// Starts a run of `job` that this test drives as a script would, and claims its step `a`.
fn claimed_run(sandbox: &Sandbox) -> Value {
    let worker = std::process::id();
    let start =
        json!({"cwd": sandbox.project, "pipeline": "job", "task": "Tidy up.", "driver": {"worker": worker}});
    let step = json!({"run_id": sandbox.call("run.start", start)["run_id"], "worker": worker, "step": "a"});
    sandbox.call("run.claim", step.clone());
    step
}

#[cfg(target_os = "linux")]
#[test]
fn the_daemon_writes_in_proportion_to_the_output() {
    const STEPS: u64 = 152;
    const OUTPUT: u64 = 60_000;
    let sandbox = Sandbox::new();
    let step = |number: u64| {
        let needs = if number == 0 { String::new() } else { format!("s{}", number - 1) };
        format!("  - {{id: s{number}, needs: [{needs}], run: 'yes line {number} | head -c {OUTPUT}'}}\n")
    };
    pipeline(&sandbox, &(0..STEPS).map(step).collect::<String>());
    let daemon = sandbox.start_daemon();
    sandbox.orchd(&["run", "job"]);

    let io = std::fs::read_to_string(format!("/proc/{daemon}/io")).unwrap();
    let written: u64 = io.lines().find_map(|line| line.strip_prefix("wchar: ")).unwrap().parse().unwrap();
    assert!((STEPS * OUTPUT..10 * STEPS * OUTPUT).contains(&written), "{written} bytes");
}

#[test]
fn an_output_that_is_too_deep_fails_its_step_and_nothing_else() {
    for depth in [123, 5_000] {
        let sandbox = Sandbox::new();
        sandbox.write("deep.json", format!("{}1{}", "{\"a\":".repeat(depth), "}".repeat(depth)));
        pipeline(&sandbox, "  - {id: a, run: cat deep.json}\n");
        assert_holds(
            &String::from_utf8_lossy(&sandbox.try_orchd(&["run", "job"]).stdout),
            &["nested deeper"],
        );

        let runs = sandbox.call("run.list", json!({}))["runs"].clone();
        assert_eq!(column(&runs, "status"), ["failed"]);
        let run_id = column(&runs, "run_id")[0];
        for command in [&["status"][..], &["runs"], &["export", "--all"], &["cancel", run_id]] {
            assert_holds(&sandbox.orchd(command), &[run_id]);
        }
    }
}

#[test]
fn a_row_that_cannot_be_read_hides_no_other_run() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, "  - {id: a, run: 'true'}\n");
    sandbox.orchd(&["run", "job"]);
    let database = rusqlite::Connection::open(sandbox.orchd_home().database()).unwrap();
    database.execute("UPDATE attempts SET record = '{'", []).unwrap();
    sandbox.orchd(&["run", "job", "second"]);
    assert_eq!(column(&sandbox.call("run.list", json!({}))["runs"], "task"), ["second"]);
    assert_eq!(sandbox.call("pipeline.metrics", json!({}))["pipelines"][0]["runs"], 1);
}

#[test]
fn a_step_that_is_cancelled_at_work_leaves_a_decision() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, "  - {id: a, agent: generalist}\n");
    let step = claimed_run(&sandbox);
    sandbox.orchd(&["cancel", step["run_id"].as_str().unwrap()]);
    let decisions = sandbox.call("decision.list", json!({}))["decisions"].clone();
    assert_eq!((column(&decisions, "status"), column(&decisions, "step")), (vec!["interrupted"], vec!["a"]));
}

#[test]
fn a_report_is_stored_once_and_goes_when_it_is_forgotten() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, "  - {id: a, agent: generalist}\n");
    let mut finish = claimed_run(&sandbox);
    let report = format!("STATUS: DONE\n\n{}\n\nThe last word is quokka.", "All is tidy. ".repeat(500));
    (finish["attempt"], finish["status"], finish["report"]) = (json!(1), json!("completed"), json!(report));
    assert_eq!(sandbox.call("run.finish", finish)["status"], "completed");

    let holders = "SELECT (SELECT count(*) FROM reports WHERE text LIKE '%quokka%')
        + (SELECT count(*) FROM executions WHERE state LIKE '%quokka%')
        + (SELECT count(*) FROM attempts WHERE record LIKE '%quokka%')
        + (SELECT count(*) FROM runs WHERE state LIKE '%quokka%')";
    assert_eq!(count(&sandbox, holders), 1);
    sandbox.orchd(&["forget", "--project"]);
    assert_eq!(sandbox.state_files_with("quokka"), Vec::<std::path::PathBuf>::new());
}

#[test]
fn the_metrics_count_every_run() {
    const RUNS: u32 = 1_010;
    let sandbox = Sandbox::new();
    pipeline(&sandbox, "  - {id: a, approval: Go?}\n");
    sandbox.start_daemon();
    let mut lines = Lines::to(&sandbox);
    for _ in 0..RUNS {
        let started = lines.ask(request("run.start", json!({"cwd": sandbox.project, "pipeline": "job"})));
        lines.ask(request("run.approve", json!({"run_id": started["result"]["run_id"]})));
    }
    assert_eq!(sandbox.call("pipeline.metrics", json!({}))["pipelines"][0]["runs"], RUNS);
}

#[test]
fn an_ad_hoc_pipeline_goes_with_its_run_and_a_defined_one_stays() {
    let sandbox = Sandbox::new();
    for (name, from_model) in [("adhoc-ask", true), ("mine", false)] {
        let definition = json!({"name": name, "steps": [{"id": "ask", "approval": "Go?"}]});
        sandbox.call(
            "pipeline.define",
            json!({"cwd": sandbox.project, "definition": definition, "from_model": from_model}),
        );
        sandbox.hook(sandbox.prompt_event("s1", "Ask me."));
        let start = json!({"cwd": sandbox.project, "pipeline": name, "driver": {"session": "s1"}});
        sandbox.call("run.approve", json!({"run_id": sandbox.call("run.start", start)["run_id"]}));
    }
    sandbox.orchd(&["forget", "--session", "s1"]);
    assert_eq!(count(&sandbox, "SELECT count(*) FROM runs"), 0);
    let listing = sandbox.call("pipeline.list", json!({"cwd": sandbox.project}));
    let names = column(&listing["pipelines"], "name");
    assert!(names.contains(&"mine") && !names.contains(&"adhoc-ask"), "{names:?}");
}

#[test]
fn a_run_is_not_forgotten_while_its_worker_cleans_up() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, "  - {id: a, run: x}\n  - {id: tidy, needs: [a], always: true, run: x}\n");
    let step = claimed_run(&sandbox);
    sandbox.call("run.cancel", json!({"run_id": step["run_id"]}));
    assert_holds(&sandbox.orchd_error(&["forget", "--project"]), &["is running"]);
    sandbox.call("run.release", json!({"run_id": step["run_id"], "worker": step["worker"]}));
    sandbox.orchd(&["forget", "--project"]);
}
