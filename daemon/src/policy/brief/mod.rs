//! A subagent's brief: what orchd puts around its task.

pub mod definition;
pub mod recent;
pub mod records;
pub mod reports;
pub mod staging;

use orchd_proto::profile::Profile;
use orchd_proto::rpc::DirectiveKind;
use serde::{Deserialize, Serialize};

use super::agent::Agent;
use super::catalog::Catalog;
use super::message::message;
use super::{directive, text};

pub const AGENT_CONTEXT: &str = "## Agent Context";
pub const TASK: &str = "## Task";

/// The content of each section. An empty one is left out.
#[derive(Debug, Clone, Default)]
pub struct Sections {
    pub agent_context: String,
    pub project_context: String,
    pub handoffs: String,
    /// A step's instructions, which follow the caller's own words.
    pub instructions: String,
    pub round_note: String,
    pub additional_context: String,
    pub output_format: String,
}

/// The text before and after a task. The task itself is never touched.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Additions {
    pub before: String,
    pub after: String,
}

impl Additions {
    pub fn around(&self, task: &str) -> String {
        format!("{}{task}{}", self.before, self.after)
    }

    pub fn is_empty(&self) -> bool {
        self.before.is_empty() && self.after.is_empty()
    }

    /// Whether the prompt that really ran holds them.
    pub fn are_in(&self, prompt: &str) -> bool {
        prompt.contains(self.before.trim()) && prompt.contains(self.after.trim())
    }
}

fn section(heading: &str, content: &str) -> Option<String> {
    (!content.trim().is_empty()).then(|| format!("{heading}\n\n{}", content.trim()))
}

impl Sections {
    /// Lays the sections out around `task`. With nothing to add, it adds nothing.
    pub fn around(self, task: &str) -> Additions {
        let mut before = self.opening();
        if before.is_empty() && self.closing("").is_empty() {
            return Additions::default();
        }
        if !task.lines().any(|line| line.trim_end() == TASK) {
            before.push(TASK.to_owned());
        }
        let single_task = match is_brief(task) {
            true => String::new(),
            false => directive::format(DirectiveKind::SingleTaskOnly, None, &message!("single_task")),
        };
        Additions {
            before: before.iter().map(|part| format!("{part}\n\n")).collect(),
            after: self.closing(&single_task).iter().map(|part| format!("\n\n{part}")).collect(),
        }
    }

    /// The sections alone, for an agent that gets its task another way.
    pub fn without_task(self) -> String {
        [self.opening(), self.closing("")].concat().join("\n\n")
    }

    fn opening(&self) -> Vec<String> {
        let sections = [
            section(AGENT_CONTEXT, &self.agent_context),
            section("## Project Context", &self.project_context),
            section("## Handoffs", &self.handoffs),
        ];
        sections.into_iter().flatten().collect()
    }

    fn closing(&self, directive: &str) -> Vec<String> {
        let sections = [
            Some(self.instructions.trim().to_owned()).filter(|instructions| !instructions.is_empty()),
            Some(self.round_note.trim().to_owned()).filter(|note| !note.is_empty()),
            section("## Additional Context", &format!("{}\n\n{directive}", self.additional_context)),
            section("## Output Format", &self.output_format),
        ];
        sections.into_iter().flatten().collect()
    }
}

/// Whether orchd built this prompt already.
pub fn is_brief(prompt: &str) -> bool {
    directive::detect(prompt).contains(&DirectiveKind::SingleTaskOnly)
}

/// The task in a prompt that may have a brief around it.
pub fn task_in(prompt: &str) -> &str {
    prompt.split_once(&format!("{TASK}\n")).map_or(prompt, |(_, task)| task)
}

pub fn agent_context(agent: &Agent, budget: usize) -> String {
    message!("role", "agent": agent.name, "definition": definition::within(agent, budget))
}

/// The agent whose context a prompt holds already.
pub fn role_in<'a>(prompt: &str, catalog: &'a Catalog) -> Option<&'a Agent> {
    let stated = || {
        let (_, section) = prompt.split_once(AGENT_CONTEXT)?;
        catalog.get(section.trim_start().lines().next()?.split('`').nth(1)?)
    };
    stated().or_else(|| catalog.titled_in(prompt).map(|(agent, _)| agent))
}

/// The agent's own model, else one by the prompt's size at four characters a token.
pub fn recommend_model(agent: Option<&Agent>, prompt: &str, host: &Profile) -> String {
    if let Some(own) = own_model(agent, host) {
        return own;
    }
    let family = match text::length(prompt) / 4 {
        0..2_000 => host.models.small,
        2_000..8_000 => host.models.medium,
        _ => host.models.large,
    };
    family.to_owned()
}

/// The model that an agent's file asks for, in a form that the host accepts.
pub fn own_model(agent: Option<&Agent>, host: &Profile) -> Option<String> {
    let model = agent?.model.as_deref().filter(|model| !model.eq_ignore_ascii_case(host.models.inherited))?;
    let in_prose = model.contains(' ').then(|| host.model_family(model)).flatten();
    Some(in_prose.unwrap_or(model).to_owned())
}
