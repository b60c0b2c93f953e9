//! The user's prompts. Nothing here starts anything.

use orchd_proto::event::{Prompt, PromptKind};

use crate::engine::context::Context;
use crate::error::Result;
use crate::policy::guidance;
use crate::policy::redact::redact;
use crate::policy::text::{clip, head};

const FIRST_QUERY: usize = 2_000;

pub fn submitted(context: &mut Context, prompt: &Prompt) -> Result<()> {
    let (kind, prompt) = (prompt.kind, prompt.text.as_str());
    let session = &mut context.session;
    session.memory.turn += 1;
    if session.view.first_query.is_none() && !prompt.trim().is_empty() {
        session.view.first_query = Some(clip(&redact(head(prompt, 10 * FIRST_QUERY)), FIRST_QUERY));
    }
    if !context.is_heard || session.is_worker() || kind != PromptKind::Request {
        return Ok(());
    }
    let (facts, catalog) = (context.facts, context.facts.catalog()?);

    // Sprint mode would make every prompt an exploration, and the model has been told of it once.
    let verdict = facts.config.spawn_rules.decide(prompt, false);
    if verdict.explores {
        let chosen = catalog.choose(prompt, session.view.current_agent.as_deref());
        context.answer.context.push(guidance::smart_context(
            prompt,
            &verdict,
            chosen,
            &facts.settings().orchestration,
            catalog,
        ));
    }

    let registered = context.tx.registered_pipelines(&facts.project)?;
    let pipelines = facts.pipelines()?.entries.iter().chain(&registered).map(|entry| &entry.definition);
    let mut unsuggested =
        pipelines.filter(|pipeline| !session.memory.suggested_pipelines.contains(&pipeline.name));
    if let Some(pipeline) = unsuggested.find(|pipeline| guidance::triggers(pipeline, prompt))
        && context.tx.open_run_id_of(session.id())?.is_none()
    {
        session.memory.suggested_pipelines.insert(pipeline.name.clone());
        context.answer.context.push(guidance::pipeline_suggestion(pipeline));
    }
    Ok(())
}
