//! One run, with its steps.

use orchd_proto::rpc::{Driver, Obstacle, Run, RunStatus, RunStep, RunSummary};
use orchd_runner::quoted;

use super::pipeline::caps;
use super::runs::dollars;
use super::steps::{done_by, holding_up, state, worth_listing};
use super::words::{count, duration, facts, or_dash, paragraphs, time};
use crate::output::{one_line, table};

/// Of each list. `--json` has them all.
pub const LISTED_ITEMS: usize = 20;

pub fn detail(run: &Run, summary: &RunSummary) -> String {
    let reason = run.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
    let estimate = (run.estimated_tokens > 0).then(|| format!(" of {} estimated", run.estimated_tokens));
    let driver = run.driver.as_ref().map(|driver| match driver {
        Driver::Session(id) => format!("session {id}"),
        Driver::Worker(pid) => format!("orchd run, pid {pid}"),
    });
    let mut outcomes = run.steps.iter().flat_map(|step| &step.attempts).map(|attempt| &attempt.outcome);
    let has_unpriced_host = outcomes.any(|outcome| outcome.cost_unknown && outcome.host.is_some());
    let head = facts([
        ("Run", Some(run.run_id.clone())),
        ("Pipeline", Some(format!("{}, version {}", run.pipeline, run.version))),
        ("Stub", if run.stub { Some("its answers come from a file".to_owned()) } else { None }),
        ("Task", Some(run.task.clone())),
        ("Status", Some(format!("{}{reason}", run.status))),
        ("Driver", driver),
        ("Folder", Some(run.cwd.display().to_string())),
        ("Branch", summary.branch.clone()),
        ("Pull request", summary.pull_request.clone()),
        ("Started", Some(time(run.started_at))),
        ("Tokens", Some(format!("{}{}", run.tokens, estimate.unwrap_or_default()))),
        ("Cost", (run.cost_usd > 0.0 || has_unpriced_host).then(|| dollars(run.cost_usd, run.cost_unknown))),
        ("Budget", Some(caps(run.budget))),
    ]);
    let (listed, left_out) = worth_listing(run, LISTED_ITEMS);
    let rows = listed.iter().map(|step| {
        [
            step.id.clone(),
            done_by(run, step),
            state(run, step),
            step.attempts.len().to_string(),
            step.tokens.to_string(),
            or_dash(step.estimated_tokens),
            or_dash(time_taken(step).map(duration)),
        ]
    });
    let mut steps = table(["STEP", "DONE BY", "STATUS", "TRIES", "TOKENS", "ESTIMATE", "TIME"], rows);
    if left_out > 0 {
        steps += &format!("\n`--json` has {}.", count(left_out, "more item"));
    }
    let checkpoints = listed.into_iter().filter_map(checkpoint);
    paragraphs([head, steps].into_iter().chain(checkpoints).chain([next_commands(run)]))
}

/// Milliseconds in the attempts that ended.
fn time_taken(step: &RunStep) -> Option<u64> {
    let ended =
        step.attempts.iter().filter_map(|attempt| Some(attempt.ended_at?.duration_since(attempt.started_at)));
    ended.map(|taken| u64::try_from(taken.as_millis()).unwrap_or(0)).reduce(u64::saturating_add)
}

fn checkpoint(step: &RunStep) -> Option<String> {
    let last = step.attempts.last().filter(|attempt| attempt.ended_at.is_some())?;
    let has_nothing_to_tell = last.outcome.report.is_empty() && last.outcome.error.is_none();
    if has_nothing_to_tell
        && step.output.is_none()
        && step.item.is_none()
        && last.outcome.artifacts.is_empty()
    {
        return None;
    }
    Some(facts([
        ("Step", Some(step.id.clone())),
        ("Item", step.item.as_ref().map(|item| one_line(&item.to_string(), 200))),
        ("Report", Some(one_line(&last.outcome.report, 200))),
        ("Output", step.output.as_ref().map(|output| one_line(&output.to_string(), 200))),
        ("Error", last.outcome.error.clone()),
        ("Refused", Some(last.outcome.refusals.join("\n"))),
        ("Artifacts", Some(last.outcome.artifacts.join(", "))),
        ("In full", last.execution_id.as_ref().map(|id| format!("orchd show {id}"))),
    ]))
}

pub fn awaiting_approval(run: &Run) -> impl Iterator<Item = &RunStep> {
    run.steps.iter().filter(|step| !run.status.has_ended() && step.question.is_some())
}

pub fn reject_command(run: &Run, step: &RunStep) -> String {
    format!("orchd reject {} {} --message TEXT", run.run_id, quoted(&step.id))
}

/// Whether it waits only for `orchd work`.
pub fn is_queued(run: &Run) -> bool {
    run.queued && run.status == RunStatus::Paused && run.need.is_none()
}

/// Its status, but `queued` for a run that only waits for its turn.
pub fn status_or_queued(run: &Run) -> String {
    if is_queued(run) { "queued".to_owned() } else { run.status.to_string() }
}

/// What a person can type to move the run on. Empty when it needs nothing.
pub fn next_commands(run: &Run) -> String {
    let id = &run.run_id;
    let mut lines: Vec<_> = awaiting_approval(run)
        .take(LISTED_ITEMS)
        .map(|step| {
            let question = one_line(step.question.as_deref().unwrap_or_default(), 200);
            format!("{question}\n  orchd approve {id} {}\n  {}", quoted(&step.id), reject_command(run, step))
        })
        .collect();
    let is_stuck = matches!(run.status, RunStatus::Paused | RunStatus::Blocked | RunStatus::Failed);
    if is_queued(run) {
        lines.push("It goes on when `orchd work` takes it from the queue.".to_owned());
    } else if is_stuck || (run.status == RunStatus::Running && run.driver.is_none()) {
        lines.push(format!(
            "Go on with `orchd resume {id}`, or in a conversation with `/orch:run --resume {id}`."
        ));
        lines.extend(how_to_answer(run));
    }
    lines.join("\n")
}

/// `None` unless an agent has said that it is blocked.
pub fn how_to_answer(run: &Run) -> Option<String> {
    let has_asked = |step: &&RunStep| {
        step.attempts.last().is_some_and(|attempt| attempt.outcome.obstacle == Some(Obstacle::Question))
    };
    holding_up(run).iter().any(has_asked).then(|| {
        format!("To answer the agent, before you resume:\n  orchd notes set --run {} answer '…'", run.run_id)
    })
}
