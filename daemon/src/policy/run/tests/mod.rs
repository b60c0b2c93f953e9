//! A driver for the state machine that needs no database.

mod cases;
mod fallback;
mod properties;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use jiff::Timestamp;
use orchd_proto::pipeline::{Budget, Pipeline};
use orchd_proto::rpc::{AttemptStatus, Outcome};

use super::attempt::Reports;
use super::driver::{Driver, Worker};
use super::graph::NodeIndex;
use super::{Progress, Run, Setup, Start};
use crate::error::Result;
use crate::policy::ids::{ReportId, RunId};

const NOW: Timestamp = Timestamp::UNIX_EPOCH;
const WORKER: Driver = Driver::Worker(Worker { pid: 1, lock: None });

#[derive(Default)]
struct Texts(HashMap<ReportId, String>);

impl Reports for Texts {
    fn report(&self, id: &ReportId) -> Result<String> {
        Ok(self.0[id].clone())
    }
}

struct Bench {
    run: Run,
    texts: Texts,
}

impl Bench {
    fn new(definition: Pipeline, nested: BTreeMap<String, Pipeline>) -> Self {
        let progress = Progress { driver: Some(WORKER), budget: definition.budget, ..Progress::default() };
        let setup = Setup { definition, nested, task: "the task".into(), ..Setup::default() };
        let run = Run::new(RunId::new("run-1"), PathBuf::new(), NOW, setup, progress, None).unwrap();
        let mut bench = Self { run, texts: Texts::default() };
        bench.save();
        bench
    }

    /// Does what the engine does at the end of each transaction.
    fn save(&mut self) {
        self.run.advance(&self.texts, NOW).unwrap();
        self.texts.0.extend(self.run.take_unsaved().reports);
    }

    /// Builds the run anew from what the store keeps of it.
    fn reload(&mut self) {
        let run = &self.run;
        let histories = run.nodes.iter().map(|node| (node.id.clone(), node.history.clone())).collect();
        let (setup, progress, stored) =
            (run.setup.clone(), run.progress.clone(), Some((run.revision, histories)));
        self.run = Run::new(run.id.clone(), PathBuf::new(), NOW, setup, progress, stored).unwrap();
    }

    fn begin(&mut self, index: NodeIndex) -> Result<u32> {
        let begun = self.run.begin(index, Start::Plain, NOW);
        self.save();
        begun
    }

    fn finish(&mut self, index: NodeIndex, number: u32, status: AttemptStatus, report: &str) -> bool {
        let outcome = Outcome { report: report.to_owned(), ..Outcome::new(status) };
        let result = self.run.judge(index, outcome, &self.texts).unwrap();
        let changed = self.run.finish(index, number, result, NOW);
        self.save();
        changed
    }

    fn resume(&mut self) {
        self.run.interrupt_attempts(NOW);
        self.run.take_over(WORKER, Budget::default()).unwrap();
        self.run.forgive_failures();
        self.save();
    }

    /// Each step with its status.
    fn statuses(&self) -> Vec<String> {
        let steps = self.run.steps().into_iter().map(|index| self.run.node(index));
        steps.map(|node| format!("{} {}", node.id, node.standing.status)).collect()
    }
}
