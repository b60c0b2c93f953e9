//! What orchd costs while it does nothing. The daemon's figures come from Linux's /proc.

use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use crate::Effort;
use crate::rig::Rig;
use crate::samples::verdict;
use crate::sandbox::{HOOK, ORCHD};

/// Counts the times that any of the daemon's threads leaves a processor.
pub fn idle(rig: &Rig, effort: Effort) {
    let (tasks, seconds) = (format!("/proc/{}/task", rig.pid()), effort.of(30));
    let switches = || -> Option<u64> {
        let tasks = fs::read_dir(&tasks).ok()?.flatten();
        tasks.map(|task| status_sum(&task.path(), "voluntary_ctxt_switches")).sum()
    };
    thread::sleep(Duration::from_secs(1));
    let Some(before) = switches() else {
        return println!("| idle wake-ups | not measured: no /proc | | | |");
    };
    thread::sleep(Duration::from_secs(seconds as u64));
    let woken = switches().unwrap().abs_diff(before);
    println!("| idle daemon, wake-ups in {seconds} s | {woken} | | | {} |", verdict("none", woken == 0));
}

pub fn resident(measure: &str, rig: &Rig, limit_mb: u32) {
    let process = format!("/proc/{}", rig.pid());
    let megabytes = |field| Some(status_sum(Path::new(&process), field)? as f64 * 1024.0 / 1e6);
    let (Some(mb), Some(private_mb)) = (megabytes("VmRSS"), megabytes("RssAnon")) else {
        return println!("| {measure} | not measured: no /proc | | | |");
    };
    let goal = verdict(&format!("under {limit_mb} MB"), mb < limit_mb.into());
    println!("| {measure}, resident | {mb:.1} MB, {private_mb:.1} of them private | | | {goal} |");
}

pub fn sizes() {
    let mb = fs::metadata(ORCHD).unwrap().len() as f64 / 1e6;
    println!("| `orchd`, stripped | {mb:.1} MB | | | {} |", verdict("under 20 MB", mb < 20.0));
    let kb = fs::metadata(HOOK).unwrap().len() / 1000;
    println!("| `orch-hook`, stripped | {kb} KB | | | {} |", verdict("under 600 KB", kb < 600));
}

/// The sum of the fields of a `status` file whose names end in `name`.
fn status_sum(process: &Path, name: &str) -> Option<u64> {
    let status = fs::read_to_string(process.join("status")).ok()?;
    let values =
        status.lines().filter_map(|line| line.split_once(':')).filter(|(field, _)| field.ends_with(name));
    values.map(|(_, value)| value.split_whitespace().next()?.parse::<u64>().ok()).sum()
}
