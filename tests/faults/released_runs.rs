//! The runs that release 0.1.0 stored, with the answers that it gave for them.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

/// A sandbox with the recorded database, and the recorded calls. Their paths are moved into it.
fn upgraded() -> (Sandbox, Vec<Value>) {
    upgraded_with(|dump| dump)
}

fn upgraded_with(edit: fn(String) -> String) -> (Sandbox, Vec<Value>) {
    let sandbox = Sandbox::new();
    let read = |name: &str| {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/upgrade").join(name);
        fs::read_to_string(path).unwrap().replace("/lab/", &format!("{}/", sandbox.root.display()))
    };
    sandbox.write(sandbox.orchd_home().config(), "[retention]\ndays = 0\n");
    let database = rusqlite::Connection::open(sandbox.orchd_home().database()).unwrap();
    database.execute_batch(&edit(read("0.1.0-runs.sql"))).unwrap();
    drop(database);
    let calls = serde_json::from_str(&read("0.1.0-answers.json")).unwrap();
    (sandbox, calls)
}

/// An answer may gain members, and must keep those that it had.
#[track_caller]
fn assert_kept(old: &Value, new: &Value, at: &str) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            for (name, value) in old {
                let kept = new.get(name).unwrap_or_else(|| panic!("{at}.{name} is gone"));
                assert_kept(value, kept, &format!("{at}.{name}"));
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for (position, (old, new)) in old.iter().zip(new).enumerate() {
                assert_kept(old, new, &format!("{at}[{position}]"));
            }
        }
        _ => assert_eq!(old, new, "{at}"),
    }
}

#[test]
fn the_migrated_database_gives_the_same_answers() {
    let (sandbox, calls) = upgraded();
    for call in &calls {
        let method = call["method"].as_str().unwrap();
        assert_kept(&call["answer"], &sandbox.call(method, call["params"].clone()), method);
    }
    assert_eq!(sandbox.call("daemon.check", json!({}))["faults"], json!([]));
}

#[test]
fn a_failed_run_goes_on_with_the_values_of_its_finished_steps() {
    let (sandbox, calls) = upgraded();
    let run_id = calls[0]["params"]["run_id"].as_str().unwrap();
    sandbox.write("fixed", "");
    assert_eq!(sandbox.try_orchd(&["resume", run_id]).status.code(), Some(3));
    sandbox.call("run.approve", json!({"run_id": run_id}));
    sandbox.orchd(&["resume", run_id]);
    assert_eq!(sandbox.read("ran"), "test\n");
    assert_eq!(sandbox.read("shipped"), "v1.2 built plain the release\n");
}

#[test]
fn a_conversation_goes_on_from_its_budget() {
    let (sandbox, calls) = upgraded();
    let run = sandbox.call("run.get", calls[3]["params"].clone());
    let run_id = run["run_id"].as_str().unwrap();
    assert_eq!(run["need"], "budget");
    assert_eq!(run["next"], json!([format!("orchd resume {run_id} --budget-spawns 2")]));

    let arguments = format!("--resume {run_id} --max-spawns 2");
    sandbox.hook(json!({"hook_event_name": "UserPromptExpansion", "command_name": "orch:run", "command_args": arguments}));
    let input = json!({"prompt": format!("[orchd-step {run_id}/build] Go on.")});
    let answer =
        sandbox.hook(json!({"hook_event_name": "PreToolUse", "tool_name": "Agent", "tool_use_id": "t3", "tool_input": input}));
    let brief = answer["hookSpecificOutput"]["updatedInput"]["prompt"].as_str().unwrap();
    crate::check::assert_holds(brief, &["Build /orders", "One route is enough."]);
}

#[test]
fn a_value_that_the_old_release_redacted_is_not_run() {
    let (sandbox, calls) = upgraded_with(|dump| dump.replace("built plain", "built app:[redacted]@host"));
    let run_id = calls[0]["params"]["run_id"].as_str().unwrap();
    sandbox.write("fixed", "");
    sandbox.try_orchd(&["resume", run_id]);
    sandbox.call("run.approve", json!({"run_id": run_id}));
    let resumed = sandbox.try_orchd(&["resume", run_id]);
    let said = String::from_utf8_lossy(&[resumed.stdout, resumed.stderr].concat()).into_owned();
    crate::check::assert_holds(&said, &["--from build"]);
    assert!(!sandbox.project.join("shipped").exists());
}
