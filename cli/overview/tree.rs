//! Agents as a tree, each under the one that spawned it.

use jiff::Timestamp;
use orchd_proto::rpc::{Execution, ExecutionStatus, WorkPeriod};

use super::paint::{DIM, Line, PLAIN, sign, tokens};
use crate::views::words::duration;

/// One line for each execution. One whose parent is not among them is a root.
pub fn agent_tree(executions: &[&Execution]) -> Vec<Line> {
    let mut rows = Vec::new();
    let is_listed = |id: &String| executions.iter().any(|other| other.id == *id);
    for root in executions.iter().filter(|one| !one.parent.as_ref().is_some_and(is_listed)) {
        descend(executions, root, ("", ""), &mut rows);
    }
    let width = rows.iter().map(|(name, _)| name.width()).max().unwrap_or(0).min(44);
    rows.into_iter().map(|(name, execution)| name.cut(width).pad(width).then(facts(execution))).collect()
}

fn descend<'a>(
    all: &[&'a Execution],
    execution: &'a Execution,
    (branch, trunk): (&str, &str),
    rows: &mut Vec<(Line, &'a Execution)>,
) {
    let (sign, style) = sign(execution.status);
    let name = execution.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
    let label = Line::of(DIM, branch).and(style, sign).and(PLAIN, format!(" {}{name}", execution.agent));
    rows.push((label, execution));
    let mut children = all.iter().filter(|child| child.parent.as_ref() == Some(&execution.id)).peekable();
    while let Some(child) = children.next() {
        let (branch, below) = if children.peek().is_some() { ("├ ", "│ ") } else { ("└ ", "  ") };
        descend(all, child, (&format!("{trunk}{branch}"), &format!("{trunk}{below}")), rows);
    }
}

fn facts(execution: &Execution) -> Line {
    let so_far = |period: &WorkPeriod| {
        let end = period.ended_at.unwrap_or_else(Timestamp::now);
        u64::try_from(end.duration_since(period.started_at).as_millis()).unwrap_or(0)
    };
    let milliseconds = execution.duration_ms.unwrap_or_else(|| execution.periods.iter().map(so_far).sum());
    let state = match (execution.status, execution.tokens) {
        (ExecutionStatus::Completed, Some(used)) => Line::of(PLAIN, format!("{} tokens", tokens(used))),
        (status, _) => Line::of(sign(status).1, status.to_string().replace('_', " ")),
    };
    Line::of(PLAIN, format!("  {:>7}  ", duration(milliseconds)))
        .then(state.pad(14))
        .and(DIM, &execution.task)
}
