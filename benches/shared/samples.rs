//! Taking and comparing timings.

use std::process::Command;
use std::time::{Duration, Instant};

use crate::sandbox::{feed, stdout_of};

const WARM_UP_ROUNDS: usize = 5;

/// Times a whole process as the host runs a hook: from its start, through its pipes, to its exit.
pub fn time_process(command: &mut Command, input: &str) -> (Duration, String) {
    let began = Instant::now();
    let output = feed(command, input.as_bytes());
    (began.elapsed(), stdout_of(output))
}

/// Runs every case once in each round, in a seeded order, so that drift touches them all alike.
pub fn interleave<const N: usize>(rounds: usize, cases: [&dyn Fn() -> Duration; N]) -> [Vec<Duration>; N] {
    let mut samples = [const { Vec::new() }; N];
    let mut order: [usize; N] = std::array::from_fn(|index| index);
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..WARM_UP_ROUNDS + rounds {
        random.shuffle(&mut order);
        for index in order {
            samples[index].push(cases[index]());
        }
    }
    samples.map(|mut samples| samples.split_off(WARM_UP_ROUNDS))
}

pub fn percentile(samples: &[Duration], percent: usize) -> Duration {
    let mut sorted = samples.to_vec();
    sorted.sort();
    sorted[(sorted.len() * percent).div_ceil(100) - 1]
}

pub fn median(samples: &[Duration]) -> Duration {
    percentile(samples, 50)
}

/// Prints one row. `limit` is the largest ratio that meets the goal.
pub fn compare(measure: &str, figure: Duration, (name, baseline): (&str, Duration), limit: Option<f64>) {
    let ratio = figure.div_duration_f64(baseline);
    let goal = limit.map(|limit| verdict(&format!("at most {limit}"), ratio <= limit)).unwrap_or_default();
    let [figure, baseline] = [figure, baseline].map(|time| time.as_secs_f64() * 1000.0);
    println!("| {measure} | {figure:.2} ms | {name}, {baseline:.2} ms | {ratio:.2} | {goal} |");
}

/// A goal's cell in the table.
pub fn verdict(goal: &str, is_met: bool) -> String {
    format!("{goal}: {}", if is_met { "met" } else { "**missed**" })
}

pub fn print_heading(is_quick: bool) {
    if is_quick || cfg!(debug_assertions) {
        println!("This is a quick or unoptimised run. Its figures mean nothing.\n");
    }
    println!("| measure | figure | baseline | ratio | goal |\n| --- | --- | --- | --- | --- |");
}
