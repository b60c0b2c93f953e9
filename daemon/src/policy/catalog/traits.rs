//! What an agent is able and meant to do.

use super::names::bare;
use crate::policy::agent::Agent;
use crate::policy::spawn::task::tells_of_changing;

/// A name that ends so is that of a role which reads or judges.
const JUDGES: &str = "reviewer review auditor audit investigator critic inspector explorer explainer judge checker verifier analyzer";
/// So is a description that starts so.
const JUDGING: &str = "reviews audits investigates explains inspects critiques judges";

/// What an agent's file and the settings say of it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Traits {
    pub cannot_write: bool,
    pub cannot_run_commands: bool,
    /// It is a built-in role that the user has switched off.
    pub is_disabled: bool,
}

/// Whether its tools let it change nothing, or its name or description says that it reads or judges.
pub fn only_reads(agent: &Agent, traits: Traits) -> bool {
    if traits.cannot_write && traits.cannot_run_commands {
        return true;
    }
    let is_among = |word: &str, list: &str| list.split(' ').any(|known| known.eq_ignore_ascii_case(word));
    let opening = agent.description.split(". ").next().unwrap_or_default().to_lowercase();
    let words: Vec<_> =
        opening.split(|letter: char| !letter.is_alphabetic()).filter(|it| !it.is_empty()).collect();
    let judges = bare(&agent.name).rsplit(['-', '_', ' ']).next().is_some_and(|last| is_among(last, JUDGES))
        || words.first().is_some_and(|first| is_among(first, JUDGING));
    // "Audits and fixes" changes things, and "reviews code changes" does not.
    let also_changes = words.first().is_some_and(|first| tells_of_changing(first))
        || words.windows(2).any(|pair| matches!(pair[0], "and" | "then") && tells_of_changing(pair[1]));
    judges && (traits.cannot_write || !also_changes)
}
