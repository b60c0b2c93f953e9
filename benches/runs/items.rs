//! One command step with `for_each`, over a long list and a short one.

use std::time::Duration;

use crate::samples::{compare, interleave, median, time_process};
use crate::sandbox::{ORCHD, Sandbox};

/// The most that ten times the items may cost, as a multiple.
const GROWTH_LIMIT: f64 = 12.0;

pub fn against_a_tenth(items: usize, rounds: usize) {
    let [long, short] = [items, items / 10].map(List::new);
    let [long_times, short_times] = interleave(rounds, [&|| long.time_run(), &|| short.time_run()]);
    compare(
        &format!("{items} items of a command step, median"),
        median(&long_times),
        (&format!("{} items", short.items), median(&short_times)),
        Some(GROWTH_LIMIT),
    );
}

/// A project with one pipeline and a private daemon.
struct List {
    sandbox: Sandbox,
    items: usize,
}

impl List {
    fn new(items: usize) -> Self {
        let sandbox = Sandbox::new();
        let step = format!("{{id: each, for_each: range({items}) | list, run: 'echo {{{{ item }}}}'}}");
        sandbox.write(".claude/orchd/pipelines/list.yaml", format!("name: list\nsteps:\n  - {step}\n"));
        // This also starts the daemon, which no run should pay for.
        sandbox.orchd(&["pipelines", "check"]);
        Self { sandbox, items }
    }

    fn time_run(&self) -> Duration {
        let (time, printed) = time_process(self.sandbox.command(ORCHD).args(["run", "list"]), "");
        assert_eq!(printed.matches(": completed after").count(), self.items, "{printed}");
        time
    }
}
