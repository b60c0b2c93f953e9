//! However a worker or a step is stopped, no process stays behind.

use super::*;

/// Leaves four processes: an orphan, one with an empty environment, one deaf to SIGTERM, and itself.
const SPRAWL: &str = "
  - {id: first, run: echo ran >> first}
  - id: sprawl
    needs: [first]
    run: |
      test -e pids && exit
      (sleep 600 & echo $! >> pids)
      env -i sleep 600 & echo $! >> pids
      (trap '' TERM; exec sleep 600) & echo $! >> pids
      echo $$ >> pids; wait
";

fn sprawling() -> (Sandbox, Child, Vec<u32>) {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, SPRAWL);
    let worker = begin(&sandbox, &["run", "job"]);
    let pids = await_pids(&sandbox, 4);
    (sandbox, worker, pids)
}

#[test]
fn ctrl_c_leaves_a_run_that_resumes() {
    let (sandbox, worker, pids) = sprawling();
    assert_holds(&sandbox.orchd_error(&["resume", id(&latest_run(&sandbox))]), &["still drives this run"]);

    signal(worker.id(), Signal::SIGINT);
    let run = result(worker.wait_with_output().unwrap(), 130);

    assert!(!pids.into_iter().any(is_alive));
    assert_eq!(
        history(&paste(&sandbox, &run["next"][0], 0)),
        "first: completed; sprawl: interrupted completed"
    );
}

#[test]
fn a_killed_worker_takes_its_children_along() {
    let (sandbox, mut worker, pids) = sprawling();
    worker.kill().unwrap();
    worker.wait().unwrap();

    await_end(&pids);
    work(&sandbox, &["resume", id(&latest_run(&sandbox))], 0);
    assert_eq!(sandbox.read("first"), "ran\n");
}

#[test]
fn a_cancel_from_another_terminal_stops_the_children() {
    let (sandbox, worker, pids) = sprawling();
    sandbox.orchd(&["cancel", id(&latest_run(&sandbox))]);

    let run = result(worker.wait_with_output().unwrap(), FAILED);
    assert_eq!((&run["status"], &state(&run)["status"]), (&json!("cancelled"), &json!("cancelled")));
    assert!(!pids.into_iter().any(is_alive));
    assert_holds(&sandbox.orchd_error(&["resume", id(&run)]), &["cancelled"]);
}

#[test]
fn a_cancelled_run_cleans_up_after_its_steps_are_gone_until_it_is_cancelled_again() {
    let sandbox = Sandbox::new();
    pipeline(
        &sandbox,
        "
  - {id: work, run: 'echo $$ > pids; exec sleep 600'}
  - {id: next, needs: [work], run: touch next}
  - {id: tidy, needs: [next], always: true, run: '! ps -o stat= -p $(cat pids) | grep -qv Z'}
  - {id: slow, needs: [tidy], always: true, run: 'echo $$ >> pids; exec sleep 600'}
",
    );
    let worker = begin(&sandbox, &["run", "job"]);
    await_pids(&sandbox, 1);
    let run = latest_run(&sandbox);
    sandbox.orchd(&["cancel", id(&run)]);
    let pids = await_pids(&sandbox, 2);
    sandbox.orchd(&["cancel", id(&run)]);

    let run = result(worker.wait_with_output().unwrap(), FAILED);
    assert_eq!(history(&run), "work: interrupted; next:; tidy: completed; slow: interrupted");
    assert!(!pids.into_iter().any(is_alive));
}

#[test]
fn a_step_that_overruns_fails() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, "  - {id: a, run: sleep 600, timeout: 1}\n");
    assert_holds(error(&work(&sandbox, &["run", "job"], FAILED), "a"), &["timed out after 1 s"]);
}

#[test]
fn a_background_process_serves_later_steps_and_ends_with_the_worker() {
    let sandbox = Sandbox::new();
    pipeline(
        &sandbox,
        "  - {id: a, run: 'sleep 600 & echo $! > pids'}\n  - {id: b, needs: [a], run: 'kill -0 $(cat pids)'}\n",
    );
    work(&sandbox, &["run", "job"], 0);
    assert!(!is_alive(await_pids(&sandbox, 1)[0]));
}
