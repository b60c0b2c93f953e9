//! The compliance report.

use orchd_proto::rpc::{ComplianceReport, CounterGroup, UnmatchedSpawn};

use super::words::{facts, paragraphs, percent, time};
use crate::output::{one_line, table};

pub fn report(report: &ComplianceReport) -> String {
    let all = &report.overall.counters;
    let of_target = |rate: f64| {
        let verdict = if rate >= report.target { "meets" } else { "is below" };
        format!("{}, which {verdict} the target of {}", percent(rate), percent(report.target))
    };
    let head = facts([
        (
            "Spawns",
            Some(format!("{}, and {} ran with agent context", all.total_task_calls, all.compliant_calls)),
        ),
        ("Unaided", Some(percent(all.unaided_rate))),
        ("Final", Some(of_target(all.compliance_rate))),
        ("Repaired", Some(format!("{} ({} as generalist)", all.repaired_calls, all.generalist_repairs))),
        ("Named", Some(format!("{}, briefed by the host", all.named_agent_calls))),
        ("Injected", Some(format!("{} bytes", report.injected_bytes))),
    ]);
    paragraphs([
        head,
        groups("DAY (UTC)", &report.by_day, report.target),
        groups("AGENT", &report.by_agent, report.target),
        groups("PROJECT", &report.by_project, report.target),
        unmatched(&report.unmatched),
    ])
}

fn groups(heading: &str, groups: &[CounterGroup], target: f64) -> String {
    let rows = groups.iter().map(|CounterGroup { name, counters }| {
        [
            name.clone(),
            counters.total_task_calls.to_string(),
            counters.repaired_calls.to_string(),
            percent(counters.unaided_rate),
            percent(counters.compliance_rate),
            if counters.compliance_rate >= target { "met" } else { "missed" }.into(),
        ]
    });
    table([heading, "SPAWNS", "REPAIRED", "UNAIDED", "FINAL", "TARGET"], rows)
}

fn unmatched(spawns: &[UnmatchedSpawn]) -> String {
    if spawns.is_empty() {
        return String::new();
    }
    let rows = spawns.iter().map(|spawn| [time(spawn.time), one_line(&spawn.task, 100)]);
    format!(
        "No specialist matched these spawns. An agent in .claude/agents/ could take such work.\n{}",
        table(["TIME", "TASK"], rows)
    )
}
