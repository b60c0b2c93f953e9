//! A run's page: its errors, logs, graph, diff and figures.

use std::collections::HashSet;

use nix::sys::signal::Signal;
use serde_json::json;

use super::{Page, await_rest, pipeline, run, step};
use crate::check::{assert_holds, assert_lacks};
use crate::lab::{Lab, call, costing, say, together};
use crate::sandbox::{ORCHD, Sandbox};
use crate::views::Running;
use crate::views::browser::ENTER;

#[test]
fn a_failed_step_shows_its_error_command_log_and_earlier_attempts() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "build.sh",
        "echo try >> tries; echo \"error: no such column, in try $(wc -l < tries)\"
         for n in $(seq 60); do echo \"warning: unused $n\"; done; exit 1",
    );
    let steps = r#"
steps:
  - {id: build, retries: 1, run: "sh build.sh {{ task }}"}
  - {id: slow, timeout: 10, run: "printf 'fetching\\n  %s\\n' index; sleep 300"}
"#;
    pipeline(&sandbox, "job", steps);
    let id = run(&sandbox, &["job", "release"]);
    let page = Page::open(&sandbox, &format!("run/{id}"));
    page.wait_for(".trouble", "slow failed");
    let steps = sandbox.call("run.get", json!({"run_id": id}))["steps"].take();
    assert_eq!(page.of(".top + .trouble pre", "it.innerText"), steps[0]["attempts"][1]["error"]);
    page.wait_for(".trouble .log", "error: no such column");

    let build = step("build");
    let log = page.of(&format!("{build} .attempt[open] .log pre"), "it.innerText");
    assert_holds(
        log.as_str().unwrap(),
        &["error: no such column, in try 2\nwarning: unused 1\n", "unused 60\n"],
    );
    assert_holds(&page.text(&format!("{build} .input")), &["sh build.sh", "release"]);
    assert_holds(&page.text(&format!("{} .log", step("slow"))), &["fetching\n  index\n"]);

    assert_lacks(&page.text(&format!("{build} .log")), &["in try 1"]);
    page.click("[data-panel='attempt 1 at build']");
    page.wait_for(&format!("{build} .log"), "in try 1");
    assert_eq!(page.errors(), json!([]));
}

#[test]
fn the_inbox_has_an_error_in_its_lines_and_the_run_all_that_it_counts() {
    let sandbox = Sandbox::new();
    let steps = r#"
steps:
  - {id: port, for_each: [a, b, c, d, e], run: "echo no {{ item }}; seq 2; exit 1"}
  - {id: ask, for_each: [eu, us], approval: "Ship to {{ item }}?\nIt changes prices."}
"#;
    pipeline(&sandbox, "job", steps);
    let id = run(&sandbox, &["job"]);
    let page = Page::open(&sandbox, "");
    page.wait_for(".request", "Step port[0] failed. 4 more errors");
    let steps = sandbox.call("run.get", json!({"run_id": id}))["steps"].take();
    assert_eq!(page.of(".request .error pre", "it.innerText"), steps[1]["attempts"][0]["error"]);
    assert_eq!(page.of(".request blockquote p", "it.innerText"), "Ship to eu?\nIt changes prices.");
    assert_eq!(page.text(".request a.button"), "Review and answer 2 questions");

    page.click(".request .words a");
    page.wait_for("[data-panel='further errors']", "2 more errors");
    assert_eq!(page.count(".trouble"), 3);
    page.click("[data-panel='further errors']");
    page.wait_for(".trouble .log", "no e\n1\n2\n");
    assert_eq!((page.count(".trouble .error"), page.count(".trouble .log")), (5, 5));
    assert_eq!(page.errors(), json!([]));
}

#[test]
fn a_step_that_is_out_of_rounds_says_so() {
    let sandbox = Sandbox::new();
    let steps = "
steps:
  - {id: build, run: 'true'}
  - {id: review, needs: [build], run: 'false', on_failure: {redo: build, max: 1}}
";
    pipeline(&sandbox, "job", steps);
    run(&sandbox, &["job"]);
    let page = Page::open(&sandbox, "");
    page.wait_for(".request", "gone back to build as often as it may");
    page.click(".request h3 a");
    page.wait_for(".trouble", "gone back to build as often as it may");
}

#[test]
fn a_log_is_followed_while_its_reader_is_at_its_end() {
    let sandbox = Sandbox::new();
    let script = "seq 40001 99999; for part in two three; do until test -e $part; do sleep 0.05; done; \
                  seq 50; echo \"part $part\"; done; until test -e end; do sleep 0.05; done";
    sandbox.write("talk.sh", script);
    pipeline(&sandbox, "job", "steps:\n  - {id: talk, run: sh talk.sh}\n");
    let _worker = Running::start(sandbox.command(ORCHD).args(["run", "job"]));
    let page = Page::open(&sandbox, "");
    page.wait_for("tbody", "running");
    page.click("tbody a");
    page.wait_until("the step's box", || page.count(".box.running") == 1);
    page.click(".box");
    page.wait_for(".log", "99999");

    sandbox.write("two", "");
    page.wait_for(".log", "part two");
    assert_eq!(page.of(".log pre", "it.scrollHeight - it.scrollTop - it.clientHeight < 4"), true);
    page.of(".log pre", "it.scrollTo(0, 200)");
    sandbox.write("three", "");
    page.wait_for(".log", "part three");
    sandbox.write("end", "");
    page.wait_for(".heading .badge", "completed");
    assert_eq!(page.of(".log pre", "it.scrollTop"), 200);

    // Opened anew, a long log starts from its end.
    page.reload();
    page.wait_for(".log", "without its start");
    page.click(".log button");
    page.wait_for(".log", "40001");
    let numbers: String = (40_001..=99_999).map(|number| format!("{number}\n")).collect();
    assert!(page.text(".log pre").contains(&numbers));
}

#[test]
fn a_wide_stage_has_distinct_labels_and_its_failure_in_view() {
    let sandbox = Sandbox::new();
    let ids: Vec<_> =
        (1..=13).map(|n| format!("integration-tests-for-the-payment-service-shard-{n}")).collect();
    let shard = |id: &String| {
        format!("  - {{id: {id}, needs: [plan], run: 'exit {}'}}\n", u8::from(id.ends_with("13")))
    };
    let shards: String = ids.iter().map(shard).collect();
    pipeline(&sandbox, "job", &format!("steps:\n  - {{id: plan, run: 'true'}}\n{shards}"));
    let page = Page::open(&sandbox, &format!("run/{}", run(&sandbox, &["job"])));
    page.wait_for(".stage", "13 steps");
    assert_eq!(page.text(".stage .box b").lines().collect::<HashSet<_>>().len(), 13);
    assert!(page.is_in_view(".box.failed"));

    page.resize(420);
    page.assert_fits_the_screen();
    assert!(page.is_in_view(".trouble h2"));
    for id in &ids {
        page.click(&format!(".box[title='{id}']"));
        page.wait_for("[open] > summary:focus > b", id);
        assert!(page.is_in_view("summary:focus"));
    }
    page.back();
    page.wait_until("the way back to the graph", || page.count(".box:focus") == 1);
    assert!(page.is_in_view(".box:focus"));
}

#[test]
fn the_graph_shows_rounds_a_hundred_items_and_skipped_and_nested_steps() {
    let sandbox = Sandbox::new();
    pipeline(
        &sandbox,
        "checks",
        "steps:\n  - {id: lint, run: 'true'}\n  - {id: unit, needs: [lint], run: echo green}\n",
    );
    let files = json!((0..100).map(|n| format!("file{n}.rs")).collect::<Vec<_>>());
    let steps = format!(
        r#"
steps:
  - {{id: build, run: 'true'}}
  - id: review
    needs: [build]
    run: "test -e seen || (touch seen; echo Round to cents.; exit 1)"
    on_failure: {{redo: build, max: 2}}
  - {{id: docs, needs: [review], when: task == 'docs', run: 'true'}}
  - {{id: verify, needs: [review], pipeline: checks}}
  - {{id: port, needs: [docs, verify], for_each: {files}, run: "test {{{{ item }}}} != file87.rs"}}
"#
    );
    pipeline(&sandbox, "job", &steps);
    let page = Page::open(&sandbox, &format!("run/{}", run(&sandbox, &["job"])));
    page.wait_for(".group.failed", "100 items: 99 completed, 1 failed");
    assert_holds(&page.text(".box[title=review]"), &["round 2", "build, up to 2 times"]);
    assert_eq!(page.text(".edge.back.warn"), "If review fails, build is done again");
    assert_eq!(page.text(".box.skipped b"), "docs");
    assert_eq!(page.text(".group.completed .box b"), "lint\nunit");
    assert_eq!((page.count(".items a"), page.text(".items .bad").as_str()), (100, "87"));
    assert_eq!(page.text(".named-item"), "port[87] file87.rs: failed");
    assert_eq!(page.text(".trouble h2 a"), "port[87]");
    for width in [420, 1280] {
        page.resize(width);
        page.assert_fits_the_screen();
        assert_eq!(page.of(".group.failed", "it.offsetHeight < 400"), true);
    }

    for (node, id, shown) in [
        (".items .bad", "port[87]", "file87.rs"),
        (".box[title='verify/unit']", "verify/unit", "green"),
        (".box.skipped", "docs", "task == 'docs'"),
        (".box[title=build]", "build", "Round to cents."),
    ] {
        page.click(node);
        page.wait_for(&format!("{}:has(> :focus) > .content", step(id)), shown);
    }
    page.press(ENTER);
    page.click(".box[title=build]");
    page.wait_for(".step[open] > summary:focus", "build");
    assert_eq!(page.errors(), json!([]));
}

#[test]
fn an_agents_step_has_its_brief_output_and_cost_and_the_run_its_diff() {
    let lab = Lab::new();
    lab.write("cart.txt", "total\nin dollars\n");
    let steps = "
worktree: true
steps:
  - {id: build, agent: generalist, allowed_tools: [Bash], output: {properties: {pr_url: {type: string}}}}
  - {id: ask, needs: [build], approval: Keep it?}
";
    pipeline(&lab, "job", steps);
    lab.git(&["add", "."]);
    lab.git(&["commit", "-qm", "Add a cart"]);
    let output = json!({"pr_url": "https://github.example/shop/cart/pull/7"});
    let edit = call("Bash", json!({"command": "sed -i s/dollars/cents/ cart.txt"}));
    let answer = call("StructuredOutput", json!({"status": "done", "output": output}));
    lab.script("CENTS", [costing(5000, edit), together([say("It is in cents."), answer])]);
    let id = run(&lab, &["job", "CENTS, please"]);
    let stopped = lab.call("run.get", json!({"run_id": id}));
    assert_eq!(stopped["status"], "waiting", "{}", stopped["reason"]);
    let dollars = format!("${:.2}", stopped["cost_usd"].as_f64().unwrap());
    assert_ne!(dollars, "$0.00");

    let page = Page::open(&lab, &format!("run/{id}?step=build"));
    page.wait_for(".patch", "+in cents");
    assert_eq!(page.text(".patch del"), "-in dollars\n");
    let branch = lab.call("run.summary", json!({"run_id": id}))["branch"].take();
    assert_holds(&page.text(".heading"), &[branch.as_str().unwrap(), "Pull request #7"]);
    assert_eq!(page.figure("Cost"), dollars);
    assert_holds(&page.text(&step("build")), &[&dollars, "Claude Code", "pull/7", "sed -i s/dollars/cents/"]);
    page.click("[data-panel^='brief of']");
    page.wait_for(".brief", "CENTS, please");

    page.move_to_noon();
    page.go("inbox");
    page.wait_for(".request", "Keep it?");
    assert!(page.figure("Cost today").starts_with(&dollars), "{}", page.figure("Cost today"));
}

#[test]
fn waiting_is_not_counted_as_work() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, "job", "steps:\n  - {id: ask, approval: Go?}\n");
    let id = run(&sandbox, &["job"]);
    let page = Page::acting(&sandbox, &["ui"], &format!("run/{id}"));
    page.wait_for(".stats", "s waiting");
    page.click(".answer .primary");
    page.wait_for(".heading .badge", "completed");
    let worked =
        await_rest(&sandbox, &id, "completed")["active_seconds"].as_f64().unwrap_or_default().round();
    page.wait_until("the time at work", || page.figure("Time at work").starts_with(&format!("{worked}s")));
    assert!(page.figure("Time at work").ends_with("s waiting"));
}

#[test]
fn the_time_of_a_killed_worker_is_not_given_as_known() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, "job", "steps:\n  - {id: talk, run: 'until test -e end; do sleep 0.05; done'}\n");
    let mut worker = Running::start(sandbox.command(ORCHD).args(["run", "job"]));
    let page = Page::open(&sandbox, "");
    page.click("tbody a");
    page.wait_for(".box.running", "talk");
    worker.signal(Signal::SIGKILL);
    sandbox.write("end", "");
    page.wait_for(".next", "Its worker is gone");
    for time in [page.figure("Time at work"), page.text(".step > summary .figures")] {
        assert!(time.starts_with("unknown") || time.starts_with("at least"), "{time}");
    }
}
