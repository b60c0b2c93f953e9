use std::process::ExitCode;

use anyhow::{Context, Result};
use orchd_proto::rpc::{ExecutionDetail, ExecutionGet};

use crate::output::{Format, print};
use crate::views::words::{duration, facts, paragraphs, time};

#[derive(clap::Args)]
pub struct Args {
    /// The id of an execution, or of its agent, call, decision or handoff
    id: String,
    /// Print only the prompt that it ran with
    #[arg(long, conflicts_with_all = ["report", "json"])]
    brief: bool,
    /// Print only its report
    #[arg(long, conflicts_with = "json")]
    report: bool,
    #[command(flatten)]
    format: Format,
}

pub fn run(Args { id, brief, report, format }: Args) -> Result<ExitCode> {
    let detail = orchd_client::connect()?.call(&ExecutionGet { id: id.clone() })?;
    if brief {
        print(&detail.brief)
    } else if report {
        let status = detail.execution.status;
        print(&detail.report.with_context(|| format!("{id} has no report; its status is {status}"))?)
    } else {
        format.print(&detail, describe)
    }
}

fn describe(detail: &ExecutionDetail) -> String {
    let execution = &detail.execution;
    let step = execution.step.as_ref().zip(execution.run_id.as_ref());
    let has_more_below = detail.report.is_some() || detail.error.is_some();
    let head = facts([
        ("Execution", Some(execution.id.clone())),
        ("Agent", Some(execution.agent.clone())),
        ("Type", Some(execution.subagent_type.clone()).filter(|asked| *asked != execution.agent)),
        ("Name", execution.name.clone()),
        ("Status", Some(execution.status.to_string())),
        ("Summary", if has_more_below { None } else { Some(execution.summary.clone()) }),
        ("Session", Some(execution.session_id.clone())),
        ("Parent", execution.parent.clone()),
        ("Step", step.map(|(step, run)| format!("{step} of {run}"))),
        ("Model", execution.model.clone()),
        ("Started", Some(time(execution.started_at))),
        ("Took", execution.duration_ms.map(duration)),
        ("Tokens", execution.tokens.map(|tokens| tokens.to_string())),
        ("Changed", Some(execution.files_changed.join("\n"))),
    ]);
    let added: usize = detail.brief_parts.iter().filter(|part| part.added).map(|part| part.text.len()).sum();
    let sent = format!("Sent ({} bytes, {added} of them from orchd)", detail.brief.len());
    let section = |title: &str, text: &str| format!("──── {title} ────\n{text}");
    paragraphs([
        head,
        section(&sent, &detail.brief),
        detail
            .start_context
            .as_ref()
            .map(|text| section("Sent through SubagentStart", text))
            .unwrap_or_default(),
        detail.report.as_ref().map_or("It has given no report.".into(), |text| section("Answered", text)),
        detail.error.as_ref().map(|text| section("Ended with an error", text)).unwrap_or_default(),
    ])
}
