//! `orchd run --queue` and `orchd work`, with steps that need no model.

mod night;
mod usage_limits;

use std::process;

use jiff::{SignedDuration, Timestamp};

use super::*;
use crate::check::{assert_lacks, column};

/// Notes its start and end, and in between waits for the file `go-TASK`, or `go`.
const GATED: &str = "
  - {id: first, run: 'echo {{ task }} >> firsts'}
  - id: gated
    needs: [first]
    env: {TASK: '{{ task }}'}
    run: |
      echo \"+$TASK\" >> events; echo $$ >> pids
      until test -e go -o -e \"go-$TASK\"; do sleep 0.05; done
      echo \"-$TASK\" >> events
";

/// Queues a run of `job` for each task, and returns their ids.
pub fn enqueue(sandbox: &Sandbox, tasks: &[&str]) -> Vec<String> {
    let queued = work(sandbox, &[&["run", "job", "--queue"], tasks].concat(), 0);
    column(&queued["runs"], "run_id").into_iter().map(str::to_owned).collect()
}

pub fn summary(sandbox: &Sandbox, run_id: &str) -> Value {
    sandbox.call("run.summary", json!({"run_id": run_id}))
}

#[track_caller]
pub fn await_state(sandbox: &Sandbox, run_id: &str, state: &str) -> Value {
    eventually(&format!("{run_id} to be {state}"), || {
        Some(summary(sandbox, run_id)).filter(|run| run["state"] == state)
    })
}

pub fn inbox(sandbox: &Sandbox) -> Value {
    work(sandbox, &["inbox"], 0)
}

/// A process that is killed with its test, so that a failure leaves no `orchd work` behind.
pub struct Background(Option<Child>);

impl Background {
    pub fn start(sandbox: &Sandbox, args: &[&str]) -> Self {
        Self(Some(begin(sandbox, args)))
    }

    pub fn id(&self) -> u32 {
        self.0.as_ref().unwrap().id()
    }

    #[track_caller]
    pub fn result(mut self, status: i32) -> Value {
        await_end(&[self.id()]);
        result(self.0.take().unwrap().wait_with_output().unwrap(), status)
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            _ = child.kill();
            _ = child.wait();
        }
    }
}

fn sorted_lines(sandbox: &Sandbox, file: &str) -> Vec<String> {
    let mut lines: Vec<_> = sandbox.read(file).lines().map(str::to_owned).collect();
    lines.sort();
    lines
}

fn most_at_once(events: &str) -> i32 {
    let levels = events.lines().scan(0, |level, line| {
        *level += if line.starts_with('+') { 1 } else { -1 };
        Some(*level)
    });
    levels.max().unwrap()
}

fn meet_limit(sandbox: &Sandbox, run_id: &str, step: &str, resets_at: Option<Timestamp>) {
    block(sandbox, run_id, step, json!({"kind": "limit", "resets_at": resets_at}));
}

/// Plays a worker whose step meets an obstacle.
fn block(sandbox: &Sandbox, run_id: &str, step: &str, obstacle: Value) {
    let worker = process::id();
    sandbox.call("run.resume", json!({"run_id": run_id, "driver": {"worker": worker}}));
    let claim = sandbox.call("run.claim", json!({"run_id": run_id, "worker": worker, "step": step}));
    sandbox.call(
        "run.finish",
        json!({
            "run_id": run_id, "worker": worker, "step": step, "attempt": claim["attempt"], "status": "blocked",
            "error": "it cannot go on yet", "obstacle": obstacle,
        }),
    );
    sandbox.call("run.release", json!({"run_id": run_id, "worker": worker}));
}

#[test]
fn work_drives_the_queued_runs_of_every_project_and_no_others() {
    let mut sandbox = Sandbox::new();
    pipeline(&sandbox, "  - {id: a, run: 'echo {{ task }} {{ vars.size }} >> done'}\n");
    let unqueued = sandbox.call("run.start", json!({"cwd": sandbox.project, "pipeline": "job"}));
    let said = sandbox.orchd(&["run", "job", "one task", "another", "--queue", "--var", "size=3"]);
    assert_holds(&said, &["one task", "another", "To start: orchd work"]);
    assert!(!sandbox.project.join("done").exists());
    let first_project = sandbox.project.clone();
    sandbox.project = sandbox.root.join("second");
    pipeline(&sandbox, "  - {id: a, run: 'echo second >> done'}\n");
    enqueue(&sandbox, &[]);
    assert_holds(&sandbox.orchd(&["inbox"]), &["The queue holds 3 runs, and nothing works on it"]);
    // The queue outlasts the daemon.
    kill_daemon(&sandbox);

    let batch = work(&sandbox, &["work", "--until-idle"], 0);

    assert_eq!(column(&batch["runs"], "status"), ["completed"; 3]);
    assert_eq!((&batch["ending"], &batch["queued"]), (&json!("idle"), &json!(0)));
    assert_eq!(sandbox.read(first_project.join("done")), "one task 3\nanother 3\n");
    assert_eq!(sandbox.read("done"), "second\n");
    assert_eq!(summary(&sandbox, id(&unqueued))["steps_done"], 0);
}

#[test]
fn a_request_that_fails_its_checks_queues_nothing() {
    let sandbox = Sandbox::new();
    assert_holds(&sandbox.orchd_error(&["run", "nothing", "a", "b", "--queue"]), &["nothing"]);
    assert_holds(&sandbox.orchd_error(&["run", "issue-to-pr", "7", "seven", "--queue"]), &["`seven`"]);
    assert_holds(&sandbox.orchd_error(&["work", "--budget-usd", "0"]), &["above 0"]);
    assert_eq!(sandbox.call("run.list", json!({}))["runs"], json!([]));
}

#[test]
fn jobs_bound_the_runs_at_work() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, GATED);
    let runs = enqueue(&sandbox, &["a", "b", "c", "d"]);
    let worker = Background::start(&sandbox, &["work", "--jobs", "2", "--until-idle"]);
    await_pids(&sandbox, 2);
    assert_eq!(summary(&sandbox, &runs[2])["state"], "queued");
    sandbox.write("go-a", "");
    await_pids(&sandbox, 3);
    assert_eq!(summary(&sandbox, &runs[3])["state"], "queued");
    sandbox.write("go", "");

    assert_eq!(column(&worker.result(0)["runs"], "status"), ["completed"; 4]);
    assert_eq!(most_at_once(&sandbox.read("events")), 2);
}

#[test]
fn several_workers_never_take_one_run() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, "  - {id: a, run: 'echo {{ task }} >> done; test {{ task }} != c', retries: 0}\n");
    let tasks = ["a", "b", "c", "d", "e", "f", "g", "h"];
    let mut runs = enqueue(&sandbox, &tasks);

    let workers = [(); 3].map(|()| Background::start(&sandbox, &["work", "-j", "2", "--until-idle"]));
    let batches = workers.map(|worker| worker.result(0));

    let mut taken: Vec<_> = batches.iter().flat_map(|batch| column(&batch["runs"], "run_id")).collect();
    taken.sort();
    runs.sort();
    assert_eq!(taken, runs);
    assert_eq!(sorted_lines(&sandbox, "done"), tasks);
}

#[test]
fn a_run_that_waits_holds_no_slot_and_goes_on_after_its_approval() {
    let sandbox = Sandbox::new();
    pipeline(
        &sandbox,
        "  - {id: build, run: 'true'}
  - {id: ask, needs: [build], when: task == 'risky', approval: 'Ship {{ task }}?'}
  - {id: ship, needs: [ask], run: 'echo {{ task }} >> shipped'}\n",
    );
    let runs = enqueue(&sandbox, &["risky", "plain"]);
    let worker = Background::start(&sandbox, &["work"]);
    await_state(&sandbox, &runs[1], "completed");
    assert_holds(&sandbox.orchd(&["inbox"]), &["1 run needs you", "It asks: Ship risky?"]);

    sandbox.call("run.approve", json!({"run_id": runs[0]}));
    await_state(&sandbox, &runs[0], "completed");
    // It also hears of runs that come after a restart of the daemon.
    kill_daemon(&sandbox);
    await_state(&sandbox, &enqueue(&sandbox, &["late"])[0], "completed");

    assert_eq!(sandbox.read("shipped"), "plain\nrisky\nlate\n");
    signal(worker.id(), Signal::SIGTERM);
    assert_eq!(worker.result(130)["ending"], "interrupted");
}

#[test]
fn stopping_or_killing_work_ends_its_steps_and_the_next_goes_on() {
    for how in [Signal::SIGINT, Signal::SIGKILL] {
        let sandbox = Sandbox::new();
        pipeline(&sandbox, GATED);
        let runs = enqueue(&sandbox, &["a", "b"]);
        let worker = Background::start(&sandbox, &["work", "--jobs", "2"]);
        let steps = await_pids(&sandbox, 2);

        signal(worker.id(), how);
        await_end(&steps);
        await_state(&sandbox, &runs[0], "queued");
        assert_eq!(inbox(&sandbox)["runs"], json!([]));

        sandbox.write("go", "");
        work(&sandbox, &["work", "--until-idle"], 0);
        for run in &runs {
            let run = sandbox.call("run.get", json!({"run_id": run}));
            assert_eq!(history(&run), "first: completed; gated: interrupted completed");
        }
    }
}

#[test]
fn a_run_whose_workers_keep_dying_goes_to_the_inbox() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, "  - {id: a, run: 'echo $$ >> pids; exec sleep 600'}\n");
    let run = &enqueue(&sandbox, &[])[0];
    let worker = Background::start(&sandbox, &["work", "--until-idle"]);
    for round in 1..=3 {
        await_pids(&sandbox, round);
        let driver = &sandbox.call("run.get", json!({"run_id": run}))["driver"];
        signal(driver["worker"].as_u64().unwrap() as u32, Signal::SIGKILL);
    }
    worker.result(0);

    let listed = &inbox(&sandbox)["runs"][0];
    assert_eq!((id(listed), &listed["need"]), (run.as_str(), &json!("failure")));
    assert_holds(listed["reason"].as_str().unwrap(), &["3 workers in a row", "worker.log"]);
}

#[test]
fn a_run_that_cannot_be_driven_says_why_and_can_be_queued_again() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, "  - {id: a, run: 'true'}\n");
    let run = &enqueue(&sandbox, &[])[0];
    sandbox.configure("[runs\n");
    work(&sandbox, &["work", "--until-idle"], 0);
    assert_holds(&sandbox.orchd(&["inbox"]), &["fix the settings", &format!("orchd resume {run}")]);

    sandbox.configure("");
    sandbox.orchd(&["resume", run, "--queue"]);
    assert_eq!(summary(&sandbox, run)["state"], "queued");
    assert_eq!(column(&work(&sandbox, &["work", "--until-idle"], 0)["runs"], "status"), ["completed"]);
}

#[test]
fn a_failed_run_is_tried_again_only_when_it_is_queued_again() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, "  - {id: a, run: 'test -e mended', retries: 0}\n");
    let run = &enqueue(&sandbox, &[])[0];
    work(&sandbox, &["work", "--until-idle"], 0);
    sandbox.write("mended", "");
    assert_eq!(work(&sandbox, &["work", "--until-idle"], 0)["runs"], json!([]));

    sandbox.orchd(&["resume", run, "--queue"]);
    work(&sandbox, &["work", "--until-idle"], 0);
    assert_eq!(history(&latest_run(&sandbox)), "a: failed completed");
}

#[test]
fn cancelled_and_forgotten_runs_leave_the_queue() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, GATED);
    let runs = enqueue(&sandbox, &["at work", "waits"]);
    let worker = Background::start(&sandbox, &["work", "--until-idle"]);
    let steps = await_pids(&sandbox, 1);
    sandbox.orchd(&["cancel", &runs[1]]);
    sandbox.orchd(&["cancel", &runs[0]]);
    assert_eq!(column(&worker.result(0)["runs"], "status"), ["cancelled"]);
    await_end(&steps);

    enqueue(&sandbox, &["forgotten"]);
    sandbox.call("data.forget", json!({"cwd": sandbox.project}));
    assert_eq!(work(&sandbox, &["work", "--until-idle"], 0)["runs"], json!([]));
    assert_eq!(sandbox.read("firsts"), "at work\n");
}

#[test]
fn a_sleeping_run_needs_a_person_only_while_nothing_will_wake_it() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, "  - {id: a, run: 'true'}\n");
    let runs = enqueue(&sandbox, &["sleeps", "needs no model"]);
    meet_limit(&sandbox, &runs[0], "a", Some(Timestamp::now() + SignedDuration::from_hours(3)));
    assert_holds(&sandbox.orchd(&["inbox"]), &[&format!("{}  limit", runs[0]), "The limit resets at"]);

    let _worker = Background::start(&sandbox, &["work", "--until-idle"]);
    await_state(&sandbox, &runs[1], "completed");
    assert_eq!(summary(&sandbox, &runs[0])["state"], "asleep");
    let said = sandbox.orchd(&["inbox"]);
    assert_holds(&said, &["Nothing needs you.", "The queue holds 1 run, and `orchd work` is running."]);
    assert_lacks(&said, &[&runs[0]]);
}

#[test]
fn a_limit_with_no_reset_is_tried_again_by_the_next_work() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, "  - {id: a, run: 'true'}\n");
    let run = &enqueue(&sandbox, &[])[0];
    meet_limit(&sandbox, run, "a", None);
    work(&sandbox, &["work", "--until-idle"], 0);
    assert_eq!(history(&latest_run(&sandbox)), "a: blocked completed");
}

#[test]
fn a_run_that_waits_for_the_world_outside_is_taken_up_at_its_time() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, "  - {id: a, run: 'true'}\n");
    let run = &enqueue(&sandbox, &[])[0];
    let until = Timestamp::now() + SignedDuration::from_secs(3);
    block(&sandbox, run, "a", json!({"kind": "wait", "until": until}));
    assert_eq!((&summary(&sandbox, run)["state"], &inbox(&sandbox)["runs"]), (&json!("asleep"), &json!([])));

    work(&sandbox, &["work", "--until-idle"], 0);
    let run = latest_run(&sandbox);
    assert_eq!(history(&run), "a: blocked completed");
    assert!(column(&step(&run, "a")["attempts"], "started_at")[1].parse::<Timestamp>().unwrap() >= until);
}

/// The kernel counts each time that a thread stops running, so a process that never wakes has a fixed sum.
#[cfg(target_os = "linux")]
#[test]
fn an_idle_work_never_wakes() {
    let sandbox = Sandbox::new();
    let worker = Background::start(&sandbox, &["work"]);
    eventually("the worker", || (inbox(&sandbox)["queue_is_worked"] == true).then_some(()));
    let switches = || -> Vec<String> {
        let threads = fs::read_dir(format!("/proc/{}/task", worker.id())).unwrap();
        let statuses =
            threads.map(|thread| fs::read_to_string(thread.unwrap().path().join("status")).unwrap());
        statuses
            .map(|status| status.lines().filter(|line| line.contains("ctxt_switches")).collect())
            .collect()
    };
    eventually("three seconds without a wake-up", || {
        let before = switches();
        std::thread::sleep(std::time::Duration::from_secs(3));
        (switches() == before).then_some(())
    });
}

#[test]
fn an_approved_run_is_said_to_be_queued() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, "  - {id: ask, approval: 'Ship?'}\n  - {id: ship, needs: [ask], run: 'true'}\n");
    let runs = enqueue(&sandbox, &["risky"]);
    assert_eq!(summary(&sandbox, &runs[0])["state"], "waiting");

    assert_holds(
        &super::approvals::at_a_terminal(&sandbox, &["approve", &runs[0]]),
        &["is queued.", "`orchd work`"],
    );
}
