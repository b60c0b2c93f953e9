//! Searching decisions and sessions.

use serde_json::{Value, json};

use super::{assert_holds, column, delegate};
use crate::conversation::player::{api_key, stored_text};
use crate::sandbox::Sandbox;

fn search(sandbox: &Sandbox, query: &str) -> Value {
    sandbox.call("decision.list", json!({"query": query}))
}

#[test]
fn it_covers_whole_tasks_and_reports_prefixes_and_scripts_without_spaces() {
    let sandbox = Sandbox::new();
    let filler = "Lorem ipsum dolor sit amet. ".repeat(600);
    delegate(&sandbox, "s1", "a1", "Stop the double charge", "Each retry has an idempotency key.");
    delegate(&sandbox, "s2", "a2", "加快查询", "为订单表添加了索引。");
    let (task, report) =
        (format!("{filler} Mind the quokka."), format!("Retrying works. {filler} Beware the Zeppelin."));
    delegate(&sandbox, "s3", "a3", &task, &report);
    delegate(&sandbox, "s4", "a4", "Name it", "It is an idem.");

    for (query, sessions) in [
        ("idem", &["s4", "s1"][..]),
        ("索引", &["s2"]),
        ("quokka", &["s3"]),
        ("zeppel retries", &["s3"]),
        ("zeppelin 索引", &[]),
        ("potency", &[]),
        ("\" OR * NEAR(", &[]),
    ] {
        let found = search(&sandbox, query);
        assert_eq!(column(&found["decisions"], "session_id"), sessions, "{query}");
        assert_eq!(found["total"], sessions.len());
    }
    assert_holds(
        search(&sandbox, "zeppelin")["decisions"][0]["excerpt"].as_str().unwrap(),
        &["…", "the Zeppelin."],
    );
    assert_holds(&sandbox.orchd(&["decisions", "索引"]), &["添加了索引"]);
    assert_holds(&sandbox.orchd_error(&["decisions", &"a ".repeat(4_001)]), &["8000 characters"]);

    sandbox.hook(
        json!({"hook_event_name": "UserPromptSubmit", "session_id": "s5", "prompt": "Land the zeppelin"}),
    );
    let sessions = sandbox.call("session.list", json!({"query": "Zeppelin"}));
    assert_eq!(column(&sessions["sessions"], "session_id"), ["s5", "s3"]);
}

#[test]
fn it_finds_no_secret_and_nothing_that_was_forgotten() {
    let sandbox = Sandbox::new();
    let text = format!("{} The quokka's key is {}", "Lorem ipsum. ".repeat(900), api_key());
    delegate(&sandbox, "s1", "a1", &text, &text);
    assert_holds(search(&sandbox, "quokka")["decisions"][0]["excerpt"].as_str().unwrap(), &["[redacted]"]);
    assert_eq!(search(&sandbox, &api_key()[..20])["total"], 0);

    sandbox.call("data.forget", json!({"session_id": "s1"}));
    assert_eq!(search(&sandbox, "quokka")["total"], 0);
    assert!(!stored_text(&sandbox).contains("quokka"));
}
