//! Retention by age and by size.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{session_ids, start_run, subagent_events};
use crate::sandbox::{Sandbox, eventually};
use crate::transport::support::{Lines, envelope, request};

fn with_retention(settings: &str) -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.env.push(("ORCHD_LOG".into(), "debug".into()));
    sandbox.write(sandbox.orchd_home().config(), format!("[retention]\n{settings}\n"));
    sandbox.start_daemon();
    await_prunings(&sandbox, 1);
    sandbox
}

fn await_prunings(sandbox: &Sandbox, count: usize) {
    eventually("pruning", || (sandbox.daemon_log().matches("pruned").count() >= count).then_some(()));
}

fn restart_and_prune(sandbox: &Sandbox) {
    sandbox.orchd(&["stop"]);
    let so_far = sandbox.daemon_log().matches("pruned").count();
    sandbox.start_daemon();
    await_prunings(sandbox, so_far + 1);
}

fn send_aged(sandbox: &Sandbox, session_id: &str, days: i64, events: impl IntoIterator<Item = Value>) {
    let mut lines = Lines::to(sandbox);
    for mut event in events {
        (event["session_id"], event["cwd"]) = (json!(session_id), json!(sandbox.project));
        let time = Timestamp::now() - SignedDuration::from_hours(24 * days);
        let envelope = envelope(&time.to_string(), time, event);
        assert!(lines.ask(request("hook.event", json!({"envelope": envelope})))["result"].is_object());
    }
}

fn stops(count: usize) -> Vec<Value> {
    vec![json!({"hook_event_name": "Stop"}); count]
}

#[test]
fn idle_sessions_go_as_events_arrive_and_their_decisions_stay() {
    let sandbox = with_retention("days = 30");
    let report = format!("Decided on Postgres. {} Not on MySQL.", "It scales. ".repeat(900));
    send_aged(&sandbox, "old", 31, subagent_events("a", "Choose.", &report).into_iter().chain(stops(250)));
    send_aged(&sandbox, "woken", 31, stops(1));
    send_aged(&sandbox, "woken", 0, stops(1));
    send_aged(&sandbox, "recent", 29, stops(744));
    await_prunings(&sandbox, 2);
    assert_eq!(session_ids(&sandbox), ["recent", "woken"]);
    assert_eq!(sandbox.stored_events(), 746);
    let search = |query: &str| sandbox.call("decision.list", json!({"query": query}));
    assert_eq!(search("")["total"], 1);
    assert_eq!(search("postg")["decisions"][0]["is_pruned"], true);
    assert_eq!(search("mysql")["total"], 0, "only the start of a report outlives its session");
}

#[test]
fn an_unfinished_run_and_its_session_outlast_every_limit() {
    let sandbox = with_retention("days = 1\nmax_megabytes = 1");
    let [open, cancelled] = ["open", "cancelled"].map(|session_id| {
        send_aged(&sandbox, session_id, 0, stops(1));
        start_run(&sandbox, session_id, "Work.")
    });
    let logs =
        [&open, &cancelled].map(|run| sandbox.write(sandbox.orchd_home().runs().join(run).join("log"), ""));
    sandbox.call("run.cancel", json!({"run_id": cancelled}));
    for number in 0..200 {
        let note = json!({"run_id": open, "key": number.to_string(), "value": "x ".repeat(3900)});
        Lines::to(&sandbox).ask(request("note.set", note));
    }
    sandbox.orchd(&["stop"]);
    let database = rusqlite::Connection::open(sandbox.orchd_home().database()).unwrap();
    database.execute_batch("UPDATE sessions SET last_event_us = 0; UPDATE runs SET updated_us = 0").unwrap();
    drop(database);

    restart_and_prune(&sandbox);
    assert_eq!(session_ids(&sandbox), ["open"]);
    assert_eq!(logs.map(|log| log.exists()), [true, false]);
    let runs = sandbox.call("run.list", json!({}))["runs"].clone();
    assert_eq!((&runs[0]["run_id"], &runs[1]), (&json!(open), &Value::Null));
}

#[test]
fn past_the_size_the_oldest_sessions_go_and_the_file_shrinks() {
    let sandbox = with_retention("days = 0\nmax_megabytes = 1");
    let size = || sandbox.call("daemon.check", json!({}))["database_bytes"].as_u64().unwrap();
    let mut sessions = Vec::new();
    while size() < 2 << 20 {
        assert!(sessions.len() < 400, "the database does not grow");
        let session_id = format!("s{:03}", sessions.len());
        let events = (0..5).flat_map(|agent| {
            subagent_events(&format!("{session_id}-{agent}"), &"word ".repeat(4000), "Done.")
        });
        send_aged(&sandbox, &session_id, 500 - sessions.len() as i64, events);
        sessions.push(session_id);
    }
    restart_and_prune(&sandbox);
    let kept = session_ids(&sandbox);
    assert!(!kept.is_empty() && sessions.ends_with(&kept), "{kept:?}");
    assert!(size() <= 1 << 20);
}

#[test]
fn nothing_goes_without_a_limit_or_while_the_settings_are_broken() {
    for settings in ["days = 0\nmax_megabytes = 0", "days = \"1000\""] {
        let sandbox = with_retention(settings);
        send_aged(&sandbox, "old", 500, stops(1));
        restart_and_prune(&sandbox);
        assert_eq!(session_ids(&sandbox), ["old"]);
    }
}
