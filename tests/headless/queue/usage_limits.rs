//! Usage limits and the cap of a batch, through the real host.

use std::sync::{Arc, Mutex};

use super::*;
use crate::headless::shop::write;
use crate::lab::{Lab, Turn, api_error, say, turn, usage_limit};

const ONE_AGENT: &str = "  - {id: build, agent: generalist}\n";

fn done() -> Turn {
    say("STATUS: DONE\nIt is written.")
}

/// A subscription whose limit begins at the first request that reaches `Self::meets_it`.
#[derive(Clone)]
pub struct Subscription {
    seconds: i64,
    resets_at: Arc<Mutex<Option<i64>>>,
}

impl Subscription {
    pub fn limited_for(seconds: i64) -> Self {
        Self { seconds, resets_at: Arc::default() }
    }

    pub fn resets_at(&self) -> Timestamp {
        Timestamp::from_second(self.resets_at.lock().unwrap().unwrap()).unwrap()
    }

    pub fn meets_it(&self, next: Turn) -> Turn {
        let (subscription, next) = (self.clone(), self.unless_limited(next));
        turn(move |_| {
            let reset = Timestamp::now().as_second() + subscription.seconds;
            subscription.resets_at.lock().unwrap().get_or_insert(reset);
            next.clone()
        })
    }

    pub fn unless_limited(&self, next: Turn) -> Turn {
        let resets_at = self.resets_at.clone();
        turn(move |_| match *resets_at.lock().unwrap() {
            Some(reset) if Timestamp::now().as_second() < reset => usage_limit(reset),
            Some(_) | None => next.clone(),
        })
    }
}

fn subscribed() -> Lab {
    let mut lab = Lab::new();
    lab.use_subscription();
    pipeline(&lab, ONE_AGENT);
    lab
}

fn get(lab: &Lab, run_id: &str) -> Value {
    lab.call("run.get", json!({"run_id": run_id}))
}

#[test]
fn at_a_limit_the_queue_sleeps_and_then_resumes_the_host_session() {
    let (lab, subscription) = (subscribed(), Subscription::limited_for(8));
    lab.script("FIRST", [write("first.txt", "1"), subscription.meets_it(done())]);
    lab.script("SECOND", [subscription.unless_limited(done())]);
    let runs = enqueue(&lab, &["FIRST", "SECOND"]);

    work(&lab, &["work", "--until-idle"], 0);

    let (first, second) = (get(&lab, &runs[0]), get(&lab, &runs[1]));
    assert_eq!([history(&first), history(&second)], ["build: blocked completed", "build: completed"]);
    let sessions = column(&step(&first, "build")["attempts"], "host_session");
    assert!(sessions[0] == sessions[1] && !sessions[0].is_empty(), "{sessions:?}");
    let began: Timestamp = column(&step(&second, "build")["attempts"], "started_at")[0].parse().unwrap();
    assert!(began >= subscription.resets_at());
}

#[test]
fn wait_sleeps_through_a_limit_where_a_plain_run_exits() {
    let lab = subscribed();
    lab.script("PLAIN", [Subscription::limited_for(3600).meets_it(done())]);
    let plain = work(&lab, &["run", "job", "PLAIN"], WAITS);
    assert_eq!(column(&inbox(&lab)["runs"], "need"), ["limit"]);

    let sleeper = Background::start(&lab, &["resume", id(&plain), "--wait"]);
    await_state(&lab, id(&plain), "asleep");
    assert_eq!(inbox(&lab)["runs"], json!([]));
    assert_eq!(get(&lab, id(&plain))["next"], json!([]));
    lab.orchd(&["cancel", id(&plain)]);
    assert_eq!(sleeper.result(FAILED)["status"], "cancelled");

    lab.script("PATIENT", [Subscription::limited_for(4).meets_it(done())]);
    assert_eq!(history(&work(&lab, &["run", "job", "PATIENT", "--wait"], 0)), "build: blocked completed");
}

#[test]
fn a_limit_with_no_reset_stops_the_batch_and_keeps_the_rest_queued() {
    let lab = Lab::new();
    pipeline(&lab, ONE_AGENT);
    lab.script("SPENT", [api_error(402)]);
    let runs = enqueue(&lab, &["SPENT", "SPENT too"]);

    work(&lab, &["work", "--until-idle"], 0);

    assert_eq!(column(&inbox(&lab)["runs"], "run_id"), [&runs[0]]);
    assert_eq!(history(&get(&lab, &runs[1])), "build:");
    work(&lab, &["resume", &runs[0], "--wait"], WAITS);
}

#[test]
fn the_cap_of_a_batch_holds_between_steps_and_the_next_batch_goes_on() {
    let lab = Lab::new();
    pipeline(
        &lab,
        "  - {id: build, agent: generalist}
  - {id: note, needs: [build], run: 'true'}
  - {id: review, needs: [note], agent: generalist}\n",
    );
    lab.script("TASK", [done()]);
    let whole = work(&lab, &["run", "job", "TASK"], 0)["cost_usd"].as_f64().unwrap();
    let runs = enqueue(&lab, &["TASK one", "TASK two", "TASK three"]);

    // It pays for one run, and for a part of the next one's first step.
    let cap = (whole * 1.25).to_string();
    let batch = work(&lab, &["work", "--budget-usd", &cap], 0);

    assert_eq!((&batch["ending"], &batch["queued"]), (&json!("budget"), &json!(2)));
    assert!((batch["cost_usd"].as_f64().unwrap() - whole * 1.5).abs() < whole / 100.0, "{batch}");
    assert_eq!(summary(&lab, &runs[0])["state"], "completed");
    assert_eq!(step(&get(&lab, &runs[1]), "review")["attempts"], json!([]));
    assert_eq!(summary(&lab, &runs[2])["cost_usd"], 0.0);
    assert_eq!(inbox(&lab)["runs"], json!([]));

    assert_eq!(column(&work(&lab, &["work", "--until-idle"], 0)["runs"], "status"), ["completed"; 2]);
}
