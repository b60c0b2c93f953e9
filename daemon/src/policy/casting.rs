//! Which role a spawn has, or should be given.

use orchd_proto::event::Spawn;
use orchd_proto::settings::{BriefMode, Briefs};

use super::agent::{Agent, GENERALIST};
use super::catalog::Catalog;
use super::run::binding::subagent_type_for;
use super::{brief, compliance};

pub struct Casting<'a> {
    /// The type to start it as.
    pub subagent_type: &'a str,
    /// The role that its type or its prompt already has.
    pub own_role: Option<&'a str>,
    /// The agent whose definition it lacks.
    pub to_give: Option<&'a Agent>,
    /// Whether its type has no role, and its prompt brings its own agent context.
    pub self_briefed: bool,
}

impl<'a> Casting<'a> {
    pub fn of(spawn: &'a Spawn, current_agent: Option<&str>, catalog: &'a Catalog) -> Self {
        let subagent_type = spawn.subagent_type.as_str();
        let uncast = Self { subagent_type, own_role: None, to_give: None, self_briefed: false };
        if !catalog.host().lacks_role(subagent_type) {
            Self {
                own_role: Some(catalog.of_type(subagent_type).map_or(subagent_type, |agent| &agent.name)),
                ..uncast
            }
        } else if compliance::markers(&spawn.prompt, catalog).is_empty() {
            Self { to_give: Some(catalog.choose(&spawn.prompt, current_agent)), ..uncast }
        } else {
            let own_role = brief::role_in(&spawn.prompt, catalog).map(|agent| agent.name.as_str());
            Self { own_role, self_briefed: true, ..uncast }
        }
    }

    /// The casting of a spawn that does a pipeline's step.
    pub fn for_step(mut self, step_agent: &str, catalog: &'a Catalog) -> Self {
        // The host would refuse a role that only orchd knows.
        if catalog.get(self.subagent_type).is_some() {
            self.subagent_type = subagent_type_for(self.subagent_type, catalog);
            self.own_role = self.own_role.filter(|_| !catalog.host().lacks_role(self.subagent_type));
        }
        match self.own_role {
            Some(role) if catalog.same_role(role, step_agent) => self,
            _ => Self { to_give: catalog.get(step_agent).or(self.to_give), ..self },
        }
    }

    pub fn role(&self) -> &'a str {
        self.to_give.map(|agent| agent.name.as_str()).or(self.own_role).unwrap_or(self.subagent_type)
    }

    /// The names under which a pipeline's step may ask for this spawn.
    pub fn step_agents(&self) -> Vec<&'a str> {
        match self.role() {
            GENERALIST => vec![GENERALIST, self.subagent_type],
            role => vec![role],
        }
    }

    /// The mode of its role, else of its type, else the general one.
    pub fn mode(&self, briefs: &Briefs, catalog: &Catalog) -> BriefMode {
        let own_mode = |name| briefs.modes.iter().find(|(agent, _)| catalog.same_role(agent, name));
        [self.role(), self.subagent_type]
            .into_iter()
            .find_map(own_mode)
            .map_or(briefs.mode, |(_, mode)| *mode)
    }
}
