//! The reports that a step builds on, and the feedback of the failures that sent the work back to it.

use orchd_proto::pipeline::StepKind;
use orchd_proto::rpc::{AttemptStatus, RunStatus, StepStatus};

use super::Run;
use super::attempt::{Attempt, Reports};
use super::graph::{NodeIndex, Shape};
use super::inputs::main_template;
use crate::error::Result;
use crate::policy::brief::reports::FEEDBACK_PREFIX;
use crate::policy::ids::{HandoffId, StepId};
use crate::policy::message::message;
use crate::policy::output;
use crate::policy::template::References;
use crate::policy::text::derived_id;

/// One text for a step's brief.
#[derive(Debug)]
pub struct StepReport {
    pub id: HandoffId,
    pub sender: String,
    pub text: String,
}

impl Run {
    /// The feedback for a step, unless its prompt holds it, and then the reports that it builds on.
    pub fn reports_for(&self, index: NodeIndex, reports: &dyn Reports) -> Result<Vec<StepReport>> {
        let node = &self.nodes[index];
        let mut found = Vec::new();
        if !References::in_template(main_template(&node.step).unwrap_or_default()).has("feedback") {
            let mut feedback = Vec::new();
            for (failed, attempt) in self.failures_for(index) {
                if !self.is_rejection(failed, attempt) {
                    feedback.push((self.nodes[failed].id.clone(), self.text_of_attempt(attempt, reports)?));
                }
            }
            // The failures of many items make one text, which the budget for reports then bounds.
            if feedback.len() > MAX_SEPARATE_FAILURES {
                let all: Vec<_> =
                    feedback.iter().map(|(step, text)| format!("Step {step}:\n{text}")).collect();
                feedback = vec![(StepId::new(format!("{} and others", feedback[0].0)), all.join("\n\n"))];
            }
            for (step, text) in feedback {
                let id = HandoffId::new(derived_id(FEEDBACK_PREFIX, &[&self.id, &step, &text, &node.id]));
                found.push(StepReport { id, sender: format!("step {step}, which sent the work back"), text });
            }
        }
        for source in self.sources_of(index) {
            let text = self.text_of_step(source, reports)?;
            if let Some(id) = self.handoff_id(source, index)
                && !text.trim().is_empty()
            {
                found.push(StepReport { id, sender: format!("step {}", self.nodes[source].id), text });
            }
        }
        Ok(found)
    }

    /// What orchd itself tells an agent whose step is done again. A rejection is the user's word, so it
    /// stands here and not among the fenced reports.
    pub fn round_note(&self, index: NodeIndex, reports: &dyn Reports) -> Result<Option<String>> {
        let Some(redone) = self.lineage(index).find(|&outer| !self.nodes[outer].history.feedback.is_empty())
        else {
            return Ok(None);
        };
        let failures = self.failures_for(index);
        let (round, has_reasons) = (self.round(redone), !failures.is_empty());
        let mut parts = vec![message!("round_note", "round": round, "has_reasons": has_reasons)];
        for (failed, attempt) in failures {
            if self.is_rejection(failed, attempt) {
                parts.push(self.text_of_rejection(failed, attempt, reports)?);
            }
        }
        Ok(Some(parts.join("\n\n")))
    }

    /// The value of `feedback` in a step's templates.
    pub(super) fn feedback_for(&self, index: NodeIndex, reports: &dyn Reports) -> Result<String> {
        let mut parts = Vec::new();
        for (failed, attempt) in self.failures_for(index) {
            if self.is_rejection(failed, attempt) {
                parts.push(self.text_of_rejection(failed, attempt, reports)?);
            } else {
                let text = self.text_of_attempt(attempt, reports)?;
                parts.push(format!("Step {} failed.\n{text}", self.nodes[failed].id));
            }
        }
        Ok(parts.join("\n\n"))
    }

    /// An approval that failed by itself, as on a faulty template, has no report.
    fn is_rejection(&self, step: NodeIndex, attempt: &Attempt) -> bool {
        self.nodes[step].kind == StepKind::Approval && attempt.report.is_some()
    }

    fn text_of_rejection(&self, step: NodeIndex, attempt: &Attempt, reports: &dyn Reports) -> Result<String> {
        let (step, text) = (self.nodes[step].id.to_string(), self.text(attempt.report.as_ref(), reports)?);
        Ok(message!("rejection", "step": step, "text": text))
    }

    /// Each failed step that sent the work back, with its attempt. The outermost round comes first.
    fn failures_for(&self, index: NodeIndex) -> Vec<(NodeIndex, &Attempt)> {
        let lineage: Vec<_> = self.lineage(index).collect();
        let mut feedback = Vec::new();
        for &outer in lineage.iter().rev() {
            for (step, number) in &self.nodes[outer].history.feedback {
                let Some(&failed) = self.by_id.get(step) else { continue };
                // An item has no use for what went wrong in the other items of its list.
                let is_of_another_item = self.lineage(failed).any(|item| {
                    let list = self.nodes[item].parent.filter(|_| self.nodes[item].is_item());
                    list.is_some_and(|list| list != index && lineage.contains(&list))
                        && !lineage.contains(&item)
                });
                if let Some(attempt) = self.nodes[failed].attempt(*number)
                    && !is_of_another_item
                {
                    feedback.push((failed, attempt));
                }
            }
        }
        feedback
    }

    /// The steps whose results a step builds on. The first steps of a nested pipeline build on its step's needs.
    fn sources_of(&self, index: NodeIndex) -> Vec<NodeIndex> {
        let with_needs = self.lineage(index).find(|&outer| !self.nodes[outer].needs.is_empty());
        with_needs.map(|outer| self.with_passed_on(&self.nodes[outer].needs)).unwrap_or_default()
    }

    /// A step that writes no report of the work passes on its own needs' reports too.
    fn with_passed_on(&self, steps: &[NodeIndex]) -> Vec<NodeIndex> {
        let mut sources = Vec::new();
        let mut waiting: Vec<_> = steps.iter().rev().copied().collect();
        while let Some(index) = waiting.pop() {
            if sources.contains(&index) {
                continue;
            }
            sources.push(index);
            if self.passes_on(index) {
                waiting.extend(&self.nodes[index].needs);
            }
        }
        sources
    }

    fn passes_on(&self, index: NodeIndex) -> bool {
        let node = &self.nodes[index];
        match node.kind {
            StepKind::Shell | StepKind::Checks | StepKind::Approval | StepKind::Merge => true,
            StepKind::Agent | StepKind::SlashCommand | StepKind::Pipeline => {
                node.standing.status == StepStatus::Skipped
            }
        }
    }

    /// A step's result. That of a list is its items', and that of a nested pipeline its last steps'.
    fn text_of_step(&self, index: NodeIndex, reports: &dyn Reports) -> Result<String> {
        let node = &self.nodes[index];
        let Some(attempt) = node.current_attempt() else { return Ok(String::new()) };
        let children = &node.children.written;
        let inner = match node.shape {
            _ if attempt.input.is_none() => return self.text_of_attempt(attempt, reports),
            Shape::Single | Shape::List => children.clone(),
            Shape::Nested => {
                let is_needed =
                    |step: &NodeIndex| children.iter().any(|&other| self.nodes[other].needs.contains(step));
                let last: Vec<_> = children.iter().copied().filter(|step| !is_needed(step)).collect();
                self.with_passed_on(&last)
            }
        };
        let mut parts = Vec::new();
        for child in inner {
            let text = self.text_of_step(child, reports)?;
            let item = self
                .item_of(child, reports)?
                .map(|item| format!(", for {}", output::numbers::to_text(item)))
                .unwrap_or_default();
            if !text.trim().is_empty() {
                parts.push(format!("Step {}{item}:\n{text}", self.nodes[child].id));
            }
        }
        Ok(parts.join("\n\n"))
    }

    /// Its error, output and report, each once.
    fn text_of_attempt(&self, attempt: &Attempt, reports: &dyn Reports) -> Result<String> {
        let report = self.text(attempt.report.as_ref(), reports)?;
        let mut parts = Vec::new();
        if let Some(error) = &self.verbatim_error(attempt, reports)?
            && attempt.status != AttemptStatus::Completed
            && !report.contains(error.as_str())
        {
            parts.push(format!("Error: {error}"));
        }
        if attempt.output.is_some() && attempt.output != attempt.report {
            let json = self.text(attempt.output.as_ref(), reports)?;
            if output::output_in(&report) != serde_json::from_str(&json).ok() {
                parts.push(format!("Output: {json}"));
            }
        }
        let is_in_error = parts.first().is_some_and(|part| part.ends_with(&format!(": {report}")));
        if !report.is_empty() && !is_in_error {
            parts.push(report);
        }
        Ok(parts.join("\n\n"))
    }

    /// The id of the handoff that carries `need`'s result to `step`. The items of a list share one.
    pub fn handoff_id(&self, need: NodeIndex, step: NodeIndex) -> Option<HandoffId> {
        let (need, step) = (&self.nodes[need], &self.nodes[self.written_step(step)]);
        let number = need.current_attempt()?.number.to_string();
        Some(HandoffId::new(derived_id("H", &[&self.id, &need.id, &number, &step.id])))
    }

    /// Whether a waiting handoff still carries a completed need's result to that step.
    pub fn is_current_handoff(&self, id: &str, step: &str) -> bool {
        let Some(step) = self.find(step) else { return false };
        self.with_passed_on(&self.nodes[step].needs).into_iter().any(|need| {
            self.nodes[need].checkpoint().is_some() && self.handoff_id(need, step).as_deref() == Some(id)
        }) && self.takes_reports(step)
    }

    /// Whether an agent of the step may yet get its reports, or has kept them.
    fn takes_reports(&self, step: NodeIndex) -> bool {
        if self.status() != RunStatus::Completed {
            return !self.is_cancelled() && self.nodes[step].standing.status != StepStatus::Skipped;
        }
        // The host may confirm the last delivery only after the run has completed.
        self.with_children(&[step])
            .into_iter()
            .any(|index| self.nodes[index].checkpoint().is_some_and(|attempt| attempt.execution_id.is_some()))
    }

    /// Each agent step that gets this one's report, directly or passed on, with its agent.
    pub fn dependents(&self, index: NodeIndex) -> Vec<(NodeIndex, &str)> {
        if self.nodes[index].is_item() {
            return Vec::new();
        }
        let mut dependents = Vec::new();
        for &other in &self.level_of(index).written {
            let node = &self.nodes[other];
            if let Some(agent) = node.step.agent.as_deref()
                && self.with_passed_on(&node.needs).contains(&index)
                && self.takes_reports(other)
            {
                dependents.push((other, agent));
            }
        }
        dependents
    }

    /// Whether a command comes after this step, and so checks its work.
    pub fn check_follows(&self, index: NodeIndex) -> bool {
        let mut later = self.lineage(index).flat_map(|outer| self.with_children(&self.descendants(outer)));
        later.any(|other| self.nodes[other].kind.is_command())
    }
}

const MAX_SEPARATE_FAILURES: usize = 5;
