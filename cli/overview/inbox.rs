//! The part of `orchd status` that says what needs a person.

use orchd_proto::rpc::Inbox;

use super::paint::{BOLD, DIM, Line, PLAIN, WARN, columns};
use crate::views::runs::{about, inbox_heading, inbox_notes, need, why};

/// More runs than this are only counted.
pub const LISTED: u32 = 5;

/// Empty when nothing waits.
pub fn inbox_block(inbox: &Inbox) -> Vec<Line> {
    let mut lines = Vec::new();
    if inbox.total > 0 {
        lines.push(Line::of(BOLD, "Inbox ").and(WARN, inbox_heading(inbox.total)));
    }
    for run in &inbox.runs {
        let title = Line::of(PLAIN, format!("  {}  ", run.run_id)).and(WARN, need(run));
        lines.push(title.and(PLAIN, format!("  {}", about(run))).cut(columns()));
        lines.extend(why(run).map(|why| Line::of(DIM, format!("    {why}")).cut(columns())));
        // A command is never cut, since it is there to be copied.
        lines.extend(run.next.first().map(|command| Line::of(PLAIN, format!("    {command}"))));
    }
    let unlisted = inbox.total.saturating_sub(inbox.runs.len() as u64);
    if unlisted > 0 {
        lines.push(Line::of(DIM, format!("  and {unlisted} more: orchd inbox")));
    }
    lines.extend(inbox_notes(inbox).into_iter().map(|note| Line::of(DIM, note)));
    lines
}
