//! `orchd statusline` and `orchd status` on a session with many subagents.

use std::time::Duration;

use serde_json::json;

use crate::rig::Rig;
use crate::samples::{compare, interleave, median, time_process};
use crate::sandbox::ORCHD;

const SESSION: &str = "busy";
const AGENT_FILES: usize = 20;
/// The largest ratio that counts as the same cost.
const LIMIT: f64 = 1.2;

pub fn against_a_hundredth(subagents: usize, rounds: usize) {
    let [large, small] = [subagents, subagents / 100].map(with_subagents);
    for verb in ["statusline", "status"] {
        let [on_large, on_small] =
            interleave(rounds, [&|| time_verb(&large, verb), &|| time_verb(&small, verb)]);
        compare(
            &format!("`{verb}`, {subagents} subagents in one session, median"),
            median(&on_large),
            (&format!("{} subagents", subagents / 100), median(&on_small)),
            Some(LIMIT),
        );
    }
    large.verify();
    small.verify();
}

fn with_subagents(count: usize) -> Rig {
    let rig = Rig::new(AGENT_FILES);
    let connection = &mut rig.connect();
    for number in 0..count {
        let report = format!("Part {number} of the orders service is done.");
        rig.subagent(connection, SESSION, number % AGENT_FILES, &report, |connection, event| {
            rig.send(connection, event)
        });
    }
    rig
}

fn time_verb(rig: &Rig, verb: &str) -> Duration {
    let input = json!({"session_id": SESSION, "cwd": rig.sandbox.project});
    let (time, printed) = time_process(rig.sandbox.command(ORCHD).arg(verb), &input.to_string());
    // A status line gives up after half a second, which must not pass for its time.
    assert!(!printed.contains("no answer"), "{printed}");
    time
}
