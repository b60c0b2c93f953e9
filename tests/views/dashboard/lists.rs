//! The inbox, and the counts, pages, search and filters of the lists.

use serde_json::json;

use super::{Page, Recorder, pipeline, prompt, run};
use crate::check::{assert_holds, assert_lacks};
use crate::lab::{Lab, usage_limit};
use crate::sandbox::{ORCHD, Sandbox, eventually};
use crate::views::Running;
use crate::views::browser::ESCAPE;

#[test]
fn it_opens_on_what_needs_a_person_and_then_what_runs_queues_and_sleeps() {
    let mut lab = Lab::new();
    lab.use_subscription();
    lab.script("LIMITED", [usage_limit(jiff::Timestamp::now().as_second() + 3600)]);
    pipeline(&lab, "think", "steps:\n  - {id: a, agent: generalist}\n");
    pipeline(&lab, "job", "steps:\n  - {id: a, run: 'test {{ task }} = slow && sleep 300'}\n");
    let sleeper = run(&lab, &["think", "--queue", "LIMITED"]);
    let queue = Running::start(lab.command(ORCHD).arg("work"));
    eventually("the limit", || {
        (lab.call("run.summary", json!({"run_id": sleeper}))["state"] == "asleep").then_some(())
    });
    drop(queue);
    run(&lab, &["job", "--queue", "later"]);
    run(&lab, &["job", "broken"]);
    let _worker = Running::start(lab.command(ORCHD).args(["run", "job", "slow"]));

    let page = Page::open(&lab, "");
    page.wait_for("tbody", "job: slow");
    assert_eq!(page.text("main h2"), "Needs you\nRunning\nQueued\nAsleep");
    // With no `orchd work` to wake it, the sleeping run needs a person too.
    assert_holds(
        &page.text(".request"),
        &["at a usage limit", "job: broken", "Step a failed", "orchd resume"],
    );
    assert_holds(&page.text("tbody"), &["job: later", "It can go on at"]);
    assert_holds(&page.text(".callout"), &["Nothing works on the queue", "orchd work"]);
    assert_eq!([page.figure("Need you"), page.figure("Queued")], ["2", "1and 1 asleep"]);
}

#[test]
fn an_agent_that_still_works_has_no_known_cost() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, "job", "steps:\n  - {id: work, agent: generalist}\n");
    let (mut recorder, worker) = (Recorder::new(&sandbox), std::process::id());
    let start = json!({"cwd": sandbox.project, "pipeline": "job", "driver": {"worker": worker}});
    let id = recorder.call("run.start", start)["run_id"].take();
    recorder.call("run.claim", json!({"run_id": id, "worker": worker, "step": "work"}));
    let page = Page::open(&sandbox, "inbox");
    let shows_no_zero = |selector| {
        page.wait_for(selector, "unknown");
        assert_lacks(&page.text("main"), &["$0.00"]);
    };
    shows_no_zero("[data-label=Cost]");
    page.go("runs");
    shows_no_zero(".card-head");
    page.go(&format!("run/{}", id.as_str().unwrap()));
    shows_no_zero(".attempt .figures");
}

#[test]
fn counts_are_totals_and_the_last_page_is_the_last() {
    let sandbox = Sandbox::new();
    let mut recorder = Recorder::new(&sandbox);
    for number in 0..237 {
        let report = if number < 100 { "Chose apples." } else { "Chose pears." };
        recorder.work(&format!("s{}", number % 100), "generalist", "Choose.", json!({"report": report}));
    }
    let page = Page::open(&sandbox, "decisions");
    page.wait_for(".card-head", "237 decisions");
    for range in ["101 to 200 of 237", "201 to 237 of 237"] {
        page.click("a[rel=next]");
        page.wait_for(".pager", range);
    }
    assert_eq!((page.count("tbody tr"), page.count("a[rel=next]")), (37, 0));

    for (view, total) in [("decisions?q=apples", "100 decisions"), ("sessions", "100 sessions")] {
        page.go(view);
        page.wait_for(".card-head", total);
        assert_eq!((page.count("tbody tr"), page.count(".pager")), (100, 0));
    }
    page.go("decisions?offset=900");
    page.wait_for(".empty", "past the end");
    page.click("a[rel=prev]");
    page.wait_for(".pager", "201 to 237 of 237");
}

#[test]
fn search_finds_prefixes_unspaced_scripts_and_late_words_and_outlasts_a_choice_of_project() {
    let sandbox = Sandbox::new();
    let mut recorder = Recorder::new(&sandbox);
    let long = format!("Read the logs.\n\n{}\nThe culprit is zeppelin.", "Nothing here. ".repeat(600));
    for report in ["Added an idempotency key.", "为订单表添加了索引以加快查询。", &long] {
        recorder.work("s1", "generalist", "Look.", json!({"report": report}));
    }
    let page = Page::open(&sandbox, "");
    for (query, found) in [("idem", "idempotency"), ("索引", "订单表"), ("zeppelin", "culprit is zeppelin")]
    {
        page.press(&format!("{ESCAPE}6"));
        page.wait_for(".card-head", "3 decisions");
        page.press("/");
        page.press(query);
        page.wait_until(query, || page.count("tbody tr") == 1 && page.text("tbody").contains(found));
    }
    page.click("#project option:nth-child(2)");
    page.wait_until("the project", || page.evaluate("location.hash.includes('project=')") == true);
    assert_eq!((page.of("input", "it.value"), page.count("tbody tr")), (json!("zeppelin"), 1));

    page.go("compliance?days=7");
    page.wait_until("all projects", || page.of("#project", "it.value") == "");
    page.click("#project option:nth-child(2)");
    page.wait_until("the project", || page.count(".choices a[href*='project=']") > 0);
    assert_eq!(page.text(".choices [aria-current]"), "7 days");
}

#[test]
fn a_decision_outlasts_its_session_without_a_dead_link() {
    let sandbox = Sandbox::new();
    Recorder::new(&sandbox).agent("old", 400, "a1", "Choose a database.", "Decided on Postgres.");
    sandbox.write(sandbox.state().join("config.toml"), "[retention]\ndays = 30\n");
    sandbox.orchd(&["stop"]);
    let page = Page::open(&sandbox, "decisions");
    page.wait_for("tbody", "no longer stored");
    assert_holds(&page.text("tbody"), &["Choose a database.", "Decided on Postgres."]);
    assert_eq!(page.count("tbody a"), 0);
}

#[test]
fn filters_and_search_bring_up_a_buried_failure_and_a_session() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, "job", "steps:\n  - {id: migrate, run: 'exit 7'}\n");
    run(&sandbox, &["job", "Move the ledger"]);
    let mut recorder = Recorder::new(&sandbox);
    for _ in 0..105 {
        recorder.call("run.start", json!({"cwd": sandbox.project, "pipeline": "job", "task": "Newer"}));
    }
    prompt(&sandbox, "s1", "Speed up the invoices");
    prompt(&sandbox, "s2", "Rename the cart");

    let page = Page::open(&sandbox, "runs");
    page.wait_for(".card-head", "106 runs");
    assert_lacks(&page.text("tbody"), &["ledger"]);
    page.click(".choices a[href*='state=failed']");
    page.wait_for("tbody .fault", "migrate");
    assert_eq!(page.count("tbody tr"), 1);
    assert_holds(&page.text(".choices"), &["All 106", "failed 1", "paused 105"]);
    page.go("runs?q=ledg");
    page.wait_for(".choices [aria-current]", "All 1");
    assert_eq!(page.text("tbody a"), "job: Move the ledger");

    page.press("3");
    page.wait_for("tbody", "Rename the cart");
    page.press("/invoi");
    page.wait_until("the search", || page.text("tbody a") == "Speed up the invoices");
}
