//! Tools that say whether to delegate, to whom, and with what brief.

use anyhow::Result;
use orchd_proto::rpc::{AgentFind, PromptBuild, SpawnDecide, SpawnDecision};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Call, Tool};
use crate::output::one_line;

/// Says whether to delegate a request to a subagent or do it directly, and to which agent.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DecideSpawn {
    /// The request, in the user's words.
    query: String,
}

impl Tool for DecideSpawn {
    const NAME: &'static str = "decide_spawn";
    const READ_ONLY: bool = true;

    fn answer(self, call: &mut Call) -> Result<String> {
        let decide = SpawnDecide { cwd: call.cwd()?, query: self.query, session_id: call.session_to_read()? };
        // The confidence only names the rule that applied, and a model would take it for a probability.
        let SpawnDecision { should_spawn, reason, recommended_agent, mentioned_files, .. } =
            call.daemon.call(&decide)?;
        let answer = json!({
            "should_spawn": should_spawn,
            "reason": reason,
            "recommended_agent": recommended_agent,
            "mentioned_files": mentioned_files,
        });
        Ok(answer.to_string())
    }
}

/// Ranks the known agents for a task, best first.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FindAgent {
    /// The task.
    query: String,
}

impl Tool for FindAgent {
    const NAME: &'static str = "find_agent";
    const READ_ONLY: bool = true;

    fn answer(self, call: &mut Call) -> Result<String> {
        let ranked = call.daemon.call(&AgentFind { cwd: call.cwd()?, query: self.query, limit: None })?;
        // Some agents' descriptions run to pages of examples.
        let matches = ranked.matches.iter().map(|found| {
            let agent = &found.agent;
            json!({"name": agent.name, "description": one_line(&agent.description, 200), "path": agent.path})
        });
        Ok(json!({"confident": ranked.confident, "matches": matches.collect::<Vec<_>>()}).to_string())
    }
}

/// Builds a subagent's prompt from an agent's role, the project's context and a task.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BuildPrompt {
    task: String,
    /// By default, the best match for the task.
    agent: Option<String>,
    additional_context: Option<String>,
    output_format: Option<String>,
}

impl Tool for BuildPrompt {
    const NAME: &'static str = "build_prompt";
    const READ_ONLY: bool = true;

    fn answer(self, call: &mut Call) -> Result<String> {
        let Self { task, agent, additional_context, output_format } = self;
        let (cwd, session_id) = (call.cwd()?, call.session_to_read()?);
        let build = PromptBuild { cwd, agent, task, additional_context, output_format, session_id };
        Ok(serde_json::to_string(&call.daemon.call(&build)?)?)
    }
}
