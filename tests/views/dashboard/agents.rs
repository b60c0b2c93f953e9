//! The pages of sessions and agents.

use serde_json::{Value, json};

use super::{Page, Recorder, pipeline, prompt};
use crate::check::{assert_holds, assert_lacks};
use crate::lab::{Gate, Lab, api_error, call, result_of, say, spawn, text_of, together, turn};
use crate::sandbox::Sandbox;
use crate::views::browser::ENTER;
use crate::views::{slash_command, start_agent, stop_agent};

const ACCEPT_EDITS: [&str; 2] = ["--permission-mode", "acceptEdits"];
const MARKUP: &str = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'>";

fn lab() -> Lab {
    let lab = Lab::new();
    lab.orchd(&["init"]);
    lab
}

#[test]
fn a_brief_appears_live_shows_markup_as_text_and_is_copied_by_keyboard() {
    let sandbox = Sandbox::new();
    sandbox.agent("cart-keeper", "Looks after the cart", "Count in integer cents.");
    let page = Page::open(&sandbox, "sessions");
    page.wait_for(".empty", "orchd init");
    prompt(&sandbox, "s1", &format!("Fix the cart {MARKUP}"));
    page.wait_for("tbody a", MARKUP);
    page.click("tbody a");
    page.wait_for(".empty", "No agents yet");

    let task = "As cart-keeper, fix the <i>total</i>.";
    start_agent(&sandbox, "a1", None, "general-purpose", task);
    page.click("a.lane.busy");
    page.wait_for(".brief mark", "Count in integer cents.");
    assert_eq!(page.text(".brief pre span"), task);
    let printed = sandbox.orchd(&["show", "a1", "--brief"]);
    page.tab_to("Copy: The prompt");
    assert_eq!(format!("{}\n", page.copied_by(".brief .copy", || page.press(ENTER))), printed);
    let selected = page.of(".brief pre", "(getSelection().selectAllChildren(it), getSelection().toString())");
    assert_eq!(selected.as_str().unwrap().trim_end(), printed.trim_end());

    stop_agent(&sandbox, "a1", "general-purpose", MARKUP);
    page.wait_for(".report", MARKUP);
    assert_eq!(page.count("main :is(script, img, pre i)"), 0);
    assert_eq!(page.evaluate("window.ran"), json!(null));
    assert_eq!(page.errors(), json!([]));
}

#[test]
fn a_handoffs_recipient_has_its_real_state_and_links_to_its_sender() {
    let lab = lab();
    lab.configure("[routes]\nfrontend-ui-developer = [\"test-generator\"]\n");
    let task = |prompt| {
        spawn(json!({"subagent_type": "general-purpose", "prompt": prompt, "run_in_background": false}))
    };
    let seen = Gate::new();
    lab.script(
        "MAIN",
        [
            task("BUILDER. As the frontend-ui-developer agent, go"),
            task("TESTER. As the test-generator agent, go"),
        ],
    );
    lab.script("BUILDER", [say("The form is in Cart.tsx.")]);
    lab.script("TESTER", [seen.wait_then(api_error(400))]);
    let page = Page::open(&lab, "handoffs");
    let host = lab.start_claude("MAIN go", &ACCEPT_EDITS);
    page.wait_for("a.node.busy", "test-generator: running");
    seen.open();
    result_of(host);
    page.wait_for("a.node.bad", "test-generator: failed");
    assert_eq!(page.text("td[data-label=Recipient]"), "failed");

    page.click("a.node.bad");
    page.wait_for(".heading + .callout .error", "scripted failure");
    page.click("tbody a");
    page.wait_for(".report", "The form is in Cart.tsx.");
    assert_eq!(page.text("h1"), "frontend-ui-developer");
    page.go("sessions?state=failed");
    page.wait_for("tbody .fault", "test-generator failed");
}

#[test]
fn one_warning_is_shown_for_eight_writes_and_a_killed_host_has_ended() {
    let lab = lab();
    let write =
        |n| call("Write", json!({"file_path": lab.project.join(format!("src/{n}.rs")), "content": "x"}));
    let (written, killed) = (Gate::new(), Gate::new());
    lab.script("MAIN", [together((0..8).map(write)), written.open_then(killed.wait_then(say("Too late.")))]);
    let page = Page::open(&lab, "sessions");
    let mut host = lab.start_claude("MAIN go", &ACCEPT_EDITS);
    written.wait();
    page.click("tbody a");
    page.wait_for(".card-head", "8 direct writes");
    let results = page.text("td[data-label=Result]");
    assert_eq!((results.matches("warned").count(), results.matches("written").count()), (1, 7));

    assert_eq!(page.text(".heading .badge"), "open");
    host.kill().unwrap();
    host.wait().unwrap();
    killed.open();
    page.wait_for(".heading .badge", "ended");
}

#[test]
fn a_resumed_agent_shows_its_message_a_time_that_goes_on_and_its_error() {
    let lab = lab();
    let resume = turn(|request: &Value| {
        let heard = text_of(&request["messages"]);
        let id = heard.split_once("agentId: ").unwrap().1.split_whitespace().next().unwrap();
        call("SendMessage", json!({"to": id, "message": "Now check the refunds.", "summary": "more"}))
    });
    let first =
        spawn(json!({"subagent_type": "general-purpose", "prompt": "WORKER go", "run_in_background": false}));
    lab.script("MAIN", [first, call("ToolSearch", json!({"query": "select:SendMessage"})), resume]);
    let seen = Gate::new();
    lab.script("WORKER", [say("First report."), seen.wait_then(api_error(400))]);
    let page = Page::open(&lab, "sessions");
    let host = lab.start_claude("MAIN go", &ACCEPT_EDITS);
    page.click("tbody a");
    page.wait_for("a.lane", "running, resumed");
    assert_eq!(page.count("a.lane rect"), 2);
    page.click("a.lane");
    page.wait_for(".block", "Now check the refunds.");
    let time = page.figure("Time at work");
    page.wait_until("the time to go on", || page.figure("Time at work") != time);

    seen.open();
    result_of(host);
    page.wait_for(".heading + .callout .error", "scripted failure");
    assert_holds(&page.text(".report"), &["From before the error", "First report."]);
}

#[test]
fn arabic_runs_right_to_left_and_a_failure_is_first_and_whole_on_a_phone() {
    let sandbox = Sandbox::new();
    let name = "payment-reconciliation-and-settlement-specialist-for-europe";
    sandbox.agent(name, "Settles", "Settle.");
    let arabic = "أصلح سلة التسوق (الدفع) من فضلك.";
    prompt(&sandbox, "s1", arabic);
    let frames: String =
        (0..80).map(|n| format!("\n    at `settle_{n}` (**ledger**/__init__.py:{n})")).collect();
    let error = format!("Traceback:{frames}\n\nKeyError: 'EUR'");
    let mut recorder = Recorder::new(&sandbox);
    let reporter = recorder.work("s1", "generalist", arabic, json!({"report": format!("{arabic}\nDone.")}));
    recorder.work("s1", name, arabic, json!({"error": error}));

    let page = Page::open(&sandbox, "session/s1");
    page.resize(420);
    page.wait_for("a.lane.bad em", "failed");
    assert!(page.is_in_view("a.lane.bad em"));
    for text in ["h1", "a.lane small"] {
        assert_eq!(page.of(text, "getComputedStyle(it).direction"), "rtl", "{text}");
    }
    page.click("a.lane.bad");
    page.wait_for(".error", "KeyError");
    assert_eq!(page.of(".heading + .callout pre", "it.innerText"), error);
    assert_eq!(page.of(".error pre", "it.scrollHeight - it.clientHeight"), 0);
    assert!(page.is_in_view(".heading .badge") && page.is_in_view(".error .block-head"));
    page.assert_fits_the_screen();

    // In a report, each line has its own direction.
    page.go(&format!("agent/{reporter}"));
    page.wait_for(".report", "Done.");
    let starts = "[0, it.textContent.indexOf('Done')].map(at => { const range = new Range(); \
        range.setStart(it.firstChild, at); range.setEnd(it.firstChild, at + 1); \
        return range.getBoundingClientRect().left > innerWidth / 2 ? 'right' : 'left'; })";
    assert_eq!(page.of(".report pre", starts), json!(["right", "left"]));
}

#[test]
fn unknown_is_not_zero_unmatched_spawns_are_grouped_and_a_long_timeline_has_dates() {
    let sandbox = Sandbox::new();
    let mut recorder = Recorder::new(&sandbox);
    for number in 0..45 {
        let task = if number < 30 { "Water the ferns." } else { "Polish the brass." };
        recorder.agent("long", 3 - number / 15, &format!("a{number}"), task, "Done.");
    }
    let page = Page::open(&sandbox, "session/long");
    page.wait_for(".timeline", "Polish the brass.");
    assert_eq!(page.figure("Agents' tokens"), "unknown");
    assert_eq!(page.of("a.lane", "it.lastChild.textContent"), "unknown");
    let days = page.text(".ticks b");
    assert_eq!(days.lines().count(), 3);
    assert_ne!(days.lines().next(), days.lines().last());

    page.go("compliance");
    page.wait_for(".card-head", "45 spawns for 2 tasks");
    assert_holds(&page.text("tbody tr"), &["Water the ferns.30", "Polish the brass.15"]);

    // A conversation's dollars are never known.
    pipeline(&sandbox, "job", "steps:\n  - {id: work, agent: generalist}\n");
    slash_command(&sandbox, "orch:run", "job Tidy up");
    let id = sandbox.call("run.search", json!({}))["runs"][0]["run_id"].take();
    let id = id.as_str().unwrap();
    recorder.agent("s1", 0, "b1", &format!("[orchd-step {id}/work] Tidy up"), "STATUS: DONE\nTidied.");
    page.go(&format!("run/{id}"));
    page.wait_for(".heading .badge", "completed");
    assert_eq!([page.figure("Tokens"), page.figure("Cost")], ["unknown", "unknown"]);
    for view in ["runs", "inbox"] {
        page.go(view);
        page.wait_for("main", "unknown");
        assert_lacks(&page.text("main"), &["$0.00"]);
    }
}
