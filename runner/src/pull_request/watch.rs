//! `pr.inspect` and `pr.wait`: look at a pull request until it is ready, or there is work to do on it.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::bail;
use jiff::Timestamp;
use orchd_proto::rpc::{AttemptStatus, Obstacle, Outcome};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::branch;
use super::checks::{self, Checks};
use super::look::{Look, listed};
use super::merge_state::{self, Standing};
use super::requests::Discussion;
use super::step::PullStep;
use crate::error::StepError;
use crate::git::{Worktree, head};
use crate::github::{Cache, GitHub, Trust};
use crate::process::CommandRunner;

/// GitHub stops a hosted job after as long. A step's `timeout` replaces it.
const LONGEST_WAIT_SECONDS: u64 = 6 * 3600;
/// Of more failed checks than this, the agent gets only the names.
const DESCRIBED_CHECKS: usize = 5;

/// Since when a commit has been waited for. A blocked attempt passes it on in its output.
#[derive(Serialize, Deserialize)]
struct Waiting {
    commit: String,
    waiting_since: Timestamp,
    /// Since when its checks have been seen to pass.
    passed_since: Option<Timestamp>,
}

enum Verdict {
    /// It is merged, or there is work to do.
    Known,
    /// There is no work, and no check is to come.
    Passed,
    WaitsFor(String),
}

/// Tells an agent all that there is to do, and brings the worktree up to date for it.
pub fn inspect(step: &PullStep, outcome: &mut Outcome) -> anyhow::Result<Value> {
    let look = watch(step, outcome)?;
    let mut parts = vec![look.summary().join("\n")];
    if !look.is_ready() {
        let commands = with_fresh_time(step);
        branch::take_in(step, &commands, &look.pull)?;
        for request in &look.discussion.requests {
            parts.push(format!("Request {}. {}", request.id, request.text));
        }
        let github = GitHub::new(&commands, step.target.host);
        for check in look.checks.failed.iter().take(DESCRIBED_CHECKS) {
            parts.push(check.describe(&github, &step.target)?);
        }
        if !look.discussion.comments.is_empty() {
            parts
                .push(format!("The conversation, as background:\n{}", look.discussion.comments.join("\n\n")));
        }
    }
    outcome.report = parts.join("\n\n");
    Ok(look.output())
}

/// Only says how the pull request stands after a push.
pub fn wait(step: &PullStep, outcome: &mut Outcome) -> anyhow::Result<Value> {
    let look = watch(step, outcome)?;
    let found = step.findings();
    let is_as_before = found["commit"] == look.pull.head.sha
        && found["requests"] == json!([])
        && look.discussion.requests.is_empty()
        && !look.needs_base();
    // A resume after this block is a person's wish for another round.
    let earlier = step.context.claim.earlier.as_ref().map(|attempt| &attempt.outcome);
    let was_resumed = earlier.is_some_and(|it| it.status == AttemptStatus::Blocked && it.obstacle.is_none());
    if is_as_before && !look.is_ready() && !was_resumed {
        bail!(StepError::blocked(format!(
            "the agent changed nothing, and these checks still fail: {}. Run them again or mend them, then resume.",
            listed(look.checks.failed.iter().map(|check| &check.name))
        )));
    }
    Ok(json!({"ready": look.is_ready(), "can_merge": look.can_merge(), "summary": look.summary()}))
}

/// The step's time is for waiting, so each look has `runs.timeout_seconds` of its own.
fn with_fresh_time<'a>(step: &PullStep<'a>) -> CommandRunner<'a> {
    let mut commands = step.inside();
    commands.set_timeout(commands.settings.timeout_seconds);
    commands
}

fn watch(step: &PullStep, outcome: &mut Outcome) -> anyhow::Result<Look> {
    let (target, settings) = (&step.target, &step.context.worker.settings);
    let mut earlier = earlier_waiting(step);
    loop {
        let mut commands = with_fresh_time(step);
        let cache = Cache(step.context.worker.files.dir().join("github"));
        let github = GitHub::new(&commands, target.host).with_cache(cache);
        let pull = target.pull(&github)?;
        let trust = Trust::new(&github, &settings.trusted_bots)?;
        let discussion = Discussion::read(&github, &trust, target.repository, target.number)?;
        let checks = Checks::of(&github, target, &pull.head.sha)?;
        let mut look = Look { pull, checks, discussion, hindrances: Vec::new() };

        let now = Timestamp::now();
        let mut waiting = match earlier {
            Some(waiting) if waiting.commit == look.pull.head.sha => waiting,
            Some(_) | None => {
                Waiting { commit: look.pull.head.sha.clone(), waiting_since: now, passed_since: None }
            }
        };
        let waited = Duration::try_from(now.duration_since(waiting.waiting_since)).unwrap_or_default();
        let what = match judge(step, &commands, &github, &look, waited)? {
            Verdict::Known => return Ok(look),
            Verdict::WaitsFor(what) => {
                // A check that is run again starts the wait for the merge state anew.
                if !look.checks.running.is_empty() {
                    waiting.passed_since = None;
                }
                what
            }
            Verdict::Passed => match merge_state::standing(&github, target, &look.pull, &look.discussion)? {
                Standing::LeftToPeople(hindrances) => {
                    look.hindrances = hindrances;
                    return Ok(look);
                }
                // The merge state follows the checks with a delay, so it gets a wait of its own.
                Standing::Unexplained(what) => {
                    let since = *waiting.passed_since.get_or_insert(now);
                    let patience = settings.checks_start_seconds;
                    if now.duration_since(since).as_secs().unsigned_abs() >= patience {
                        let url = &look.pull.html_url;
                        bail!(gave_up(format!("it has waited {patience} s for {what}. See {url}.")));
                    }
                    what.to_owned()
                }
            },
        };
        let longest = step.context.claim.definition.timeout.unwrap_or(LONGEST_WAIT_SECONDS);
        if waited.as_secs() >= longest {
            bail!(gave_up(format!("it has waited {longest} s for {what}.")));
        }

        // The longer checks take, the less a late look matters.
        let poll = Duration::from_secs(settings.poll_seconds.clamp(1, 86_400));
        let pause = (waited / 10).clamp(poll, poll * 10);
        if step.run.queued {
            outcome.output = Some(json!(waiting));
            bail!(StepError::blocked_by(
                Obstacle::Wait { until: now + pause },
                format!("it waits for {what}")
            ));
        }
        step.context.show_activity(&format!("waiting for {what}"));
        commands.set_timeout(pause.as_secs() + 60);
        commands.sleep(pause)?;
        earlier = Some(waiting);
    }
}

fn earlier_waiting(step: &PullStep) -> Option<Waiting> {
    let number = step.context.claim.earlier.as_ref()?.number;
    let own = step.run.steps.iter().find(|own| own.id == step.context.step_id)?;
    let attempt = own.attempts.iter().find(|attempt| attempt.number == number)?;
    serde_json::from_value(attempt.outcome.output.clone()?).ok()
}

fn judge(
    step: &PullStep,
    commands: &CommandRunner,
    github: &GitHub,
    look: &Look,
    waited: Duration,
) -> anyhow::Result<Verdict> {
    let Look { pull, checks, discussion, .. } = look;
    let waits_for = |what: &str| Ok(Verdict::WaitsFor(what.to_owned()));
    if pull.merged_at.is_some() {
        return Ok(Verdict::Known);
    }
    // For a moment after a push, GitHub still shows the commit before it, with that one's checks.
    if pull.head.sha == head(commands)? {
        Worktree::note_seen(commands, &pull.head.sha)?;
    } else {
        let tip = step.target.head_remote(commands, pull)?.tip(commands, &pull.head.branch)?;
        if tip.as_ref() != Some(&pull.head.sha) {
            return waits_for("GitHub to show the latest push");
        }
    }
    if pull.mergeable.is_none() {
        return waits_for("GitHub to tell whether it can be merged");
    }
    // Either leads to a push, which starts the checks anew. With a conflict they may not even start.
    if look.needs_base() || !discussion.requests.is_empty() {
        return Ok(Verdict::Known);
    }
    if !checks.running.is_empty() {
        return waits_for(&format!("checks to end: {}", listed(&checks.running)));
    }
    if !checks.failed.is_empty() {
        return Ok(Verdict::Known);
    }
    if !checks.held.is_empty() {
        let held = checks.held.join(", ");
        bail!(StepError::blocked(format!("these checks need a person's approval or action: {held}")));
    }
    judge_missing_checks(step, github, look, waited)
}

/// Nothing runs and nothing has failed. That is a success only if no more checks are to come.
fn judge_missing_checks(
    step: &PullStep,
    github: &GitHub,
    look: &Look,
    waited: Duration,
) -> anyhow::Result<Verdict> {
    let (target, names) = (&step.target, &look.checks.names);
    let patience = step.context.worker.settings.checks_start_seconds;
    let is_overdue = waited.as_secs() >= patience;
    let required = checks::required(github, target, &look.pull.base.branch)?;
    let before: BTreeSet<String> =
        serde_json::from_value(step.findings()["checks"].clone()).unwrap_or_default();

    let missing = if !required.is_subset(names) {
        format!("required checks to start: {}", listed(required.difference(names)))
    } else if names.is_empty()
        && (!before.is_empty() || checks::are_in_use(github, target, &look.pull.base.sha)?)
    {
        "the first check to start".to_owned()
    } else if !before.is_subset(names) && !is_overdue {
        // The fix may have renamed or removed one, so these are not waited for past the limit.
        format!("checks to start: {}", listed(before.difference(names)))
    } else if !is_overdue && !look.checks.has_workflow_run && checks::has_workflows(github, target)? {
        // Another service may report first. But no workflow need apply to this commit, so the limit ends this too.
        "a workflow to start".to_owned()
    } else {
        return Ok(Verdict::Passed);
    };
    if is_overdue {
        bail!(gave_up(format!("it has waited {patience} s for {missing}.")));
    }
    Ok(Verdict::WaitsFor(missing))
}

fn gave_up(reason: String) -> StepError {
    let message = format!("{reason} Resume to wait again, or mark the step complete to go without.");
    StepError::blocked_by(Obstacle::ByHand { set: Vec::new(), worth_retrying: true }, message)
}
