use std::fs;
use std::path::PathBuf;
use std::process::Command;

use nix::sys::signal::Signal;
use serde_json::json;

use super::access::{Page, answer_to};
use super::{Running, assert_holds};
use crate::sandbox::{ORCHD, Sandbox, stdout_of};

/// `orchd demo` with no programs on its `PATH`, and the folder for its scratch files.
fn demo(sandbox: &Sandbox) -> (Command, PathBuf) {
    let scratch = sandbox.root.join("tmp");
    fs::create_dir(&scratch).unwrap();
    let mut command = sandbox.command(ORCHD);
    command.arg("demo").env("PATH", "").env("TMPDIR", &scratch);
    (command, scratch)
}

#[test]
fn it_shows_what_each_agent_received_and_leaves_nothing() {
    let sandbox = Sandbox::new();
    let (mut command, scratch) = demo(&sandbox);
    let printed =
        stdout_of(command.env("ORCHD_DISABLE", "1").env("ORCHD_HOME", sandbox.state()).output().unwrap());
    assert_holds(
        &printed,
        &[
            "a sample conversation",
            "orchd briefs it as checkout-specialist",
            "+ Every call to the payment gateway carries an idempotency key.",
            "checkout-specialist spawns Explore",
            "+ ## Handoffs",
            "DELEGATION REQUIRED",
            "review sends the work back to build, for round 2",
            "sign-off asks: The review has passed.",
            "build-and-ship completed, 3/3 steps",
            "100% of 11 spawns had agent context",
            "full-stack-feature completed, 4/4 steps, 10.4k tokens",
        ],
    );
    assert_eq!(fs::read_dir(scratch).unwrap().count(), 0);
    assert!(!sandbox.state().exists());
}

#[test]
fn full_prints_the_reports_inside_later_briefs() {
    let sandbox = Sandbox::new();
    let printed = stdout_of(demo(&sandbox).0.arg("--full").output().unwrap());
    let (_, last_brief) = printed.split_once("starts the step security-auditor").unwrap();
    assert_holds(last_brief, &["the last four digits", "Saving a card is opt-in."]);
}

#[test]
fn an_interrupt_cleans_up() {
    let sandbox = Sandbox::new();
    let (mut command, scratch) = demo(&sandbox);
    let mut demo = Running::start(command.args(["--speed", "1"]));
    demo.line_with("Customers are charged twice");
    assert_eq!(fs::read_dir(&scratch).unwrap().count(), 1);
    assert_eq!(demo.signal(Signal::SIGINT).code(), Some(130));
    assert_eq!(fs::read_dir(&scratch).unwrap().count(), 0);
}

#[test]
fn its_dashboard_ends_at_an_approval_that_the_viewer_answers() {
    let sandbox = Sandbox::new();
    let (demo, page) = Page::acting(demo(&sandbox).0.args(["--ui", "--speed", "100000"]));
    demo.line_with("build-and-ship waiting");
    let waiting = page.ask("rpc/inbox.list", json!({}))["runs"][0].take();
    let run = page.ask("rpc/run.get", json!({"run_id": waiting["run_id"]}));
    assert_eq!(run["steps"][0]["round"], 2);
    assert_eq!(
        page.ask("act/approve", answer_to(&run))["message"],
        "Approved sign-off. The run is completed."
    );
    assert!(!sandbox.state().exists());
}
