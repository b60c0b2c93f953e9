//! A project's agents and other capabilities, by name and by what they are good for.

mod capabilities;
mod fit;
mod index;
mod mention;
mod names;
mod phrase_table;
mod query;
mod ranking;
mod text;
mod traits;
mod vocabulary;

use std::collections::BTreeMap;

use orchd_proto::profile::{Profile, is_same_type};
use orchd_proto::rpc::{Capability, Source};

use super::agent::{Agent, GENERAL_CATEGORY, GENERALIST};
use super::spawn::task::{self, Intent};
use index::{Document, Index};
use names::{Names, bare};
use query::Query;
use text::keywords;
pub use traits::Traits;

const MAX_NEAR_NAMES: usize = 3;
/// The Jaro-Winkler similarity from which a name is worth suggesting.
const NEAR: f64 = 0.8;

#[derive(Debug)]
pub struct Catalog {
    agents: Vec<Agent>,
    others: Vec<(Capability, Source)>,
    names: Names,
    /// The agents, then the others.
    index: Index,
    /// For each agent, the one that is offered when it matches.
    players: Vec<Option<usize>>,
    /// One for each agent.
    traits: Vec<Traits>,
    generalist: usize,
    host: &'static Profile,
}

#[derive(Debug)]
pub struct Matches<'a> {
    /// Best first.
    pub ranked: Vec<(&'a Agent, f32)>,
    pub confident: bool,
}

impl Catalog {
    /// `roles` maps a built-in role to the agent that plays it.
    pub fn new(
        mut agents: Vec<Agent>,
        others: Vec<(Capability, Source)>,
        roles: &BTreeMap<String, String>,
        host: &'static Profile,
    ) -> Self {
        if !agents.iter().any(|agent| agent.name.eq_ignore_ascii_case(GENERALIST)) {
            agents.push(empty_generalist());
        }
        let names = Names::new(&agents, roles);
        let documents = agents.iter().map(|agent| Document {
            name: bare(&agent.name),
            summary: agent.description.as_str().into(),
            // A built-in role's description names its subjects. Its body is advice, whose words only mislead.
            body: if agent.source == Source::Builtin { "" } else { &agent.body },
        });
        let others_documents = others.iter().map(|(other, _)| capabilities::document(other));
        let index = Index::new(&documents.chain(others_documents).collect::<Vec<_>>());
        let player = |agent: &Agent| {
            names.position(&agent.name).filter(|_| !agent.name.eq_ignore_ascii_case(GENERALIST))
        };
        let players = agents.iter().map(player).collect();
        let generalist = names.position(GENERALIST).unwrap_or_default();
        let traits = vec![Traits::default(); agents.len()];
        Self { agents, others, names, index, players, traits, generalist, host }
    }

    pub fn with_traits(mut self, traits_of: impl Fn(&Agent) -> Traits) -> Self {
        self.traits = self.agents.iter().map(traits_of).collect();
        for (player, traits) in self.players.iter_mut().zip(&self.traits) {
            if traits.is_disabled {
                *player = None;
            }
        }
        self
    }

    /// An unknown name has no limits.
    pub fn traits(&self, name: &str) -> Traits {
        self.names.position(name).map(|position| self.traits[position]).unwrap_or_default()
    }

    /// The agent that the host starts for a spawn's type.
    pub fn of_type(&self, subagent_type: &str) -> Option<&Agent> {
        let alike = || self.agents.iter().find(|it| it.is_native() && is_same_type(&it.name, subagent_type));
        self.get(subagent_type).or_else(alike)
    }

    /// The host that starts these agents.
    pub fn host(&self) -> &'static Profile {
        self.host
    }

    /// All but the roles that are switched off, which only their name finds.
    pub fn agents(&self) -> impl Iterator<Item = &Agent> {
        self.agents.iter().zip(&self.traits).filter(|(_, traits)| !traits.is_disabled).map(|(agent, _)| agent)
    }

    /// The agent of that name in any letter case, or the one that plays that role.
    pub fn get(&self, name: &str) -> Option<&Agent> {
        self.names.position(name).map(|position| &self.agents[position])
    }

    /// Whether two names, known or not, mean one role.
    pub fn same_role(&self, a: &str, b: &str) -> bool {
        self.names.same_role(a, b)
    }

    /// The names that a mistyped one may have meant, nearest first.
    pub fn near_names(&self, name: &str) -> Vec<String> {
        let name: String = bare(name).to_lowercase().chars().take(100).collect();
        let similarity = |agent: &Agent| {
            let known = bare(&agent.name).to_lowercase();
            let part = if name.len() > 2 && known.contains(&name) { NEAR } else { 0.0 };
            strsim::jaro_winkler(&name, &known).max(part)
        };
        let mut near: Vec<_> =
            self.agents().map(|agent| (similarity(agent), agent)).filter(|(it, _)| *it >= NEAR).collect();
        near.sort_by(|a, b| b.0.total_cmp(&a.0));
        near.iter().take(MAX_NEAR_NAMES).map(|(_, agent)| agent.name.clone()).collect()
    }

    /// Ranks every agent but the generalist.
    pub fn find(&self, query: &str, limit: usize) -> Matches<'_> {
        let mut matches = self.rank(&Query::new(query, &self.index.vocabulary, |_| false), limit);
        matches.confident &= matches.ranked.first().is_none_or(|(agent, _)| self.suits(agent, query));
        matches
    }

    /// A role that only reads or judges suits a task that asks for that, and for no change.
    fn suits(&self, agent: &Agent, prompt: &str) -> bool {
        !self.only_reads(agent) || task::intent(prompt) == Intent::Read
    }

    fn only_reads(&self, agent: &Agent) -> bool {
        traits::only_reads(agent, self.traits(&agent.name))
    }

    /// The agent that the prompt names, else a confident match, else `current`, else the generalist.
    pub fn choose(&self, prompt: &str, current: Option<&str>) -> &Agent {
        let matched = || {
            // A name that is still in the prompt is a colleague's, and says nothing of this task.
            let query =
                Query::new(prompt, &self.index.vocabulary, |piece| mention::is_name(piece, &self.names));
            let matches = self.rank(&query, 1);
            let &(agent, _) = matches.ranked.first()?;
            if matches.confident && self.suits(agent, prompt) { Some(agent) } else { None }
        };
        // The user chose this one, so only a plain request for changes rules it out.
        let may_stand_in = |agent: &&Agent| !self.only_reads(agent) || task::intent(prompt) != Intent::Change;
        mention::named(prompt, &self.names)
            .map(|position| &self.agents[position])
            .or_else(matched)
            .or_else(|| self.get(current?).filter(may_stand_in))
            .unwrap_or(&self.agents[self.generalist])
    }

    /// The agent whose title is a line of the prompt, and that line.
    pub fn titled_in<'a>(&self, prompt: &'a str) -> Option<(&Agent, &'a str)> {
        self.names.titled(prompt).map(|(position, line)| (&self.agents[position], line))
    }
}

/// Lets `choose` answer in a catalog that was built without the built-in roles.
fn empty_generalist() -> Agent {
    Agent {
        name: GENERALIST.into(),
        description: String::new(),
        category: GENERAL_CATEGORY.into(),
        model: None,
        path: format!("builtin:{GENERALIST}"),
        source: Source::Builtin,
        body: String::new(),
        limits: Default::default(),
    }
}

#[cfg(test)]
mod tests;
