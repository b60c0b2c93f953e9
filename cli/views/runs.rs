//! Runs in brief: the listing with its totals, and the inbox.

use orchd_proto::rpc::{Inbox, RunState, RunSummary, RunTotals};

use super::words::{count, paragraphs, time};
use crate::output::{one_line, table};

/// A part that is not known is never shown as nothing.
pub fn dollars(known: f64, has_unknown_part: bool) -> String {
    let amount = if known > 0.0 && known < 0.005 { format!("${known:.4}") } else { format!("${known:.2}") };
    match (has_unknown_part, known > 0.0) {
        (false, _) => amount,
        (true, true) => format!("{amount}+"),
        (true, false) => "unknown".to_owned(),
    }
}

fn pipeline(run: &RunSummary) -> String {
    if run.stub { format!("{} (stub)", run.pipeline) } else { run.pipeline.clone() }
}

/// The pipeline and its task.
pub fn about(run: &RunSummary) -> String {
    if run.task.is_empty() {
        return pipeline(run);
    }
    format!("{}: {}", pipeline(run), one_line(&run.task, 60))
}

/// Why it has stopped, with what it asks or when it can go on.
pub fn why(run: &RunSummary) -> Option<String> {
    let mut text = one_line(run.reason.as_ref()?, 500);
    if let Some(question) = &run.question {
        text += &format!(" It asks: {question}");
    }
    if let Some(reset) = run.limit.as_ref().and_then(|limit| limit.resets_at) {
        text += &format!(" The limit resets at {}.", time(reset));
    }
    Some(text)
}

/// Where its work is, and why it has stopped.
pub fn outcome(run: &RunSummary) -> String {
    let branch = run.branch.as_ref().map(|branch| format!("branch {branch}"));
    let why = if run.state == RunState::Queued { None } else { why(run) };
    [branch, run.pull_request.clone(), why].into_iter().flatten().collect::<Vec<_>>().join("  ")
}

/// A table, in which a run's outcome has a line of its own, since it is too long for a column.
pub fn list(runs: &[RunSummary], names_project: bool) -> String {
    let rows = runs.iter().map(|run| {
        [
            run.run_id.clone(),
            pipeline(run),
            run.state.to_string(),
            format!("{}/{}", run.steps_done, run.steps_total),
            dollars(run.cost_usd, run.cost_unknown),
            time(run.started_at),
            one_line(&run.task, 50),
        ]
    });
    let table = table(["RUN", "PIPELINE", "STATUS", "STEPS", "COST", "STARTED", "TASK"], rows);
    let mut table_lines = table.lines().peekable();
    let mut lines = Vec::new();
    for (index, run) in runs.iter().enumerate() {
        // A narrow terminal wraps a row over several lines.
        let is_next_row =
            |line: &&str| runs.get(index + 1).is_some_and(|next| line.starts_with(&next.run_id));
        while let Some(line) = table_lines.next_if(|line| !is_next_row(line)) {
            lines.push(line.to_owned());
        }
        let project = if names_project { format!("in {}  ", run.project.display()) } else { String::new() };
        let details = project + &outcome(run);
        if !details.is_empty() {
            lines.push(format!("    {}", details.trim_end()));
        }
    }
    lines.join("\n")
}

pub fn totals(totals: &RunTotals) -> String {
    let states: Vec<_> = totals.by_state.iter().map(|(state, runs)| format!("{runs} {state}")).collect();
    format!(
        "{}: {}. In all: {} tokens, cost {}.",
        count(totals.runs as usize, "run"),
        states.join(", "),
        totals.tokens,
        dollars(totals.cost_usd, totals.cost_unknown)
    )
}

pub fn inbox_heading(total: u64) -> String {
    match total {
        0 => "Nothing needs you.".to_owned(),
        1 => "1 run needs you".to_owned(),
        _ => format!("{total} runs need you"),
    }
}

/// What a run needs, in the words of a sentence.
pub fn need(run: &RunSummary) -> String {
    run.need.map(|need| need.to_string().replace('_', "-")).unwrap_or_default()
}

pub fn inbox(inbox: &Inbox) -> String {
    let entries = inbox.runs.iter().map(|run| {
        let cost = dollars(run.cost_usd, run.cost_unknown);
        let mut lines = vec![format!("{}  {}  {cost}  {}", run.run_id, need(run), about(run))];
        let mut place = format!("  In {}", run.project.display());
        place.extend(run.branch.as_ref().map(|branch| format!(", on the branch {branch}")));
        place.extend(run.pull_request.as_ref().map(|address| format!(": {address}")));
        lines.push(place);
        lines.extend(why(run).map(|why| format!("  {why}")));
        lines.extend(run.next.iter().map(|command| format!("    {command}")));
        lines.join("\n")
    });
    paragraphs([inbox_heading(inbox.total)].into_iter().chain(entries).chain([inbox_notes(inbox).join("\n")]))
}

/// What waits beyond the runs that are listed.
pub fn inbox_notes(inbox: &Inbox) -> Vec<String> {
    let mut notes = Vec::new();
    if inbox.elsewhere > 0 {
        notes.push(format!("In other projects, {}: orchd inbox", inbox_heading(inbox.elsewhere)));
    }
    let queued = count(inbox.queued as usize, "run");
    if inbox.queued > 0 && inbox.queue_is_worked {
        notes.push(format!("The queue holds {queued}, and `orchd work` is running."));
    } else if inbox.queued > 0 {
        notes.push(format!("The queue holds {queued}, and nothing works on it. To start: orchd work"));
    }
    notes
}
