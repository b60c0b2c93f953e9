//! What an agent's report says of its own work. Its prose only labels a record: it never completes a step.

use std::sync::LazyLock;

use orchd_hosts::{NAMES_IN_REPORTS, TOOLS_IN_REPORTS};
use orchd_proto::rpc::ExecutionStatus;
use regex::Regex;

use super::status_line::{self, StatedStatus, Statement, stated_status};
use super::text::{gist, head, length, lines_with_code_flag, tail};

/// An agent says how it fared at the start or the end. The middle is about its subject.
const EDGE: usize = 500;
const SUMMARY: usize = 400;
/// A longer message is a report, whatever it ends with.
const INTERIM: usize = 600;

const FOLLOW_UP: &str = "\n\nIn answer to a later message:\n";

const UNABLE: &str = "(could not|couldn't|cannot|can't|can not|(was |am |were )?unable to|(was not|wasn't|am not) able to|failed to)";
const APOLOGY: &str = "((i'm |i am )?sorry|unfortunately|i apologi[sz]e)[,.]? (but )?";
const REFUSED: &str =
    "(was|were|is|are|has been|have been) (all |both )?(refused|denied|blocked|not granted)";

/// Each is matched against one sentence in lower case.
fn pattern(alternatives: &[&str]) -> Regex {
    Regex::new(&alternatives.join("|").replace(r"\b", r"(?-u:\b)")).expect("a valid pattern")
}

static BLOCKED: LazyLock<Regex> = LazyLock::new(|| {
    let (host, tool) = (NAMES_IN_REPORTS.join("|").to_lowercase(), TOOLS_IN_REPORTS.join("|").to_lowercase());
    pattern(&[
        &format!(
            r"^(api error: )?(({host}) )?([0-9]+-hour|usage|rate|weekly|session) limit (reached|exceeded)"
        ),
        r"\b(i|i've|i have|you've|you have) (hit|reached) (a|an|the|my|your) ((usage|rate|session|weekly) )?limit\b",
        r"^(your )?credit balance is too low",
        r"\bi (don't|do not) have access to (the )?[a-z]+ tool",
        r"\bi (don't have|do not have|lack|need|was denied|wasn't granted|was not granted) ([a-z]+ )?permissions? (to|for)\b",
        &format!(r"\bpermission to (use|run|write|edit) [a-z_ ]{{1,30}} {REFUSED}"),
        &format!(
            r"^(all |both )?(my |the )?(tools?|tool calls|edits|writes|({tool})( and [a-z]+)?( tools?)?) {REFUSED}"
        ),
    ])
});

static GAVE_UP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&[
        &format!(
            r"(^|\bi |\bwe |\bi'm ){UNABLE} (complete|finish|implement|do|carry out) (the|this|that|my|it)\b"
        ),
        &format!(r"(^|\bi |\bwe |\bi'm ){UNABLE} (complete|finish|proceed|continue)\b"),
        r"^(the|this) (task|work|step) (could not|couldn't|cannot) be (completed|finished|done)",
        &format!(r"({UNABLE}|{REFUSED}).*\bso (nothing was|no work was|no changes were) (done|changed|made)"),
    ])
});

/// Later on, these speak of a part of the work.
static OPENS_WITH_FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    let work = "write|create|make|apply|perform|fix|build|access|start|help|modify|edit|add|run|read|open|review|audit|design|generate|update";
    pattern(&[
        r"^((the )?task )?(failed|error|api error)( ?[:-] ?[^0-9 ]|$)",
        &format!(r"^({APOLOGY})?(i|we|i'm) {UNABLE} ({work})\b"),
    ])
});

static SPEAKS_OF_WAITING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&[
        r"\b(waiting|wait for|still running|will report|i'll report|(once|when) (it|they) (finish|complete))",
    ])
});

/// A line in lower case, without the Markdown around its words.
fn plain(line: &str) -> String {
    line.to_lowercase().replace('’', "'").replace(['*', '#', '`'], "").trim().to_owned()
}

fn sentences(text: &str) -> Vec<String> {
    let prose = lines_with_code_flag(text)
        .filter(|&(line, is_code)| !is_code && !line.trim_start().starts_with(['#', '>', '|']));
    let sentences = prose
        .flat_map(|(line, _)| line.split(". "))
        .map(|sentence| plain(sentence).trim_end_matches('.').to_owned());
    sentences.filter(|sentence| !sentence.is_empty()).collect()
}

/// Completed, no result, failed or blocked.
pub fn verdict(report: &str) -> ExecutionStatus {
    let report = report.trim();
    if report.is_empty() {
        return ExecutionStatus::NoResult;
    }
    if let Statement::Clear(stated) | Statement::Unclear(Some(stated)) = status_line::statement(report) {
        return match stated {
            StatedStatus::Done => ExecutionStatus::Completed,
            StatedStatus::Failed => ExecutionStatus::Failed,
            StatedStatus::Blocked => ExecutionStatus::Blocked,
        };
    }
    let opening = head(report, EDGE);
    let edges = if length(report) <= 2 * EDGE {
        sentences(report)
    } else {
        [sentences(opening), sentences(tail(report, EDGE))].concat()
    };
    // "I couldn't run the tests, but it is implemented" reports work that was done.
    let says = |pattern: &Regex, sentence: &String| {
        let is_quoted = |at: usize| sentence[..at].matches('"').count() % 2 == 1;
        pattern
            .find(sentence)
            .is_some_and(|found| !is_quoted(found.start()) && !sentence[found.end()..].contains(" but "))
    };
    let first = edges.first();
    if edges.iter().any(|sentence| says(&BLOCKED, sentence))
        || first.is_some_and(|first| first.starts_with("blocked:"))
    {
        ExecutionStatus::Blocked
    } else if edges.iter().any(|sentence| says(&GAVE_UP, sentence))
        || first.is_some_and(|first| says(&OPENS_WITH_FAILURE, first))
    {
        ExecutionStatus::Failed
    } else {
        ExecutionStatus::Completed
    }
}

/// Whether a message is short, and states no status.
pub fn may_be_interim(message: &str) -> bool {
    length(message) <= INTERIM && stated_status(message).is_none()
}

/// Whether a teammate's message asks something instead of reporting.
pub fn is_question(message: &str) -> bool {
    message.trim_end().ends_with('?') && may_be_interim(message)
}

/// Whether an agent says that it has stopped only to wait.
pub fn speaks_of_waiting(message: &str) -> bool {
    may_be_interim(message) && SPEAKS_OF_WAITING.is_match(&plain(message))
}

/// The report of an agent that was resumed. An answer adds to its report, unless it repeats that report or
/// states a status of its own, as a step's result does.
pub fn after_follow_up(earlier: &str, latest: String) -> String {
    match latest.trim() {
        "" => earlier.to_owned(),
        _ if earlier.ends_with(&latest) => earlier.to_owned(),
        _ if latest.contains(earlier.trim()) || stated_status(&latest).is_some() => latest,
        _ => format!("{earlier}{FOLLOW_UP}{latest}"),
    }
}

pub fn without_follow_ups(report: &str) -> &str {
    report.split(FOLLOW_UP).next().unwrap_or(report)
}

/// It tells of the latest word, which also decides the status.
pub fn summary(report: &str) -> String {
    let report = report.rsplit(FOLLOW_UP).next().unwrap_or(report);
    match report.trim().split_once('\n').filter(|(first, _)| status_line::is_bare_status(first)) {
        Some((_, rest)) => gist(rest, SUMMARY),
        None if report.trim().is_empty() => "No result".to_owned(),
        None => gist(report, SUMMARY),
    }
}

#[cfg(test)]
mod tests {
    use ExecutionStatus::{Blocked, Completed, Failed, NoResult};
    use proptest::prelude::*;

    use super::*;
    use crate::policy::seeded;

    #[test]
    fn a_report_is_judged_by_what_it_says_of_itself() {
        let (host, write, shell) = (NAMES_IN_REPORTS[0], TOOLS_IN_REPORTS[0], TOOLS_IN_REPORTS[2]);
        let cases = [
            (" \n", NoResult),
            ("I could not complete the task: the schema is missing.", Failed),
            ("I’m sorry, but I can't write the migration without a database.", Failed),
            ("Read the code. In the end I was unable to finish the work.", Failed),
            ("## Summary\n\nI was unable to implement the feature.", Failed),
            ("I looked at the repo. I couldn't implement the endpoint. No changes were made.", Failed),
            ("I could not find the repository, so no work was done.", Failed),
            ("**STATUS: FAILED**\nNo compiler.", Failed),
            ("Task failed: compiler missing.", Failed),
            ("Unable to complete: no network.", Failed),
            ("You've hit your limit · resets 3pm", Blocked),
            (&format!("{host} usage limit reached|1767225600"), Blocked),
            ("I don't have permission to write files here.", Blocked),
            ("I need write permission to continue.", Blocked),
            (&format!("Permission to use {shell} has been denied."), Blocked),
            (&format!("Both {write} and {shell} were denied, so nothing was changed."), Blocked),
            ("Blocked: the database is unreachable.", Blocked),
            ("I could not find any vulnerabilities.", Completed),
            ("I was unable to break the auth layer. No vulnerabilities.", Completed),
            ("I can't recommend this feature.", Completed),
            ("Failed: 0, Passed: 42.", Completed),
            ("Added the toast \"You've reached your limit\".", Completed),
            ("The task could not be completed: no schema.", Failed),
            ("I couldn't run the tests (no Docker), but the endpoint is implemented.", Completed),
            ("The endpoint is implemented. I couldn't run the tests.", Completed),
            ("Audited.\n### CSRF\nStatus: FAILED\n### XSS\nNothing found.", Completed),
            ("Fixed the bug where users could not complete the checkout.", Completed),
            ("Added a retry for when clients hit the rate limit.", Completed),
            (
                "The handler returns 403 when permission is denied. 2 tests failed before; all pass now.",
                Completed,
            ),
        ];
        for (report, expected) in cases {
            assert_eq!(verdict(report), expected, "{report}");
        }
    }

    proptest! {
        #![proptest_config(seeded(128))]

        #[test]
        fn a_stated_status_outranks_any_prose(prose in "(I could not complete the task\\. |[a-zé😀 .\n]{0,300}){0,6}") {
            prop_assert_eq!(verdict(&format!("STATUS: DONE\r\n{prose}")), Completed);
            prop_assert_eq!(verdict(&format!("{prose}\n**Status:** blocked\n")), Blocked);
        }
    }
}
