//! A daemon that is killed or frozen while hooks fire.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, mpsc};
use std::thread;

use nix::sys::signal::{Signal, kill};
use serde_json::{Value, json};

use super::{seeded, setting, subagent_events};
use crate::sandbox::{Sandbox, eventually};
use crate::transport::support::outage_notice;

/// Sends `events` from `writers` threads, and calls `disturb` at seeded points among them.
/// Then checks that each event counted once. `ORCHD_SOAK` multiplies the events and the disturbances.
pub fn fire_hooks(
    sandbox: &Sandbox,
    writers: usize,
    events: u64,
    disturbances: u64,
    mut disturb: impl FnMut(),
) {
    let (scale, mut random) = (setting("ORCHD_SOAK", 1), seeded());
    let (events, disturbances) = (events * scale, disturbances * scale);
    let stretch = events / (disturbances + 1);
    let mut points = (0..disturbances).map(|index| index * stretch + random.u64(1..=stretch)).peekable();
    let (queue, numbers) = mpsc::sync_channel::<u64>(0);
    let (numbers, spawns) = (Mutex::new(numbers), AtomicU64::new(0));
    thread::scope(|scope| {
        for _ in 0..writers {
            scope.spawn(|| {
                while let Ok(number) = { numbers.lock().unwrap().recv() } {
                    // Identical Stops are told apart only by their envelopes.
                    let mut event = json!({"hook_event_name": "Stop", "last_assistant_message": (number / 50).to_string()});
                    if number % 20 == 0 {
                        [.., event] = subagent_events(&number.to_string(), "Count.", "Done.");
                        spawns.fetch_add(1, Relaxed);
                    }
                    sandbox.hook(event);
                }
            });
        }
        let queue = queue;
        for number in 0..events {
            queue.send(number).unwrap();
            if points.next_if_eq(&number).is_some() {
                disturb();
            }
        }
    });
    let session = sandbox.session("s1");
    assert_eq!(session["events"], events);
    assert_eq!(session["orchestration_compliance"]["total_task_calls"], spawns.into_inner());
    assert_eq!((sandbox.stored_events(), sandbox.spooled()), (events, 0));
}

#[test]
fn every_event_counts_once_while_the_daemon_is_killed_again_and_again() {
    let sandbox = Sandbox::new();
    let mut killed = None;
    fire_hooks(&sandbox, 32, 10_000, 100, || {
        let pid = eventually("a new daemon", || sandbox.listening_pid().filter(|pid| Some(*pid) != killed));
        kill(pid, Signal::SIGKILL).unwrap();
        killed = Some(pid);
    });
}

#[test]
fn a_frozen_daemon_delays_hooks_only_to_their_deadline() {
    let sandbox = Sandbox::new();
    let pid = sandbox.freeze_daemon();
    // The second is too large for the socket's buffer, so its write has to time out.
    let answers = ["first".into(), "x".repeat(2 << 20)]
        .map(|prompt| sandbox.prompt_through(&mut sandbox.impatient_hook(), &prompt));
    kill(pid, Signal::SIGCONT).unwrap();

    assert!(outage_notice(&answers[0]).contains("did not answer in time"));
    assert_eq!(answers[1], Value::Null);
    assert_eq!((sandbox.stored_events(), sandbox.start_daemon()), (2, pid));
}

#[test]
fn a_command_points_to_doctor_when_the_daemon_is_frozen() {
    let sandbox = Sandbox::new();
    let pid = sandbox.freeze_daemon();
    let mut command = sandbox.command(crate::sandbox::ORCHD);
    let output = command.arg("agents").env_remove("ORCHD_DEADLINE_MS").output().unwrap();
    kill(pid, Signal::SIGCONT).unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("run `orchd doctor`"), "{output:?}");
}
