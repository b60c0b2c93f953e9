//! Questions, the commands that go on, and the buttons that act.

use serde_json::json;

use super::{Page, await_rest, pipeline, prompt, run, step, terminal};
use crate::check::assert_holds;
use crate::lab::{Lab, call, say};
use crate::sandbox::{ORCHD, Sandbox};
use crate::views::browser::{ENTER, TAB};

const DRAFTS: &str = r#"
steps:
  - {id: draft, env: {SAID: "{{ feedback }}"}, run: 'printf %s "$SAID" > said'}
  - id: ask
    needs: [draft]
    approval: "Ship draft {{ round }}?\nIt changes <b>prices</b>."
    on_failure: {redo: draft, max: 3}
  - {id: ship, needs: [ask], run: touch shipped}
"#;

#[test]
fn the_printed_address_shows_the_question_and_has_no_way_to_answer() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, "job", DRAFTS);
    let id = run(&sandbox, &["job"]);
    let page = Page::open(&sandbox, "");
    page.wait_for(".request", "Ship draft 1?");
    page.click(".request a.button");
    page.wait_for(".question", "only reads");
    assert_eq!(page.of(".question .words", "it.innerText"), "Ship draft 1?\nIt changes <b>prices</b>.");
    assert!(page.is_in_view(".question"));
    assert_eq!(page.text(".commands code"), format!("orchd approve {id} ask"));
    assert_eq!(page.count("main :is(button:not(.copy), form, .action)"), 0);
}

#[test]
fn a_phone_rejects_and_approves_by_keyboard() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, "job", DRAFTS);
    let id = run(&sandbox, &["job"]);
    let page = Page::acting(&sandbox, &["ui"], "");
    page.resize(420);
    page.wait_for(".request", "Ship draft 1?");
    page.press(&format!("j{ENTER}"));
    page.wait_for(".answer", "Reject");

    page.tab_to("Reject");
    // The message holds keys that are shortcuts elsewhere.
    page.press(&format!("{ENTER}{TAB}just round to 2 cents?"));
    assert!(page.is_in_view("textarea:focus"));
    page.assert_fits_the_screen();
    page.press(&format!("{TAB}{ENTER}"));
    page.wait_for(".question", "Ship draft 2?");
    page.wait_for("#outcome .good", "ask");
    assert_holds(&sandbox.read("said"), &["just round to 2 cents?"]);

    page.tab_to("Approve");
    assert!(page.is_in_view(":focus"));
    page.press(ENTER);
    page.wait_for(".heading .badge", "completed");
    await_rest(&sandbox, &id, "completed");
    assert!(sandbox.project.join("shipped").exists());
    page.click(&format!("{} > summary", step("draft")));
    page.wait_for(".feedback", "just round to 2 cents?");
    page.assert_fits_the_screen();
    assert_eq!(page.errors(), json!([]));
}

#[test]
fn an_approval_applies_only_to_the_question_on_the_screen() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, "job", DRAFTS);
    let id = run(&sandbox, &["job"]);
    let reject_elsewhere = || {
        let mut reject = sandbox.command(ORCHD);
        assert!(
            reject
                .args(["reject", &id, "--message", "No."])
                .stdin(terminal())
                .output()
                .unwrap()
                .status
                .success()
        );
        await_rest(&sandbox, &id, "waiting");
    };
    let page = Page::acting(&sandbox, &["ui"], &format!("run/{id}"));
    page.wait_for(".answer", "Approve");

    // The focus does not pass to the next question's button.
    page.tab_to("Approve");
    reject_elsewhere();
    page.wait_for(".question", "Ship draft 2?");
    assert_eq!(page.count(".question :focus"), 0);

    // The page's reads are held back, as on a slow link, so it still shows the second question.
    page.run(
        "const send = fetch; const held = new Promise(resolve => window.release = resolve);
         window.fetch = async (path, request) => (path.startsWith('act/') || await held, send(path, request));",
    );
    reject_elsewhere();
    page.click(".answer .primary");
    page.wait_until("the refusal", || page.count("#outcome .bad") == 1);
    page.run("release()");
    page.wait_for(".question", "Ship draft 3?");
    await_rest(&sandbox, &id, "waiting");
    assert!(!sandbox.project.join("shipped").exists());
}

#[test]
fn every_command_that_a_run_shows_goes_on() {
    let lab = Lab::new();
    lab.write("deploy.sh", "touch deployed");
    lab.script("DEPLOY", [call("Bash", json!({"command": "sh deploy.sh --now"})), say("It is live.")]);
    let approvals =
        "steps:\n  - {id: legal, approval: Legal?}\n  - {id: ops, for_each: [eu], approval: Ops?}\n";
    pipeline(&lab, "approvals", approvals);
    let agents = "steps:\n  - {id: a, agent: generalist}\n  - {id: b, needs: [a], agent: generalist}\n";
    pipeline(&lab, "capped", &format!("budget: {{spawns: 1}}\n{agents}"));
    pipeline(&lab, "refused", "steps:\n  - {id: a, agent: generalist}\n");
    pipeline(&lab, "failed", "steps:\n  - {id: a, run: test -e mended}\n");
    let runs = [("approvals", "", 2), ("capped", "Count", 1), ("refused", "DEPLOY", 1), ("failed", "", 1)]
        .map(|(name, task, commands)| (run(&lab, &[name, task]), commands));
    lab.write("mended", "");

    let page = Page::open(&lab, "");
    page.wait_for(".card-head", "4 runs");
    assert_holds(&page.text(".request .badge"), &["approval", "budget", "permission", "failed"]);
    for (id, count) in runs {
        page.go(&format!("run/{id}"));
        page.wait_for(".next", &id);
        assert_eq!(page.count(".commands li"), count, "{}", page.text(".commands"));
        if page.text("h1").starts_with("refused") {
            page.wait_for(".trouble .refusals", "sh deploy.sh --now");
        }
        let commands: Vec<_> =
            (1..=count).map(|n| page.copy(&format!(".commands li:nth-child({n}) .copy"))).collect();
        assert_eq!(json!(commands), lab.call("run.get", json!({"run_id": id}))["next"]);
        for command in commands {
            let output = lab.command("sh").args(["-c", &command]).stdin(terminal()).output().unwrap();
            assert!(output.status.success(), "{command}: {output:?}");
        }
        page.wait_for(".heading .badge", "completed");
        assert_eq!(page.count(".commands"), 0);
    }
    assert!(lab.project.join("deployed").exists());
    page.go("inbox");
    page.wait_for(".empty", "Nothing needs you");
}

#[test]
fn a_run_is_resumed_from_the_inbox_and_cancelled_after_a_warning() {
    let sandbox = Sandbox::new();
    let steps = "steps:\n  - {id: a, run: test -e mended}\n  - {id: b, needs: [a], run: sleep 300}\n";
    pipeline(&sandbox, "job", steps);
    let id = run(&sandbox, &["job"]);
    sandbox.write("mended", "");
    let page = Page::acting(&sandbox, &["ui"], "");
    page.click(".request .commands .primary");
    page.wait_for("#outcome .good", "Resumed");
    page.wait_for("tbody", "1 of 2");
    page.wait_until("the request to go", || !page.text("h2").contains("Needs you"));

    page.click("tbody a");
    page.wait_for(".box.running", "b");
    page.click(".cancel > summary");
    page.wait_for(".cancel[open]", "cannot be resumed");
    assert_eq!(sandbox.call("run.get", json!({"run_id": id}))["status"], "running");
    page.click(".cancel .danger");
    page.wait_for(".heading .badge", "cancelled");
    await_rest(&sandbox, &id, "cancelled");
    assert_eq!(page.count(".cancel"), 0);
}

#[test]
fn a_button_says_what_it_does_beyond_its_name() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, "job", "steps:\n  - {id: ask, approval: Ship?}\n");
    prompt(&sandbox, "s1", "Ship it");
    let start = json!({"cwd": sandbox.project, "pipeline": "job", "driver": {"session": "s1"}});
    let id = sandbox.call("run.start", start)["run_id"].take();
    let page = Page::acting(&sandbox, &["ui"], &format!("run/{}", id.as_str().unwrap()));
    page.click(".answer summary");
    page.wait_for(".answer [open]", "a rejection fails the step");
    page.press(&format!("{TAB}No.{TAB}{ENTER}"));
    page.wait_for(".next", "out of its conversation");
    page.go("inbox");
    page.wait_for(".request", "out of its conversation");

    sandbox.write("stub.yaml", "a: [{report: Done.}]\nb: [{report: Done.}]\n");
    let agents = "steps:\n  - {id: a, agent: generalist}\n  - {id: b, needs: [a], agent: generalist}\n";
    pipeline(&sandbox, "capped", agents);
    let capped = run(&sandbox, &["capped", "--stub", "stub.yaml", "--budget-spawns", "1"]);
    page.wait_for(".request.warn .commands .primary", "Raise the budget and resume");
    page.click(".request.warn .commands .primary");
    await_rest(&sandbox, &capped, "completed");
}
