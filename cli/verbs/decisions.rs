use std::process::ExitCode;

use anyhow::Result;
use orchd_proto::rpc::{Decision, DecisionList, Decisions};

use crate::output::{Format, one_line};
use crate::views::listing::Limit;
use crate::views::scope::Reach;
use crate::views::words::{facts, paragraphs, time};

#[derive(clap::Args)]
pub struct Args {
    /// Words that must all occur
    query: Vec<String>,
    #[command(flatten)]
    reach: Reach,
    #[command(flatten)]
    limit: Limit,
    #[command(flatten)]
    format: Format,
}

pub fn run(Args { query, reach, limit, format }: Args) -> Result<ExitCode> {
    let mut daemon = orchd_client::connect()?;
    let query = (!query.is_empty()).then(|| query.join(" "));
    let list =
        DecisionList { scope: reach.scope(&mut daemon)?, query, statuses: Vec::new(), page: limit.page() };
    format.print(&daemon.call(&list)?, |Decisions { decisions, total }| {
        if !decisions.is_empty() {
            return paragraphs(decisions.iter().map(describe).chain([limit.rest(*total)]));
        }
        limit.empty(match list.query {
            Some(_) => reach.none("decisions with all those words"),
            None => reach.none("decisions") + "\nEach subagent that finishes adds one.",
        })
    })
}

fn describe(decision: &Decision) -> String {
    let Decision { id, agent, category, status, quality_score, .. } = decision;
    let parts = decision.quality_parts.iter().map(|part| format!("{:+} {}", part.points, part.observed));
    let parts = parts.collect::<Vec<_>>().join(", ");
    let score =
        if parts.is_empty() { quality_score.to_string() } else { format!("{quality_score} ({parts})") };
    let step = decision.step.as_ref().zip(decision.run_id.as_ref());
    let facts = facts([
        ("Task", Some(one_line(&decision.task, 200))),
        ("Step", step.map(|(step, run)| format!("{step} of {run}"))),
        ("Summary", Some(one_line(&decision.summary, 400))),
        ("Score", Some(score)),
        ("Next", Some(decision.downstream_agents.join(", "))),
    ]);
    format!("{id}  {}  {agent} ({category})  {status}\n{facts}", time(decision.time))
}
