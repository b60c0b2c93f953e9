//! Decides which queued runs may be taken now, and when to look again.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use orchd_proto::host::Host;
use orchd_proto::rpc::{QueuedRun, RunState, UsageLimit};

use crate::reporter::{Allowance, first_allowed};

pub struct Turn<'a> {
    /// Oldest first, so that a run that was begun is finished before another is.
    pub ready: Vec<&'a QueuedRun>,
    /// For each host that is at a usage limit, the one that ends last.
    pub limits: BTreeMap<Host, &'a UsageLimit>,
    /// When the next limit or wait ends.
    pub wake_at: Option<Timestamp>,
    /// Whether the clock alone will let work go on.
    pub awaits_clock: bool,
}

impl<'a> Turn<'a> {
    /// `began` is when this `orchd work` started, and `closed` are the hosts that it cannot use.
    pub fn of(queue: &'a [QueuedRun], closed: &BTreeSet<Host>, began: Timestamp, now: Timestamp) -> Self {
        // A limit with no reset, such as spent credit, may have been lifted by whoever started the work.
        let still_holds = |limit: &&UsageLimit| {
            limit.retry_at > now && (limit.resets_at.is_some() || limit.met_at >= began)
        };
        let all_limits =
            || queue.iter().flat_map(|run| run.summary.limit.iter().chain(&run.limits)).filter(still_holds);
        let mut limits = BTreeMap::new();
        for host in Host::ALL {
            // A limit that names no host may be any's.
            let of_host =
                all_limits().filter(|it| it.host.as_ref().is_none_or(|name| *name == host.to_string()));
            limits.extend(of_host.max_by_key(|limit| limit.retry_at).map(|limit| (host, limit)));
        }
        let allowance = |host| match (closed.contains(&host), limits.contains_key(&host)) {
            (true, _) => Allowance::Nothing,
            (false, true) => Allowance::AtLimit,
            (false, false) => Allowance::Unlimited,
        };
        let is_held = |run: &QueuedRun| {
            if run.hosts.is_empty() {
                return run.summary.limit.as_ref().is_some_and(|limit| still_holds(&limit));
            }
            run.hosts.iter().all(|hosts| first_allowed(hosts, allowance).is_none())
        };
        let is_ready = |run: &&QueuedRun| {
            let only_waits = run.summary.state != RunState::Queued
                && run.summary.limit.is_none()
                && run.summary.waits_until.is_some_and(|until| until > now);
            !run.is_driven && !is_held(run) && !only_waits
        };
        let waits = queue.iter().filter_map(|run| run.summary.waits_until).filter(|until| *until > now);
        let next_wait = waits.min();
        let ready = queue.iter().filter(is_ready).collect();
        // A limit that every run has got around is not worth waiting for.
        let awaits_reset = |run: &QueuedRun| {
            let of_hosts = run.hosts.iter().flatten().filter_map(|host| limits.get(host).copied());
            let own = run.summary.limit.iter().filter(still_holds);
            is_held(run) && of_hosts.chain(own).any(|limit| limit.resets_at.is_some())
        };
        let awaits_clock = next_wait.is_some() || queue.iter().any(awaits_reset);
        let wake_at = all_limits().map(|limit| limit.retry_at).chain(next_wait).min();
        Self { ready, limits, wake_at, awaits_clock }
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
            "started_at": at(0), "updated_at": at(0), "is_driven": false, "uses_model": true, "hosts": [["claude"]],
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
        let turn = Turn::of(queue, &BTreeSet::new(), at(BEGAN), at(now));
        let ids: Vec<_> = turn.ready.iter().map(|run| run.summary.run_id.as_str()).collect();
        assert_eq!((&ids[..], turn.wake_at, turn.awaits_clock), (ready, wake_at.map(at), awaits_clock));
    }

    #[test]
    fn a_limit_holds_every_run_with_a_model_until_the_last_reset() {
        let queue = [
            limited("early", 50, Some(200)),
            limited("late", 150, Some(300)),
            run("agent", json!({})),
            run("shell", json!({"uses_model": false, "hosts": []})),
            run("driven", json!({"is_driven": true})),
        ];
        check(&queue, 160, &["shell"], Some(200), true);
        check(&queue, 200, &["shell"], Some(300), true);
        check(&queue, 300, &["early", "late", "agent", "shell"], None, false);
    }

    #[test]
    fn a_limit_holds_only_the_runs_that_have_no_other_host() {
        let limit = json!({"host": "claude", "met_at": at(150), "resets_at": at(300), "retry_at": at(300)});
        let queue = [
            run("limited", json!({"limit": limit})),
            run("same", json!({})),
            run("other", json!({"hosts": [["codex"]]})),
            run("falls back", json!({"hosts": [["claude", "codex"]]})),
            run("side by side", json!({"hosts": [["claude"], ["codex"]]})),
        ];
        check(&queue, 160, &["other", "falls back", "side by side"], Some(300), true);
    }

    #[test]
    fn a_closed_host_holds_its_runs_and_leads_to_no_fallback() {
        let queue = [
            run("falls back", json!({"hosts": [["claude", "codex"]]})),
            run("other", json!({"hosts": [["codex"]]})),
        ];
        let turn = Turn::of(&queue, &BTreeSet::from([Host::Claude]), at(BEGAN), at(BEGAN));
        let ids: Vec<_> = turn.ready.iter().map(|run| run.summary.run_id.as_str()).collect();
        assert_eq!((ids, turn.awaits_clock), (vec!["other"], false));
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
