//! The shell calls by which a conversation does its command steps.

use std::collections::BTreeSet;

use jiff::Timestamp;
use orchd_proto::event::OutputFile;
use orchd_proto::pipeline::{Step, StepKind};
use orchd_proto::rpc::{AttemptStatus, MAX_OUTPUT_BYTES, Outcome, StepStatus};

use super::attempt::Reports;
use super::graph::NodeIndex;
use super::{Run, Start};
use crate::error::{Error, Result};
use crate::policy::ids::ToolUseId;
use crate::policy::redact::redact;
use crate::policy::text::gist;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Success,
    /// With its exit status, if the host gave one.
    Failure(Option<i32>),
    /// It was killed, or its host has gone.
    Stopped,
}

impl Exit {
    pub fn with_code(code: i32) -> Self {
        if code == 0 { Self::Success } else { Self::Failure(Some(code)) }
    }
}

pub struct CommandEnd {
    pub exit: Exit,
    /// `None` if it is in a file that cannot be read.
    pub output: Option<OutputFile>,
}

impl CommandEnd {
    pub fn into_outcome(self) -> Outcome {
        let failed = |why: String| Outcome::fault(AttemptStatus::Failed, why);
        match (self.exit, self.output) {
            (Exit::Stopped, _) => Outcome::new(AttemptStatus::Interrupted),
            (Exit::Success, None) => failed("the host's file with its output cannot be read".into()),
            (Exit::Success, Some(output)) if !output.is_whole => {
                failed(format!("its output is over the limit of {} MiB", MAX_OUTPUT_BYTES >> 20))
            }
            (Exit::Success, Some(output)) => {
                Outcome { report: output.text, ..Outcome::new(AttemptStatus::Completed) }
            }
            (Exit::Failure(code), output) => {
                let report = output.map(|output| output.text).unwrap_or_default();
                let mut why = match code {
                    Some(code) => format!("the command exited with {code}"),
                    None => "the command did not exit with 0".to_owned(),
                };
                // A key may span lines, so it is redacted before the text is cut.
                if let Some(last_line) = redact(&report).trim_end().lines().next_back() {
                    why += &format!(": {}", gist(last_line, 300));
                }
                Outcome { report, ..failed(why) }
            }
        }
    }
}

/// Rules most steps out without rendering their command, which a hook has no time to do for a long list.
fn may_render_as(step: &Step, command: &str) -> bool {
    let before_any_value = step.run.as_deref().unwrap_or_default().split('{').next().unwrap_or_default();
    let mut words = before_any_value.split(|character: char| !character.is_alphanumeric());
    words.all(|word| command.contains(word))
}

impl Run {
    /// The unfinished step whose command is exactly this one. One that is ready comes first.
    pub fn step_with_command(&self, command: &str, reports: &dyn Reports) -> Result<Option<NodeIndex>> {
        let mut candidates: Vec<_> = self.unfinished_steps().collect();
        candidates.retain(|&index| {
            self.nodes[index].kind.is_command() && may_render_as(&self.nodes[index].step, command)
        });
        candidates.sort_by_key(|&index| match self.nodes[index].standing.status {
            StepStatus::Ready => 0,
            StepStatus::Running
            | StepStatus::Failed
            | StepStatus::Blocked
            | StepStatus::Completed
            | StepStatus::Skipped
            | StepStatus::AwaitingApproval => 1,
            StepStatus::Pending => 2,
        });
        for index in candidates {
            match self.input_of(index, reports) {
                Ok(script) if script.trim() == command.trim() => return Ok(Some(index)),
                Err(error @ Error::Storage(_)) => return Err(error),
                Ok(_) | Err(_) => {}
            }
        }
        Ok(None)
    }

    /// Starts the attempt of a call that has already begun, if the step can take one.
    /// It replaces an attempt in the background, which the model may have killed with no event to say so.
    pub fn begin_call(&mut self, index: NodeIndex, call_id: &str, now: Timestamp) -> Option<u32> {
        if self.progress.early_calls.contains(call_id) || self.attempt_of_call(call_id).is_some() {
            return None;
        }
        self.interrupt(index, now);
        self.derive_statuses();
        self.check_recordable(index).ok()?;
        // The cleanup that followed its failure is due again.
        for later in self.descendants(index) {
            self.undo(later, now);
        }
        let number = self.add_attempt(index, Start::Call(ToolUseId::new(call_id)), now);
        self.derive_statuses();
        Some(number)
    }

    /// The attempt that a shell call made, with its step.
    pub fn attempt_of_call(&self, call_id: &str) -> Option<(NodeIndex, u32)> {
        self.nodes.iter().enumerate().find_map(|(index, node)| {
            let attempt =
                node.history.attempts.iter().find(|attempt| attempt.call_id.as_deref() == Some(call_id))?;
            Some((index, attempt.number))
        })
    }

    /// Whether an approval that is not given yet comes before this step.
    pub fn awaits_approval_before(&self, index: NodeIndex) -> bool {
        let mut earlier: Vec<_> =
            self.lineage(index).flat_map(|outer| self.nodes[outer].needs.clone()).collect();
        let mut seen = BTreeSet::new();
        while let Some(step) = earlier.pop() {
            let node = &self.nodes[step];
            if node.standing.is_met || !seen.insert(step) {
                continue;
            }
            if node.kind == StepKind::Approval {
                return true;
            }
            earlier.extend(node.needs.iter().chain(&node.children.written));
        }
        false
    }
}
