//! Which step a spawn belongs to, and what that step keeps of its agent's reports.

use super::Run;
use super::attempt::Reports;
use super::graph::{NodeIndex, Shape};
use super::secrets::Secrecy;
use crate::error::Result;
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
    pub(super) fn unfinished_steps(&self) -> impl Iterator<Item = NodeIndex> {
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

    /// The reports with a secret that an attempt's agent has sent so far.
    pub fn verbatim_reports(
        &self,
        index: NodeIndex,
        number: u32,
        reports: &dyn Reports,
    ) -> Result<Vec<String>> {
        let kept = self.nodes[index].attempt(number).and_then(|attempt| attempt.input.as_ref());
        Ok(serde_json::from_value(self.json(kept, reports)?).unwrap_or_default())
    }

    /// An agent may send its report before it stops. Its execution keeps no secret, but a run does until it ends.
    /// They take the place of the attempt's input, which only lists and nested pipelines store.
    pub fn keep_verbatim_reports(&mut self, index: NodeIndex, number: u32, verbatim: &[String]) {
        let kept = self.keep_text(serde_json::Value::from(verbatim).to_string());
        let attempt = self.edit_attempt(index, number);
        attempt.input = Some(kept);
        attempt.secrecy = Secrecy::Verbatim;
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
