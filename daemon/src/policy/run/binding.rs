//! Which step a spawn or a shell call belongs to, and what each step is given.

use orchd_proto::pipeline::{Step, StepKind};
use orchd_proto::rpc::{Driver, StepStatus};

use super::Run;
use crate::policy::brief::reports::Report;
use crate::policy::catalog::Catalog;
use crate::policy::template;
use crate::policy::text::length;

/// The longest command that a conversation is asked to run, in characters.
pub const MAX_COMMAND: usize = 4_000;
const TAG_OPENING: &str = "[orchd-step ";

/// The run and the step that a prompt's first tag names.
pub fn tag_in(prompt: &str) -> Option<(&str, &str)> {
    let (_, rest) = prompt.split_once(TAG_OPENING)?;
    rest.split_once(']')?.0.trim().split_once('/')
}

pub fn without_tag(prompt: &str) -> String {
    let parts =
        prompt.split_once(TAG_OPENING).and_then(|(before, rest)| Some([before, rest.split_once(']')?.1]));
    parts.map_or_else(|| prompt.to_owned(), |parts| parts.concat())
}

/// The type by which the host starts an agent: its own if the host knows it.
pub fn subagent_type_for<'a>(agent: &'a str, catalog: &'a Catalog) -> &'a str {
    match catalog.get(agent) {
        Some(known) if known.is_native() => &known.name,
        None if catalog.host().is_built_in(agent) => agent,
        _ => catalog.host().words.default_type,
    }
}

impl Run {
    pub fn tag(&self, step: &Step) -> String {
        format!("{TAG_OPENING}{}/{}]", self.id, step.id)
    }

    /// The only unfinished step, ready or not, that has this agent.
    pub fn sole_step_for(&self, role: &str, catalog: &Catalog) -> Option<&Step> {
        let has_role = |step: &&Step| step.agent.as_ref().is_some_and(|agent| catalog.same_role(agent, role));
        let mut unfinished =
            self.definition.steps.iter().filter(has_role).filter(|step| self.checkpoint(&step.id).is_none());
        unfinished.next().filter(|_| unfinished.next().is_none())
    }

    /// The unfinished step whose command is exactly this one. One that is ready comes first.
    pub fn step_running(&self, command: &str) -> Option<&Step> {
        let unfinished = |step: &&Step| step.kind() == StepKind::Shell && self.checkpoint(&step.id).is_none();
        let steps = self.definition.steps.iter().filter(unfinished);
        let matching = steps.filter(|step| self.input_of(step).is_ok_and(|script| script == command.trim()));
        matching.min_by_key(|step| self.step_status(step) == StepStatus::Pending)
    }

    /// A step's rendered instructions, script, slash command or question.
    pub fn input_of(&self, step: &Step) -> Result<String, String> {
        let values = self.template_values();
        let source = step.command.as_ref().or(step.approval.as_ref()).or(step.prompt.as_ref());
        let rendered = match (&step.run, source) {
            (Some(command), _) => template::render_command(command, &values),
            (None, Some(source)) => template::render(source, &values),
            (None, None) => Ok(self.task.clone()),
        };
        let input = rendered.map_err(|fault| format!("its template cannot be rendered: {fault}"))?;
        if step.run.is_none() || !matches!(self.progress.driver, Some(Driver::Session(_))) {
            return Ok(input);
        }
        // A worker sets the folder itself, but a model must be given one command that does it all.
        let in_folder = |folder| {
            format!("(cd {} && {{ {input}\n}})", template::quoted(&self.cwd.join(folder).to_string_lossy()))
        };
        let command = step.cwd.as_ref().map(in_folder).unwrap_or(input);
        match length(&command) <= MAX_COMMAND {
            true => Ok(command),
            false => Err(format!(
                "its command is over a conversation's limit of {MAX_COMMAND} characters; run it headless"
            )),
        }
    }

    pub fn awaits_approval_before(&self, id: &str) -> bool {
        let mut approvals = self
            .definition
            .steps
            .iter()
            .filter(|step| step.kind() == StepKind::Approval && self.checkpoint(&step.id).is_none());
        approvals.any(|approval| self.descendants(&approval.id).iter().any(|step| step.id == id))
    }

    /// The reports and outputs that a step builds on. A command or an approval passes on its own needs' too.
    pub fn reports_for(&self, step: &Step) -> Vec<Report> {
        let mut sources: Vec<&Step> = Vec::new();
        let mut needs: Vec<_> = step.needs.iter().rev().collect();
        while let Some(need) = needs.pop().and_then(|id| self.definition.step(id)) {
            if !sources.iter().any(|known| known.id == need.id) {
                sources.push(need);
                if matches!(need.kind(), StepKind::Shell | StepKind::Approval) {
                    needs.extend(&need.needs);
                }
            }
        }
        let report_of = |source: &Step| {
            let outcome = &self.checkpoint(&source.id)?.outcome;
            let output =
                outcome.output.as_ref().map(|output| format!("Output: {output}\n\n")).unwrap_or_default();
            let text = output + &outcome.report;
            let id = self.handoff_id(&source.id, &step.id)?;
            (!text.trim().is_empty()).then(|| Report { id, sender: format!("step {}", source.id), text })
        };
        sources.into_iter().filter_map(report_of).collect()
    }

    /// Each agent step that needs this one: its id and its agent.
    pub fn dependents(&self, id: &str) -> Vec<(&str, &str)> {
        let needing = self.definition.steps.iter().filter(|step| step.needs.iter().any(|need| need == id));
        needing.filter_map(|step| Some((step.id.as_str(), step.agent.as_deref()?))).collect()
    }

    pub fn check_follows(&self, id: &str) -> bool {
        self.descendants(id).iter().any(|step| step.kind() == StepKind::Shell)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::policy::seeded(256))]

        #[test]
        fn the_first_tag_is_read_and_removed_and_the_rest_stays(
            before in "([a-zé /\n\\[\\]]|\\[orchd\\]){0,12}",
            run in "run-[0-9a-f]{8}",
            step in "[a-z][a-z0-9_-]{0,12}",
            after in "(\\PC|\n|\\[orchd-step other/step\\]){0,8}",
        ) {
            prop_assert_eq!((tag_in(&before), without_tag(&before)), (None, before.clone()));
            let prompt = format!("{before}{TAG_OPENING}{run}/{step}]{after}");
            prop_assert_eq!(tag_in(&prompt), Some((run.as_str(), step.as_str())));
            prop_assert_eq!(without_tag(&prompt), before + &after);
        }
    }
}
