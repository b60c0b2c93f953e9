//! Whether a prompt has agent context, and the rates that follow.

use std::collections::HashMap;

use orchd_proto::rpc::{Counters, UnmatchedGroup, UnmatchedSpawn};

use super::brief::{AGENT_CONTEXT, TASK};
use super::catalog::Catalog;

const MARKERS: [&str; 3] =
    [AGENT_CONTEXT, "You are operating with the following agent specialization", "_agent.md"];

/// The markers of agent context in a prompt.
pub fn markers(prompt: &str, catalog: &Catalog) -> Vec<String> {
    let fixed = MARKERS.into_iter().filter(|marker| prompt.contains(marker));
    fixed.chain(catalog.titled_in(prompt).map(|(_, title)| title)).map(str::to_owned).collect()
}

pub fn has_builder_structure(prompt: &str) -> bool {
    prompt.contains(AGENT_CONTEXT) && prompt.contains(TASK)
}

/// From 0 to 100, to one decimal place.
pub fn percentage(part: u64, whole: u64) -> f64 {
    if whole == 0 { 100.0 } else { (part as f64 * 1000.0 / whole as f64).round() / 10.0 }
}

/// Fills in the figures that follow from the counts.
pub fn with_rates(counts: Counters) -> Counters {
    Counters {
        non_compliant_calls: counts.total_task_calls - counts.compliant_calls,
        compliance_rate: percentage(counts.compliant_calls, counts.total_task_calls),
        unaided_rate: percentage(counts.compliant_calls - counts.repaired_calls, counts.total_task_calls),
        ..counts
    }
}

/// Groups spawns that are newest first. Tasks that differ only in numbers or letter case are one.
pub fn group_by_task(spawns: &[UnmatchedSpawn]) -> Vec<UnmatchedGroup> {
    let mut groups: HashMap<String, UnmatchedGroup> = HashMap::new();
    for UnmatchedSpawn { time, task } in spawns {
        let key = task.to_lowercase().replace(|character: char| character.is_ascii_digit(), "");
        let latest = || UnmatchedGroup { task: task.clone(), count: 0, last_time: *time };
        groups.entry(key).or_insert_with(latest).count += 1;
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by(|a, b| (b.count, b.last_time, &a.task).cmp(&(a.count, a.last_time, &b.task)));
    groups
}
