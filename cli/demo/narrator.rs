//! What the demo prints. All that it says of orchd's doing is read from the hook and the daemon.

use orchd_hosts::claude::MODEL_NAME;
use orchd_proto::rpc::{Execution, ExecutionDetail, Handoff, HandoffStatus, Run, SessionDetail, StepStatus};

use super::script::Spawn;
use crate::overview::paint::{BOLD, BUSY, DIM, GOOD, Line, PLAIN, columns, sign, tokens};
use crate::overview::tree::agent_tree;
use crate::views::run::awaiting_approval;
use crate::views::steps::tally;
use crate::views::words::{count, percent};

pub struct Narrator {
    /// Print every brief whole.
    pub is_full: bool,
}

impl Narrator {
    pub fn opening(&self) -> anyhow::Result<()> {
        Line::of(BOLD, "orchd demo: a sample conversation").print()?;
        Line::of(DIM, "The conversation is made up, and no model runs. The hook and the daemon are")
            .print()?;
        Line::of(DIM, "real, in a scratch folder. A + marks what orchd adds to an agent's context.").print()
    }

    pub fn title(&self, title: &str) -> anyhow::Result<()> {
        Line::default().print()?;
        Line::of(BOLD, title).print()
    }

    pub fn user(&self, text: &str) -> anyhow::Result<()> {
        say(Line::of(BUSY, "> ").and(PLAIN, text))
    }

    pub fn spawned(&self, spawn: &Spawn, caller: &str, agent: &ExecutionDetail) -> anyhow::Result<()> {
        let Execution { agent: role, step, .. } = &agent.execution;
        let asked = &spawn.subagent_type;
        say(Line::of(BUSY, "● ").then(match step {
            Some(step) => Line::of(PLAIN, format!("{caller} starts the step {step}")),
            None if role == asked => Line::of(PLAIN, format!("{caller} spawns {asked}")),
            None => {
                Line::of(PLAIN, format!("{caller} spawns {asked}, and orchd briefs it as ")).and(GOOD, role)
            }
        }))?;
        if self.is_full {
            return agent.brief_parts.iter().try_for_each(|part| quote(part.added, &part.text));
        }
        if step.is_none() {
            quote(false, &spawn.prompt)?;
        }
        let added = agent.brief_parts.iter().filter(|part| part.added);
        let added: String = added.map(|part| format!("\n{}", part.text)).collect();
        let mut others = Vec::new();
        for (name, body) in added.split("\n## ").skip(1).filter_map(|section| section.split_once('\n')) {
            if spawn.quote.as_deref() == Some(name) {
                quote(true, &format!("## {name}\n{}", body.trim().replace("\n\n", "\n")))?;
            } else if name != "Task" {
                others.push(name);
            }
        }
        if others.is_empty() { Ok(()) } else { say(Line::of(DIM, format!("  + {}", others.join(", ")))) }
    }

    pub fn finished(&self, agent: &ExecutionDetail) -> anyhow::Result<()> {
        let execution = &agent.execution;
        let (sign, style) = sign(execution.status);
        let mut lines = agent.report.iter().flat_map(|report| report.lines());
        let summary = lines.find(|line| !line.starts_with("STATUS:")).unwrap_or_default();
        say(Line::of(style, sign).and(PLAIN, format!(" {}: ", execution.agent)).and(DIM, summary))?;
        let recipients: Vec<_> = agent.sent.iter().map(|handoff| handoff.to.as_str()).collect();
        if recipients.is_empty() {
            return Ok(());
        }
        say(Line::of(DIM, format!("  → kept for {}", recipients.join(", "))))
    }

    /// Tells of a round that begins, or of a question that waits.
    pub fn turn_of(&self, run: &Run) -> anyhow::Result<()> {
        for step in run.steps.iter().filter(|step| step.status == StepStatus::Ready) {
            for cause in step.feedback.iter().filter(|cause| cause.step != step.id) {
                let text =
                    format!("{} sends the work back to {}, for round {}", cause.step, step.id, step.round);
                say(Line::of(BUSY, "↺ ").and(PLAIN, text))?;
            }
        }
        awaiting_approval(run).try_for_each(|step| {
            let question = step.question.as_deref().unwrap_or_default();
            say(Line::of(BUSY, "? ").and(PLAIN, format!("{} asks: {question}", step.id)))
        })
    }

    pub fn wrote(&self, path: &str, warning: Option<&str>) -> anyhow::Result<()> {
        say(Line::of(BUSY, "● ").and(PLAIN, format!("{MODEL_NAME} edits {path} itself")))?;
        quote(true, warning.unwrap_or_default())
    }

    pub fn summary(&self, session: &SessionDetail, handoffs: &[Handoff], runs: &[Run]) -> anyhow::Result<()> {
        self.title("What orchd recorded")?;
        agent_tree(&session.executions.iter().collect::<Vec<_>>()).into_iter().try_for_each(say)?;
        Line::default().print()?;
        let fact = |label: &str, text: String| say(Line::of(DIM, format!("{label:12}")).and(PLAIN, text));
        let calls = &session.orchestration_compliance.counters;
        let (rate, unaided) = (percent(calls.compliance_rate), percent(calls.unaided_rate));
        fact(
            "Compliance",
            format!(
                "{rate} of {} had agent context, {unaided} without orchd",
                count(calls.total_task_calls as usize, "spawn")
            ),
        )?;
        let delivered = handoffs.iter().filter(|handoff| handoff.status == HandoffStatus::Delivered).count();
        fact("Handoffs", format!("{delivered} of {} delivered", handoffs.len()))?;
        fact("File guard", count(session.direct_writes.len(), "direct edit"))?;
        runs.iter().rev().try_for_each(|run| {
            let (done, all) = tally(run, None);
            let steps = format!("{done}/{all} steps");
            fact("Run", format!("{} {}, {steps}, {} tokens", run.pipeline, run.status, tokens(run.tokens)))
        })
    }

    pub fn next_steps(&self) -> anyhow::Result<()> {
        self.title("Next")?;
        let steps = [
            ("orchd demo --full", "read every brief whole"),
            ("orchd demo --ui", "explore this sample in the dashboard"),
            ("orchd init", "use orchd in a project of your own"),
        ];
        steps.iter().try_for_each(|(command, purpose)| {
            say(Line::of(PLAIN, format!("{command:20}")).and(DIM, purpose))
        })
    }
}

fn width() -> usize {
    columns().min(100)
}

fn say(line: Line) -> anyhow::Result<()> {
    Line::of(PLAIN, "  ").then(line).cut(width()).print()
}

/// Prints text that an agent received, wrapped, with a `+` on the lines that orchd added.
fn quote(is_added: bool, text: &str) -> anyhow::Result<()> {
    let (gutter, style) = if is_added { ("    + ", GOOD) } else { ("      ", PLAIN) };
    let options = textwrap::Options::new(width()).initial_indent(gutter).subsequent_indent(gutter);
    let rows = text.lines().flat_map(|line| textwrap::wrap(line, &options));
    rows.map(|row| Line::of(style.clone(), row)).try_for_each(|line| line.print())
}
