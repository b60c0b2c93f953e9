//! A step's way between two hosts that meet usage limits.

use jiff::SignedDuration;
use orchd_proto::host::Host;
use orchd_proto::rpc::{Obstacle, RunStatus};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

fn at(minute: i64) -> Timestamp {
    NOW + SignedDuration::from_mins(minute)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(17), failure_persistence: None, ..Default::default() })]

    /// Each try takes some minutes, and then meets a limit that lasts some more.
    #[test]
    fn a_step_is_never_tried_on_a_host_at_its_limit_and_waits_only_if_both_are(
        tries in prop::collection::vec((1..200_i64, 15..300_i64), 1..12),
    ) {
        let definition = json!({"name": "job", "steps": [{"id": "a", "agent": "generalist"}]});
        let mut bench = Bench::new(serde_json::from_value(definition).unwrap(), BTreeMap::new());
        let [usual, fallback] = Host::ALL;
        bench.run.progress.hosts.fallback = Some(fallback);
        let mut resets = BTreeMap::from([(usual, 0), (fallback, 0)]);
        let mut minute = 0;
        for (takes, lasts) in tries {
            let run = &mut bench.run;
            let host = run.hosts_for(0, &run.known_limits(), at(minute))[0];
            prop_assert!(resets[&host] <= minute);
            prop_assert_eq!(host == usual, resets[&usual] <= minute);
            let number = run.begin(0, Start::Plain, at(minute)).unwrap();
            run.assign(0, number, host, true);

            minute += takes;
            resets.insert(host, minute + lasts);
            let obstacle = Some(Obstacle::Limit { resets_at: Some(at(minute + lasts)) });
            let outcome = Outcome { obstacle, ..Outcome::fault(AttemptStatus::Blocked, "limit") };
            let result = run.judge(0, outcome, &bench.texts).unwrap();
            run.finish(0, number, result, at(minute));
            bench.reload();

            let first_reset = *resets.values().min().unwrap();
            prop_assert_eq!(bench.run.status() == RunStatus::Blocked, first_reset > minute);
            if first_reset > minute {
                prop_assert_eq!(bench.run.usage_limit().unwrap().retry_at, at(first_reset));
                minute = first_reset;
                bench.run.take_over(WORKER, Budget::default()).unwrap();
            }
        }
    }
}
