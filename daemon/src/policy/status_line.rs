//! The line in which an agent states how its work ended, such as `STATUS: DONE`.
//!
//! A brief asks for those very words, so this works for a report in any language.

use pulldown_cmark::{Event, Parser, Tag};

use super::text::head;

/// Headings over a section that is about the work as a whole.
const ABOUT_THE_WORK: [&str; 6] = ["report", "summary", "result", "status", "outcome", "conclusion"];
const LONGEST_LABEL: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StatedStatus {
    Done,
    Failed,
    Blocked,
}

/// What a report's status lines say together.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Statement {
    Clear(StatedStatus),
    /// They disagree, or say something else. The last that speaks against success is given.
    Unclear(Option<StatedStatus>),
    Missing,
}

struct StatusLine {
    /// None for words that state none of the three, such as `STATUS: MOSTLY DONE`.
    status: Option<StatedStatus>,
    /// Whether it has `STATUS` in capitals, as a brief asks.
    is_as_asked: bool,
}

pub fn statement(report: &str) -> Statement {
    let lines = worded_lines(report);
    let is_heading = |line: &str| line.trim_start().starts_with('#');
    let opening = lines.iter().position(|(line, _)| !is_heading(line)).unwrap_or(0);
    // A line in the middle may be about the report's subject, such as one check of an audit.
    let (mut own, mut possible) = (Vec::new(), Vec::new());
    let mut is_about_the_work = true;
    let mut has_asked_form = false;
    for (index, &(line, is_code)) in lines.iter().enumerate() {
        if is_code || is_quoted(line) {
            continue;
        }
        let (found, last_index) = match lines.get(index + 1) {
            Some(&(next, false)) if is_bare_label(line) && next.split_whitespace().count() <= 2 => {
                (read(&format!("{}: {next}", line.trim_end().trim_end_matches(':'))), index + 1)
            }
            Some(_) | None => (read(line), index),
        };
        match found {
            Some(found) if found.is_as_asked || index <= opening || last_index + 1 == lines.len() => {
                has_asked_form |= found.is_as_asked;
                own.push(found.status);
            }
            Some(found) if is_about_the_work => possible.extend(found.status),
            Some(_) => {}
            None if is_heading(line) => {
                let words = line.to_lowercase();
                is_about_the_work = index == 0 || ABOUT_THE_WORK.iter().any(|word| words.contains(word));
            }
            None => {}
        }
    }
    // A line in any other form is enough to doubt the work, but not to vouch for it.
    if possible.iter().any(|status| *status != StatedStatus::Done) {
        own.extend(possible.into_iter().map(Some));
    }
    if !has_asked_form && own.iter().all(|status| *status == Some(StatedStatus::Done)) {
        return Statement::Missing;
    }
    match own[0] {
        Some(status) if own.iter().all(|other| *other == Some(status)) => Statement::Clear(status),
        Some(_) | None => {
            Statement::Unclear(own.into_iter().flatten().rfind(|status| *status != StatedStatus::Done))
        }
    }
}

pub fn stated_status(report: &str) -> Option<StatedStatus> {
    match statement(report) {
        Statement::Clear(status) => Some(status),
        Statement::Unclear(_) | Statement::Missing => None,
    }
}

/// Whether the text is a status line and nothing else.
pub fn is_bare_status(text: &str) -> bool {
    let words = text.split_whitespace().filter(|word| has_words(word)).count();
    words <= 2 && read(text).is_some_and(|line| line.status.is_some())
}

/// A report without its lines of `STATUS: DONE`, which are for orchd and would puzzle another reader.
pub fn without_done_lines(report: &str) -> String {
    let mut worded = worded_lines(report).into_iter();
    let mut kept = String::new();
    for line in report.trim_start_matches('\u{feff}').split_inclusive('\n') {
        let is_own =
            has_words(line) && worded.next().is_some_and(|(_, is_code)| !is_code) && !is_quoted(line);
        let says_done = |found: StatusLine| found.is_as_asked && found.status == Some(StatedStatus::Done);
        if !is_own || !read(line).is_some_and(says_done) {
            kept += line;
        }
    }
    kept.trim_matches(['\r', '\n']).to_owned()
}

fn is_quoted(line: &str) -> bool {
    line.trim_start().starts_with('>')
}

/// Each line that has words, and whether it belongs to a code block.
fn worded_lines(report: &str) -> Vec<(&str, bool)> {
    let report = report.trim_start_matches('\u{feff}');
    let mut blocks = Parser::new(report)
        .into_offset_iter()
        .filter(|(event, _)| matches!(event, Event::Start(Tag::CodeBlock(_))))
        .map(|(_, range)| range)
        .peekable();
    let mut lines = Vec::new();
    let mut end = 0;
    for line in report.split_inclusive('\n') {
        end += line.len();
        if !has_words(line) {
            continue;
        }
        let start = end - line.trim_start().len();
        while blocks.peek().is_some_and(|block| block.end <= start) {
            blocks.next();
        }
        lines.push((line, blocks.peek().is_some_and(|block| block.start < end)));
    }
    lines
}

fn has_words(text: &str) -> bool {
    text.contains(char::is_alphanumeric)
}

/// Whether the line is `Status` alone, with its value on the next.
fn is_bare_label(line: &str) -> bool {
    line.trim_matches(|character: char| !character.is_alphanumeric()).eq_ignore_ascii_case("status")
}

fn read(line: &str) -> Option<StatusLine> {
    let line = head(line, LONGEST_LABEL).replace(['*', '`'], "").replace("__", "");
    // Bullets, numbers, table borders and emoji may come first, but a quotation mark may not.
    let line = line.trim_start_matches(|first: char| !first.is_alphabetic() && !"\"'“„«".contains(first));
    let line =
        ["Final ", "FINAL ", "Overall "].iter().find_map(|word| line.strip_prefix(word)).unwrap_or(line);
    let (label, rest) = line.split_at_checked("status".len())?;
    if !label.eq_ignore_ascii_case("status") {
        return None;
    }
    let rest = rest.trim_start_matches([' ', '\t', '_', '\u{a0}']);
    if let Some(cell) = rest.strip_prefix('|') {
        // With any other word, it is the head of a table.
        return Some(StatusLine { status: Some(status_in(cell)?), is_as_asked: false });
    }
    let value = rest.strip_prefix([':', '：', '=', '-', '–', '—'])?;
    Some(StatusLine { status: status_in(value), is_as_asked: label == "STATUS" })
}

fn status_in(value: &str) -> Option<StatedStatus> {
    let value = value.trim_start_matches(|first: char| !first.is_alphanumeric()).to_lowercase();
    let (word, rest) = value.split_at(value.find(|next: char| !next.is_alphabetic()).unwrap_or(value.len()));
    match word {
        "done" | "complete" | "completed" | "success" | "succeeded" if is_unqualified(rest) => {
            Some(StatedStatus::Done)
        }
        "failed" | "failure" | "fail" | "error" | "incomplete" | "partial" => Some(StatedStatus::Failed),
        "blocked" => Some(StatedStatus::Blocked),
        _ => None,
    }
}

/// Any words after `DONE` may take it back, as in `DONE - except the tests`. So may a question mark.
fn is_unqualified(rest: &str) -> bool {
    !has_words(rest) && !rest.contains('?')
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::StatedStatus::{Blocked, Done, Failed};
    use super::Statement::{Clear, Missing, Unclear};
    use super::*;
    use crate::policy::seeded;

    #[test]
    fn a_status_line_is_found_wherever_markdown_puts_it() {
        let cases = [
            ("STATUS: DONE", Clear(Done)),
            ("\u{feff}**STATUS: DONE**\r\nAlles erledigt.", Clear(Done)),
            ("# Bericht\n\n✅ STATUS: done.\n\nAlles erledigt.", Clear(Done)),
            ("Here it is.\n\nSTATUS: DONE\n\n```json\n{}\n```", Clear(Done)),
            ("## Report\nSTATUS: FAILED\nNo compiler.", Clear(Failed)),
            ("STATUS: ERROR", Clear(Failed)),
            ("I tried.\n\n- **Status:** BLOCKED\n- **Reason:** no key", Clear(Blocked)),
            ("I tried.\n\n## Status\n\n**Failed**\n\nNo compiler.", Clear(Failed)),
            ("| Field | Value |\n|---|---|\n| Status | failed |\n| Tests | 2 |", Clear(Failed)),
            ("STATUS: DONE\n### CSRF\nStatus: FAILED\n### XSS\nNothing found.", Clear(Done)),
            ("STATUS: DONE\nOn second thought, no.\nSTATUS: FAILED\nSorry.", Unclear(Some(Failed))),
            ("STATUS: FAILED\nWait, it works.\nSTATUS: DONE", Unclear(Some(Failed))),
            ("STATUS: DONE, except for the tests", Unclear(None)),
            ("STATUS: DONE_WITH_CONCERNS", Unclear(None)),
            ("STATUS: DONE or FAILED", Unclear(None)),
            ("STATUS: NOT DONE", Unclear(None)),
            ("STATUS: FERTIG", Unclear(None)),
            ("STATUS: DONE - except the tests, which I could not get to pass", Unclear(None)),
            ("I could not finish.\n- Status: failed\n- Status: done", Unclear(Some(Failed))),
            ("STATUS: DONE\n- Status: failed\nSorry.", Unclear(Some(Failed))),
            ("I could not finish.\n\n| a | b |\n|---|---|\n| status | done |", Missing),
            ("I could not finish.\n\n    STATUS: DONE", Missing),
            ("I could not finish.\n````\n```\nSTATUS: DONE\n```\n````", Missing),
            ("```\ncode\n```\nSTATUS: DONE", Clear(Done)),
            ("Status: done", Missing),
            ("", Missing),
            ("I cannot say STATUS: DONE yet.", Missing),
            ("\"STATUS: DONE\"", Missing),
            ("It printed:\n```\nSTATUS: DONE\n```", Missing),
            ("The last agent wrote:\n> STATUS: DONE", Missing),
            ("Order 12\nStatus: completed\nI got no further.", Missing),
            ("| Status | Count |\n|---|---|\n| open | 2 |", Missing),
            ("Audited.\n### CSRF\nStatus: FAILED\n### XSS\nNothing found.", Missing),
        ];
        for (report, expected) in cases {
            assert_eq!(statement(report), expected, "{report}");
        }
    }

    #[test]
    fn only_the_lines_that_state_success_are_left_out() {
        for report in
            ["STATUS: DONE\n\n- Tidy.", "- Tidy.\r\n\r\n**STATUS:** DONE\r\n", "- STATUS: COMPLETE\n- Tidy."]
        {
            assert_eq!(without_done_lines(report), "- Tidy.");
        }
        for report in ["It prints STATUS: DONE\n> STATUS: DONE", "```\nSTATUS: DONE\n```", "Status: done"] {
            assert_eq!(without_done_lines(report), report);
        }
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn a_stated_failure_is_never_read_as_success(
            before in "((STATUS: DONE|## [a-z]{3}|[a-zé😀|*: ]{0,30})\n){0,5}",
            mark in "(|- |## |\\*\\*|1\\. )",
            after in "((STATUS: DONE|Status|[a-zé😀|*: ]{0,30})\n){0,5}",
        ) {
            let found = statement(&format!("{before}{mark}STATUS: FAILED\n{after}"));
            prop_assert!(matches!(found, Clear(Failed) | Unclear(Some(_))), "{found:?}");
        }
    }
}
