//! The screen of `orchd status`.

use jiff::Timestamp;
use orchd_proto::rpc::{Counters, Loop, Run, RunStatus, Session};

use super::inbox::inbox_block;
use super::paint::{BAD, BOLD, DIM, GOOD, Line, PLAIN, WARN, columns, sign, tokens};
use super::snapshot::{Activity, DAYS, Snapshot};
use super::tree::agent_tree;
use crate::views::steps::{state, tally, worth_listing};
use crate::views::words::{count, duration, percent};

/// More runs than this are counted and not drawn, so that the screen stays one screen.
const RUNS: usize = 3;
/// Likewise for the items of a list.
const ITEMS: usize = 4;

pub fn screen(snapshot: &Snapshot) -> Vec<Line> {
    let daemon = match &snapshot.daemon {
        Some(daemon) => Line::of(BOLD, format!("orchd {}", daemon.version))
            .and(DIM, format!("  pid {}, up {}", daemon.pid, since(daemon.started_at))),
        None => Line::of(BOLD, "orchd").and(DIM, "  the daemon is not running"),
    };
    let mut lines = vec![daemon];
    lines.extend(snapshot.off.as_ref().map(|notice| Line::of(WARN, notice)));
    let Some(activity) = &snapshot.activity else { return lines };
    lines.extend(activity.scope.cwd.as_ref().map(|project| Line::of(DIM, project.display())));
    lines.extend(activity.problems.iter().map(|problem| Line::of(BAD, problem)));

    let mut blocks: Vec<_> =
        activity.sessions.iter().map(|session| session_block(session, activity)).collect();
    if blocks.is_empty() {
        blocks.push(vec![
            Line::of(PLAIN, "No sessions yet. Run `orchd init` in a project, then start Claude Code there."),
            Line::of(PLAIN, "If you have, `orchd doctor` says why no event arrived."),
        ]);
    }
    let inbox = inbox_block(&activity.inbox);
    if !inbox.is_empty() {
        blocks.insert(0, inbox);
    }
    // The inbox counts the runs that only wait in the queue.
    let mut runs: Vec<_> = activity.runs.iter().collect();
    runs.retain(|run| !(run.queued && run.status == RunStatus::Paused && run.need.is_none()));
    runs.sort_by_key(|run| run.status != RunStatus::Running);
    blocks.extend(runs.iter().copied().take(RUNS).map(run_block));
    if runs.len() > RUNS {
        let older = count(runs.len() - RUNS, "more unfinished run");
        blocks.push(vec![Line::of(DIM, format!("{older}: see `orchd runs`"))]);
    }
    blocks.extend(activity.loops.iter().map(loop_block));
    if activity.compliance.total_task_calls > 0 {
        blocks.push(compliance_block(activity));
    }
    lines.extend(blocks.into_iter().flat_map(|block| std::iter::once(Line::default()).chain(block)));
    lines
}

fn since(time: Timestamp) -> String {
    duration(Timestamp::now().duration_since(time).as_millis().try_into().unwrap_or(0))
}

fn indented(line: Line) -> Line {
    Line::of(PLAIN, "  ").then(line).cut(columns())
}

fn session_block(session: &Session, activity: &Activity) -> Vec<Line> {
    let state = if session.ended_at.is_some() { "ended" } else { "active" };
    let mut title = Line::of(BOLD, "Session ")
        .and(PLAIN, &session.session_id)
        .and(DIM, format!("  {state} {} ago", since(session.last_event_at)));
    if activity.scope.cwd.is_none() {
        title = title.and(DIM, format!(" in {}", session.project.display()));
    }
    let own: Vec<_> = activity.executions.iter().filter(|one| one.session_id == session.session_id).collect();
    let query = session.first_query.as_ref().map(|query| Line::of(DIM, format!("> {query}")));
    let none = own.is_empty().then(|| Line::of(DIM, "No agents yet."));
    std::iter::once(title)
        .chain(query.into_iter().chain(agent_tree(&own)).chain(none).map(indented))
        .collect()
}

fn run_block(run: &Run) -> Vec<Line> {
    const BAR: usize = 16;
    let ((done, all), style) = (tally(run, None), sign(run.status).1);
    let filled = BAR * done / all.max(1);
    let estimate = if run.estimated_tokens > 0 {
        format!(" of about {}", tokens(run.estimated_tokens))
    } else {
        String::new()
    };
    let mut lines = vec![
        Line::of(BOLD, "Run ")
            .and(PLAIN, format!("{}  {}  ", run.pipeline, run.run_id))
            .and(style.clone(), run.status)
            .and(DIM, if run.stub { "  stub" } else { "" }),
        indented(
            Line::of(style.clone(), "█".repeat(filled))
                .and(DIM, "░".repeat(BAR - filled))
                .and(PLAIN, format!("  {done}/{all} steps, {} tokens{estimate}", tokens(run.tokens))),
        ),
    ];
    let (steps, _) = worth_listing(run, ITEMS);
    let width = steps.iter().map(|step| step.id.len()).max().unwrap_or(0);
    lines.extend(steps.iter().map(|step| {
        let (sign, style) = sign(step.status);
        let state = state(run, step).replace('_', " ");
        indented(Line::of(style.clone(), sign).and(PLAIN, format!(" {:width$}  ", step.id)).and(style, state))
    }));
    lines.extend(run.reason.as_ref().map(|reason| Line::of(style, format!("  {reason}"))));
    let verb = match run.status {
        RunStatus::Waiting => Some("approve"),
        RunStatus::Paused | RunStatus::Blocked | RunStatus::Failed => Some("resume"),
        _ => None,
    };
    lines.extend(verb.map(|verb| Line::of(PLAIN, format!("  To go on: orchd {verb} {}", run.run_id))));
    lines
}

fn loop_block(state: &Loop) -> Vec<Line> {
    let budget = state.token_budget.map(|budget| format!(" of {}", tokens(budget))).unwrap_or_default();
    let progress =
        format!("round {} of {}, {}{budget} tokens  ", state.round, state.max_rounds, tokens(state.tokens));
    let style = sign(state.status).1;
    let mut lines = vec![
        Line::of(BOLD, "Loop ").and(PLAIN, progress).and(style.clone(), state.status),
        indented(Line::of(DIM, format!("> {}", state.task))),
    ];
    lines.extend(state.reason.as_ref().map(|reason| Line::of(style, format!("  {reason}"))));
    lines
}

fn compliance_block(activity: &Activity) -> Vec<Line> {
    let period = if activity.scope.session_id.is_some() { String::new() } else { format!(" in {DAYS} days") };
    let Counters { total_task_calls, repaired_calls, compliance_rate, unaided_rate, .. } =
        activity.compliance;
    let style = if compliance_rate >= activity.target { GOOD } else { WARN };
    vec![
        Line::of(BOLD, "Compliance ").and(style, percent(compliance_rate)).and(
            PLAIN,
            format!(" of {}{period} had agent context", count(total_task_calls as usize, "spawn")),
        ),
        indented(Line::of(
            DIM,
            format!(
                "{} unaided, {repaired_calls} repaired, target {}",
                percent(unaided_rate),
                percent(activity.target)
            ),
        )),
    ]
}
