//! A run's result as Markdown, for the summary page of a CI job.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::Context;
use orchd_runner::{Driven, StoppedRun};

use super::progress::usage;
use super::summary::describe_stopped;
use crate::output::{one_line, printable};
use crate::views::steps::{state, worth_listing};
use crate::views::words::count;

const LISTED_ITEMS: usize = 20;
const CELL_COLUMNS: usize = 200;
/// GitHub drops a summary of more than 1 MiB.
const MAX_QUOTED_BYTES: usize = 64 << 10;

pub struct JobSummary(File);

impl JobSummary {
    /// It is opened before the run, so that a bad path costs no work.
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let file = File::options().create(true).append(true).open(path);
        Ok(Self(file.with_context(|| format!("cannot write the summary to {}", path.display()))?))
    }

    pub fn add(mut self, outcome: &anyhow::Result<Driven>) -> anyhow::Result<()> {
        let text = match outcome {
            Ok(Driven::Stopped(stopped)) => describe(stopped),
            Ok(Driven::Detached(_) | Driven::Queued(_)) => return Ok(()),
            Err(error) => format!("## orchd could not do the run\n\n{}", quoted(&format!("{error:#}"))),
        };
        writeln!(self.0, "\n{text}").context("cannot write the summary")
    }
}

fn describe(stopped: &StoppedRun) -> String {
    let run = &stopped.run;
    // A completed run may still need somebody, as when its review asks for changes.
    let waits = if run.need.is_some() { ", and it needs a person" } else { "" };
    let cost = usage(run.tokens, run.cost_usd, run.cost_unknown);
    let mut text = format!("## {}: {}{waits}{cost}\n\n", plain(&run.pipeline), run.status);

    text += "| step | status | attempts |\n| --- | --- | --- |\n";
    let (steps, unlisted) = worth_listing(run, LISTED_ITEMS);
    for step in steps {
        text +=
            &format!("| {} | {} | {} |\n", plain(&step.id), plain(&state(run, step)), step.attempts.len());
    }
    if unlisted > 0 {
        text += &format!("\nNot listed: {}.\n", count(unlisted, "item"));
    }
    text + "\n" + &quoted(&describe_stopped(stopped))
}

/// One line in which nothing is markup.
fn plain(text: &str) -> String {
    let mut escaped = String::new();
    for character in printable(&one_line(text, CELL_COLUMNS)).chars() {
        if r"\`*_[]<>|&~$!#".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

/// A block of code, whose fence is longer than any that the text holds.
fn quoted(text: &str) -> String {
    let text = printable(text);
    let kept = &text[..text.floor_char_boundary(MAX_QUOTED_BYTES)];
    let longest = kept.split(|character| character != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest.max(2) + 1);
    let rest = if kept.len() < text.len() { "\n\nThe rest is in the job's log." } else { "" };
    format!("{fence}text\n{kept}\n{fence}{rest}")
}
