use serde_json::json;

use super::{ACCEPT_EDITS, background, foreground, lab, session};
use crate::check::{assert_holds, assert_lacks, column};
use crate::lab::{api_error, say, spawn, together};

const DEFINITION: &str = "Reconcile every ledger to the last cent.";

#[test]
fn every_kind_of_spawn_gets_the_users_agent_and_the_counters_agree() {
    let lab = lab();
    lab.agent("billing", "Handles invoices, refunds and payment reconciliation", DEFINITION);
    let task = |key: &str| format!("{key}: fix the reconciliation of refunds against invoices");
    let unnamed = |key| foreground("general-purpose", &task(key));
    let in_worktree =
        spawn(json!({"prompt": task("OUTER"), "isolation": "worktree", "run_in_background": false}));
    let turns = [
        unnamed("FORE"),
        together([unnamed("LEFT"), unnamed("RIGHT")]),
        in_worktree,
        foreground("billing", &task("NAMED")),
    ];
    lab.script("MAIN", turns.into_iter().chain([background("claude", &task("BACK"))]));
    lab.script("OUTER", [unnamed("INNER"), say("Report of OUTER.")]);
    let keys = ["FORE", "LEFT", "RIGHT", "INNER", "NAMED", "BACK"];
    keys.iter().for_each(|key| lab.script(key, [say(format!("Report of {key}."))]));
    lab.claude("MAIN go", &ACCEPT_EDITS);

    for key in keys.into_iter().chain(["OUTER"]) {
        assert_eq!(lab.sent_to(key).matches(DEFINITION).count(), 1, "{key}");
    }
    let session = session(&lab);
    let counters = &session["orchestration_compliance"];
    assert_eq!(
        ["total_task_calls", "compliant_calls", "repaired_calls", "named_agent_calls"]
            .map(|name| &counters[name]),
        [7, 7, 6, 1]
    );
    assert_eq!(column(&session["executions"], "status"), ["completed"; 7]);
    for execution in session["executions"].as_array().unwrap() {
        let key = execution["task"].as_str().unwrap().split(':').next().unwrap();
        assert_eq!(
            (&execution["summary"], &execution["tokens"]),
            (&json!(format!("Report of {key}.")), &json!(120))
        );
        assert_eq!(execution["parent"].is_string(), key == "INNER");
        assert_holds(
            &lab.sent_to(key),
            &[lab.call("execution.get", json!({"id": execution["id"]}))["brief"].as_str().unwrap()],
        );
    }
}

#[test]
fn a_slower_hook_wins_and_later_spawns_are_briefed_at_their_start() {
    let lab = lab();
    let rewrite = r#"{"hookSpecificOutput":{"hookEventName":"PreToolUse","updatedInput":{"description":"d","prompt":"KEY theirs","run_in_background":false}}}"#;
    // It answers once orchd has seen the call, and its own hook has ended.
    let script = format!(
        "case $(cat) in *FIRST*) key=FIRST n=1;; *) key=SECOND n=2;; esac\n\
         until [ $(orchd call execution.list | grep -c '\"tool_use_id\"') = $n ]; do sleep 0.1; done\n\
         while pgrep -P $CLAUDE_PID -f orch-hook > /dev/null; do sleep 0.1; done; sleep 1\n\
         echo '{rewrite}' | sed s/KEY/$key/"
    );
    let command = format!("sh {}", lab.write("rival.sh", script).display());
    lab.write(".claude/settings.json", json!({"hooks": {"PreToolUse": [{"matcher": "Agent", "hooks": [{"type": "command", "command": command}]}]}}).to_string());
    lab.script(
        "MAIN",
        ["FIRST", "SECOND"]
            .map(|key| foreground("general-purpose", &format!("{key}. As the test-generator agent, go"))),
    );
    ["FIRST", "SECOND"].iter().for_each(|key| lab.script(key, [say("Done.")]));
    lab.claude("MAIN go", &ACCEPT_EDITS);

    assert_lacks(&lab.sent_to("FIRST"), &["## Agent Context"]);
    assert_holds(&lab.sent_to("SECOND"), &["SECOND theirs", "briefs you as `test-generator`"]);
    assert_eq!(session(&lab)["orchestration_compliance"]["non_compliant_calls"], 2);
}

#[test]
fn spawns_that_fail_or_are_refused_end_as_such() {
    let lab = lab();
    lab.configure("[briefs]\nmodes = { generalist = \"block\" }\n");
    let failing = || foreground("Explore", "FAILING look");
    lab.script(
        "MAIN",
        [
            foreground("nobody", "x"),
            foreground("general-purpose", "look around"),
            together([failing(), failing()]),
        ],
    );
    lab.script("FAILING", [api_error(400)]);
    lab.claude("MAIN go", &ACCEPT_EDITS);

    assert_holds(&lab.sent_to("MAIN"), &["orchd: this spawn has no agent context"]);
    assert_eq!(column(&session(&lab)["executions"], "status"), ["failed", "denied", "failed", "failed"]);
}
