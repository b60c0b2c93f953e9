//! Measures headless runs against a shell loop, and prints their table in docs/performance.md.
//!
//!     cargo bench --bench runs -- [--quick] [chain|growth|items|status]...

mod chain;
mod items;
#[allow(dead_code)]
#[path = "../shared/rig.rs"]
mod rig;
#[path = "../shared/samples.rs"]
mod samples;
#[allow(dead_code)]
#[path = "../../tests/sandbox.rs"]
mod sandbox;
mod status;

use clap::{Parser, ValueEnum};

#[derive(Parser)]
struct Options {
    /// The groups of measures [default: all]
    groups: Vec<Group>,
    /// A small part of the work, to check that the benchmark runs
    #[arg(long)]
    quick: bool,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Group {
    Chain,
    Growth,
    Items,
    Status,
}

/// How much work the measures do.
struct Sizes {
    chain_steps: usize,
    /// The longer of two chains, of which the other has a tenth of the steps.
    growth_steps: usize,
    /// The longer of two lists, likewise.
    items: usize,
    run_rounds: usize,
    /// The larger of two sessions, of which the other has a hundredth of the subagents.
    subagents: usize,
    status_rounds: usize,
}

const FULL: Sizes = Sizes {
    chain_steps: 100,
    growth_steps: 200,
    items: 1000,
    run_rounds: 15,
    subagents: 5000,
    status_rounds: 100,
};
const QUICK: Sizes =
    Sizes { chain_steps: 5, growth_steps: 10, items: 20, run_rounds: 1, subagents: 100, status_rounds: 1 };

fn main() {
    let options = Options::parse();
    let sizes = if options.quick { QUICK } else { FULL };
    samples::print_heading(options.quick);
    let chosen = if options.groups.is_empty() { Group::value_variants() } else { &options.groups };
    for group in chosen {
        match group {
            Group::Chain => chain::against_a_loop(sizes.chain_steps, sizes.run_rounds),
            Group::Growth => chain::against_a_tenth(sizes.growth_steps, sizes.run_rounds),
            Group::Items => items::against_a_tenth(sizes.items, sizes.run_rounds),
            Group::Status => status::against_a_hundredth(sizes.subagents, sizes.status_rounds),
        }
    }
}
