//! Which step a spawn or a shell call belongs to.

use orchd_proto::pipeline::StepKind;
use orchd_proto::rpc::StepStatus;

use super::Run;
use super::attempt::Reports;
use super::graph::{NodeIndex, Shape};
use crate::error::{Error, Result};
use crate::policy::catalog::Catalog;

const TAG_OPENING: &str = "[orchd-step ";

/// The text before a prompt's first tag, inside it, and after it. An item's id has brackets of its own.
fn split_at_tag(prompt: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = prompt.split_once(TAG_OPENING)?;
    let mut depth = 0;
    for (at, character) in rest.char_indices() {
        match character {
            '[' => depth += 1,
            ']' if depth == 0 => return Some((before, &rest[..at], &rest[at + 1..])),
            ']' => depth -= 1,
            _ => {}
        }
    }
    None
}

/// The run and the step that a prompt's first tag names.
pub fn tag_in(prompt: &str) -> Option<(&str, &str)> {
    split_at_tag(prompt)?.1.trim().split_once('/')
}

pub fn without_tag(prompt: &str) -> String {
    split_at_tag(prompt).map_or_else(|| prompt.to_owned(), |(before, _, after)| [before, after].concat())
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
    pub fn tag(&self, index: NodeIndex) -> String {
        format!("{TAG_OPENING}{}/{}]", self.id, self.nodes[index].id)
    }

    /// The steps that a driver has yet to do, whether or not they are ready.
    fn unfinished_steps(&self) -> impl Iterator<Item = NodeIndex> {
        self.steps().into_iter().filter(|&index| {
            let node = &self.nodes[index];
            let is_within_met_step = self.lineage(index).any(|outer| self.nodes[outer].standing.is_met);
            node.shape == Shape::Single && node.checkpoint().is_none() && !is_within_met_step
        })
    }

    /// The only unfinished step, ready or not, that has this agent.
    pub fn sole_step_for(&self, role: &str, catalog: &Catalog) -> Option<NodeIndex> {
        let mut with_role = self.unfinished_steps().filter(|&index| {
            self.nodes[index].step.agent.as_ref().is_some_and(|agent| catalog.same_role(agent, role))
        });
        match (with_role.next(), with_role.next()) {
            (Some(only), None) => Some(only),
            _ => None,
        }
    }

    /// The unfinished step whose command is exactly this one. One that is ready comes first.
    pub fn step_with_command(&self, command: &str, reports: &dyn Reports) -> Result<Option<NodeIndex>> {
        let mut candidates: Vec<_> =
            self.unfinished_steps().filter(|&index| self.nodes[index].kind.is_command()).collect();
        candidates.sort_by_key(|&index| match self.nodes[index].standing.status {
            StepStatus::Ready => 0,
            StepStatus::Pending => 2,
            _ => 1,
        });
        for index in candidates {
            match self.input_of(index, reports) {
                Ok(script) if script == command.trim() => return Ok(Some(index)),
                Err(error @ Error::Storage(_)) => return Err(error),
                Ok(_) | Err(_) => {}
            }
        }
        Ok(None)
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
        let mut seen = std::collections::BTreeSet::new();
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
            step in "[a-z][a-z0-9_-]{0,12}(\\[[0-9]{1,3}\\])?(/[a-z]{1,5})?",
            after in "(\\PC|\n|\\[orchd-step other/step\\]){0,8}",
        ) {
            prop_assert_eq!((tag_in(&before), without_tag(&before)), (None, before.clone()));
            let prompt = format!("{before}{TAG_OPENING}{run}/{step}]{after}");
            prop_assert_eq!(tag_in(&prompt), Some((run.as_str(), step.as_str())));
            prop_assert_eq!(without_tag(&prompt), before + &after);
        }
    }
}
