//! What the host says of one agent, by its id. Every fact may come twice.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::policy::redact::redact;
use crate::policy::report;
use crate::policy::text::{clip, digest};

/// An agent's row is written at each of its tool calls, so what it keeps of messages is bounded.
const KEPT_MESSAGES: usize = 20;
const MAX_MESSAGE: usize = 4_000;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    pub agent_id: String,
    pub agent_type: String,
    pub first_seen: Timestamp,
    pub started: bool,
    /// Whether the host itself tied it to its call. Otherwise that was the only call that fitted.
    pub link_confirmed: bool,
    pub ending: Option<(Timestamp, Ending)>,
    /// At work again after an ending.
    pub restarted: bool,
    /// Whether a child in the background has ended since the host last gave this agent any news.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_unheard_child: bool,
    pub gone_at: Option<Timestamp>,
    pub tokens: Option<u64>,
    pub duration_ms: Option<u64>,
    pub files_changed: BTreeSet<String>,
    /// Calls, by id.
    pub failed_tools: BTreeSet<String>,
    pub had_a_tool_denied: bool,
    pub had_a_tool_succeed: bool,
    /// When its latest check ran, and whether it passed.
    pub last_check: Option<(Timestamp, bool)>,
    /// What it was sent when it started, and the handoffs in that.
    pub start_context: Option<String>,
    pub start_handoffs: Vec<String>,
    /// How often it was sent back for output that broke its schema.
    pub sent_back: u32,
    /// The latest messages that it was sent.
    pub messages: Vec<(Timestamp, String)>,
    /// Each time that a message found it idle: since when it was, and when the message came.
    pub pauses: Vec<(Timestamp, Timestamp)>,
    /// Reports that it sent as messages, which outrank its last words.
    sent: Vec<String>,
    /// Its report when it was last sent a message, or before its error.
    earlier_report: Option<String>,
    /// Whether it has stopped since it last sent one.
    sent_is_complete: bool,
    /// Whether it was sent a message since it last stopped.
    woken: bool,
    /// Digests of the endings and messages that were already counted.
    seen: BTreeSet<u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Report(String),
    /// Its words when it stopped to wait for a child or a command.
    Placeholder(String),
    Error(String),
    /// What its worker says stood in its way.
    Blocked(String),
}

impl Work {
    pub fn new(agent_id: &str, first_seen: Timestamp) -> Self {
        Self { agent_id: agent_id.to_owned(), first_seen, ..Self::default() }
    }

    /// Records a start, and says whether it begins new work.
    ///
    /// A restart looks just like a repeated or late first start, so it counts only when it has a cause.
    pub fn start(&mut self) -> bool {
        self.has_unheard_child = false;
        let is_first = !std::mem::replace(&mut self.started, true);
        match &self.ending {
            None => is_first,
            Some((_, ending)) => {
                let is_new = self.woken && !self.restarted;
                self.restarted |= self.woken || matches!(ending, Ending::Placeholder(_));
                if is_new && self.sent_is_complete {
                    self.sent.clear();
                }
                is_new
            }
        }
    }

    pub fn end(&mut self, time: Timestamp, ending: Ending) {
        // After a message, an ending is the latest word, even in the same words or at an earlier time.
        let follows_last = self.woken || self.restarted;
        let may_repeat = self.woken;
        (self.restarted, self.woken, self.gone_at, self.sent_is_complete) = (false, false, None, true);
        let key = match &ending {
            Ending::Report(text) => format!("report {text}"),
            Ending::Placeholder(text) => format!("placeholder {text}"),
            Ending::Error(text) => format!("error {text}"),
            Ending::Blocked(text) => format!("blocked {text}"),
        };
        let is_new = self.seen.insert(digest(&key)) || may_repeat;
        let last_time = self.ending.as_ref().map_or(time, |(last, _)| *last);
        if is_new && (follows_last || last_time <= time) {
            self.ending = Some((time.max(last_time), ending));
        }
    }

    pub fn end_after_reporting(&mut self, time: Timestamp, report: String, ending: Ending) {
        self.earlier_report = Some(report).filter(|report| !report.trim().is_empty());
        self.end(time, ending);
    }

    /// Records the parent's account of an ending, unless the agent's own stop has told it.
    pub fn end_as_parent_reports(&mut self, time: Timestamp, ending: Ending) {
        let lacks_own_ending = match &self.ending {
            // A report may be the late account of the last one, but an error cannot be.
            Some((_, Ending::Report(_))) if self.restarted && matches!(ending, Ending::Error(_)) => true,
            Some((_, Ending::Report(text))) => text.trim().is_empty(),
            Some((_, Ending::Error(_) | Ending::Blocked(_))) => false,
            Some((_, Ending::Placeholder(_))) | None => true,
        };
        if lacks_own_ending {
            // It is not counted as seen, so that the agent's own stop still replaces it.
            (self.ending, self.restarted, self.gone_at) = (Some((time, ending)), false, None);
        }
    }

    pub fn send_report(&mut self, tool_use_id: &str, text: String) {
        if self.seen.insert(digest(tool_use_id)) {
            if std::mem::take(&mut self.sent_is_complete) {
                self.sent.clear();
            }
            self.sent.push(text);
        }
    }

    /// `text` must be redacted, since it may be cut.
    pub fn receive_message(&mut self, tool_use_id: &str, time: Timestamp, text: &str) {
        if !self.seen.insert(digest(tool_use_id)) {
            return;
        }
        if !text.trim().is_empty() {
            self.messages.push((time, clip(text, MAX_MESSAGE)));
            self.messages.drain(..self.messages.len().saturating_sub(KEPT_MESSAGES));
        }
        if let Some(since) = self.idle_since()
            && self.pauses.last().is_none_or(|(last, _)| *last < since)
        {
            self.pauses.push((since, time.max(since)));
        }
        self.woken = true;
        if !self.restarted && matches!(self.ending, Some((_, Ending::Report(_)))) {
            self.earlier_report = self.report().filter(|report| !report::is_question(report));
        }
    }

    /// Whether its last stop was one to wait, even if it has started again since.
    pub fn stopped_to_wait(&self) -> bool {
        matches!(self.ending, Some((_, Ending::Placeholder(_))))
    }

    /// An agent that waits for a child or a command is not idle.
    fn idle_since(&self) -> Option<Timestamp> {
        match &self.ending {
            Some((time, Ending::Report(_) | Ending::Error(_) | Ending::Blocked(_))) if !self.restarted => {
                Some(*time)
            }
            Some(_) | None => self.gone_at,
        }
    }

    pub fn note_check(&mut self, tool_use_id: &str, time: Timestamp, passed: bool) {
        if self.seen.insert(digest(tool_use_id)) {
            self.last_check = self.last_check.max(Some((time, passed)));
        }
    }

    pub fn send_back(&mut self) {
        self.sent_back += 1;
        self.sent.clear();
    }

    /// The figures of one agent only grow, so the largest is the latest.
    pub fn measure(&mut self, tokens: Option<u64>, duration_ms: Option<u64>) {
        self.tokens = self.tokens.max(tokens);
        self.duration_ms = self.duration_ms.max(duration_ms);
    }

    /// Puts each of these reports in the place of its redacted copy. The last that fits counts.
    pub fn restore_reports(&mut self, verbatim: &[String]) {
        let mut copies: Vec<&mut String> = self.sent.iter_mut().chain(&mut self.earlier_report).collect();
        if let Some((_, Ending::Report(text))) = &mut self.ending {
            copies.push(text);
        }
        for copy in copies {
            if let Some(original) = verbatim.iter().rfind(|original| redact(original) == copy.as_str()) {
                copy.clone_from(original);
            }
        }
    }

    pub fn has_reported(&self) -> bool {
        matches!(self.ending, Some((_, Ending::Report(_))))
            || !self.sent.is_empty()
            || self.earlier_report.is_some()
    }

    pub fn sent_report(&self) -> Option<String> {
        (!self.sent.is_empty()).then(|| self.sent.join("\n\n"))
    }

    /// Its latest word on how it fared.
    pub fn last_word(&self) -> Option<&str> {
        self.sent
            .last()
            .or(match self.ending.as_ref().map(|(_, ending)| ending) {
                Some(Ending::Report(text) | Ending::Placeholder(text)) => Some(text),
                _ => None,
            })
            .map(String::as_str)
    }

    pub fn report(&self) -> Option<String> {
        let latest = self.sent_report().or_else(|| self.last_word().map(str::to_owned));
        match (&self.earlier_report, latest) {
            (Some(earlier), Some(latest)) => Some(report::after_follow_up(earlier, latest)),
            (earlier, latest) => latest.or_else(|| earlier.clone()),
        }
    }

    pub fn error(&self) -> Option<&str> {
        match &self.ending {
            Some((_, Ending::Error(error) | Ending::Blocked(error))) => Some(error),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_message_lets_an_earlier_time_or_the_same_words_replace_an_ending() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let report = |text: &str| Ending::Report(text.to_owned());
        let mut work = Work::new("a1", at(0));
        work.end(at(100), report("red"));
        work.end(at(90), report("late"));
        assert_eq!(work.last_word(), Some("red"));

        // The clock has stepped back.
        work.receive_message("m1", at(40), "Again.");
        work.end(at(50), report("green"));
        work.end(at(200), report("red"));
        assert_eq!(work.last_word(), Some("green"));

        work.receive_message("m2", at(55), "Again.");
        work.end(at(60), report("red"));
        assert_eq!(work.last_word(), Some("red"));
    }
}
