//! `orchd compliance`, `handoffs`, `decisions` and `show`.

use std::fs;

use serde_json::json;

use super::{assert_holds, column, delegate, query, row};
use crate::sandbox::{ORCHD, Sandbox, stdout_of};

const DESIGN: &str = "As backend-system-architect, design the orders API";
const BUILD: &str = "As frontend-ui-developer, build the basket page";

#[test]
fn compliance_sets_both_rates_against_the_target() {
    let sandbox = Sandbox::new();
    delegate(&sandbox, "s1", "a1", DESIGN, "Designed.");
    delegate(&sandbox, "s1", "a2", "xyzzy the plugh", "Done.");
    delegate(&sandbox, "s2", "a3", "## Agent Context\nYou count.\n## Task\nCount.", "Three.");

    let report = sandbox.orchd(&["compliance"]);
    assert_eq!(row(&report, "Unaided"), "Unaided: 33.3%");
    assert_eq!(row(&report, "Final"), "Final: 100%, which meets the target of 85%");
    assert_eq!(row(&report, "backend"), "backend-system-architect 1 1 0% 100% met");
    assert_holds(&row(&report, sandbox.project.to_str().unwrap()), &[" 3 2 33.3% 100% met"]);
    assert_holds(&report, &["No specialist matched", "xyzzy the plugh"]);

    let whole = query(&sandbox, &["compliance"]);
    assert_holds(&report, &[&format!("{} bytes", whole["injected_bytes"])]);
    let days = column(&whole["by_day"], "name");
    let calls =
        |args: &[&str]| query(&sandbox, &[&["compliance"], args].concat())["total_task_calls"].clone();
    assert_eq!(calls(&["--session", "s2"]), 1);
    assert_eq!(calls(&["--since", days[0], "--until", days[days.len() - 1]]), 3);
    assert_eq!(calls(&["--since", "7d"]), 3);
    assert_eq!(calls(&["--until", "2020-01-01T09:00Z"]), 0);
    assert_holds(&sandbox.orchd_error(&["compliance", "--since", "lately"]), &["2026-03-01", "7d"]);
    assert_holds(&sandbox.orchd_error(&["compliance", "--since", "1d", "--until", "2d"]), &["later than"]);
}

#[test]
fn handoffs_are_listed_and_drawn() {
    let sandbox = Sandbox::new();
    delegate(&sandbox, "s1", "a1", DESIGN, "Designed.");
    delegate(&sandbox, "s1", "a2", BUILD, "Built.");

    let listed = sandbox.orchd(&["handoffs"]);
    let handoffs = query(&sandbox, &["handoffs"]);
    let ids = column(&handoffs["handoffs"], "id");
    assert_holds(
        &row(&listed, ids[0]),
        &["backend-system-architect → frontend-ui-developer delivered route"],
    );
    assert_holds(&row(&listed, ids[1]), &["frontend-ui-developer → test-generator pending route"]);
    assert_holds(&sandbox.orchd(&["handoffs", "-n", "1"]), &["--offset 1"]);

    let mermaid = sandbox.orchd(&["handoffs", "--format", "mermaid"]);
    assert_holds(
        &mermaid,
        &["n0[\"backend-system-architect\"]", "n0 -->|\"delivered\"| n1", "n1 -.->|\"pending\"| n2"],
    );
    assert_holds(
        &sandbox.orchd(&["handoffs", "--format", "dot"]),
        &["n1 -> n2 [label=\"pending\", style=dashed]"],
    );
}

#[test]
fn a_name_in_a_graph_stays_text() {
    let sandbox = Sandbox::new();
    sandbox.write(".claude/agents/odd.md", "---\nname: 'a\"]; <b>x\\'\ndescription: Odd\n---\nOdd.\n");
    sandbox.configure("[routes]\nbackend-system-architect = ['a\"]; <b>x\\']\n");
    delegate(&sandbox, "s1", "a1", DESIGN, "Designed.");
    assert_holds(
        &sandbox.orchd(&["handoffs", "--format", "mermaid"]),
        &["n1[\"a#34;#93;#59; #60;b#62;x#92;\"]"],
    );
    assert_holds(&sandbox.orchd(&["handoffs", "--format", "dot"]), &[r#"n1 [label="a\"]; <b>x\\"]"#]);
}

#[test]
fn decisions_are_searched_within_the_project_and_explain_their_score() {
    let sandbox = Sandbox::new();
    delegate(&sandbox, "s1", "a1", DESIGN, "Orders use cursor pagination.");
    delegate(&sandbox, "s1", "a2", BUILD, "The basket is a form.");

    let found = sandbox.orchd(&["decisions", "cursor", "pagination"]);
    let decision = &query(&sandbox, &["decisions", "cursor"])["decisions"][0];
    let part = &decision["quality_parts"][0];
    assert_holds(&found, &[decision["id"].as_str().unwrap(), "Orders use cursor pagination."]);
    assert_holds(
        &row(&found, "Score"),
        &[&decision["quality_score"].to_string(), part["observed"].as_str().unwrap()],
    );
    assert!(!found.contains("basket"), "{found}");

    let elsewhere = sandbox.root.join("elsewhere");
    fs::create_dir(&elsewhere).unwrap();
    let there = |args: &[&str]| {
        stdout_of(sandbox.command(ORCHD).current_dir(&elsewhere).args(args).output().unwrap())
    };
    assert_holds(&there(&["decisions"]), &["No decisions in this project"]);
    assert_holds(&there(&["decisions", "--all"]), &["cursor", "basket"]);
}

#[test]
fn show_prints_what_was_sent_and_answered_by_any_of_its_ids() {
    let sandbox = Sandbox::new();
    let report = format!("First line.\n\n    indented\n{}", "Long. ".repeat(1000).trim_end());
    let sent = delegate(&sandbox, "s1", "a1", DESIGN, &report);

    let decision = query(&sandbox, &["decisions"])["decisions"][0]["id"].as_str().unwrap().to_owned();
    for id in ["a1", "call-a1", &decision] {
        assert_holds(&sandbox.orchd(&["show", id]), &[&sent, &report, "backend-system-architect", "1200"]);
    }
    assert_eq!(sandbox.orchd(&["show", "a1", "--brief"]).trim_end(), sent.trim_end());
    assert_eq!(sandbox.orchd(&["show", "a1", "--report"]), report + "\n");
    assert_holds(&sandbox.orchd_error(&["show", "nobody"]), &["nobody"]);
}

#[test]
fn a_report_cannot_drive_the_terminal() {
    let sandbox = Sandbox::new();
    let report = "Done.\u{1b}]0;title\u{7}\u{1b}[2J";
    delegate(&sandbox, "s1", "a1", "xyzzy \u{1b}[31m", report);
    sandbox.call("note.set", json!({"session_id": "s1", "key": "k", "value": report}));
    for args in [
        &["show", "a1"][..],
        &["decisions"],
        &["compliance"],
        &["notes"],
        &["notes", "get", "k"],
        &["export"],
    ] {
        assert!(!sandbox.orchd(args).contains(['\u{1b}', '\u{7}']), "{args:?}");
    }
    assert_eq!(query(&sandbox, &["show", "a1"])["report"], report);
}
