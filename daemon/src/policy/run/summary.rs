//! A run in brief, for listings.

use orchd_proto::rpc::{RunSummary, StepStatus};
use serde_json::Value;

use super::Run;
use super::attempt::Reports;
use crate::error::Result;
use crate::policy::redact::redact;
use crate::policy::text::gist;

const MAX_TEXT: usize = 400;
const BRANCH_VAR: &str = "branch_name";
const PULL_REQUEST_KEY: &str = "pr_url";

fn shown(text: &str) -> String {
    gist(&redact(text), MAX_TEXT)
}

impl Run {
    pub fn summary(&self, reports: &dyn Reports) -> Result<RunSummary> {
        let (steps_done, steps_total) = self.tally();
        Ok(RunSummary {
            run_id: self.id.to_string(),
            pipeline: self.name().to_owned(),
            stub: self.setup.stub,
            task: shown(&self.setup.task),
            project: self.project.clone(),
            status: self.status(),
            state: self.state(),
            reason: self.reason().map(|reason| redact(&reason).into_owned()),
            need: self.need(),
            next: self.next_commands(),
            question: self.first_question(reports)?,
            limit: self.usage_limit(),
            waits_until: self.waits_until(),
            steps_done: steps_done as u32,
            steps_total: steps_total as u32,
            tokens: self.tokens(),
            tokens_unknown: self.all_attempts().any(|(_, attempt)| attempt.tokens_unknown()),
            cost_usd: self.cost_usd(),
            cost_unknown: self.all_attempts().any(|(_, attempt)| attempt.cost_unknown()),
            branch: self.setup.vars.get(BRANCH_VAR).and_then(Value::as_str).map(shown),
            pull_request: self.pull_request(reports)?,
            started_at: self.started_at,
            updated_at: self.progress.updated_at,
            run: None,
        })
    }

    fn first_question(&self, reports: &dyn Reports) -> Result<Option<String>> {
        match self.steps_that_are(StepStatus::AwaitingApproval).first() {
            Some(&step) if !self.is_cancelled() => Ok(Some(shown(&self.input_or_fault(step, reports)?))),
            Some(_) | None => Ok(None),
        }
    }

    /// Outputs can be large, so only those of built-in steps are read, and of steps that declare the key.
    /// A pull request outlives a redo of the step that opened it, so every attempt counts.
    fn pull_request(&self, reports: &dyn Reports) -> Result<Option<String>> {
        let mut address = self.setup.vars.get(PULL_REQUEST_KEY).and_then(Value::as_str).map(shown);
        for (node, attempt) in self.all_attempts() {
            let schema = node.step.output.as_ref().unwrap_or(&Value::Null);
            let may_have_one = node.step.uses.is_some() || !schema["properties"][PULL_REQUEST_KEY].is_null();
            if may_have_one
                && let Some(found) = self.json(attempt.output.as_ref(), reports)?[PULL_REQUEST_KEY].as_str()
            {
                address = Some(shown(found));
            }
        }
        Ok(address)
    }
}
