//! Measures hooks against their baselines, and prints the table of docs/performance.md.
//!
//!     cargo bench --bench hooks -- [--quick] [latency|start|throughput|scale]...

mod footprint;
mod latency;
#[path = "../shared/rig.rs"]
mod rig;
#[path = "../shared/samples.rs"]
mod samples;
#[allow(dead_code)]
#[path = "../../tests/sandbox.rs"]
mod sandbox;
mod scale;
mod throughput;

use clap::{Parser, ValueEnum};

#[derive(Parser)]
struct Options {
    /// The groups of measures [default: all]
    groups: Vec<Group>,
    /// A fiftieth of the work, to check that the benchmark runs
    #[arg(long)]
    quick: bool,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Group {
    Latency,
    Start,
    Throughput,
    Scale,
}

/// How much work each measure does.
#[derive(Clone, Copy)]
struct Effort {
    divisor: usize,
}

impl Effort {
    fn of(self, full: usize) -> usize {
        full.div_ceil(self.divisor)
    }
}

fn main() {
    let options = Options::parse();
    let effort = Effort { divisor: if options.quick { 50 } else { 1 } };
    samples::print_heading(options.quick);
    let chosen = if options.groups.is_empty() { Group::value_variants() } else { &options.groups };
    for group in chosen {
        match group {
            Group::Latency => latency::warm(effort),
            Group::Start => latency::cold(effort),
            Group::Throughput => throughput::measure(effort),
            Group::Scale => scale::measure(effort),
        }
    }
}
