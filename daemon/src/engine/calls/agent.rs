use std::path::Path;

use orchd_proto::rpc::{
    AgentFind, AgentList, AgentMatch, AgentMatches, Agents, BuiltPrompt, PromptBuild, SpawnDecide,
    SpawnDecision,
};
use orchd_proto::settings::Settings;

use crate::engine::briefing::{self, Request};
use crate::engine::executor::{Call, Engine};
use crate::engine::facts::{Facts, Need};
use crate::engine::lookup::known_agent;
use crate::error::{Error, Result};
use crate::policy::agent::Agent;
use crate::policy::brief;
use crate::policy::session::Session;

pub const DEFAULT_MATCHES: usize = 5;

impl Call for AgentList {
    fn call(self, engine: &Engine) -> Result<Agents> {
        let files = engine.files(&self.cwd)?;
        Ok(Agents {
            agents: files.catalog().agents().map(Agent::entry).collect(),
            problems: files.library().problems.clone(),
        })
    }
}

impl Call for AgentFind {
    fn call(self, engine: &Engine) -> Result<AgentMatches> {
        let files = engine.files(&self.cwd)?;
        let found = files.catalog().find(&self.query, self.limit.unwrap_or(DEFAULT_MATCHES));
        let matches = found
            .ranked
            .into_iter()
            .map(|(agent, score)| AgentMatch { agent: agent.entry(), score })
            .collect();
        Ok(AgentMatches { matches, confident: found.confident })
    }
}

impl Engine {
    /// A session that has had no event yet is no error: it has nothing that would apply.
    fn session_if_any(&self, id: Option<&str>) -> Result<Option<Session>> {
        id.map_or(Ok(None), |id| self.database.read(|tx| tx.session(id)))
    }
}

/// The session's current agent, or with no session that of the settings.
fn current_agent<'a>(settings: &'a Settings, session: Option<&'a Session>) -> Option<&'a str> {
    session.map_or(&settings.orchestration.current_agent, |session| &session.view.current_agent).as_deref()
}

impl Call for SpawnDecide {
    fn call(self, engine: &Engine) -> Result<SpawnDecision> {
        let (files, session) = (engine.files(&self.cwd)?, engine.session_if_any(self.session_id.as_deref())?);
        let verdict = files
            .config
            .spawn_rules
            .decide(&self.query, session.as_ref().is_some_and(|session| session.view.sprint));
        let recommend = || {
            files
                .catalog()
                .choose(&self.query, current_agent(files.settings(), session.as_ref()))
                .name
                .clone()
        };
        Ok(SpawnDecision {
            should_spawn: verdict.should_spawn,
            recommended_agent: verdict.should_spawn.then(recommend),
            reason: verdict.reason,
            confidence: verdict.confidence,
            mentioned_files: verdict.mentioned_files,
        })
    }
}

/// What a script asks for: the agent that it names, which may be one of the host's, or else the best for its task.
pub fn request_for<'a>(
    facts: &'a Facts,
    session: Option<&'a Session>,
    agent: Option<&'a str>,
    task: &'a str,
    folder: &'a Path,
) -> Result<Request<'a>> {
    if task.trim().is_empty() {
        return Err(Error::Invalid("the task is empty".into()));
    }
    let catalog = facts.catalog()?;
    let to_give = match agent.filter(|name| !name.is_empty() && !facts.host.lacks_role(name)) {
        Some(name) if facts.host.is_built_in(name) && catalog.get(name).is_none() => {
            return Ok(Request {
                needs_rules: facts.host.lacks_rules(name),
                ..Request::for_task(task, name, folder)
            });
        }
        Some(name) => known_agent(catalog, name)?,
        None => catalog.choose(task, current_agent(facts.settings(), session)),
    };
    Ok(Request { to_give: Some(to_give), ..Request::for_task(task, &to_give.name, folder) })
}

impl Call for PromptBuild {
    fn call(self, engine: &Engine) -> Result<BuiltPrompt> {
        let gathered = engine.gather(&self.cwd, [Need::Library, Need::Stack])?;
        let session = engine.session_if_any(self.session_id.as_deref())?;
        engine.query(gathered, |transaction| {
            let facts = transaction.facts(&self.cwd)?;
            let request = request_for(facts, session.as_ref(), self.agent.as_deref(), &self.task, &self.cwd)?;
            // Handoffs are added to the spawn itself, where the host can confirm them.
            let request = Request { session: session.as_ref(), with_handoffs: false, ..request };
            let mut sections = briefing::for_prompt(transaction, facts, &request)?.sections;
            sections.additional_context = self.additional_context.clone().unwrap_or_default();
            sections.output_format = self.output_format.clone().unwrap_or_default();
            let prompt = sections.around(&self.task).around(&self.task);
            Ok(BuiltPrompt {
                agent: request.role.to_owned(),
                model_recommendation: brief::recommend_model(request.to_give, &prompt, facts.host),
                prompt,
            })
        })
    }
}
