//! Pipelines of command steps, each of which needs the one before it.

use std::cell::RefCell;
use std::fs;
use std::time::Duration;

use serde_json::json;

use crate::samples::{compare, interleave, median, time_process, verdict};
use crate::sandbox::{ORCHD, Sandbox};

/// The most that ten times the steps may cost, as a multiple.
const GROWTH_LIMIT: f64 = 12.0;

struct Case {
    name: &'static str,
    output_bytes: usize,
    /// The most that a run may take, as a multiple of the loop's time.
    loop_limit: f64,
}

const CASES: [Case; 2] = [
    Case { name: "no output", output_bytes: 0, loop_limit: 3.0 },
    Case { name: "60 KB of output each", output_bytes: 60_000, loop_limit: 4.0 },
];

pub fn against_a_loop(steps: usize, rounds: usize) {
    for case in &CASES {
        let chain = Chain::new(steps, case.output_bytes);
        let [run, shell] = interleave(rounds, [&|| chain.time_run(), &|| chain.time_loop()]);
        let measure = format!("{steps} command steps, {}, median", case.name);
        compare(&measure, median(&run), ("shell loop", median(&shell)), Some(case.loop_limit));
    }
}

pub fn against_a_tenth(steps: usize, rounds: usize) {
    for case in &CASES {
        let [long, short] = [steps, steps / 10].map(|steps| Chain::new(steps, case.output_bytes));
        let [long_times, short_times] = interleave(rounds, [&|| long.time_run(), &|| short.time_run()]);
        let measure = format!("{steps} command steps, {}", case.name);
        let baseline = format!("{} steps", short.steps);
        compare(
            &format!("{measure}, median"),
            median(&long_times),
            (&baseline, median(&short_times)),
            Some(GROWTH_LIMIT),
        );

        let (Some(long_bytes), Some(short_bytes)) = (long.mean_bytes_written(), short.mean_bytes_written())
        else {
            continue;
        };
        let ratio = long_bytes / short_bytes;
        println!(
            "| {measure}, written | {:.2} MB | {baseline}, {:.2} MB | {ratio:.2} | {} |",
            long_bytes / 1e6,
            short_bytes / 1e6,
            verdict(&format!("at most {GROWTH_LIMIT}"), ratio <= GROWTH_LIMIT)
        );
    }
}

/// A project with one pipeline and a private daemon.
struct Chain {
    sandbox: Sandbox,
    steps: usize,
    command: &'static str,
    daemon_pid: String,
    /// The bytes that each run has written.
    written: RefCell<Vec<u64>>,
}

impl Chain {
    fn new(steps: usize, output_bytes: usize) -> Self {
        let sandbox = Sandbox::new();
        // The shell's pid makes each step's output distinct, so that no two are stored as one.
        let command = if output_bytes == 0 { "true" } else { "echo $$; cat output.txt" };
        sandbox.write("output.txt", test_log(output_bytes));
        let mut pipeline = "name: chain\nsteps:\n".to_owned();
        for step in 0..steps {
            let needs = if step == 0 { String::new() } else { format!("step-{}", step - 1) };
            pipeline += &format!("  - {{id: step-{step}, needs: [{needs}], run: '{command}'}}\n");
        }
        sandbox.write(".claude/orchd/pipelines/chain.yaml", pipeline);
        let daemon_pid = sandbox.call("daemon.status", json!({}))["pid"].to_string();
        Self { sandbox, steps, command, daemon_pid, written: RefCell::default() }
    }

    fn time_run(&self) -> Duration {
        let before = self.bytes_written_so_far();
        let (time, printed) = time_process(self.sandbox.command(ORCHD).args(["run", "chain"]), "");
        if let (Some(before), Some(after)) = (before, self.bytes_written_so_far()) {
            self.written.borrow_mut().push(after - before);
        }
        assert_eq!(printed.matches(": completed after").count(), self.steps, "{printed}");
        time
    }

    /// The loop starts a shell for each command, as a step does, and its output is read through a pipe.
    fn time_loop(&self) -> Duration {
        let script = format!(
            "i=0; while [ $i -lt {} ]; do sh -c '{}' || exit; i=$((i + 1)); done",
            self.steps, self.command
        );
        time_process(self.sandbox.command("sh").args(["-c", &script]), "").0
    }

    /// The mean, since the database moves its log to the main file only during some runs.
    fn mean_bytes_written(&self) -> Option<f64> {
        let written = self.written.borrow();
        if written.is_empty() {
            return None;
        }
        Some(written.iter().sum::<u64>() as f64 / written.len() as f64)
    }

    /// Linux adds the count of a process that has ended to its parent's, so this one's holds the worker's.
    fn bytes_written_so_far(&self) -> Option<u64> {
        Some(bytes_written_by("self")? + bytes_written_by(&self.daemon_pid)?)
    }
}

/// None on a system without `/proc`.
fn bytes_written_by(pid: &str) -> Option<u64> {
    let counts = fs::read_to_string(format!("/proc/{pid}/io")).ok()?;
    counts.lines().find_map(|line| line.strip_prefix("wchar: "))?.parse().ok()
}

/// Lines such as a test runner prints.
fn test_log(bytes: usize) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let mut text = String::new();
    while text.len() < bytes {
        text += &format!("test orders::case_{:08x} ... ok, in {} ms\n", random.u32(..), random.u32(..500));
    }
    text
}
