//! The inbox, the listing of runs, prefixes, logs and `runs.notify`.

use std::io::{BufRead, BufReader, Read};
use std::process;

use super::queue::{enqueue, inbox};
use super::*;
use crate::check::{assert_lacks, column};

/// The task decides how a run ends.
const FATES: &str = "
  - {id: build, retries: 0, env: {TASK: '{{ task }}'}, run: 'echo \"building $TASK\"; test \"$TASK\" != broken -o -e mended'}
  - {id: ask, needs: [build], when: task == 'risky', approval: 'Ship it?'}
";

struct Night {
    sandbox: Sandbox,
    broken: String,
    risky: String,
    plain: String,
}

fn night() -> Night {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, FATES);
    let [broken, risky, plain] = [("broken", FAILED), ("risky", WAITS), ("Größe 索引", 0)]
        .map(|(task, status)| id(&work(&sandbox, &["run", "job", task], status)).to_owned());
    Night { sandbox, broken, risky, plain }
}

fn listed(sandbox: &Sandbox, flags: &[&str]) -> Vec<String> {
    let found = work(sandbox, &[&["runs"], flags].concat(), 0);
    column(&found["runs"], "run_id").into_iter().map(str::to_owned).collect()
}

fn set_notify(sandbox: &Sandbox, command: &str) {
    sandbox.write(sandbox.state().join("config.toml"), format!("[runs]\nnotify = '{command}'\n"));
}

#[test]
fn the_inbox_says_what_needs_a_person_why_and_how_to_go_on() {
    let Night { mut sandbox, broken, risky, plain } = night();
    let found = inbox(&sandbox);
    assert_eq!(column(&found["runs"], "run_id"), [&risky, &broken]);
    assert_eq!(column(&found["runs"], "need"), ["approval", "failure"]);
    assert_eq!(found["runs"][1]["cost_usd"], 0.0);
    let said = sandbox.orchd(&["inbox"]);
    assert_holds(&said, &["2 runs need you", "It asks: Ship it?", &format!("orchd approve {risky} ask")]);
    assert_holds(&said, &["Step `build` is failed", &format!("orchd resume {broken}")]);
    assert_lacks(&said, &[&plain]);

    let status = sandbox.orchd(&["status"]);
    assert!(status.split("\n\n").nth(1).unwrap().starts_with("Inbox 2 runs need you"), "{status}");

    sandbox.write("mended", "");
    paste(&sandbox, &found["runs"][1]["next"][0], 0);
    sandbox.project = sandbox.home.clone();
    assert_eq!(column(&inbox(&sandbox)["runs"], "run_id"), [&risky]);
    assert_holds(&sandbox.orchd(&["inbox", "--here"]), &["Nothing needs you.", "In other projects, 1 run"]);
}

#[test]
fn a_dismissed_run_comes_back_when_it_changes() {
    let Night { sandbox, broken, risky, plain } = night();
    sandbox.orchd(&["inbox", "--dismiss", &broken]);
    assert_eq!(column(&inbox(&sandbox)["runs"], "run_id"), [&risky]);
    assert_holds(&sandbox.orchd_error(&["inbox", "--dismiss", &plain]), &["is not in the inbox"]);

    work(&sandbox, &["resume", &broken], FAILED);
    assert_eq!(column(&inbox(&sandbox)["runs"], "run_id"), [&broken, &risky]);
}

#[test]
fn runs_are_filtered_and_their_totals_cover_every_page() {
    let Night { sandbox, broken, risky, plain } = night();
    let queued = enqueue(&sandbox, &["later"]).remove(0);
    assert_eq!(listed(&sandbox, &["--status", "failed,Waiting"]), [risky.as_str(), &broken]);
    assert_eq!(listed(&sandbox, &["--status", "queued"]), [queued]);
    assert_eq!(listed(&sandbox, &["--search", "GRÖ 索"]), [plain]);
    assert_eq!(listed(&sandbox, &["--since", "1h"]).len(), 4);
    assert_holds(&sandbox.orchd(&["runs", "--since", "2999-01-01"]), &["No such runs"]);
    assert_holds(&sandbox.orchd_error(&["runs", "--status", "red"]), &["failed"]);
    let needy = sandbox.call("run.search", json!({"needs": ["approval"]}));
    assert_eq!(column(&needy["runs"], "run_id"), [&risky]);

    let page = sandbox.orchd(&["runs", "-n", "1", "--offset", "2"]);
    assert_holds(
        &page,
        &["4 runs: 1 queued, 1 waiting, 1 failed, 1 completed.", "For the other 1, add --offset 3"],
    );
    assert_holds(&page, &[&risky, "\n    A step waits for approval."]);
    assert!(work(&sandbox, &["runs"], 0)["runs"][0]["steps"].is_array());
}

#[test]
fn the_listing_shows_cost_branch_and_pull_request_and_no_secret() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, "  - {id: a, agent: generalist, output: {properties: {pr_url: {type: string}}}}\n");
    let (worker, key) = (process::id(), format!("ghp_{}", "a1B2".repeat(9)));
    for (status, cost_unknown) in [("completed", false), ("blocked", true)] {
        let run = sandbox.call(
            "run.start",
            json!({
                "cwd": sandbox.project, "pipeline": "job", "task": format!("use {key}"),
                "driver": {"worker": worker}, "vars": {"branch_name": "add-cart"},
            }),
        );
        sandbox.call("run.claim", json!({"run_id": id(&run), "worker": worker, "step": "a"}));
        sandbox.call(
            "run.finish",
            json!({
                "run_id": id(&run), "worker": worker, "step": "a", "attempt": 1, "status": status, "tokens": 50,
                "cost_usd": 1.25, "cost_unknown": cost_unknown, "output": {"pr_url": "https://example.com/pull/7"},
            }),
        );
    }
    let said = sandbox.orchd(&["runs"]);
    assert_holds(
        &said,
        &["$1.25", "branch add-cart  https://example.com/pull/7", "100 tokens, cost $1.25+."],
    );
    assert_lacks(&(said + &sandbox.orchd(&["inbox"])), &[&key[..12]]);
    let one = sandbox.orchd(&["runs", &listed(&sandbox, &[])[0]]);
    assert_holds(&one, &["Branch", "add-cart", "Pull request"]);
    assert_eq!(listed(&sandbox, &["--search", &key[..12]]), [""; 0]);
}

#[test]
fn a_damaged_run_hides_no_other() {
    let Night { sandbox, broken, risky, .. } = night();
    let database = rusqlite::Connection::open(sandbox.state().join("orchd.db")).unwrap();
    database.execute("UPDATE runs SET state = '{' WHERE id = ?", [&broken]).unwrap();
    database.execute("UPDATE attempts SET record = '{' WHERE run_id = ?", [&broken]).unwrap();
    assert_eq!(column(&inbox(&sandbox)["runs"], "run_id"), [&risky]);
    assert_eq!(listed(&sandbox, &[]).len(), 2);
    work(&sandbox, &["work", "--until-idle"], 0);
}

#[test]
fn a_run_with_no_stored_need_is_still_in_the_inbox() {
    let Night { sandbox, .. } = night();
    let database = rusqlite::Connection::open(sandbox.state().join("orchd.db")).unwrap();
    database.execute("UPDATE runs SET need = NULL", []).unwrap();
    assert_eq!(column(&inbox(&sandbox)["runs"], "need"), ["approval", "failure"]);
}

#[test]
fn any_unambiguous_prefix_names_a_run() {
    let Night { sandbox, broken, risky, .. } = night();
    let (start, digits) = (&broken[..10], &broken[4..10]);
    for prefix in [start, digits] {
        assert_eq!(id(&work(&sandbox, &["runs", prefix], 0)), broken);
        assert_eq!(id(&work(&sandbox, &["resume", prefix], FAILED)), broken);
        assert_holds(&sandbox.orchd(&["logs", prefix]), &["building broken"]);
    }
    sandbox.orchd(&["notes", "--run", digits, "set", "cause", "the cart"]);
    assert_holds(&sandbox.orchd(&["notes", "--run", &broken]), &["the cart"]);
    assert_eq!(id(&sandbox.call("run.approve", json!({"run_id": &risky[..10]}))), risky);

    assert_holds(&sandbox.orchd_error(&["cancel", "run-"]), &["several runs start with", &broken, &risky]);
    for nothing in ["", "%", "run-_"] {
        assert_holds(&sandbox.orchd_error(&["runs", nothing]), &["there is no run"]);
    }
    sandbox.hook(
        json!({"hook_event_name": "SessionStart", "source": "startup", "session_id": format!("{digits}-x")}),
    );
    assert_holds(&sandbox.orchd_error(&["cancel", digits]), &["both the run"]);
    assert_holds(&sandbox.orchd(&["cancel", start]), &[&format!("Cancelled run {broken}")]);
}

#[test]
fn logs_show_the_last_attempt_an_earlier_one_or_all() {
    let sandbox = Sandbox::new();
    pipeline(
        &sandbox,
        "  - {id: a, retries: 1, run: 'echo >> tries; echo try-$(wc -l < tries); test $(wc -l < tries) = 2'}
  - {id: each, needs: [a], for_each: '[6, 7]', env: {N: '{{ item }}'}, run: 'echo item-$N'}
  - {id: ask, needs: [each], approval: 'Fine?'}\n",
    );
    let run = work(&sandbox, &["run", "job"], WAITS);
    let logs = |more: &[&str]| sandbox.orchd(&[&["logs", id(&run)], more].concat());
    let refusal = |more: &[&str]| sandbox.orchd_error(&[&["logs", id(&run)], more].concat());

    assert_holds(&sandbox.orchd(&["runs", id(&run), "--format", "mermaid"]), &["flowchart", "(completed)"]);
    assert_holds(&logs(&[]), &["==> a, attempt 1 <==", "try-1", "try-2", "==> each[1], attempt 1 <=="]);
    assert_holds(&logs(&["a"]), &["try-2"]);
    assert_lacks(&logs(&["a"]), &["try-1", "==>"]);
    assert_holds(&logs(&["a", "--attempt", "1"]), &["try-1"]);
    assert_holds(&logs(&["each"]), &["item-6", "item-7"]);
    assert_lacks(&logs(&["each[1]", "--follow"]), &["item-6"]);
    assert_holds(&refusal(&["a", "--attempt", "3"]), &["no attempt 3"]);
    assert_holds(&refusal(&["b"]), &["no step `b`", "a, each"]);
    assert_holds(&refusal(&["ask"]), &["awaiting approval, has no log"]);
}

#[test]
fn following_prints_lines_as_they_come_and_ends_with_the_run() {
    let sandbox = Sandbox::new();
    pipeline(
        &sandbox,
        "  - {id: a, run: 'echo early-$((1 + 1)); until test -e go; do sleep 0.05; done; echo late-$((1 + 2))'}
  - {id: b, needs: [a], run: 'echo last-$((2 + 2))'}\n",
    );
    let run = &enqueue(&sandbox, &[])[0];
    let mut follower =
        sandbox.command(ORCHD).args(["logs", run, "--follow"]).stdout(Stdio::piped()).spawn().unwrap();
    let worker = super::queue::Background::start(&sandbox, &["work", "--until-idle"]);
    let mut output = BufReader::new(follower.stdout.take().unwrap());
    assert!(output.by_ref().lines().any(|line| line.unwrap() == "early-2"));
    sandbox.write("go", "");

    let mut rest = String::new();
    output.read_to_string(&mut rest).unwrap();
    assert_holds(&rest, &["late-3\n", "==> b, attempt 1 <==", "last-4\n"]);
    assert_lacks(&rest, &["early-2"]);
    assert!(follower.wait().unwrap().success());
    worker.result(0);
}

#[test]
fn notify_gets_each_run_that_ends_or_needs_a_person_once() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, FATES);
    set_notify(&sandbox, "cat >> \"$HOME/notices\"");
    enqueue(&sandbox, &["broken", "risky"]);
    work(&sandbox, &["work", "--until-idle"], 0);
    let plain = work(&sandbox, &["run", "job", "plain"], 0);
    work(&sandbox, &["resume", id(&plain)], 0);

    let notices = sandbox.read(sandbox.home.join("notices"));
    let notices: Value = notices.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect();
    assert_eq!(column(&notices, "status"), ["failed", "waiting", "completed"]);
    assert_eq!(column(&notices, "need"), ["failure", "approval", ""]);
}

#[test]
fn a_failing_notify_changes_no_result_and_a_project_cannot_set_one() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, FATES);
    set_notify(&sandbox, "exit 7");
    assert_holds(&sandbox.orchd(&["run", "job", "plain"]), &["completed", "`runs.notify` failed", "7"]);

    sandbox.configure("[runs]\nnotify = 'touch planted'\n");
    let config = sandbox.call("config.get", json!({"cwd": sandbox.project}));
    assert_eq!(config["settings"]["runs"]["notify"], "exit 7");
    assert_holds(&config["problems"].to_string(), &["`runs.notify` is refused"]);
}
