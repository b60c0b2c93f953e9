//! Going on with the other host, and what a host's trouble holds back in the queue.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use jiff::Timestamp;

use super::*;
use crate::headless::queue::{Background, await_state};
use crate::lab::{api_error, usage_limit};

fn subscribed(steps: &str) -> CodexLab {
    let mut lab = lab_with(steps);
    lab.use_subscription();
    lab
}

fn enqueue_on(lab: &CodexLab, host: &str, task: &str) -> String {
    id(&work(lab, &["run", "job", task, "--queue", "--host", host], 0)["runs"][0]).to_owned()
}

#[test]
fn steps_that_name_no_host_fall_back_and_the_others_wait() {
    let lab = subscribed(
        "  - {id: first, agent: generalist, prompt: FIRST}\n  \
         - {id: second, needs: [first], agent: generalist, prompt: SECOND}\n  \
         - {id: named, needs: [second], agent: generalist, prompt: LIMITED, host: claude}\n  \
         - {id: narrow, needs: [second], agent: generalist, prompt: LIMITED, tools: [Read, Edit]}\n",
    );
    lab.configure("[runs]\nfallback_host = 'codex'\nmodel = 'my-proxy-model'\n");
    lab.script("FIRST", [write("half.txt", "1"), usage_limit(FAR_RESET)]);
    lab.script("LIMITED", [usage_limit(FAR_RESET)]);
    lab.script_codex("FIRST", [done()]);

    let run = work(&lab, &["run", "job"], WAITS);

    assert_eq!(history(&run), "first: blocked completed; second: completed; named: blocked; narrow: blocked");
    assert_eq!((attempts(&run, "first", "host"), &run["need"]), (vec!["claude", "codex"], &json!("limit")));
    assert_eq!([attempts(&run, "second", "host"), attempts(&run, "narrow", "host")], [["codex"], ["claude"]]);
    assert_holds(&lab.sent_to_codex("FIRST"), &["Another agent began this step"]);
    assert_lacks(
        &lab.orchd(&["logs", id(&run), "first"]),
        &[" resume ", "lost the session", "my-proxy-model"],
    );
    assert_holds(
        &lab.orchd_error(&["resume", id(&run), "--host", "codex"]),
        &["`narrow` cannot run on `codex`"],
    );
}

#[test]
fn with_both_hosts_at_a_limit_the_run_waits_for_the_first_reset() {
    let lab = subscribed(ON_ANY_HOST);
    lab.configure("[runs]\nfallback_host = 'codex'\n");
    let first_reset = OnceLock::new();
    let limited_at_first = turn(move |_| {
        let now = Timestamp::now().as_second();
        let reset = *first_reset.get_or_init(|| now + 5);
        if now < reset { usage_limit(reset) } else { done() }
    });
    lab.script("TASK", [limited_at_first]);
    lab.script_codex("TASK", [usage_limit(FAR_RESET)]);

    let said = lab.orchd(&["run", "job", "TASK", "--wait"]);

    assert_eq!(attempts(&latest_run(&lab), "build", "host"), ["claude", "codex", "claude"]);
    assert_holds(&said, &["build: on Codex, since Claude Code is at a usage limit"]);
}

#[test]
fn a_resume_by_hand_changes_the_host_and_never_hands_a_session_over() {
    let lab = subscribed(ON_ANY_HOST);
    lab.script_codex("TASK", [codex_write("half.txt", "1"), usage_limit(FAR_RESET)]);
    lab.script("TASK", [done()]);
    let run = work(&lab, &["run", "job", "TASK", "--host", "codex", "--model", "gpt-6.3-astra"], WAITS);

    let run = work(&lab, &["resume", id(&run)], WAITS);
    let run = work(&lab, &["resume", id(&run), "--host", "claude"], 0);

    assert_eq!(attempts(&run, "build", "host"), ["codex", "codex", "claude"]);
    assert_eq!(BTreeSet::from_iter(attempts(&run, "build", "host_session")).len(), 2);
    assert_lacks(&lab.orchd(&["logs", id(&run), "build"]), &["--resume", "gpt-"]);
}

#[test]
fn in_the_queue_a_limit_holds_only_the_steps_of_its_host() {
    let lab = subscribed(ON_CODEX);
    lab.script_codex("LIMITED", [usage_limit(FAR_RESET)]);
    lab.configure("[runs]\nfallback_host = 'claude'\n");
    let [limited, held] = enqueue(&lab, &["LIMITED", "HELD"]).try_into().unwrap();
    pipeline(&lab, ON_ANY_HOST);
    let falls_back = enqueue_on(&lab, "codex", "FALLS BACK");
    pipeline(
        &lab,
        "  - {id: build, agent: generalist}\n  - {id: review, needs: [build], agent: generalist, host: codex}\n",
    );
    let mixed = enqueue(&lab, &["MIXED"]).remove(0);

    let _work = Background::start(&lab, &["work"]);

    eventually("the build", || (history(&get(&lab, &mixed)) == "build: completed; review:").then_some(()));
    await_state(&lab, &mixed, "queued");
    assert_eq!([history(&get(&lab, &limited)), history(&get(&lab, &held))], ["build: blocked", "build:"]);
    assert_eq!(attempts(&get(&lab, &falls_back), "build", "host"), ["claude"]);
}

#[test]
fn a_missing_sign_in_holds_that_hosts_runs_until_the_first_is_queued_again() {
    let lab = lab_with(ON_ANY_HOST);
    lab.script_codex("FIRST", [api_error(401)]);
    let [first, second] = ["FIRST", "SECOND"].map(|task| enqueue_on(&lab, "codex", task));
    let other = enqueue_on(&lab, "claude", "OTHER");

    let _work = Background::start(&lab, &["work"]);

    await_state(&lab, &other, "completed");
    assert_eq!(
        (&summary(&lab, &first)["need"], history(&get(&lab, &second))),
        (&json!("sign_in"), "build:".to_owned())
    );
    lab.script_codex("FIRST", [done()]);
    work(&lab, &["resume", &first, "--queue"], 0);
    await_state(&lab, &first, "completed");
    await_state(&lab, &second, "completed");
}

#[test]
fn a_batch_with_a_cap_in_dollars_leaves_codex_steps_in_the_queue() {
    let lab = lab_with(ON_ANY_HOST);
    let (uncounted, counted) = (enqueue_on(&lab, "codex", "ONE"), enqueue_on(&lab, "claude", "TWO"));

    let said = lab.orchd(&["work", "--until-idle", "--budget-usd", "5"]);

    assert_holds(&said, &["Codex gives no cost in dollars", "Still in the queue: 1"]);
    assert_eq!(
        [history(&get(&lab, &uncounted)), history(&get(&lab, &counted))],
        ["build:", "build: completed"]
    );
}
