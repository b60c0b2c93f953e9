//! What the host of a conversation can do, as plain data. Each host's profile is in `orchd-hosts`.

use serde::Serialize;

#[derive(Debug)]
pub struct Profile {
    /// The most context that one answer may add, in UTF-16 units.
    pub max_context: usize,
    pub agent_types: AgentTypes,
    pub models: Models,
    pub words: Words,
}

/// The types of subagent that the host has without any file.
#[derive(Debug)]
pub struct AgentTypes {
    /// It starts these with no role.
    pub without_role: &'static [&'static str],
    /// It withholds the user's and the project's rules from these.
    pub without_rules: &'static [&'static str],
    /// These inherit the whole conversation.
    pub forks: &'static [&'static str],
    /// The host's own workflows start these, with no call that orchd sees.
    pub of_workflows: &'static [&'static str],
    /// These help with the host itself.
    pub helpers: &'static [&'static str],
}

#[derive(Debug)]
pub struct Models {
    /// The names that a spawn accepts as its model.
    pub families: &'static [&'static str],
    pub small: &'static str,
    pub medium: &'static str,
    pub large: &'static str,
    /// In an agent's file, this asks for the caller's model.
    pub inherited: &'static str,
}

/// The host's names for things. The built-in messages see them as `host`.
#[derive(Debug, Serialize)]
pub struct Words {
    /// The type of a spawn that names none, which orchd can brief with any role.
    pub default_type: &'static str,
    /// The parameter of a spawn that holds its type.
    pub type_parameter: &'static str,
    pub shell_tool: &'static str,
    pub rules_file: &'static str,
    /// What teammates call the main agent.
    pub lead: &'static str,
    /// What stands before an agent's name where a text mentions it.
    pub mention_prefix: &'static str,
    /// The name of the event at a session's end, which orchd also records for a host that was killed.
    pub session_end_event: &'static str,
}

/// Whether the host takes two names for one type. It ignores letter case, spaces, hyphens and underscores.
pub fn is_same_type(a: &str, b: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        let kept = name.chars().filter(|letter| !letter.is_whitespace() && !matches!(letter, '-' | '_'));
        kept.flat_map(char::to_lowercase)
    }
    letters(a).eq(letters(b))
}

fn is_among(types: &[&str], subagent_type: &str) -> bool {
    types.iter().any(|known| is_same_type(known, subagent_type))
}

impl Profile {
    pub fn lacks_role(&self, subagent_type: &str) -> bool {
        is_among(self.agent_types.without_role, subagent_type)
    }

    pub fn lacks_rules(&self, subagent_type: &str) -> bool {
        is_among(self.agent_types.without_rules, subagent_type)
    }

    pub fn is_fork(&self, subagent_type: &str) -> bool {
        is_among(self.agent_types.forks, subagent_type)
    }

    pub fn is_workflow_agent(&self, subagent_type: &str) -> bool {
        self.agent_types.of_workflows.contains(&subagent_type)
    }

    /// The types that a step or a handoff may name although no file defines them.
    pub fn built_in_types(&self) -> impl Iterator<Item = &str> {
        self.agent_types.without_role.iter().chain(self.agent_types.without_rules).copied()
    }

    pub fn is_built_in(&self, subagent_type: &str) -> bool {
        self.built_in_types().any(|known| is_same_type(known, subagent_type))
    }

    /// Whether it is any of the host's own types.
    pub fn has_agent_type(&self, subagent_type: &str) -> bool {
        self.is_built_in(subagent_type)
            || self.is_fork(subagent_type)
            || self.is_workflow_agent(subagent_type)
            || self.agent_types.helpers.contains(&subagent_type)
    }

    /// The family that a model's full name holds.
    pub fn model_family(&self, model: &str) -> Option<&'static str> {
        let model = model.to_lowercase();
        self.models.families.iter().copied().find(|family| model.contains(family))
    }
}
