//! Which reports of its parent's earlier agents a spawn gets.

use std::path::PathBuf;

use jiff::Timestamp;
use orchd_proto::rpc::HandoffOrigin;
use serde::{Deserialize, Serialize};

use super::records;
use crate::policy::execution::Execution;
use crate::policy::fence::defuse;
use crate::policy::ids::{ExecutionId, HandoffId, ReportId, SessionId};
use crate::policy::redact::redact;
use crate::policy::run::binding::without_tag;
use crate::policy::text::{derived_id, first_sentence, gist};

/// The most reports that count as the latest.
pub const MAX_LATEST: usize = 40;
/// How many before those are listed.
pub const LISTED: usize = 10;
const TASK_LINE: usize = 120;
const TAG: &str = "[orchd-reports:";

/// An agent's present report, without its text.
#[derive(Debug, Clone)]
pub struct AgentReport {
    /// Its place in the order of arrival.
    pub number: i64,
    pub execution_id: ExecutionId,
    pub session_id: SessionId,
    pub report_id: ReportId,
    pub role: String,
    /// The start of the task that it answers.
    pub task: String,
    pub succeeded: bool,
    pub time: Timestamp,
    /// The last batch of spawns that ran with it.
    pub batch: Option<i64>,
}

impl AgentReport {
    /// Who wrote it and what for, on one line.
    pub fn label(&self) -> String {
        let outcome = if self.succeeded { "" } else { ", who did not finish" };
        format!("{}{outcome} (task: {})", self.role, self.task)
    }

    pub fn handoff_to(&self, recipient: &ExecutionId) -> HandoffId {
        HandoffId::new(derived_id("H", &[&self.execution_id, &self.report_id, recipient]))
    }
}

pub struct NewReport {
    pub execution_id: ExecutionId,
    pub session_id: SessionId,
    pub project: PathBuf,
    pub audience: String,
    pub text: String,
    pub role: String,
    pub task: String,
    pub succeeded: bool,
    pub time: Timestamp,
    /// The files that tie it to later tasks, each with whether its agent changed it.
    pub files: Vec<(String, bool)>,
}

impl NewReport {
    /// `None` for an agent that has said nothing, or that has no parent in a conversation.
    pub fn of(execution: &Execution, now: Timestamp) -> Option<Self> {
        let (call, text) = (execution.call.as_ref()?, execution.report()?);
        let is_headless_step = call.scripted && call.step.is_some();
        if is_headless_step || text.trim().is_empty() {
            return None;
        }
        Some(Self {
            execution_id: execution.id.clone(),
            session_id: execution.session_id.clone(),
            project: execution.project.clone(),
            audience: audience(&execution.session_id, &execution.lineage, call.parent.as_deref()),
            text,
            role: execution.role().to_owned(),
            task: task_line(&without_tag(super::task_in(&call.task))),
            succeeded: execution.has_succeeded(),
            time: now,
            files: records::files_of(execution),
        })
    }
}

/// The first sentence and as much of the rest as fits, since the tasks of one batch often begin alike.
fn task_line(task: &str) -> String {
    let task = redact(task);
    let first = first_sentence(&task, TASK_LINE);
    let Some(start) = task.find(&first) else { return first };
    gist(task[start..].split("\n#").next().unwrap_or_default(), TASK_LINE)
}

/// The key under which a parent's reports are kept. A `/clear` ends the main agent, but no subagent.
pub fn audience(session_id: &str, lineage: &str, parent: Option<&str>) -> String {
    match parent {
        Some(agent_id) => format!("{lineage}/{agent_id}"),
        None => session_id.to_owned(),
    }
}

/// The numbers of the first and the last of a spawn's latest reports.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    pub first: i64,
    pub last: i64,
}

/// What a brief holds of the parent's reports. It becomes handoffs when the host says that the spawn ran.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Offer {
    pub span: Option<Span>,
    pub reports: Vec<Offered>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Offered {
    pub id: HandoffId,
    pub sender: ExecutionId,
    pub origin: HandoffOrigin,
    /// The task held it already, so orchd did not add it.
    pub was_pasted: bool,
}

/// Those that came in since the previous batch of spawns, or else the ones that this batch got.
pub fn latest(newest_first: &[AgentReport]) -> Option<Span> {
    let fresh = newest_first.iter().take_while(|report| report.batch.is_none()).count();
    let mut count = fresh;
    // Whoever takes over from agents that all failed needs what they were given too.
    if !newest_first[..fresh].iter().any(|report| report.succeeded) {
        let batch = newest_first.get(fresh).and_then(|report| report.batch);
        count += newest_first[fresh..].iter().take_while(|report| report.batch == batch).count();
    }
    let latest = &newest_first[..count.min(MAX_LATEST)];
    Some(Span { first: latest.last()?.number, last: latest.first()?.number })
}

/// What a prompt asks for with `[orchd-reports: NAME, ...]`.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Wishes<'a> {
    /// It said `none`, and so gets no report that it does not name.
    pub only_named: bool,
    pub names: Vec<&'a str>,
}

impl<'a> Wishes<'a> {
    pub fn of(prompt: &'a str) -> Self {
        let mut wishes = Self::default();
        for (start, _) in prompt.match_indices('[') {
            let Some((tag, rest)) = prompt[start..].split_at_checked(TAG.len()) else { continue };
            if !tag.eq_ignore_ascii_case(TAG) {
                continue;
            }
            let Some(end) = rest.find([']', '[', '\n']) else { continue };
            if !rest[end..].starts_with(']') {
                continue;
            }
            for name in rest[..end].split(',').map(|name| name.trim().trim_matches(['`', '"', '\''])) {
                if name.eq_ignore_ascii_case("none") {
                    wishes.only_named = true;
                } else if !name.is_empty() && !wishes.names.contains(&name) {
                    wishes.names.push(name);
                }
            }
        }
        wishes
    }
}

/// Whether a prompt holds all of a report, however it was wrapped, indented or quoted.
pub fn is_pasted(prompt: &str, report: &str) -> bool {
    /// A shorter text, such as "Approved", may be in a prompt by chance.
    const TELLING: usize = 12;
    fn is_layout(letter: char) -> bool {
        letter.is_whitespace() || letter == '>'
    }
    let kept = report.chars().filter(|&letter| !is_layout(letter)).take(prompt.len() + 1).count();
    if kept < TELLING || kept > prompt.len() {
        return false;
    }
    let prompt = prompt.replace(is_layout, "");
    prompt.contains(&report.replace(is_layout, "")) || prompt.contains(&defuse(report).replace(is_layout, ""))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::policy::seeded;

    /// Each report's batch and whether it succeeded, oldest first.
    #[track_caller]
    fn check(reports: &[(Option<i64>, bool)], expected: Option<(i64, i64)>) {
        let report = |(&(batch, succeeded), number): (&(Option<i64>, bool), i64)| AgentReport {
            number,
            execution_id: ExecutionId::default(),
            session_id: SessionId::default(),
            report_id: ReportId::default(),
            role: String::new(),
            task: String::new(),
            succeeded,
            time: Timestamp::default(),
            batch,
        };
        let mut reports: Vec<_> = reports.iter().zip(1..).map(report).collect();
        reports.reverse();
        assert_eq!(latest(&reports).map(|span| (span.first, span.last)), expected);
    }

    #[test]
    fn the_latest_are_the_new_reports_or_else_the_last_batchs() {
        check(&[], None);
        check(&[(Some(1), true), (None, true), (None, false)], Some((2, 3)));
        check(&[(Some(1), true), (Some(3), true), (Some(3), true)], Some((2, 3)));
        check(&[(Some(1), true), (Some(2), true), (None, false)], Some((2, 3)));
        check(&[(None, false)], Some((1, 1)));
        check(&[(None, true); 50], Some((11, 50)));
    }

    #[test]
    fn a_prompt_names_reports_or_asks_for_none() {
        let wishes =
            Wishes::of("Go. [ORCHD-Reports: None]\n[orchd-reports: `scout`, a1,, scout] [orchd-reports: x");
        assert_eq!(wishes, Wishes { only_named: true, names: vec!["scout", "a1"] });
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn a_quoted_text_asks_for_nothing(text in "(\\[orchd-reports:|\\[|\\]|none|é| |,|\n){0,12}") {
            Wishes::of(&text);
            let quoted = defuse(&text);
            prop_assert_eq!(Wishes::of(&quoted), Wishes::default());
        }

        #[test]
        fn a_paste_is_found_in_any_layout_and_only_whole(lines in prop::collection::vec("[a-zé]{12,20}", 2..6)) {
            let quoted = format!("Use this:\r\n> {}\r\nGo.", lines.join("\r\n>   "));
            prop_assert!(is_pasted(&quoted, &lines.join("\n")));
            let longer = format!("{}\n1", lines.join("\n"));
            prop_assert!(!is_pasted(&quoted, &longer));
        }
    }
}
