//! What a brief holds with default settings.

use serde_json::{Value, json};

use super::{ACCEPT_EDITS, background, foreground, handoffs, lab, session};
use crate::check::{assert_holds, assert_lacks, column};
use crate::conversation::reports::files_in;
use crate::lab::{Lab, call, say, spawn, text_of, together, turn};

fn brief_of(lab: &Lab, key: &str) -> String {
    text_of(&lab.requests(key)[0]["messages"])
}

#[test]
fn plan_build_test_and_review_each_get_the_last_report_and_can_read_the_rest() {
    let lab = lab();
    lab.write(".claude/agents/judge.md", "---\nname: judge\ndescription: Judges\ntools: Read\n---\nJudge.");
    let keys = ["ALPHA", "BRAVO", "CHARLIE", "DELTA"];
    let reports = ["plan", "build", "tests", "review"]
        .map(|what| format!("## The {what}\n\n{}The end of the {what}.", "- A point, é.\n".repeat(300)));
    let review = json!({"subagent_type": "judge", "prompt": "DELTA Review it.", "isolation": "worktree", "run_in_background": false});
    lab.script(
        "MAIN",
        [
            foreground("Plan", "ALPHA Plan a wishlist."),
            foreground("general-purpose", "BRAVO Implement the plan."),
            foreground("general-purpose", "CHARLIE Test it."),
            spawn(review),
        ],
    );
    let read_all = turn(|request: &Value| {
        let brief = text_of(&request["messages"]);
        together(files_in(&brief).into_iter().map(|path| call("Read", json!({"file_path": path}))))
    });
    for (index, (key, report)) in keys.iter().zip(&reports).enumerate() {
        let reading = if index < 2 { None } else { Some(read_all.clone()) };
        lab.script(key, reading.into_iter().chain([say(report)]));
    }
    let result = lab.claude("MAIN go", &["--permission-mode", "default"]);

    for (index, key) in keys.iter().enumerate().skip(1) {
        assert_eq!(brief_of(&lab, key).matches(&reports[index - 1]).count(), 1, "{key}");
        for earlier in &reports[..index - 1] {
            let end = earlier.lines().last().unwrap();
            assert_lacks(&brief_of(&lab, key), &[end]);
            assert_holds(&lab.sent_to(key), &[end]);
        }
    }
    assert_eq!(result["permission_denials"], json!([]));
    let handoffs = handoffs(&lab);
    assert_eq!(column(&handoffs, "from"), ["Plan", "generalist", "generalist"]);
    assert_eq!(column(&handoffs, "status"), ["delivered"; 3]);
}

#[test]
fn every_spawn_of_a_batch_gets_the_plan_however_its_type_is_spelled() {
    let lab = lab();
    let batch = [
        foreground("General Purpose", "LEFT Do step 1."),
        background("general_purpose", "RIGHT Do step 2."),
        foreground("general-purpose", "ALONE Judge it. [orchd-reports: none]"),
    ];
    lab.script("MAIN", [foreground("Plan", "FIRST Plan it."), together(batch)]);
    lab.script("FIRST", [say("Step 1 is the table, and step 2 the route.")]);
    ["LEFT", "RIGHT", "ALONE"].iter().for_each(|key| lab.script(key, [say("Finished.")]));
    lab.claude("MAIN go", &ACCEPT_EDITS);

    for key in ["LEFT", "RIGHT"] {
        assert_holds(&lab.sent_to(key), &["## Agent Context", "step 2 the route"]);
    }
    assert_lacks(&lab.sent_to("ALONE"), &["the route"]);
    assert_eq!(session(&lab)["orchestration_compliance"]["repaired_calls"], 3);
    assert_eq!(column(&session(&lab)["executions"], "status"), ["completed"; 4]);
}

#[test]
fn an_explorer_gets_rules_from_the_files_that_the_host_reads() {
    let lab = lab();
    let rules = ["Never rule-a.", "Never rule-b.", "Prefer rule-c.", "Prefer rule-d.", "Never rule-e."];
    lab.write("AGENTS.md", rules[0]);
    lab.write(".claude/rules/style/tabs.md", rules[2]);
    lab.write(lab.home.join(".claude/rules/mine.md"), rules[3]);
    lab.write(".claude/rules/web.md", format!("---\npaths:\n  - web/**\n---\n{}", rules[4]));
    let check = |main: &str, explorer: &str, expected: [bool; 5]| {
        lab.script(main, [foreground("Explore", &format!("{explorer} look"))]);
        lab.script(explorer, [say("Seen.")]);
        lab.claude(&format!("{main} go"), &ACCEPT_EDITS);
        for key in [main, explorer] {
            assert_eq!(rules.map(|rule| brief_of(&lab, key).contains(rule)), expected, "{key}");
        }
    };
    check("ONE", "SCOUT", [true, false, true, true, false]);
    lab.write("CLAUDE.md", rules[1]);
    check("TWO", "RANGER", [false, true, true, true, false]);
}
