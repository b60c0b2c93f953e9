//! Decides which queued runs may be taken now, and when to look again.

use jiff::Timestamp;
use orchd_proto::rpc::{QueuedRun, RunState, UsageLimit};

pub struct Turn<'a> {
    /// Oldest first, so that a run that was begun is finished before another is.
    pub ready: Vec<&'a QueuedRun>,
    /// The limit that holds back every step with a model, and that ends last.
    pub limit: Option<&'a UsageLimit>,
    /// When the next limit or wait ends.
    pub wake_at: Option<Timestamp>,
    /// Whether the clock alone will let work go on.
    pub awaits_clock: bool,
}

impl<'a> Turn<'a> {
    /// `began` is when this `orchd work` started.
    pub fn of(queue: &'a [QueuedRun], began: Timestamp, now: Timestamp) -> Self {
        // A limit with no reset, such as spent credit, may have been lifted by whoever started the work.
        let still_holds = |limit: &&UsageLimit| {
            limit.retry_at > now && (limit.resets_at.is_some() || limit.met_at >= began)
        };
        let limits = || queue.iter().filter_map(|run| run.summary.limit.as_ref()).filter(still_holds);
        let limit = limits().max_by_key(|limit| limit.retry_at);
        let is_ready = |run: &&QueuedRun| {
            let is_held = limit.is_some() && (run.uses_model || run.summary.limit.is_some());
            let only_waits = run.summary.state != RunState::Queued
                && run.summary.limit.is_none()
                && run.summary.waits_until.is_some_and(|until| until > now);
            !run.is_driven && !is_held && !only_waits
        };
        let waits = queue.iter().filter_map(|run| run.summary.waits_until).filter(|until| *until > now);
        let next_wait = waits.min();
        Self {
            ready: queue.iter().filter(is_ready).collect(),
            limit,
            wake_at: limits().map(|limit| limit.retry_at).chain(next_wait).min(),
            awaits_clock: next_wait.is_some() || limit.is_some_and(|limit| limit.resets_at.is_some()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const BEGAN: i64 = 100;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn run(id: &str, more: Value) -> QueuedRun {
        let mut run = json!({
            "run_id": id, "pipeline": "job", "stub": false, "task": "", "project": "/", "status": "paused", "state": "queued",
            "next": [], "steps_done": 0, "steps_total": 1, "tokens": 0, "cost_usd": 0.0, "cost_unknown": false,
            "started_at": at(0), "updated_at": at(0), "is_driven": false, "uses_model": true,
        });
        run.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        serde_json::from_value(run).unwrap()
    }

    fn limited(id: &str, met: i64, resets: Option<i64>) -> QueuedRun {
        let retry_at = at(resets.unwrap_or(met + 900));
        run(id, json!({"limit": {"met_at": at(met), "resets_at": resets.map(at), "retry_at": retry_at}}))
    }

    #[track_caller]
    fn check(queue: &[QueuedRun], now: i64, ready: &[&str], wake_at: Option<i64>, awaits_clock: bool) {
        let turn = Turn::of(queue, at(BEGAN), at(now));
        let ids: Vec<_> = turn.ready.iter().map(|run| run.summary.run_id.as_str()).collect();
        assert_eq!((&ids[..], turn.wake_at, turn.awaits_clock), (ready, wake_at.map(at), awaits_clock));
    }

    #[test]
    fn a_limit_holds_every_run_with_a_model_until_the_last_reset() {
        let queue = [
            limited("early", 50, Some(200)),
            limited("late", 150, Some(300)),
            run("agent", json!({})),
            run("shell", json!({"uses_model": false})),
            run("driven", json!({"is_driven": true})),
        ];
        check(&queue, 160, &["shell"], Some(200), true);
        check(&queue, 200, &["shell"], Some(300), true);
        check(&queue, 300, &["early", "late", "agent", "shell"], None, false);
    }

    #[test]
    fn a_wait_holds_only_its_own_run() {
        let queue =
            [run("waits", json!({"state": "asleep", "waits_until": at(200)})), run("agent", json!({}))];
        check(&queue, 199, &["agent"], Some(200), true);
        check(&queue, 200, &["waits", "agent"], None, false);
    }

    #[test]
    fn a_limit_with_no_reset_is_tried_again_by_a_new_start_or_after_a_pause() {
        check(&[limited("before", BEGAN - 1, None)], BEGAN, &["before"], None, false);
        let queue = [limited("since", BEGAN + 1, None), run("agent", json!({}))];
        check(&queue, BEGAN + 2, &[], Some(BEGAN + 901), false);
        check(&queue, BEGAN + 901, &["since", "agent"], None, false);
    }
}
