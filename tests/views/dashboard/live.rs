//! The reader's place through live changes and Back, and a daemon that goes away.

use nix::sys::signal::{Signal, kill};
use serde_json::json;

use super::{Page, Recorder, pipeline, prompt, run, step};
use crate::sandbox::{ORCHD, Sandbox};
use crate::views::browser::ENTER;
use crate::views::{Running, start_agent, stop_agent};

fn many_sessions(sandbox: &Sandbox) {
    let mut recorder = Recorder::new(sandbox);
    for number in 0..70 {
        let event = json!({"hook_event_name": "UserPromptSubmit", "prompt": format!("Errand {number}.")});
        recorder.event(&format!("old{number}"), 0, event);
    }
}

#[test]
fn a_row_keeps_its_focus_and_place_as_others_arrive_and_after_back() {
    let sandbox = Sandbox::new();
    many_sessions(&sandbox);
    let page = Page::open(&sandbox, "sessions");
    page.wait_for(".card-head", "70 sessions");
    page.press(&"j".repeat(40));
    let place = || page.of(":focus", "[it?.textContent, Math.round(it?.getBoundingClientRect().top / 4)]");
    let before = place();
    assert_eq!(before[0], "Errand 30.");
    assert_ne!(page.evaluate("scrollY"), 0);
    let is_kept = || {
        let now = place();
        now[0] == before[0] && now[1].as_i64().unwrap().abs_diff(before[1].as_i64().unwrap()) <= 1
    };

    prompt(&sandbox, "new1", "A newcomer");
    prompt(&sandbox, "old3", "An old one wakes");
    prompt(&sandbox, "new2", "Another newcomer");
    page.wait_for(".card-head", "72 sessions");
    assert!(is_kept(), "{before} became {}", place());
    page.press(ENTER);
    page.wait_for("h1", "Errand 30.");

    prompt(&sandbox, "new3", "While the reader is away");
    page.back();
    page.wait_for(".card-head", "73 sessions");
    assert!(is_kept(), "{before} became {}", place());
}

#[test]
fn an_open_report_stays_open_and_selected_as_the_run_goes_on_and_after_back() {
    let sandbox = Sandbox::new();
    let steps = "
steps:
  - {id: list, for_each: [a, b, c], run: 'until test -e go; do sleep 0.05; done'}
  - {id: write, agent: generalist}
";
    pipeline(&sandbox, "job", steps);
    let stub = sandbox.write("stub.yaml", "write:\n  - report: The total is in cents.\n");
    let id = run(&sandbox, &["job", "--stub", stub.to_str().unwrap(), "--jobs", "4", "--queue", "Count"]);
    let _worker = Running::start(sandbox.command(ORCHD).args(["resume", &id]));
    let page = Page::open(&sandbox, "runs");
    page.wait_for("tbody", "1 of 2");
    page.click("tbody a");
    page.click(&format!("{} > summary", step("list")));
    // Its items push the next step down, and a click in that moment would miss.
    page.wait_until("the items", || page.count(&format!("{} .step", step("list"))) == 3);
    page.click(&format!("{} > summary", step("write")));
    page.wait_for(".report", "in cents");
    page.of(".report pre", "getSelection().selectAllChildren(it)");
    let open_panels = || {
        page.evaluate("[...document.querySelectorAll('.step[open] > summary')].map(it => it.dataset.panel)")
    };
    let before = open_panels();

    sandbox.write("go", "");
    page.wait_for(".heading .badge", "completed");
    assert_eq!(open_panels(), before);
    assert_eq!(page.evaluate("getSelection().toString()"), "The total is in cents.");

    page.run("scrollTo(0, 150)");
    page.press("3");
    page.wait_for("h1", "Sessions");
    page.back();
    page.wait_for(".report", "in cents");
    assert_eq!((open_panels(), page.evaluate("scrollY")), (before, json!(150)));
}

#[test]
fn a_hung_or_stopped_daemon_is_told_far_down_a_page() {
    let sandbox = Sandbox::new();
    many_sessions(&sandbox);
    let page = Page::open(&sandbox, "sessions");
    page.wait_for(".card-head", "70 sessions");
    page.run("scrollTo(0, document.body.scrollHeight)");

    /// Wakes the daemon even if the test fails, so that the sandbox can stop it.
    struct Frozen(nix::unistd::Pid);
    impl Drop for Frozen {
        fn drop(&mut self) {
            _ = kill(self.0, Signal::SIGCONT);
        }
    }
    let frozen = Frozen(sandbox.start_daemon());
    kill(frozen.0, Signal::SIGSTOP).unwrap();
    page.wait_for("#connection", "does not answer");
    assert!(page.is_in_view("#connection p"));
    assert_eq!(page.text("#link"), "no answer");
    drop(frozen);
    page.wait_for("#link", "live");
    assert_eq!(page.text("#connection"), "");

    sandbox.orchd(&["stop"]);
    page.wait_for("#connection", "The daemon is stopped");
    assert!(page.is_in_view("#connection p") && page.is_in_view("tbody tr:last-child"));
}

#[test]
fn it_outlives_the_daemon_and_keeps_what_is_being_typed() {
    let sandbox = Sandbox::new();
    let mut page = Page::open(&sandbox, "");
    page.wait_for(".empty", "orchd init");
    page.press("/");
    page.wait_for(".empty", "No decisions yet");
    page.wait_until("the search box to have the focus", || page.count("input:focus") == 1);
    page.press("ledger");
    page.wait_for(".empty", "No decisions match");

    sandbox.orchd(&["stop"]);
    page.wait_for("#connection", "The daemon is stopped");
    start_agent(&sandbox, "a1", None, "Explore", "Look around.");
    stop_agent(&sandbox, "a1", "Explore", "The ledger is in src/books.rs.");
    page.wait_for("table", "src/books.rs");
    page.wait_for("#link", "live");
    assert_eq!(page.evaluate("document.activeElement.value"), "ledger");

    sandbox.orchd(&["off"]);
    page.wait_for("#notices", "orchd is off");
    page.ui.signal(Signal::SIGTERM);
    page.wait_for("#connection", "has ended");
}
