use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::Result;
use orchd_proto::rpc::{Handoff, HandoffList, HandoffStatus, Handoffs};

use crate::output::{Format, one_line, table};
use crate::views::graph::{Edge, Graph};
use crate::views::listing::Limit;
use crate::views::scope::Reach;
use crate::views::words::{paragraphs, time};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    reach: Reach,
    #[command(flatten)]
    limit: Limit,
    /// How to show them
    #[arg(long = "format", value_name = "FORMAT", default_value = "table", conflicts_with = "json")]
    shape: Shape,
    #[command(flatten)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Shape {
    Table,
    Mermaid,
    Dot,
}

pub fn run(Args { reach, limit, shape, format }: Args) -> Result<ExitCode> {
    let mut daemon = orchd_client::connect()?;
    let scope = reach.scope(&mut daemon)?;
    format.print(&daemon.call(&HandoffList { scope, page: limit.page() })?, |Handoffs { handoffs, total }| {
        let more = limit.rest(*total);
        let remark = |opener: &str| if more.is_empty() { String::new() } else { format!("{opener} {more}") };
        match shape {
            Shape::Mermaid => graph(handoffs).mermaid() + &remark("%%"),
            Shape::Dot => graph(handoffs).dot() + &remark("//"),
            Shape::Table if handoffs.is_empty() => limit.empty(
                reach.none("handoffs") + "\nA report is handed off when a later agent is spawned with it.",
            ),
            Shape::Table => paragraphs([list(handoffs), more]),
        }
    })
}

fn list(handoffs: &[Handoff]) -> String {
    let rows = handoffs.iter().map(|handoff| {
        [
            handoff.id.clone(),
            time(handoff.time),
            // In one cell, a narrow terminal wraps between the names and not within them.
            format!("{} → {}", handoff.from, one_line(&handoff.to, 60)),
            handoff.status.to_string(),
            handoff.origin.to_string(),
        ]
    });
    let open =
        handoffs.iter().filter(|it| matches!(it.status, HandoffStatus::Pending | HandoffStatus::Refused));
    let advice: Vec<_> = open.map(|it| format!("{}: {}", it.id, one_line(&it.suggestion, 400))).collect();
    paragraphs([table(["ID", "TIME", "AGENTS", "STATUS", "ORIGIN"], rows), advice.join("\n")])
}

/// One node for each agent, and one edge for each pair and status.
fn graph(handoffs: &[Handoff]) -> Graph {
    let mut graph = Graph::default();
    let mut counts = BTreeMap::<_, usize>::new();
    for handoff in handoffs {
        *counts.entry((graph.node(&handoff.from), graph.node(&handoff.to), handoff.status)).or_default() += 1;
    }
    for ((from, to, status), count) in counts {
        let label = if count == 1 { status.to_string() } else { format!("{count} {status}") };
        graph.connect(Edge { from, to, label: Some(label), dashed: status != HandoffStatus::Delivered });
    }
    graph
}
