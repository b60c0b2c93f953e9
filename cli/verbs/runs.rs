use std::process::ExitCode;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use jiff::Timestamp;
use jiff::civil::Time;
use orchd_proto::rpc::{RunGet, RunSearch, RunState, RunSummaries, RunSummaryGet};
use serde_json::{Value, json};

use crate::output::{Format, print, print_json};
use crate::views::listing::Limit;
use crate::views::period::moment;
use crate::views::run::{LISTED_ITEMS, detail};
use crate::views::runs::{list, totals};
use crate::views::scope::{none, project};
use crate::views::steps::graph;
use crate::views::words::paragraphs;

const STATES: [&str; 9] =
    ["queued", "running", "asleep", "waiting", "paused", "blocked", "failed", "completed", "cancelled"];

#[derive(clap::Args)]
pub struct Args {
    /// Show this run with its steps; the start of its id will do
    #[arg(conflicts_with_all = ["status", "since", "search"])]
    run: Option<String>,
    /// Draw that run as a graph
    #[arg(long = "format", value_name = "FORMAT", requires = "run", conflicts_with = "json")]
    drawing: Option<Drawing>,
    /// Cover all projects, not only this one
    #[arg(long)]
    all: bool,
    /// Only runs with one of these statuses
    #[arg(long, value_delimiter = ',', ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(STATES).try_map(state))]
    status: Vec<RunState>,
    /// Only runs that have changed since a UTC day (2026-03-01), an instant (2026-03-01T09:00Z) or a time ago (12h)
    #[arg(long, value_name = "WHEN", value_parser = |text: &str| moment(text, Time::MIN))]
    since: Option<Timestamp>,
    /// Only runs with these words in their task, pipeline, branch or id
    #[arg(long, value_name = "WORDS")]
    search: Option<String>,
    #[command(flatten)]
    limit: Limit,
    #[command(flatten)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Drawing {
    Mermaid,
    Dot,
}

fn state(word: String) -> serde_json::Result<RunState> {
    serde_json::from_value(word.to_lowercase().into())
}

pub fn run(Args { run, drawing, all, status, since, search, limit, format }: Args) -> Result<ExitCode> {
    let mut daemon = orchd_client::connect()?;
    if let Some(run_id) = run {
        let run = daemon.call(&RunGet { run_id })?;
        if format.json {
            return print_json(&run);
        }
        return print(&match drawing {
            Some(Drawing::Mermaid) => graph(&run, LISTED_ITEMS).mermaid(),
            Some(Drawing::Dot) => graph(&run, LISTED_ITEMS).dot(),
            None => detail(&run, &daemon.call(&RunSummaryGet { run_id: run.run_id.clone() })?),
        });
    }
    let is_filtered = !status.is_empty() || since.is_some() || search.is_some();
    let found = daemon.call(&RunSearch {
        cwd: project(all)?,
        states: status,
        since,
        query: search,
        with_steps: format.json,
        page: limit.page(),
        ..RunSearch::default()
    })?;
    if format.json {
        return print_json(&whole_runs(found));
    }
    if found.runs.is_empty() && is_filtered {
        return print(&limit.empty(none("such runs", all)));
    }
    if found.runs.is_empty() {
        let hint = "\nStart one with `/orch:run PIPELINE TASK` in Claude Code, or `orchd run PIPELINE TASK`.";
        return print(&limit.empty(none("runs", all) + hint));
    }
    print(&paragraphs([list(&found.runs, all), totals(&found.totals), limit.rest(found.totals.runs)]))
}

/// Each run as `run.list` gives it, with what the table adds.
fn whole_runs(found: RunSummaries) -> Value {
    let runs = found.runs.into_iter().filter_map(|summary| {
        let mut run = json!(summary.run?);
        run["state"] = json!(summary.state);
        run["branch"] = json!(summary.branch);
        run["pull_request"] = json!(summary.pull_request);
        Some(run)
    });
    json!({"runs": runs.collect::<Vec<_>>(), "totals": found.totals})
}
