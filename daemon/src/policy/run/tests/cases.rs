//! What each key of a pipeline does, shown as the order in which steps run.

use orchd_proto::rpc::{Need, Obstacle, RunStatus};

use super::*;
use crate::policy::run::Verdict;
use crate::policy::run::reminders::{AtStop, ReminderLimits};

const UNTIL_GREEN: &str = "
  - {id: work, run: 'echo {{ task }} {{ round }} {{ feedback }}'}
  - {id: checks, needs: [work], run: x, on_failure: {redo: work, max: 1}}";

fn bench(steps: &str) -> Bench {
    let parse = |steps: &str| serde_saphyr::from_str(&format!("name: p\nsteps:{steps}")).unwrap();
    Bench::new(parse(steps), BTreeMap::from([("inner".to_owned(), parse(UNTIL_GREEN))]))
}

impl Bench {
    /// Does one step at a time until none is ready. `failures` says how often each step fails first.
    fn work(&mut self, failures: &[(&str, usize)]) -> String {
        let mut failures: HashMap<_, _> = failures.iter().copied().collect();
        let mut order = Vec::new();
        while let Some(&index) = self.run.ready_steps().first() {
            let id = self.run.node(index).id.to_string();
            let number = self.begin(index).unwrap();
            match failures.get_mut(id.as_str()).filter(|left| **left > 0) {
                Some(left) => {
                    *left -= 1;
                    self.finish(index, number, AttemptStatus::Failed, &format!("{id} is red"));
                    order.push(format!("{id}!"));
                }
                None => {
                    self.finish(
                        index,
                        number,
                        AttemptStatus::Completed,
                        r#"{"list": ["x", "y"], "ok": false}"#,
                    );
                    order.push(id);
                }
            }
        }
        order.join(" ")
    }

    fn input(&self, id: &str) -> String {
        self.run.input_of(self.run.step(id).unwrap(), &self.texts).unwrap()
    }
}

#[track_caller]
fn check(steps: &str, failures: &[(&str, usize)], order: &str, status: RunStatus) -> Bench {
    let mut bench = bench(steps);
    assert_eq!((bench.work(failures).as_str(), bench.run.status()), (order, status));
    bench
}

#[test]
fn a_failure_goes_back_until_its_cap_and_a_resume_gives_fresh_rounds() {
    check(UNTIL_GREEN, &[("checks", 1)], "work checks! work checks", RunStatus::Completed);
    let mut bench = check(UNTIL_GREEN, &[("checks", 9)], "work checks! work checks!", RunStatus::Failed);
    assert!(bench.input("work").contains("checks is red"));
    bench.resume();
    assert_eq!(bench.work(&[("checks", 1)]), "checks! work checks");
}

#[test]
fn a_redo_gives_fresh_rounds_to_a_failure_that_was_allowed() {
    let steps = "
  - {id: a, run: x}
  - {id: b, needs: [a], run: x, allow_failure: true, on_failure: {redo: a, max: 1}}";
    let mut bench = check(steps, &[("b", 9)], "a b! a b!", RunStatus::Completed);
    bench.resume();
    bench.run.redo(bench.run.step("a").unwrap(), NOW);
    assert_eq!(bench.work(&[("b", 9)]), "a b! a b!");
}

#[test]
fn a_list_that_is_completed_by_hand_has_only_completed_items() {
    let mut bench =
        check("\n  - {id: a, for_each: [x, y], run: x}", &[("a[0]", 1)], "a[0]! a[1]", RunStatus::Failed);
    bench.run.forgive_failures();
    let list = bench.run.step("a").unwrap();
    let by_hand = bench.run.judge_by_hand(list, Outcome::new(AttemptStatus::Completed)).unwrap();
    bench.run.record(list, Start::Plain, by_hand, NOW).unwrap();
    assert_eq!(bench.statuses(), ["a completed", "a[0] completed", "a[1] completed"]);
}

#[test]
fn retries_come_before_a_round() {
    let steps = "
  - {id: a, run: x}
  - {id: b, needs: [a], run: x, retries: 1, on_failure: {redo: a, max: 1}}";
    check(steps, &[("b", 3)], "a b! b! a b! b", RunStatus::Completed);
}

#[test]
fn steps_that_fail_side_by_side_make_one_round() {
    let steps = "
  - {id: build, run: 'echo {{ feedback }} round {{ round }}'}
  - {id: lint, needs: [build], run: x, on_failure: {redo: build, max: 1}}
  - {id: test, needs: [build], run: x, on_failure: {redo: build, max: 1}}";
    let bench =
        check(steps, &[("lint", 1), ("test", 1)], "build lint! test! build lint test", RunStatus::Completed);
    let input = bench.input("build");
    assert!(
        input.contains("lint is red") && input.contains("test is red") && input.contains("'2'"),
        "{input}"
    );
}

#[test]
fn a_skipped_step_is_a_met_need_and_its_values_take_a_default() {
    let steps = r#"
  - {id: a, run: x}
  - {id: b, needs: [a], when: steps.a.output.ok, run: x}
  - {id: c, needs: [b], run: "echo {{ steps.b.output.deep.value | default('none') }} {{ steps.b.status }}"}"#;
    let input = check(steps, &[], "a c", RunStatus::Completed).input("c");
    assert!(input.contains("'none'") && input.contains("'skipped'"), "{input}");
}

#[test]
fn a_misspelt_condition_fails_its_step() {
    let steps = "
  - {id: a, run: x}
  - {id: b, needs: [a], when: steps.a.output.okay, run: x}";
    assert!(check(steps, &[], "a", RunStatus::Failed).run.reason().unwrap().contains("okay"));
}

#[test]
fn an_unmet_expectation_fails_the_step_and_keeps_its_output() {
    let steps = "
  - {id: a, run: x, expect: output.ok, allow_failure: true}
  - {id: b, needs: [a], run: 'echo {{ steps.a.output.list[0] }} {{ steps.a.error }}'}";
    let input = check(steps, &[], "a b", RunStatus::Completed).input("b");
    assert!(input.contains("'x'") && input.contains("`expect` is false"), "{input}");
}

#[test]
fn cleanup_follows_a_failure_without_hiding_it_and_runs_again_after_a_resume() {
    let steps = "
  - {id: a, run: x}
  - {id: b, needs: [a], run: x}
  - {id: tidy, needs: [b], always: true, run: x}
  - {id: publish, needs: [tidy], run: x}";
    let mut bench = check(steps, &[("a", 1)], "a! tidy", RunStatus::Failed);
    bench.resume();
    assert_eq!(bench.work(&[]), "a b tidy publish");
}

#[test]
fn cleanup_waits_with_an_approval_and_follows_a_cancel() {
    let steps = "
  - {id: ask, approval: Go?}
  - {id: ship, needs: [ask], run: x}
  - {id: tidy, needs: [ship], always: true, run: x}";
    let mut bench = check(steps, &[], "", RunStatus::Waiting);
    bench.run.cancel(NOW).unwrap();
    bench.save();
    assert!(!bench.run.is_finished());
    assert_eq!((bench.work(&[]).as_str(), bench.run.status()), ("tidy", RunStatus::Cancelled));
    assert!(bench.run.is_finished());
}

#[test]
fn a_rejection_is_feedback_and_an_old_question_cannot_be_answered() {
    let steps = "
  - {id: a, run: 'echo {{ feedback }}'}
  - {id: ask, needs: [a], approval: Go?, on_failure: {redo: a, max: 1}}";
    let mut bench = check(steps, &[], "a", RunStatus::Waiting);
    assert_eq!(bench.run.need(), Some(Need::Approval));
    let asked = bench.run.question_id(bench.run.step("ask").unwrap());
    bench.run.answer(None, Some(&asked), Verdict::Reject { message: "Too slow".into() }, NOW).unwrap();
    bench.save();
    assert!(bench.input("a").contains("Too slow"));
    assert_eq!(bench.work(&[]), "a");
    assert!(bench.run.answer(None, Some(&asked), Verdict::Approve, NOW).is_err());
}

#[test]
fn one_item_stops_no_other_and_a_resume_runs_only_the_unfinished() {
    let steps = "
  - {id: plan, run: x}
  - {id: port, needs: [plan], for_each: steps.plan.output.list, run: x}
  - {id: sum, needs: [port], run: '{% for it in steps.port.items %}{{ it.item ~ it.status }}{% endfor %}'}";
    let mut bench = check(steps, &[("port[0]", 1)], "plan port[0]! port[1]", RunStatus::Failed);
    assert!(bench.run.reason().unwrap().contains("port[0]"));
    bench.resume();
    assert_eq!(bench.work(&[]), "port[0] sum");
    assert!(bench.input("sum").contains("ycompleted"));
}

#[test]
fn a_nested_pipeline_has_its_own_task_and_rounds_and_hears_the_outer_feedback() {
    let steps = "
  - {id: port, for_each: [x, y], pipeline: inner, prompt: 'port {{ item }}'}
  - {id: review, needs: [port], run: 'echo {{ steps.port.items[1].steps.work.status }}', on_failure: {redo: port, max: 1}}";
    let once = "port[0]/work port[0]/checks port[1]/work port[1]/checks";
    let order = format!("port[0]/work port[0]/checks! {once} review! {once} review");
    let bench = check(steps, &[("port[0]/checks", 1), ("review", 1)], &order, RunStatus::Completed);
    let input = bench.input("port[0]/work");
    assert!(
        input.contains("'port x'") && input.contains("review is red") && !input.contains("checks is"),
        "{input}"
    );
    assert!(bench.input("review").contains("completed"));
}

#[test]
fn an_item_whose_worktree_conflicts_starts_over_and_is_told_why() {
    let mut bench = bench("\n  - {id: port, for_each: [x], pipeline: inner, worktree: true, retries: 1}");
    for (step, obstacle) in [("work", None), ("checks", None), ("(merge)", Some("cart.rs"))] {
        let index = bench.run.step(&format!("port[0]/{step}")).unwrap();
        assert_eq!(bench.run.worktrees_of(index), ["port[0]"]);
        let number = bench.begin(index).unwrap();
        let outcome = obstacle.map_or(Outcome::new(AttemptStatus::Completed), |file| Outcome {
            obstacle: Some(Obstacle::Conflict { files: vec![file.into()], branch: "kept".into() }),
            ..Outcome::fault(AttemptStatus::Failed, format!("{file} conflicts"))
        });
        bench.run.finish(index, number, bench.run.judge(index, outcome, &bench.texts).unwrap(), NOW);
        bench.save();
    }
    assert!(bench.input("port[0]/work").contains("cart.rs conflicts"));
    assert_eq!(bench.work(&[]), "port[0]/work port[0]/checks port[0]/(merge)");
}

#[test]
fn a_list_past_its_limit_fails_at_once_and_an_empty_one_completes() {
    let bench = check("\n  - {id: a, for_each: range(1001), run: x}", &[], "", RunStatus::Failed);
    assert!(bench.run.reason().unwrap().contains("over the limit of 1000"));
    check("\n  - {id: a, for_each: [], run: x}", &[], "", RunStatus::Completed);
}

#[test]
fn a_model_is_reminded_until_it_stalls_and_the_user_is_told_once() {
    let mut bench = bench(UNTIL_GREEN);
    let limits = ReminderLimits { max_reminders: 5, stall_rounds: 2 };
    let answers = [true, false, false, false].map(|used_tools| bench.run.model_stopped(used_tools, &limits));
    assert_eq!(answers, [AtStop::Remind(1), AtStop::Remind(2), AtStop::TellUser, AtStop::Nothing]);
    assert_eq!(
        (bench.run.need(), bench.run.next_commands()),
        (Some(Need::Driver), vec!["orchd resume run-1".into()])
    );
}
