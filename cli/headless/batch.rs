//! What `orchd run --queue` and `orchd work` print.

use std::process::ExitCode;

use anyhow::Context;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use orchd_hosts::headless_host;
use orchd_proto::rpc::{Inbox, InboxList, Page, Run};
use orchd_runner::{Batch, BatchEnding, Driven, StartRequest, WorkEvent};
use serde_json::json;

use super::progress::Progress;
use crate::output::{Format, one_line};
use crate::views::runs::{about, dollars, outcome};
use crate::views::words::{count, time};

/// Queues a run for each input, once all of them have passed the checks.
pub fn enqueue(
    inputs: &[String],
    request: impl Fn(String) -> anyhow::Result<StartRequest>,
    format: Format,
) -> anyhow::Result<ExitCode> {
    let tasks = if inputs.is_empty() { vec![String::new()] } else { inputs.to_vec() };
    // Starting a run checks it, so only the later ones must be checked ahead.
    for task in &tasks[1..] {
        orchd_runner::dry_run(&request(task.clone())?)
            .with_context(|| format!("nothing was queued, because of `{}`", one_line(task, 60)))?;
    }
    let progress = Progress::new(format);
    let mut runs = Vec::new();
    for task in tasks {
        match request(task).and_then(|request| orchd_runner::start(request, &progress)) {
            Ok(Driven::Queued(run)) => runs.push(*run),
            // Every step was skipped.
            Ok(Driven::Stopped(stopped)) => runs.push(stopped.run),
            Ok(Driven::Detached(_)) => anyhow::bail!("--queue and --detach exclude each other"),
            Err(error) if runs.is_empty() => return Err(error),
            Err(error) => {
                print_queued(&runs, format)?;
                return Err(error.context("the other inputs were not queued"));
            }
        }
    }
    print_queued(&runs, format)
}

pub fn print_queued(runs: &[Run], format: Format) -> anyhow::Result<ExitCode> {
    let page = Page { limit: Some(0), offset: None };
    let inbox = orchd_client::connect()?.call(&InboxList { cwd: None, page })?;
    format.print(&json!({"runs": runs}), |_| {
        let mut lines: Vec<_> = runs
            .iter()
            .map(|run| format!("Queued {} of {}  {}", run.run_id, run.pipeline, one_line(&run.task, 60)))
            .map(|line| line.trim_end().to_owned())
            .collect();
        lines.push(if inbox.queue_is_worked {
            "`orchd work` is running, and takes queued runs in turn.".to_owned()
        } else {
            "Nothing works on the queue yet. To start: orchd work".to_owned()
        });
        lines.join("\n")
    })
}

pub fn event(event: &WorkEvent) -> String {
    let text = match event {
        WorkEvent::Took(run) => format!("{}  started  {}", run.run_id, about(run)),
        WorkEvent::Left(run) => {
            let cost = dollars(run.cost_usd, run.cost_unknown);
            format!("{}  {}  {cost}  {}", run.run_id, run.state, outcome(run))
        }
        WorkEvent::Asleep(host, limit) => {
            let (name, retry_at) = (headless_host(*host).name(), time(limit.retry_at));
            match limit.resets_at {
                Some(_) => format!("A usage limit was reached. Agents sleep until {retry_at} on {name}."),
                None => format!("A usage limit names no reset. Agents try again at {retry_at} on {name}."),
            }
        }
        WorkEvent::SignedOut(host, run_id) => format!(
            "{} is not signed in, so its steps stay in the queue. Sign in, and then: orchd resume {run_id} --queue",
            headless_host(*host).name()
        ),
        WorkEvent::Uncounted(host) => format!(
            "{} gives no cost in dollars, so its steps stay in the queue for an `orchd work` without --budget-usd.",
            headless_host(*host).name()
        ),
        WorkEvent::Idle => "Nothing in the queue can go on. Waiting for more; Ctrl-C stops.".to_owned(),
        WorkEvent::Stopping => "Stopping. Unfinished runs stay in the queue.".to_owned(),
        WorkEvent::Issue(line) => (*line).to_owned(),
        WorkEvent::Warning(error) => format!("{error:#}"),
    };
    let clock = Timestamp::now().to_zoned(TimeZone::system()).strftime("%T").to_string();
    format!("{clock}  {}", text.trim_end())
}

pub fn report(batch: &Batch, inbox: &Inbox) -> String {
    let cost = dollars(batch.cost_usd, batch.runs.iter().any(|run| run.cost_unknown));
    let mut lines = vec![format!("Worked on {}, for {cost}.", count(batch.runs.len(), "run"))];
    if batch.ending == BatchEnding::Budget {
        lines.push("The batch has reached its budget.".to_owned());
    }
    if batch.queued > 0 {
        lines.push(format!("Still in the queue: {}. To go on: orchd work", batch.queued));
    }
    if inbox.total > 0 {
        lines.push(format!("Waiting for you: {}. To look: orchd inbox", inbox.total));
    }
    lines.join("\n")
}
