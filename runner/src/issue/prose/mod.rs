//! Reads results from plain text, for steps that gave no structured output.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::Regex;

pub const APPROVED: &str = "approved";
pub const CHANGES_REQUESTED: &str = "changes_requested";
pub const COMMENTED: &str = "commented";
pub const CHECKS: [&str; 3] = ["lint", "typecheck", "tests"];
pub const PASS: &str = "pass";
pub const FAIL: &str = "fail";

/// A pattern that is compiled once, and matches in any letter case.
macro_rules! pattern {
    ($source:expr) => {{
        static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new(concat!("(?i)", $source)).unwrap());
        &*PATTERN
    }};
}

pub fn spec_paths(text: &str) -> impl Iterator<Item = &str> {
    pattern!(r"docs/specs/[\w./-]+\.md").find_iter(text).map(|path| path.as_str())
}

pub fn pull_numbers(text: &str) -> impl Iterator<Item = u64> {
    pattern!(r"https?://\S+?/pull/([0-9]+)").captures_iter(text).filter_map(|url| url[1].parse().ok())
}

pub fn list_items(text: &str) -> u64 {
    pattern!(r"(?m)^([-*]|[0-9]+[.)]) ").find_iter(text).count() as u64
}

/// The issues that a text depends on, each with its repository if it names one.
pub fn dependencies(text: &str) -> BTreeSet<(Option<&str>, u64)> {
    let phrase = pattern!(r"\b(depends on|dependent on|blocked by|requires|dependencies|prerequisites)\b");
    let reference = pattern!(r"(?:\b([\w-]+/[\w.-]+)(?:#|/issues/|/pull/)|\B#)([0-9]+)\b");
    let (mut found, mut in_list) = (BTreeSet::new(), false);
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        in_list &= line.starts_with(['-', '*']) || reference.find(line).is_some_and(|it| it.start() == 0);
        let mut sentences = Vec::from_iter(in_list.then_some(line));
        for sentence in line.split(". ") {
            let Some(words) = phrase.find(sentence) else { continue };
            if !pattern!(r"(\bnot|\bno|\bno longer|n't)\s+$").is_match(&sentence[..words.start()]) {
                let rest = &sentence[words.end()..];
                // A heading, or a line that ends in a colon, introduces a list.
                in_list |= !rest.contains(char::is_alphanumeric);
                sentences.push(rest);
            }
        }
        let references = sentences.into_iter().flat_map(|sentence| reference.captures_iter(sentence));
        found.extend(
            references.filter_map(|it| Some((it.get(1).map(|name| name.as_str()), it[2].parse().ok()?))),
        );
    }
    found
}

/// The last thing that a report says of one of [`CHECKS`]. Where it lists several suites, all must pass.
pub fn check_result(report: &str, check: &str) -> Option<&'static str> {
    let name = match check {
        "lint" => pattern!(r"\b(lint(er|ing)?|clippy|eslint)\b"),
        "typecheck" => pattern!(r"\b(type[ -]?check(s|er|ing)?|mypy|tsc)\b"),
        _ => pattern!(r"\btests?\b"),
    };
    // A comma parts two checks, but not the counts in "9 passed, 1 failed".
    let clauses = report.lines().flat_map(|line| line.split([';']).flat_map(|part| part.split(". ")));
    let parts = clauses.flat_map(|clause| {
        let mut starts: Vec<_> =
            pattern!(r",\s*(and |but )?[a-z]|\bbut\b").find_iter(clause).map(|it| it.start()).collect();
        starts.insert(0, 0);
        starts.push(clause.len());
        (1..starts.len()).map(move |index| &clause[starts[index - 1]..starts[index]])
    });
    let mut by_label = HashMap::new();
    for part in parts.filter(|part| name.is_match(part)) {
        let Some(result) = stated_result(part) else { continue };
        let label = pattern!(r"^\W*([\w -]+?)\W*[:|]").captures(part).map(|found| found[1].to_lowercase());
        // Only the rows of one list stand side by side. Anything else replaces what came before.
        by_label.retain(|earlier: &Option<String>, _| earlier.is_some() && label.is_some());
        by_label.insert(label, result);
    }
    by_label.into_values().min_by_key(|result| *result == PASS)
}

fn stated_result(clause: &str) -> Option<&'static str> {
    let no_faults = pattern!(r"\b(0|no|zero|without) (\w+ )?(fail\w*|errors?)\b|\b(fail\w*|errors?): 0\b");
    let cleared = no_faults.replace_all(clause, "pass");
    let count = pattern!(r"\b([0-9]+) ?/ ?([0-9]+)\b").captures(&cleared).map(|count| count[1] == count[2]);
    let failed =
        pattern!(r"\bfail(s|ed|ing|ures?)?\b|\b[0-9]+ errors?\b|(\bnot|n't|\bno longer) (all )?pass|[❌✗]");
    if count == Some(false) || failed.is_match(&cleared) {
        return Some(FAIL);
    }
    (count.is_some() || pattern!(r"\b(pass(es|ed|ing)?|ok|clean|green)\b|[✅✓]").is_match(&cleared))
        .then_some(PASS)
}

/// A review's verdict. It must be stated on a line of its own: other prose can only ask for changes.
pub fn verdict(report: &str) -> Option<&'static str> {
    let quotation = pattern!(r"(?ms)^[ \t]*(```|~~~).*?(^[ \t]*(```|~~~)|\z)|^[ \t]*>[^\n]*");
    let text = quotation.replace_all(report, "").replace(['*', '`'], "").replace('_', " ").replace('’', "'");
    let label = pattern!(r"(?m)^\W*(?:review |final )?(?:verdict|status|decision)\W*?[:\n]\W*(.+)");
    let labelled: Vec<_> = label.captures_iter(&text).filter_map(|line| line.get(1)).collect();
    let mut verdicts: BTreeSet<_> = labelled
        .iter()
        .filter_map(|value| stated(value.as_str()).or_else(|| objection_in(value.as_str())))
        .collect();
    // Without a label, a doubt anywhere outweighs the word.
    if verdicts.is_empty() {
        verdicts.extend(objection_in(&text));
        verdicts.extend(text.lines().filter_map(stated));
    }
    [CHANGES_REQUESTED, COMMENTED, APPROVED].into_iter().find(|verdict| verdicts.contains(verdict))
}

/// The verdict that is all of a line.
fn stated(line: &str) -> Option<&'static str> {
    let word = pattern!(r"^[#\s✅]*(?:(approved?)|commented)[.!\s✅]*$").captures(line)?;
    Some(if word.get(1).is_some() { APPROVED } else { COMMENTED })
}

fn objection_in(text: &str) -> Option<&'static str> {
    // These negations deny a fault, not the approval.
    let no_faults = pattern!(
        r"\bno ([\w-]+ )?(changes (are |were )?(requested|required|needed)|(issues|problems|concerns|blockers|findings)\b)"
    );
    let text = no_faults.replace_all(text, "");
    let asks =
        pattern!(r"\bchanges (are |were )?(requested|required|needed)|\b(request(s|ed|ing)?|needs?) changes");
    let refuses = pattern!(
        r"(\bnot|\bcannot|n't|\bnever|\bunable|\bno|\bwithhold\w*)\b[^.,;:\n]{0,40}\bapprov|\b(un|dis)approv|\bapproved\W+(no|false)\W*$|^\W*reject(ed)?\b"
    );
    (asks.is_match(&text) || refuses.is_match(&text)).then_some(CHANGES_REQUESTED)
}

#[cfg(test)]
mod tests;
