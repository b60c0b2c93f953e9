//! What a resume changes: the driver, the tries that are left, the steps to redo, and the values.

use std::collections::BTreeMap;

use jiff::Timestamp;
use orchd_proto::pipeline::Budget;
use orchd_proto::rpc::{Obstacle, StepStatus};
use serde_json::{Map, Value};

use crate::error::{Error, Result};
use crate::policy::run::Run;
use crate::policy::run::driver::Driver;
use crate::policy::run::graph::NodeIndex;
use crate::policy::run::reminders::Reminders;
use crate::policy::run::secrets::Redacted;

impl Run {
    /// Gives the run to `driver`. Steps that met a usage limit, or that only wait, are ready again.
    pub fn take_over(&mut self, driver: Driver, budget: Budget) -> Result<()> {
        if self.is_cancelled() {
            return Err(Error::Conflict(format!("run {} was cancelled; start a new one", self.id)));
        }
        for index in self.steps_that_are(StepStatus::Blocked) {
            let obstacle = self.nodes[index].current_attempt().and_then(|attempt| attempt.obstacle.as_ref());
            if matches!(obstacle, Some(Obstacle::Limit { .. } | Obstacle::Wait { .. })) {
                let history = self.edit_marks(index);
                history.forgiven_through = history.attempts.len();
            }
        }
        self.progress.budget = budget.or(self.progress.budget);
        if matches!(driver, Driver::Conversation(_)) {
            self.progress.queued = false;
        }
        self.progress.driver = Some(driver);
        self.progress.halt = None;
        self.progress.reminders = Reminders { told: self.progress.reminders.told, ..Reminders::default() };
        self.derive_statuses();
        Ok(())
    }

    /// Gives each unfinished step fresh tries, and each step fresh rounds.
    pub fn forgive_failures(&mut self) {
        self.forgive(&self.top.written.clone());
        self.derive_statuses();
    }

    pub(in crate::policy::run) fn forgive(&mut self, steps: &[NodeIndex]) {
        for &index in steps {
            let node = &self.nodes[index];
            // Later steps may have built on a failure that was allowed, so it stands.
            let stands = node.standing.status == StepStatus::Failed && !self.is_failure(index);
            if node.history.attempts.is_empty() || stands {
                continue;
            }
            let children =
                if node.checkpoint().is_some() { Vec::new() } else { node.children.written.clone() };
            let history = self.edit_marks(index);
            history.forgiven_through = history.attempts.iter().filter(|attempt| !attempt.is_open()).count();
            history.rounds_caused = 0;
            self.forgive(&children);
        }
    }

    /// Undoes a step and all that built on it, also beyond the list or pipeline that it is in.
    pub fn redo(&mut self, index: NodeIndex, now: Timestamp) {
        self.undo(index, now);
        for outer in self.lineage(index).collect::<Vec<_>>() {
            if outer != index && self.nodes[outer].open_attempt().is_none() {
                self.undo_own_attempts(outer, now);
            }
            for later in self.descendants(outer) {
                self.undo(later, now);
            }
            // A failure that was allowed kept its count at the resume, and now starts afresh too.
            for redone in self.descendants(outer).into_iter().chain([outer]) {
                if self.nodes[redone].history.rounds_caused > 0 {
                    self.edit_marks(redone).rounds_caused = 0;
                }
            }
        }
        self.derive_statuses();
    }

    /// Merges values into the run's `vars`.
    pub fn set_vars(&mut self, vars: Map<String, Value>) {
        for (name, value) in vars {
            self.setup.redacted.remove(&Redacted::Var(name.clone()));
            if self.setup.vars.get(&name) != Some(&value) {
                self.setup.vars.insert(name, value);
                self.unsaved.setup = true;
            }
        }
    }

    /// Replaces the commands of `uses: checks`, so that a resume sees mended settings.
    pub fn set_checks(&mut self, checks: &BTreeMap<String, String>) {
        if self.setup.checks != *checks {
            self.setup.checks = checks.clone();
            self.unsaved.setup = true;
        }
    }
}
