//! The state machine on random pipelines, under random failures, repeats, kills and resumes.

use orchd_proto::pipeline::{Expression, OnFailure, Step};
use orchd_proto::rpc::{RunStatus, StepStatus};
use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::policy::run::Verdict;
use crate::policy::run::graph::Shape;
use crate::policy::run::stop::Pause;
use crate::policy::seeded;

/// A step of a pipeline whose steps are named by their positions. `needs` is a mask of earlier ones.
fn step(may_nest: bool) -> impl Strategy<Value = (u8, Step)> {
    let rarely = |chance| prop::bool::weighted(chance);
    let keys = (rarely(0.15), rarely(0.15), rarely(0.1), prop::option::weighted(0.35, (0..8u8, 1..3u32)));
    let list = prop::option::weighted(0.25, (0..4usize, prop::option::of(1..3u32)));
    (any::<u8>(), 0..8u8, 0..2u32, keys, list).prop_map(move |(needs, kind, retries, keys, list)| {
        let (always, allow_failure, is_skipped, on_failure) = keys;
        let mut step = Step { retries: Some(retries), always, allow_failure, ..Step::default() };
        match kind {
            0 => step.approval = Some("Go?".into()),
            1 | 2 if may_nest => step.pipeline = Some("inner".into()),
            _ => step.agent = Some("generalist".into()),
        }
        step.when = Some(Expression::Flag(!is_skipped));
        step.on_failure = on_failure.map(|(pick, max)| OnFailure { redo: pick.to_string(), max });
        if let Some((count, parallel)) = list {
            step.for_each = Some(Expression::List((0..count).map(|item| json!(item)).collect()));
            step.parallel = parallel;
        }
        (needs, step)
    })
}

fn pipeline(may_nest: bool, most: usize) -> impl Strategy<Value = Pipeline> {
    prop::collection::vec(step(may_nest), 1..most).prop_map(|drafts| {
        let steps = drafts.into_iter().enumerate().map(|(position, (mask, mut step))| {
            step.id = position.to_string();
            step.needs =
                (0..position).filter(|need| mask >> need & 1 == 1).map(|need| need.to_string()).collect();
            if let Some(rule) = &mut step.on_failure {
                let pick: usize = rule.redo.parse().unwrap();
                rule.redo = step.needs.get(pick % (step.needs.len() + 1)).unwrap_or(&step.id).clone();
            }
            step
        });
        Pipeline { name: "p".into(), steps: steps.collect(), ..Pipeline::default() }
    })
}

#[derive(Debug, Clone)]
enum Move {
    /// Tries to begin a ready step, or any step.
    Begin {
        pick: usize,
        among_ready: bool,
    },
    /// Ends one of the attempts ever begun, whether or not it has ended.
    Finish {
        back: usize,
        status: AttemptStatus,
    },
    Withdraw {
        back: usize,
    },
    Answer {
        approves: bool,
    },
    /// The worker is killed, and another goes on.
    Kill,
    Resume,
    Redo {
        pick: usize,
    },
}

fn moves() -> impl Strategy<Value = Vec<Move>> {
    use AttemptStatus::{Blocked, Completed, Failed, Interrupted};
    let status =
        prop::sample::select(&[Completed, Completed, Completed, Failed, Failed, Blocked, Interrupted][..]);
    let one = prop_oneof![
        24 => (0..40usize, prop::bool::weighted(0.9)).prop_map(|(pick, among_ready)| Move::Begin { pick, among_ready }),
        24 => (0..3usize, status).prop_map(|(back, status)| Move::Finish { back, status }),
        1 => (0..3usize).prop_map(|back| Move::Withdraw { back }),
        4 => any::<bool>().prop_map(|approves| Move::Answer { approves }),
        2 => Just(Move::Kill),
        2 => Just(Move::Resume),
        1 => (0..40usize).prop_map(|pick| Move::Redo { pick }),
    ];
    prop::collection::vec(one, 0..150)
}

/// The test's own account of a run.
struct Observer {
    bench: Bench,
    begun: Vec<(String, u32)>,
    /// Each completed step, with the rounds that it and the steps around it were in.
    done: HashMap<String, Vec<u32>>,
}

impl Observer {
    fn rounds_around(&self, index: NodeIndex) -> Vec<u32> {
        self.bench.run.lineage(index).map(|outer| self.bench.run.round(outer)).collect()
    }

    fn begin(&mut self, index: NodeIndex) {
        let rounds = self.rounds_around(index);
        let Ok(number) = self.bench.begin(index) else { return };
        let run = &self.bench.run;
        let id = run.node(index).id.to_string();
        let is_cleanup = run.lineage(index).any(|outer| run.node(outer).is_always());
        assert!(is_cleanup || self.done.get(&id) != Some(&rounds), "{id} was repeated in the same round");
        for outer in run.lineage(index).map(|outer| run.node(outer)).filter(|outer| !outer.is_always()) {
            for need in outer.needs.iter().map(|&need| run.node(need)) {
                let last = need.current_attempt().map(|attempt| attempt.status);
                let is_met = matches!(last, Some(AttemptStatus::Completed | AttemptStatus::Skipped))
                    || (last == Some(AttemptStatus::Failed) && need.step.allow_failure);
                assert!(is_met, "{id} started before {}", need.id);
            }
        }
        self.begun.push((id, number));
    }

    fn finish(&mut self, back: usize, status: AttemptStatus) {
        let Some((id, number)) = self.begun.iter().rev().nth(back).cloned() else { return };
        let index = self.bench.run.step(&id).unwrap();
        let rounds = self.rounds_around(index);
        if self.bench.finish(index, number, status, "STATUS: DONE") && status == AttemptStatus::Completed {
            self.done.insert(id, rounds);
        }
    }

    fn answer(&mut self, approves: bool) -> bool {
        let run = &mut self.bench.run;
        let Some(&index) = run.steps_that_are(StepStatus::AwaitingApproval).first() else { return false };
        let verdict = if approves { Verdict::Approve } else { Verdict::Reject { message: "No".into() } };
        run.answer(Some(&run.node(index).id.to_string()), None, verdict, NOW).unwrap();
        self.bench.save();
        true
    }

    fn apply(&mut self, taken: Move) {
        let steps = self.bench.run.steps();
        match taken {
            Move::Begin { pick, among_ready } => {
                let among = if among_ready { self.bench.run.ready_steps() } else { steps };
                if !among.is_empty() {
                    self.begin(among[pick % among.len()]);
                }
            }
            Move::Finish { back, status } => self.finish(back, status),
            Move::Withdraw { back } => {
                if let Some((id, number)) = self.begun.iter().rev().nth(back) {
                    self.bench.run.withdraw(self.bench.run.step(id).unwrap(), *number);
                    self.bench.save();
                }
            }
            Move::Answer { approves } => _ = self.answer(approves),
            Move::Kill => {
                let before = self.bench.statuses();
                self.bench.reload();
                assert_eq!(self.bench.statuses(), before);
                self.bench.run.release(Some(Pause::WorkerGone), NOW);
                self.bench.save();
                self.bench.run.take_over(WORKER, Budget::default()).unwrap();
                self.bench.save();
            }
            Move::Resume => self.bench.resume(),
            Move::Redo { pick } => {
                self.bench.run.redo(steps[pick % steps.len()], NOW);
                self.bench.save();
                self.done.retain(|id, _| {
                    self.bench.run.node(self.bench.run.step(id).unwrap()).checkpoint().is_some()
                });
            }
        }
        self.check_caps();
    }

    fn check_caps(&self) {
        let run = &self.bench.run;
        assert!(run.progress.budget.spawns.is_none_or(|cap| run.spawns() <= cap));
        for node in &run.nodes {
            assert!(node.history.rounds_caused <= node.on_failure().map_or(0, |rule| rule.max));
            if let (Shape::List, Some(parallel)) = (node.shape, node.step.parallel) {
                let open =
                    node.children.written.iter().filter(|&&item| run.node(item).open_attempt().is_some());
                assert!(open.count() <= parallel as usize, "{} has too many items under way", node.id);
            }
        }
        // A run that says it is running has something for its worker to do or to wait for.
        let has_work = !run.ready_steps().is_empty() || !run.steps_that_are(StepStatus::Running).is_empty();
        assert!(run.status() != RunStatus::Running || has_work, "{:?}", self.bench.statuses());
        assert!(
            run.status() == RunStatus::Running || run.status().has_ended() || !run.next_commands().is_empty()
        );
    }

    /// Gives every step the same ending until nothing can move.
    fn drain(&mut self, status: AttemptStatus) {
        for _ in 0..200_000 {
            if let Some(&index) = self.bench.run.ready_steps().first() {
                self.begin(index);
                self.finish(0, status);
            } else if self.bench.run.is_cancelled() || !self.answer(status == AttemptStatus::Completed) {
                return;
            }
            self.check_caps();
        }
        panic!("the run does not end");
    }
}

fn observed(mut definition: Pipeline, inner: Pipeline, spawns: Option<u32>, moves: Vec<Move>) -> Observer {
    definition.budget.spawns = spawns;
    let bench = Bench::new(definition, BTreeMap::from([("inner".to_owned(), inner)]));
    let mut observer = Observer { bench, begun: Vec::new(), done: HashMap::new() };
    moves.into_iter().for_each(|taken| observer.apply(taken));
    observer.bench.run.progress.budget.spawns = None;
    observer
}

proptest! {
    #![proptest_config(seeded(250))]

    #[test]
    fn no_step_starts_early_or_repeats_and_one_resume_finishes_the_run(
        definition in pipeline(true, 7),
        inner in pipeline(false, 4),
        spawns in prop::option::weighted(0.3, 1..20u32),
        moves in moves(),
    ) {
        let mut observer = observed(definition, inner, spawns, moves);
        observer.bench.resume();
        observer.drain(AttemptStatus::Completed);
        prop_assert_eq!(observer.bench.run.status(), RunStatus::Completed, "{:?}", observer.bench.statuses());
    }

    #[test]
    fn a_run_ends_even_if_every_step_fails(definition in pipeline(true, 5), inner in pipeline(false, 3), moves in moves()) {
        let mut observer = observed(definition, inner, None, moves);
        observer.bench.resume();
        observer.drain(AttemptStatus::Failed);
        prop_assert!(matches!(observer.bench.run.status(), RunStatus::Failed | RunStatus::Completed));
    }

    #[test]
    fn after_a_cancel_only_cleanup_runs_and_all_of_it(definition in pipeline(true, 7), inner in pipeline(false, 4), moves in moves()) {
        let mut observer = observed(definition, inner, None, moves);
        if observer.bench.run.cancel(NOW).is_err() {
            return Ok(());
        }
        observer.bench.save();
        observer.begun.clear();
        observer.drain(AttemptStatus::Completed);
        let run = &observer.bench.run;
        prop_assert!(run.is_finished() && run.all_attempts().all(|(_, attempt)| !attempt.is_open()));
        for (id, _) in &observer.begun {
            prop_assert!(run.lineage(run.step(id).unwrap()).any(|outer| run.node(outer).is_always()), "{} ran", id);
        }
        for node in run.top.written.iter().map(|&index| run.node(index)) {
            if node.is_always() && node.step.approval.is_none() {
                prop_assert!(node.current_attempt().is_some(), "{} never ran: {:?}", node.id, observer.bench.statuses());
            }
        }
    }
}
