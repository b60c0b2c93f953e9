//! A whole hook process, against `/bin/true` and against the least that a scripted hook can do.

use std::process::Command;

use crate::rig::Rig;
use crate::samples::{compare, interleave, median, time_process};
use crate::{Effort, footprint};

/// Each is a program, its flag for a script, a script that prints the program's real path, and a hook.
/// The hook counts its session's events in the JSON file that its argument names.
const RIVALS: [[&str; 4]; 2] = [
    [
        "node",
        "-e",
        "console.log(process.execPath)",
        "const fs = require('fs'), file = process.argv[1];
         const id = JSON.parse(fs.readFileSync(0)).session_id, counts = JSON.parse(fs.readFileSync(file));
         counts[id] = (counts[id] ?? 0) + 1;
         fs.writeFileSync(file, JSON.stringify(counts));",
    ],
    [
        "python3",
        "-c",
        "import sys; print(sys.executable)",
        "import json, sys; key = json.load(sys.stdin)['session_id']; counts = json.load(open(sys.argv[1])); \
         counts[key] = counts.get(key, 0) + 1; json.dump(counts, open(sys.argv[1], 'w'))",
    ],
];

pub fn warm(effort: Effort) {
    let rig = Rig::new(200);
    let cases =
        interleave(effort.of(2000), [&|| rig.time_true(), &|| rig.time_guard(), &|| rig.time_spawn()]);
    let [bare, guard, spawn] = cases.map(|samples| median(&samples));
    compare("guard check, median", guard, ("`/bin/true`", bare), Some(2.5));
    compare(
        "spawn with a brief and a handoff, 200 agent files, median",
        spawn,
        ("`/bin/true`", bare),
        Some(3.5),
    );
    for rival in RIVALS {
        against(&rig, rival, effort);
    }
    rig.verify();
    footprint::idle(&rig, effort);
    footprint::resident("idle daemon, 200 agent files", &rig, 20);
    footprint::sizes();
}

fn against(rig: &Rig, [name, flag, locate, script]: [&str; 4], effort: Effort) {
    // A version manager's shim would slow the rival down.
    let Ok(found) = Command::new(name).args([flag, locate]).output() else {
        return println!("| minimal `{name}` hook | not measured: it is not installed | | | |");
    };
    let (program, counts) = (crate::sandbox::stdout_of(found), rig.sandbox.write("counts.json", "{}"));
    let rival = || {
        let mut command = rig.sandbox.command(program.trim());
        time_process(command.args([flag, script]).arg(&counts), &rig.edit_event("guard").to_string()).0
    };
    let [theirs, ours] = interleave(effort.of(200), [&rival, &|| rig.time_guard()]);
    compare(&format!("minimal `{name}` hook, median"), median(&theirs), ("guard check", median(&ours)), None);
}

pub fn cold(effort: Effort) {
    let rig = Rig::new(200);
    let start = || {
        let time = rig.time_guard();
        rig.sandbox.orchd(&["stop"]);
        time
    };
    let [bare, cold] = interleave(effort.of(100), [&|| rig.time_true(), &start]);
    compare("cold start to first answer, median", median(&cold), ("`/bin/true`", median(&bare)), Some(50.0));
    rig.time_guard();
    rig.verify();
}
