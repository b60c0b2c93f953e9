//! A worker is known by its lock, and hears of changes to its run.

use std::fs::{File, TryLockError};
use std::path::PathBuf;

use orchd_proto::home::Home;

use super::*;

const WAITS_FOR_A_FILE: &str = "  - {id: a, run: 'echo $$ > pids; until test -e go; do sleep 0.05; done'}\n";

fn lock_files(sandbox: &Sandbox) -> Vec<PathBuf> {
    let any_lock = Home::at(sandbox.state()).worker_lock(0);
    fs::read_dir(any_lock.parent().unwrap()).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// Starts a run as a worker with this pid would, and returns the run and the worker's lock.
fn start_as(sandbox: &Sandbox, pid: u32) -> (Value, File) {
    let path = sandbox.write(Home::at(sandbox.state()).worker_lock(7), "");
    let lock = File::open(path).unwrap();
    lock.lock().unwrap();
    let start = json!({"cwd": sandbox.project, "pipeline": "job", "driver": {"worker": pid}, "lock": 7});
    let run = sandbox.call("run.start", start);
    sandbox.call("run.claim", json!({"run_id": id(&run), "worker": pid, "lock": 7, "step": "a"}));
    (run, lock)
}

#[test]
fn a_worker_holds_its_lock_for_life_and_removes_it() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, WAITS_FOR_A_FILE);
    let worker = begin(&sandbox, &["run", "job"]);
    await_pids(&sandbox, 1);

    let [lock] = &lock_files(&sandbox)[..] else { panic!("there is not one lock") };
    assert!(matches!(File::open(lock).unwrap().try_lock(), Err(TryLockError::WouldBlock)));
    sandbox.write("go", "");
    result(worker.wait_with_output().unwrap(), 0);
    assert!(lock_files(&sandbox).is_empty());
}

#[test]
fn a_detached_worker_drives_under_a_lock_of_its_own() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, WAITS_FOR_A_FILE);
    let started = work(&sandbox, &["run", "job", "--detach"], 0);
    let step = await_pids(&sandbox, 1);

    let run = latest_run(&sandbox);
    assert_eq!((&run["status"], &run["driver"]["worker"]), (&json!("running"), &started["pid"]));
    assert_eq!(lock_files(&sandbox).len(), 1);

    let pid = started["pid"].as_u64().unwrap() as u32;
    signal(pid, Signal::SIGKILL);
    await_end(&[pid, step[0]]);
    eventually("the run to pause", || Some(latest_run(&sandbox)).filter(|run| run["status"] == "paused"));
}

#[test]
fn a_run_resumes_although_another_process_has_its_dead_workers_pid() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, "  - {id: a, run: 'true'}\n");
    let (run, lock) = start_as(&sandbox, std::process::id());
    // Another test's child may hold a copy of the descriptor for a moment, so closing it would not do.
    lock.unlock().unwrap();

    assert_eq!(history(&work(&sandbox, &["resume", id(&run)], 0)), "a: interrupted completed");
}

#[test]
fn a_worker_whose_pid_means_nothing_here_is_not_taken_for_dead() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, "  - {id: a, run: 'true'}\n");
    // No system hands out a pid this high, so it stands for one from another pid namespace.
    let (run, _lock) = start_as(&sandbox, 2_000_000_000);
    kill_daemon(&sandbox);

    assert_holds(&sandbox.orchd_error(&["resume", id(&run), "--force"]), &["still drives this run"]);
    assert_eq!(history(&latest_run(&sandbox)), "a: running");
}

#[test]
fn a_worker_hears_of_an_approval_and_a_cancel_after_the_daemon_was_killed() {
    let sandbox = Sandbox::new();
    pipeline(
        &sandbox,
        &format!(
            "{WAITS_FOR_A_FILE}  - {{id: ask, approval: Go on?}}\n  - {{id: b, needs: [ask], run: touch approved}}\n"
        ),
    );
    let worker = begin(&sandbox, &["run", "job", "--jobs", "2"]);
    let step = await_pids(&sandbox, 1);
    let run = latest_run(&sandbox);

    kill_daemon(&sandbox);
    sandbox.call("run.approve", json!({"run_id": id(&run)}));
    eventually("the approved step", || {
        Some(latest_run(&sandbox)).filter(|run| history(run).ends_with("b: completed"))
    });
    kill_daemon(&sandbox);
    sandbox.orchd(&["cancel", id(&run)]);

    assert_eq!(result(worker.wait_with_output().unwrap(), FAILED)["status"], "cancelled");
    assert!(sandbox.project.join("approved").exists() && !is_alive(step[0]));
}
