//! `orchd approve` and `orchd reject` on a headless run, and the worker that carries it on.

use std::fs::File;
use std::io::{BufRead, BufReader};

use super::*;
use crate::sandbox::stdout_of;

pub(super) fn at_a_terminal(sandbox: &Sandbox, args: &[&str]) -> String {
    let terminal = File::options().read(true).write(true).open("/dev/ptmx").unwrap();
    stdout_of(sandbox.command(ORCHD).args(args).stdin(terminal).output().unwrap())
}

#[track_caller]
fn await_rest(sandbox: &Sandbox, status: &str) -> Value {
    eventually(status, || {
        Some(latest_run(sandbox)).filter(|run| run["status"] == status && run["driver"].is_null())
    })
}

#[test]
fn a_rejection_sends_the_work_back_and_an_approval_carries_it_on() {
    let sandbox = Sandbox::new();
    pipeline(
        &sandbox,
        r#"
  - {id: draft, env: {SAID: "{{ feedback }}"}, run: 'printf %s "$SAID" > said'}
  - {id: ask, needs: [draft], approval: "Ship draft {{ round }}?", on_failure: {redo: draft, max: 1}}
  - {id: ship, needs: [ask], run: "until test -e go; do sleep 0.05; done; exit 1"}
"#,
    );
    let run = work(&sandbox, &["run", "job"], WAITS);
    assert_holds(&sandbox.orchd_error(&["reject", "--message", "No."]), &["terminal", "/orch:reject"]);

    let said = at_a_terminal(&sandbox, &["reject", "--message", "Shorter, $(please)."]);
    assert_holds(&said, &["Ship draft 1?", "Rejected ask.", "in the background"]);
    assert_eq!(step(&await_rest(&sandbox, "waiting"), "ask")["question"], "Ship draft 2?");
    assert_holds(&sandbox.read("said"), &["Shorter, $(please)."]);

    assert_holds(&at_a_terminal(&sandbox, &["approve"]), &["Ship draft 2?", "Approved ask."]);
    let mut follower = begin(&sandbox, &["resume", id(&run)]);
    let mut lines = BufReader::new(follower.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert_holds(&lines.next().unwrap(), &["This follows it"]);
    sandbox.write("go", "");
    assert_holds(&lines.collect::<Vec<_>>().join("\n"), &["ship: started", "ship: failed after"]);
    let run = result(follower.wait_with_output().unwrap(), FAILED);
    assert_eq!(history(&run), "draft: completed completed; ask: failed completed; ship: failed");
}

#[test]
fn carrying_on_retries_nothing_and_no_resume_starts_nothing() {
    let sandbox = Sandbox::new();
    pipeline(
        &sandbox,
        "  - {id: broken, run: 'false'}\n  - {id: one, approval: One?}\n  - {id: a, needs: [one], run: 'true'}\n  \
         - {id: two, needs: [a], approval: Two?}\n  - {id: b, needs: [two], run: 'true'}\n",
    );
    work(&sandbox, &["run", "job"], FAILED);
    at_a_terminal(&sandbox, &["approve"]);
    assert_holds(
        &history(&await_rest(&sandbox, "failed")),
        &["broken: failed; one: completed; a: completed"],
    );

    assert_holds(&at_a_terminal(&sandbox, &["approve", "--no-resume"]), &["is paused", "orchd resume"]);
    let run = latest_run(&sandbox);
    assert_eq!((&run["driver"], &step(&run, "b")["status"]), (&Value::Null, &json!("ready")));
}

#[test]
fn a_last_approval_still_reaches_the_exported_state() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, "  - {id: ask, for_each: [a, b], approval: 'Keep {{ item }}?'}\n");
    let run = work(&sandbox, &["run", "job"], WAITS);
    assert_holds(&at_a_terminal(&sandbox, &["approve", id(&run), "ask[1]"]), &["Keep b?", "is waiting"]);
    assert_holds(&at_a_terminal(&sandbox, &["approve"]), &["Keep a?", "is completed"]);
    assert_eq!(state(&run)["status"], "completed");
}

#[test]
fn the_first_resume_after_a_rejection_only_reports_it() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, "  - {id: ask, approval: Ship?}\n");
    let run = work(&sandbox, &["run", "job"], WAITS);
    at_a_terminal(&sandbox, &["reject", "--message", "No."]);
    let lock = File::open(sandbox.state().join("runs").join(id(&run)).join("follow.lock")).unwrap();
    // This waits for the worker in the background to end.
    lock.lock().unwrap();
    drop(lock);

    assert_holds(error(&work(&sandbox, &["resume", id(&run)], FAILED), "ask"), &["Rejected by the user"]);
    work(&sandbox, &["resume", id(&run)], WAITS);
}

#[test]
fn a_cancel_with_no_worker_names_the_cleanup_that_did_not_run() {
    let sandbox = Sandbox::new();
    pipeline(
        &sandbox,
        "  - {id: ask, approval: Ship?}\n  - {id: tidy, needs: [ask], always: true, run: 'true'}\n",
    );
    work(&sandbox, &["run", "job"], WAITS);
    assert_holds(&sandbox.orchd(&["cancel"]), &["cleanup did not run: tidy"]);
}
