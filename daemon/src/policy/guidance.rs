//! What the main agent hears about delegating.

use orchd_proto::pipeline::Pipeline;
use orchd_proto::settings::{Orchestration, Settings};

use super::agent::Agent;
use super::brief::definition;
use super::catalog::Catalog;
use super::handoff::how_to_spawn;
use super::message::message;
use super::spawn::Verdict;
use super::text::{clip, gist, has_phrase, head};

/// These keep the protocol under 1,500 characters, and under 6,000 with a mandate.
const MAX_TOOLS: usize = 200;
const MAX_HINT: usize = 450;
const MAX_DEFINITION: usize = 4_000;
/// An agent with this share of the best score is worth a mention.
const CLOSE: f32 = 0.5;

fn tools(settings: &Orchestration) -> String {
    gist(&settings.tools.join(", "), MAX_TOOLS)
}

pub fn protocol(settings: &Settings) -> String {
    message!(
        "protocol",
        "tools": tools(&settings.orchestration),
        "hint": gist(&settings.orchestration.workflow_hint, MAX_HINT),
        "mode": settings.briefs.mode,
        "recent": settings.handoffs.recent,
    )
}

pub fn mandate(agent: &Agent) -> String {
    let (name, category) = (clip(&agent.name, 80), clip(&agent.category, 80));
    message!("mandate", "agent": name, "category": category, "definition": definition::within(agent, MAX_DEFINITION))
}

/// The note on a prompt that should be delegated.
pub fn smart_context(
    prompt: &str,
    verdict: &Verdict,
    chosen: &Agent,
    settings: &Orchestration,
    catalog: &Catalog,
) -> String {
    let mut others = Vec::new();
    if let [(first, best), rest @ ..] = catalog.find(prompt, 3).ranked.as_slice()
        && first.name == chosen.name
    {
        let close = rest.iter().filter(|(_, score)| *score >= CLOSE * best);
        others.extend(close.map(|(agent, _)| agent.name.clone()));
    }
    message!(
        "smart_context",
        "reason": verdict.reason,
        "agent": how_to_spawn(&chosen.name, catalog),
        "others": others.join(", "),
        "tools": tools(settings),
    )
}

pub fn triggers(pipeline: &Pipeline, prompt: &str) -> bool {
    pipeline.triggers.iter().any(|phrase| has_phrase(head(prompt, 2_000), phrase))
}

pub fn pipeline_suggestion(pipeline: &Pipeline) -> String {
    let steps: Vec<_> = pipeline.steps.iter().map(|step| step.id.as_str()).collect();
    message!("pipeline_suggestion", "name": pipeline.name, "steps": clip(&steps.join(", "), 200))
}
