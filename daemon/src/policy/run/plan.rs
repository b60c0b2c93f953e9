//! A run's state and next moves, in words for the model that drives it.

use orchd_proto::pipeline::{Step, StepKind};
use orchd_proto::rpc::{RunStatus, StepStatus};
use serde_json::{Value, json};

use super::Run;
use super::binding::{MAX_COMMAND, subagent_type_for};
use crate::policy::catalog::Catalog;
use crate::policy::fence::defuse;
use crate::policy::message::message;
use crate::policy::text::{clip, gist, length};

const MAX_PLAN: usize = 6_000;
/// More ready steps than this are told when some of these are under way.
const LISTED_SPAWNS: usize = 10;

impl Run {
    /// One line for the user.
    pub fn describe(&self) -> String {
        let (completed, total) =
            (self.steps_that_are(StepStatus::Completed).len(), self.definition.steps.len());
        let way_on = match self.status() {
            RunStatus::Waiting => " Approve it with /orch:approve.".to_owned(),
            RunStatus::Paused | RunStatus::Failed | RunStatus::Blocked => {
                format!(" Go on with `/orch:run --resume {}`.", self.id)
            }
            RunStatus::Running | RunStatus::Completed | RunStatus::Cancelled => String::new(),
        };
        let reason = self.reason().map(|reason| format!(" {reason}")).unwrap_or_default();
        let (id, name, status) = (&self.id, &self.definition.name, self.status());
        format!(
            "orchd: run {id} of {name} is {status} ({completed} of {total} steps completed).{reason}{way_on}"
        )
    }

    pub fn plan(&self, catalog: &Catalog) -> String {
        let status = self.status();
        let going_on = matches!(status, RunStatus::Running | RunStatus::Waiting);
        let listed = |wanted| if going_on { self.steps_that_are(wanted) } else { Vec::new() };
        let quoted = |text: &str, limit| defuse(&gist(text, limit));
        let input = |step: &Step| self.input_of(step).unwrap_or_else(|fault| fault);

        let (mut commands, spawns): (Vec<_>, Vec<_>) =
            listed(StepStatus::Ready).into_iter().partition(|step| step.kind() == StepKind::Shell);
        let failed = self.steps_that_are(StepStatus::Failed).into_iter().filter(|_| !status.has_ended());
        commands.extend(failed.filter(|step| step.kind() == StepKind::Shell && self.input_of(step).is_ok()));
        // A command that was cut could not be run, so those that do not fit wait for the next plan.
        let mut room = MAX_COMMAND;
        commands.retain(|step| room.checked_sub(length(&input(step))).inspect(|&left| room = left).is_some());
        let spawn = |step: &&Step| {
            let last_error =
                self.current_attempt(&step.id).and_then(|attempt| attempt.outcome.error.as_deref());
            json!({
                "id": step.id,
                "subagent_type": subagent_type_for(step.agent.as_deref().unwrap_or_default(), catalog),
                "tag": self.tag(step),
                "task": quoted(&input(step), 240),
                "retry": last_error.map(|error| quoted(error, 120)),
            })
        };
        let each = |steps: Vec<&Step>, describe: &dyn Fn(&Step) -> Value| {
            steps.into_iter().map(describe).collect::<Vec<_>>()
        };
        let way_on = |reason: String| match status {
            RunStatus::Waiting => String::new(),
            _ => format!("{} The user can go on with `/orch:run --resume {}`.", defuse(&reason), self.id),
        };
        let plan = message!(
            "plan",
            "host": catalog.host().words,
            "run": self.id,
            "pipeline": self.definition.name,
            "status": status,
            "reason": self.reason().map(way_on),
            "completed": self.steps_that_are(StepStatus::Completed).len(),
            "total": self.definition.steps.len(),
            "spawns": spawns.iter().take(LISTED_SPAWNS).map(spawn).collect::<Vec<_>>(),
            "commands": each(commands, &|step| json!({"id": step.id, "command": input(step), "failed": self.step_status(step) == StepStatus::Failed})),
            "approvals": each(listed(StepStatus::AwaitingApproval), &|step| json!({"id": step.id, "question": quoted(&input(step), 400)})),
            "running": listed(StepStatus::Running).iter().map(|step| step.id.as_str()).collect::<Vec<_>>().join(", "),
            "pending": each(listed(StepStatus::Pending), &|step| json!({"id": step.id, "needs": self.unmet_needs(step).join(", ")})),
        );
        clip(&plan, MAX_PLAN)
    }
}
