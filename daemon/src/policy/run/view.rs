//! A run as the API shows it. Secrets are redacted here, since a run that can go on keeps them.

use std::cell::Cell;

use orchd_proto::rpc::{
    self, AttemptRef, AttemptStatus, MAX_OUTPUT_BYTES, ReadyStep, RunProgress, RunStep, StepStatus,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::attempt::{Attempt, Reports};
use super::driver::Worker;
use super::graph::{NodeIndex, Shape};
use super::secrets::{Secrecy, redacted_copy};
use super::{MAX_DEPTH, Run, depth_of};
use crate::error::{Error, Result};
use crate::policy::catalog::Catalog;
use crate::policy::ids::ReportId;
use crate::policy::output::numbers;
use crate::policy::redact::redact;

const LISTED_READY: usize = 64;
/// A text up to this length is always shown whole, and a longer one at least by this much of its end.
const SHORT_TEXT_BYTES: usize = 64 << 10;
/// What the longer texts of one view may take together. A client reads no answer over 256 MiB.
const LONG_TEXTS_BYTES: usize = 64 << 20;

/// Whether a view holds the attempts' reports.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    WithReports,
    WithoutReports,
}

/// Reads the texts of one view.
struct Texts<'a> {
    reports: &'a dyn Reports,
    detail: Detail,
    room: Cell<usize>,
}

impl<'a> Texts<'a> {
    fn new(reports: &'a dyn Reports, detail: Detail) -> Self {
        Self { reports, detail, room: Cell::new(LONG_TEXTS_BYTES) }
    }

    /// The text, or its end if there is no room for it.
    fn fit(&self, text: String) -> String {
        if text.len() <= SHORT_TEXT_BYTES {
            return text;
        }
        if text.len() <= MAX_OUTPUT_BYTES {
            // JSON spells most control characters out in six bytes.
            let controls = text.bytes().filter(|byte| *byte < b' ' && *byte != b'\n').count();
            if let Some(room) = self.room.get().checked_sub(text.len() + 5 * controls) {
                self.room.set(room);
                return text;
            }
        }
        let end = &text[text.ceil_char_boundary(text.len() - SHORT_TEXT_BYTES)..];
        format!("[orchd shows only the end of this text]\n{end}")
    }
}

fn shown<T: Serialize + DeserializeOwned + Clone>(value: &T) -> Result<T> {
    Ok(redacted_copy(value)?.unwrap_or_else(|| value.clone()))
}

/// Earlier releases stored values of any depth, which would make the whole answer unreadable.
fn shown_json(json: &str) -> Value {
    if depth_of(json) > MAX_DEPTH {
        return Value::String(json.to_owned());
    }
    serde_json::from_str(json).unwrap_or_else(|_| Value::String(json.to_owned()))
}

/// The JSON on one line, if a `Value` would change one of its numbers.
fn exact_text(json: &str) -> Option<String> {
    if !numbers::has_spelled_number(json) || depth_of(json) > MAX_DEPTH {
        return None;
    }
    match numbers::parse(json) {
        Value::Null => None,
        value => Some(numbers::to_text(&value)),
    }
}

impl Run {
    pub fn view(&self, catalog: &Catalog, detail: Detail, reports: &dyn Reports) -> Result<rpc::Run> {
        let setup = &self.setup;
        let texts = Texts::new(reports, detail);
        let steps = self.steps().into_iter().map(|index| self.step_view(index, &texts));
        let vars =
            shown(&setup.vars)?.into_iter().map(|(name, value)| (name, shown_json(&value.to_string())));
        Ok(rpc::Run {
            run_id: self.id.to_string(),
            pipeline: self.name().to_owned(),
            version: setup.version.clone(),
            definition: shown(&setup.definition)?,
            nested: shown(&setup.nested)?,
            stub: setup.stub,
            queued: self.progress.queued,
            task: redact(&setup.task).into_owned(),
            project: self.project.clone(),
            cwd: setup.cwd.clone(),
            status: self.status(),
            reason: self.reason(),
            need: self.need(),
            next: self.next_commands(),
            driver: self.progress.driver.as_ref().map(|driver| driver.to_api()),
            started_at: self.started_at,
            updated_at: self.progress.updated_at,
            budget: self.progress.budget,
            tokens: self.tokens(),
            tokens_unknown: self.all_attempts().any(|(_, attempt)| attempt.tokens_unknown()),
            estimated_tokens: self.estimated_tokens().unwrap_or(0),
            cost_usd: self.cost_usd(),
            cost_unknown: self.all_attempts().any(|(_, attempt)| attempt.cost_unknown()),
            active_seconds: self.progress.clock.seconds,
            spawns: self.spawns(),
            vars: vars.collect(),
            steps: steps.collect::<Result<_>>()?,
            plan: redact(&self.plan(catalog, reports)?).into_owned(),
        })
    }

    /// What a worker needs to know, if it has seen the revision `since`.
    pub fn progress_view(
        &self,
        worker: Worker,
        since: Option<u64>,
        reports: &dyn Reports,
    ) -> Result<RunProgress> {
        let mut changed = self.steps();
        if let Some(since) = since {
            changed.retain(|&index| self.nodes[index].changed_in > since);
        }
        let texts = Texts::new(reports, Detail::WithoutReports);
        let changed = changed.into_iter().map(|index| self.step_view(index, &texts));
        let limits = self.known_limits();
        let ready = self.ready_steps().into_iter().take(LISTED_READY).map(|index| ReadyStep {
            id: self.nodes[index].id.to_string(),
            kind: self.nodes[index].kind,
            hosts: self.hosts_for(index, &limits, self.progress.updated_at),
            cwd: self.cwd_of(index),
            worktrees: self.worktrees_of(index),
        });
        Ok(RunProgress {
            revision: self.revision,
            status: self.status(),
            drives: self.worker() == Some(worker),
            updated_at: self.progress.updated_at,
            tokens: self.tokens(),
            cost_usd: self.cost_usd(),
            ready: ready.collect(),
            changed: changed.collect::<Result<_>>()?,
        })
    }

    fn step_view(&self, index: NodeIndex, texts: &Texts) -> Result<RunStep> {
        let (node, reports) = (&self.nodes[index], texts.reports);
        let (mut attempts, mut last_output) = (Vec::new(), String::new());
        for attempt in &node.history.attempts {
            let mut view = attempt.without_texts();
            if texts.detail == Detail::WithReports {
                view.outcome.report = self.shown_text(attempt, attempt.report.as_ref(), texts)?;
            }
            last_output = self.shown_text(attempt, attempt.output.as_ref(), texts)?;
            view.outcome.output = attempt.output.as_ref().map(|_| shown_json(&last_output));
            attempts.push(view);
        }
        let status = node.standing.status;
        let (mut question, mut question_id) = (None, None);
        if status == StepStatus::AwaitingApproval && node.shape == Shape::Single {
            question = Some(redact(&self.input_or_fault(index, reports)?).into_owned());
            question_id = Some(self.question_id(index));
        }
        let feedback = self.lineage(index).flat_map(|outer| &self.nodes[outer].history.feedback);
        Ok(RunStep {
            id: node.id.to_string(),
            parent: node.parent.map(|parent| self.nodes[parent].id.to_string()),
            item: self.item_of(index, reports)?.map(|item| shown(&numbers::rounded(item))).transpose()?,
            items: node.history.attempts.iter().rev().find_map(|attempt| attempt.items),
            round: self.round(index),
            feedback: feedback
                .take(LISTED_READY)
                .map(|(step, attempt)| AttemptRef { step: step.to_string(), attempt: *attempt })
                .collect(),
            allow_failure: node.allows_failure(),
            kind: node.kind,
            agent: node.step.agent.clone(),
            needs: node.needs.iter().map(|&need| self.nodes[need].id.to_string()).collect(),
            status,
            question,
            question_id,
            stale: node.checkpoint().is_none()
                && attempts.iter().any(|attempt| attempt.outcome.status == AttemptStatus::Completed),
            output: node.checkpoint().and_then(|_| attempts.last()?.outcome.output.clone()),
            output_text: node.checkpoint().and_then(|_| exact_text(&last_output)),
            tokens: attempts.iter().fold(0, |sum, attempt| sum.saturating_add(attempt.outcome.tokens)),
            tokens_unknown: attempts.iter().any(|attempt| attempt.tokens_unknown),
            estimated_tokens: node.step.estimated_tokens,
            attempts,
        })
    }

    fn shown_text(&self, attempt: &Attempt, id: Option<&ReportId>, texts: &Texts) -> Result<String> {
        let text = self.text(id, texts.reports)?;
        // It is cut afterwards, since half a key would not be known.
        Ok(texts.fit(if attempt.secrecy == Secrecy::Verbatim { redact(&text).into_owned() } else { text }))
    }

    /// A step's input, or why it has none.
    pub(super) fn input_or_fault(&self, index: NodeIndex, reports: &dyn Reports) -> Result<String> {
        match self.input_of(index, reports) {
            Err(error @ Error::Storage(_)) => Err(error),
            Err(fault) => Ok(fault.to_string()),
            Ok(input) => Ok(input),
        }
    }
}

impl Attempt {
    /// No agent works for no tokens, so its host has not counted them.
    pub(super) fn tokens_unknown(&self) -> bool {
        self.execution_id.is_some() && self.tokens == 0
    }

    /// An agent with no tokens and no dollars still works, or was cut short.
    pub(super) fn cost_unknown(&self) -> bool {
        self.cost_usd.is_none_or(|cost| cost == 0.0 && self.tokens_unknown())
    }

    /// As the API shows it, without its report and output.
    pub fn without_texts(&self) -> rpc::Attempt {
        rpc::Attempt {
            number: self.number,
            round: self.round,
            built_on: self.built_on.iter().map(|(need, number)| (need.to_string(), *number)).collect(),
            execution_id: self.execution_id.as_ref().map(ToString::to_string),
            started_at: self.started_at,
            ended_at: self.ended_at,
            next_action: self.next_action.clone(),
            tokens_unknown: self.tokens_unknown(),
            outcome: rpc::Outcome {
                status: self.status,
                report: String::new(),
                output: None,
                error: self.error.clone(),
                obstacle: self.obstacle.clone(),
                artifacts: self.artifacts.clone(),
                tokens: self.tokens,
                cost_usd: self.cost_usd.unwrap_or(0.0),
                cost_unknown: self.cost_usd.is_none(),
                refusals: self.refusals.iter().map(|refusal| redact(refusal).into_owned()).collect(),
                host: self.host.clone(),
                host_session: self.host_session.clone(),
            },
        }
    }
}
