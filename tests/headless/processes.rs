//! One attempt of a step runs at a time, a finished one is never lost, and nothing waits on a terminal.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::thread::sleep;
use std::time::Duration;

use super::*;

/// The first attempt is slow to die, and the second tells whether any of it was still there.
const STUBBORN: &str = r#"
  - id: a
    run: |
      if test -e pids; then
        for pid in $(cat pids); do ps -o stat= -p $pid | grep -qv Z && exit 1; done; exit 0
      fi
      trap '' TERM
      (env -i sleep 600 & echo $! >> pids)
      echo $$ >> pids; exec env -i sleep 600
"#;

const WAITS_FOR_A_FILE: &str = "echo ran >> ran; echo $$ > pids; until test -e go; do sleep 0.05; done";

fn watchdog_of(worker: &Child) -> u32 {
    let mut system = System::new();
    system.refresh_processes(ProcessesToUpdate::All, true);
    let is_watchdog = |process: &&sysinfo::Process| {
        process.parent() == Some(sysinfo::Pid::from_u32(worker.id()))
            && process.name() == "orchd"
            && process.thread_kind().is_none()
    };
    system.processes().values().find(is_watchdog).unwrap().pid().as_u32()
}

/// The daemon is started first, so that it is no child of the worker.
fn begin_job(steps: &str, pids: usize) -> (Sandbox, Child, Vec<u32>) {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, steps);
    sandbox.call("daemon.status", json!({}));
    let worker = begin(&sandbox, &["run", "job"]);
    let pids = await_pids(&sandbox, pids);
    (sandbox, worker, pids)
}

fn lock_database(sandbox: &Sandbox) -> rusqlite::Connection {
    let database = rusqlite::Connection::open(sandbox.state().join("orchd.db")).unwrap();
    database.execute_batch("BEGIN IMMEDIATE").unwrap();
    database
}

#[test]
fn time_asleep_counts_against_no_timeout_or_budget() {
    let steps = format!(
        "  - {{id: done, timeout: 15, retries: 1, run: '{WAITS_FOR_A_FILE}'}}
  - {{id: busy, timeout: 15, run: 'until test -e next; do sleep 0.05; done'}}
  - {{id: next, needs: [done], run: touch next}}
budget: {{seconds: 16}}
"
    );
    let (sandbox, worker, pids) = begin_job(&steps, 1);
    signal(worker.id(), Signal::SIGSTOP);
    sandbox.write("go", "");
    await_end(&pids);
    sleep(Duration::from_secs(17));
    signal(worker.id(), Signal::SIGCONT);

    let run = result(worker.wait_with_output().unwrap(), 0);
    assert_eq!(history(&run), "done: completed; busy: completed; next: completed");
    assert_eq!(sandbox.read("ran"), "ran\n");
}

#[test]
fn a_result_outlasts_a_locked_database() {
    let (sandbox, worker, pids) = begin_job(&format!("  - {{id: a, run: '{WAITS_FOR_A_FILE}'}}\n"), 1);
    let lock = lock_database(&sandbox);
    sandbox.write("go", "");
    await_end(&pids);
    sleep(Duration::from_secs(7));
    drop(lock);

    assert_eq!(history(&result(worker.wait_with_output().unwrap(), 0)), "a: completed");
}

#[test]
fn a_result_that_the_worker_could_not_report_waits_for_the_next() {
    let steps = format!(
        "  - {{id: a, run: '{WAITS_FOR_A_FILE}; echo 42'}}\n  - {{id: b, needs: [a], run: 'echo {{{{ steps.a.report }}}} >> ran'}}\n"
    );
    let (sandbox, worker, _) = begin_job(&steps, 1);
    let run = latest_run(&sandbox);
    let waiting = sandbox.state().join("runs").join(id(&run)).join("unreported.json");
    let lock = lock_database(&sandbox);
    sandbox.write("go", "");
    eventually("the worker to give up", || fs::metadata(&waiting).ok());
    drop(lock);
    assert!(!worker.wait_with_output().unwrap().status.success());

    assert_eq!(history(&work(&sandbox, &["resume", id(&run)], 0)), "a: completed; b: completed");
    assert_eq!(sandbox.read("ran"), "ran\n42\n");
    assert!(!waiting.exists());
}

#[test]
fn a_resume_ends_a_killed_workers_attempt_first() {
    for kills_watchdog in [false, true] {
        let (sandbox, mut worker, pids) = begin_job(STUBBORN, 2);
        let (run, group) = (latest_run(&sandbox), pids[1].to_string());
        eventually("the step's group to be noted", || {
            let roll = run_file(&sandbox, id(&run), "children")?;
            roll.lines().any(|line| line.split(' ').next() == Some(&group)).then_some(())
        });
        if kills_watchdog {
            signal(watchdog_of(&worker), Signal::SIGKILL);
        }
        worker.kill().unwrap();
        worker.wait().unwrap();

        let run = work(&sandbox, &["resume", id(&run)], 0);
        assert_eq!(history(&run), "a: interrupted completed");
    }
}

#[test]
fn a_retry_starts_after_what_the_last_attempt_left_is_gone() {
    let sandbox = Sandbox::new();
    pipeline(
        &sandbox,
        "
  - {id: server, run: 'sleep 600 > /dev/null 2>&1 & echo $! > server'}
  - id: a
    needs: [server]
    retries: 1
    run: |
      test -e pids || { sleep 600 > /dev/null 2>&1 & echo $! > pids; exit 1; }
      kill -0 $(cat server) && ! ps -o stat= -p $(cat pids) | grep -qv Z
",
    );
    assert_eq!(history(&work(&sandbox, &["run", "job"], 0)), "server: completed; a: failed completed");
}

/// macOS hides the environment of its own programs, as `env -i` does here.
#[test]
fn a_retry_ends_a_leftover_that_shows_no_environment() {
    let sandbox = Sandbox::new();
    pipeline(
        &sandbox,
        "
  - id: a
    retries: 1
    run: |
      if test -e pids; then ! ps -o stat= -p $(cat pids) | grep -v Z; exit; fi
      env -i sh -c 'echo $$ > pids; exec sleep 600' > /dev/null 2>&1 &
      until test -s pids; do sleep 0.05; done; exit 1
",
    );
    assert_eq!(history(&work(&sandbox, &["run", "job"], 0)), "a: failed completed");
}

#[test]
fn a_shell_that_shows_no_environment_is_ended_after_it_left_its_group_and_its_parent() {
    // The parent lives through several of the watchdog's surveys.
    let steps = r#"
  - id: a
    run: |
      env -i perl -e 'setpgrp; mkdir "left"; exec qw(sleep 600)' > /dev/null 2>&1 &
      echo $! > pids; until test -e left; do sleep 0.05; done; sleep 10
"#;
    let (_sandbox, worker, pids) = begin_job(steps, 1);
    result(worker.wait_with_output().unwrap(), 0);
    assert!(!is_alive(pids[0]));
}

#[test]
fn a_signal_to_the_watchdog_too_leaves_no_process() {
    let steps = "
  - {id: a, run: 'sleep 600 > /dev/null 2>&1 & echo $! >> pids'}
  - {id: b, needs: [a], run: 'echo $$ >> pids; exec sleep 600'}
";
    for sent in [Signal::SIGTERM, Signal::SIGKILL] {
        let (_sandbox, worker, pids) = begin_job(steps, 2);
        signal(watchdog_of(&worker), sent);
        signal(worker.id(), Signal::SIGTERM);

        result(worker.wait_with_output().unwrap(), 130);
        assert!(!pids.into_iter().any(is_alive));
    }
}

#[test]
fn a_cancel_ends_the_steps_of_a_suspended_worker_which_cleans_up_when_it_wakes() {
    let steps = format!(
        "  - {{id: a, run: '{WAITS_FOR_A_FILE}'}}\n  - {{id: tidy, needs: [a], always: true, run: 'true'}}\n"
    );
    let (sandbox, worker, pids) = begin_job(&steps, 1);
    signal(worker.id(), Signal::SIGSTOP);
    sandbox.call("run.cancel", json!({"run_id": id(&latest_run(&sandbox))}));
    await_end(&pids);

    signal(worker.id(), Signal::SIGCONT);
    assert_eq!(
        history(&result(worker.wait_with_output().unwrap(), FAILED)),
        "a: interrupted; tidy: completed"
    );
}

#[test]
fn a_step_or_a_git_hook_that_reads_the_terminal_fails_at_once() {
    let sandbox = Sandbox::new();
    sandbox.write("hook", "#!/bin/sh\nread answer < /dev/tty\n");
    pipeline(
        &sandbox,
        "
  - {id: a, timeout: 60, run: 'read answer < /dev/tty'}
  - {id: b, timeout: 60, run: 'install hook .git/hooks/pre-commit && git commit --allow-empty -m x'}
",
    );
    // `script` gives the worker a terminal.
    let mut script = sandbox.command("script");
    let line = "true < /dev/tty && orchd run job";
    if cfg!(target_os = "macos") {
        script.args(["-q", "/dev/null", "sh", "-c", line]);
    } else {
        script.args(["-qec", line, "/dev/null"]);
    }
    script.stdin(Stdio::piped()).stdout(Stdio::null());
    let mut terminal = script.spawn().unwrap();
    let _keyboard = terminal.stdin.take();
    assert_eq!(terminal.wait().unwrap().code(), Some(FAILED));

    let run = latest_run(&sandbox);
    for step in ["a", "b"] {
        assert_holds(error(&run, step), &["/dev/tty", "A step has no terminal"]);
    }
}

#[test]
fn a_flood_of_nul_bytes_fills_the_log_only_to_its_cap() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, "  - {id: a, run: head -c 40000000 /dev/zero}\n");
    let run = work(&sandbox, &["run", "job"], 0);

    let log = sandbox.read(sandbox.state().join("runs").join(id(&run)).join("a.1.log"));
    assert!(log.len() <= 32 << 20 && log.ends_with("[the log is full]\n"), "{} bytes", log.len());
}

#[test]
fn a_folder_whose_name_is_not_utf8_gets_a_clear_error() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, "  - {id: a, run: 'true'}\n");
    let folder = sandbox.project.join(OsStr::from_bytes(b"caf\xe9"));
    fs::create_dir(&folder).unwrap();
    for args in [&["run", "job"][..], &["runs"]] {
        let output = sandbox.command(ORCHD).current_dir(&folder).args(args).output().unwrap();
        assert_holds(&String::from_utf8_lossy(&output.stderr), &["only in folders whose names are UTF-8"]);
    }
}

#[test]
fn a_cancel_ends_what_a_killed_worker_and_watchdog_left() {
    let (sandbox, mut worker, pids) = begin_job("  - {id: a, run: 'echo $$ > pids; exec sleep 600'}\n", 1);
    signal(watchdog_of(&worker), Signal::SIGKILL);
    worker.kill().unwrap();
    worker.wait().unwrap();

    sandbox.orchd(&["cancel", id(&latest_run(&sandbox))]);
    await_end(&pids);
}

#[test]
#[cfg(target_os = "linux")]
fn a_table_is_readable_on_a_terminal_without_a_size() {
    let sandbox = Sandbox::new();
    let line = "stty cols 0 rows 0 && orchd agents";
    let shown = sandbox.command("script").args(["-qec", line, "/dev/null"]).output().unwrap();
    assert_holds(&String::from_utf8_lossy(&shown.stdout), &["code-quality-reviewer"]);
}
