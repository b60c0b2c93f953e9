//! A run's state and next moves, in words for the model that drives it and for its user.

use orchd_proto::rpc::{RunStatus, StepStatus};
use serde_json::{Value, json};

use super::Run;
use super::attempt::Reports;
use super::binding::subagent_type_for;
use super::graph::{NodeIndex, Shape};
use super::inputs::MAX_COMMAND;
use crate::error::{Error, Result};
use crate::policy::catalog::Catalog;
use crate::policy::fence::defuse;
use crate::policy::message::message;
use crate::policy::output::numbers;
use crate::policy::text::{clip, gist, length};

const MAX_PLAN: usize = 9_000;
/// Of each kind. The rest are told when some of these are done, so the plan stays short for any list.
pub(super) const LISTED_STEPS: usize = 10;

fn quoted(text: &str, limit: usize) -> String {
    defuse(&gist(text, limit))
}

const FENCE_OPENING: &str = "<orchd-data";
const FENCE_CLOSING: &str = "</orchd-data";

/// What a step's prompt fences as data is for its agent. On one line of a plan, a fence would be cut open.
fn task_gist(instructions: &str) -> String {
    match instructions.split_once(FENCE_OPENING) {
        Some((before, _)) => format!("{} …", quoted(before, 240)),
        None => quoted(instructions, 240),
    }
}

/// The user must hear all of a question, so only the tags of its fences go.
fn question_gist(question: &str) -> String {
    let words = question.lines().map(|line| match line.split_once(FENCE_OPENING) {
        Some((before, _)) => before.to_owned(),
        None => line.replace(&format!("{FENCE_CLOSING}>"), ""),
    });
    quoted(&words.collect::<Vec<_>>().join(" "), 400)
}

impl Run {
    /// One line for the user.
    pub fn describe(&self) -> String {
        let (completed, total) = self.tally();
        let way_on = match self.status() {
            RunStatus::Waiting => " Answer with /orch:approve or /orch:reject.".to_owned(),
            RunStatus::Paused | RunStatus::Failed | RunStatus::Blocked => {
                format!(" Go on with `/orch:run --resume {}`.", self.id)
            }
            RunStatus::Running | RunStatus::Completed | RunStatus::Cancelled => String::new(),
        };
        let reason = self.reason().map(|reason| format!(" {reason}")).unwrap_or_default();
        let (id, name, status) = (&self.id, self.name(), self.status());
        format!(
            "orchd: run {id} of {name} is {status} ({completed} of {total} steps completed).{reason}{way_on}"
        )
    }

    /// A line for each step, with a list's items counted and not named.
    pub fn describe_steps(&self) -> Vec<String> {
        let line = |index: NodeIndex| {
            let node = &self.nodes[index];
            let mut line = format!("  {}: {}", node.id, node.standing.status);
            if node.shape == Shape::List
                && node.current_attempt().is_some_and(|attempt| attempt.items.is_some())
            {
                let items = &node.children.written;
                let done = items.iter().filter(|&&item| self.nodes[item].standing.is_met).count();
                line += &format!(", {done} of {} items", items.len());
            }
            if self.round(index) > 1 {
                line += &format!(", round {}", self.round(index));
            }
            line
        };
        self.steps().into_iter().filter(|&index| !self.is_within_item(index)).map(line).collect()
    }

    pub fn plan(&self, catalog: &Catalog, reports: &dyn Reports) -> Result<String> {
        let status = self.status();
        let goes_on = matches!(status, RunStatus::Running | RunStatus::Waiting);
        let listed = |wanted| if goes_on { self.steps_that_are(wanted) } else { Vec::new() };
        let (ready_commands, ready_spawns): (Vec<_>, Vec<_>) =
            listed(StepStatus::Ready).into_iter().partition(|&index| self.nodes[index].kind.is_command());

        let mut spawns = Vec::new();
        let mut previous = None;
        for &index in ready_spawns.iter().take(LISTED_STEPS) {
            // The items of one list differ only in their item, so the first one's task stands for all.
            let written = self.written_step(index);
            let tells_task = previous.replace(written) != Some(written);
            spawns.push(self.spawn_entry(index, tells_task, catalog, reports)?);
        }
        let mut approvals = Vec::new();
        for index in listed(StepStatus::AwaitingApproval).into_iter().take(LISTED_STEPS) {
            let question = question_gist(&self.input_or_fault(index, reports)?);
            approvals.push(json!({"id": self.nodes[index].id, "question": question}));
        }
        let commands = self.command_entries(&ready_commands, reports)?;
        let listed_commands = commands.iter().filter(|command| command["failed"] == false).count();
        let unlisted = (ready_spawns.len() - spawns.len()) + (ready_commands.len() - listed_commands);
        let pending: Vec<_> = if goes_on { self.pending_entries() } else { Vec::new() };
        let reason = self.reason().map(|reason| match status {
            RunStatus::Waiting => String::new(),
            _ => format!("{} The user can go on with `/orch:run --resume {}`.", defuse(&reason), self.id),
        });
        let (completed, total) = self.tally();
        let plan = message!(
            "plan",
            "host": catalog.host().words,
            "run": self.id,
            "pipeline": self.name(),
            "status": status,
            "reason": reason,
            "completed": completed,
            "total": total,
            "setbacks": self.setback_entries(&[ready_spawns, ready_commands].concat()),
            "lists": if goes_on { self.list_entries() } else { Vec::new() },
            "skipped": self.name_some(&self.skipped_steps()),
            "spawns": spawns,
            "commands": commands,
            "approvals": approvals,
            "unlisted": unlisted,
            "running": self.name_some(&listed(StepStatus::Running)),
            "pending": pending,
        );
        Ok(clip(&plan, MAX_PLAN))
    }

    fn spawn_entry(
        &self,
        index: NodeIndex,
        tells_task: bool,
        catalog: &Catalog,
        reports: &dyn Reports,
    ) -> Result<Value> {
        let node = &self.nodes[index];
        let last_error = node.current_attempt().and_then(|attempt| attempt.error.as_deref());
        let task = if tells_task { task_gist(&self.input_or_fault(index, reports)?) } else { String::new() };
        Ok(json!({
            "id": node.id,
            "subagent_type": subagent_type_for(node.step.agent.as_deref().unwrap_or_default(), catalog),
            "tag": self.tag(index),
            "task": task,
            "item": self.item_of(index, reports)?.map(|item| quoted(&numbers::to_text(item), 80)),
            "retry": last_error.map(|error| quoted(error, 120)),
        }))
    }

    /// The ready commands, and the failed ones that the model may mend and run again.
    fn command_entries(&self, ready: &[NodeIndex], reports: &dyn Reports) -> Result<Vec<Value>> {
        let mut failed = self.steps_that_are(StepStatus::Failed);
        failed.retain(|&index| self.nodes[index].kind.is_command() && self.check_recordable(index).is_ok());
        let mut entries = Vec::new();
        let mut room = MAX_COMMAND;
        for &index in ready.iter().chain(&failed).take(LISTED_STEPS) {
            let command = match self.input_of(index, reports) {
                Ok(command) => command,
                Err(error @ Error::Storage(_)) => return Err(error),
                Err(_) => continue,
            };
            // A command that was cut could not be run, so those that do not fit wait for the next plan.
            let Some(left) = room.checked_sub(length(&command)) else { continue };
            room = left;
            entries.push(
                json!({"id": self.nodes[index].id, "command": command, "failed": failed.contains(&index)}),
            );
        }
        Ok(entries)
    }

    /// Says which failures sent the work back to steps that are now ready.
    fn setback_entries(&self, ready: &[NodeIndex]) -> Vec<Value> {
        let mut entries = Vec::new();
        for &index in ready.iter().take(LISTED_STEPS) {
            let redone = self.lineage(index).find(|&outer| !self.nodes[outer].history.feedback.is_empty());
            let Some(redone) = redone else { continue };
            // The later steps of a round need no second telling.
            if self.nodes[redone]
                .needs
                .iter()
                .any(|&need| self.nodes[need].history.feedback == self.nodes[redone].history.feedback)
            {
                continue;
            }
            let (step, number) = &self.nodes[redone].history.feedback[0];
            let attempt = self.by_id.get(step).and_then(|&failed| self.nodes[failed].attempt(*number));
            let error = attempt.and_then(|attempt| attempt.error.as_deref()).unwrap_or_default();
            let entry = json!({
                "failed": step,
                "error": quoted(error, 160),
                "redone": self.nodes[redone].id,
                "round": self.round(redone),
                "by_agent": self.nodes[index].kind.asks_a_model(),
            });
            if !entries.contains(&entry) {
                entries.push(entry);
            }
        }
        entries
    }

    /// How far each list under way has come. Lists within items are left out.
    fn list_entries(&self) -> Vec<Value> {
        let mut entries = Vec::new();
        for index in self.live_steps() {
            let node = &self.nodes[index];
            if node.shape != Shape::List || node.open_attempt().is_none() || self.is_within_item(index) {
                continue;
            }
            let items = &node.children.written;
            let done = items.iter().filter(|&&item| self.nodes[item].standing.is_met).count();
            let failed = items.iter().filter(|&&item| self.is_failure(item)).count();
            entries.push(json!({"id": node.id, "count": items.len(), "done": done, "failed": failed}));
        }
        entries.truncate(LISTED_STEPS);
        entries
    }

    fn skipped_steps(&self) -> Vec<NodeIndex> {
        let mut steps = self.live_steps();
        steps.retain(|&index| {
            self.nodes[index].standing.status == StepStatus::Skipped && !self.is_within_item(index)
        });
        steps
    }

    fn is_within_item(&self, index: NodeIndex) -> bool {
        self.lineage(index).any(|outer| self.nodes[outer].is_item())
    }

    /// The steps that wait for others. What waits within an item is left out.
    fn pending_entries(&self) -> Vec<Value> {
        let mut pending = self.live_steps();
        pending.retain(|&index| {
            self.nodes[index].standing.status == StepStatus::Pending && !self.is_within_item(index)
        });
        let entry = |index: NodeIndex| json!({"id": self.nodes[index].id, "needs": self.unmet_needs(index).join(", ")});
        pending.into_iter().take(2 * LISTED_STEPS).map(entry).collect()
    }
}
