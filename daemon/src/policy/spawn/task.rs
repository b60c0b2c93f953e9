//! What a subagent's task asks for, as far as the choice of its role and its context depends on that.

use super::prose::{Prose, without_lead_ins};
use super::words::WORDS;

/// How many words after "write" may name what is written.
const OBJECT_WORDS: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    /// Some clause asks for a change.
    Change,
    /// None does, and one asks to read, find or judge.
    Read,
    Unknown,
}

pub fn intent(task: &str) -> Intent {
    let mut intent = Intent::Unknown;
    for clause in Prose::of(&without_exclusions(task)).clauses() {
        let parts = clause.split(" and ").flat_map(|part| part.split(" then "));
        for request in parts.flat_map(|part| part.split(" but ")).map(without_lead_ins) {
            if asks_for_a_change(request) || demands_a_change(request) {
                return Intent::Change;
            }
            if asks_to_read(request) {
                intent = Intent::Read;
            }
        }
    }
    intent
}

fn asks_to_read(request: &str) -> bool {
    let lists = [&WORDS.investigations, &WORDS.inquiries, &WORDS.questions, &WORDS.studies, &WORDS.readings];
    lists.iter().any(|list| list.opening(request).is_some())
}

fn asks_for_a_change(request: &str) -> bool {
    let Some(verb) = WORDS.changes.opening(request) else { return false };
    let mut object = request[verb.len()..].split_whitespace().take(OBJECT_WORDS);
    let writes_a_report = WORDS.writings.has(verb) && object.any(|word| WORDS.reports.has(word));
    // "Make sure" asks for no change, although "make" does.
    !writes_a_report && WORDS.inquiries.opening(request).is_none()
}

/// As in "the findings must be fixed". In "say what must be fixed" that is only the subject of a report.
fn demands_a_change(request: &str) -> bool {
    let Some((before, after)) = request.split_once(" be ") else { return false };
    let modals = [" must", " should", " need to", " needs to", " has to", " have to"];
    let subordinates = |word: &str| matches!(word, "what" | "that" | "which" | "whether" | "if" | "where");
    if !modals.iter().any(|modal| before.ends_with(modal))
        || before.split(' ').any(subordinates)
        || WORDS.questions.opening(request).is_some()
    {
        return false;
    }
    let participle = after.split(' ').next().unwrap_or_default();
    let with_y = participle.strip_suffix("ied").map(|stem| format!("{stem}y"));
    let verbs = [participle.strip_suffix("ed"), participle.strip_suffix('d'), with_y.as_deref()];
    matches!(participle, "made" | "built" | "written" | "rewritten" | "split")
        || verbs.into_iter().flatten().any(|verb| WORDS.changes.has(verb))
}

/// Whether a word is a verb of change in the third person, as in an agent's description.
pub fn tells_of_changing(word: &str) -> bool {
    [word.strip_suffix('s'), word.strip_suffix("es")]
        .into_iter()
        .flatten()
        .any(|verb| WORDS.changes.has(verb))
}

/// The files that a task names, but for those that it says to leave alone.
pub fn files(task: &str) -> Vec<String> {
    Prose::of(&without_exclusions(task)).files
}

/// The task without the clauses that say what not to do, or what to leave alone.
pub fn without_exclusions(task: &str) -> String {
    let mut kept = String::with_capacity(task.len());
    let mut is_in_excluded_list = false;
    for line in task.lines() {
        let is_item = line.trim_start().starts_with(['-', '*', '•']) && !line.trim_start().starts_with("**");
        if is_in_excluded_list && (is_item || line.trim().is_empty()) {
            continue;
        }
        let written: Vec<_> = line.split_whitespace().collect();
        let plain: Vec<_> = written.iter().map(|word| plain_word(word)).collect();
        let mut at = 0;
        is_in_excluded_list = false;
        kept.push_str(&line[..line.len() - line.trim_start().len()]);
        while at < written.len() {
            let Some(end) = exclusion_at(at, &written, &plain) else {
                kept.extend([written[at], " "]);
                at += 1;
                continue;
            };
            is_in_excluded_list =
                end == written.len() && written[end - 1].trim_end_matches('*').ends_with(':');
            // What follows is a new sentence.
            kept.push_str(". ");
            at = end;
        }
        kept.truncate(kept.trim_end_matches(' ').len());
        kept.push('\n');
    }
    kept
}

fn plain_word(word: &str) -> String {
    word.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn ends_with(word: &str, marks: &[char]) -> bool {
    word.trim_end_matches(['*', '`', '"']).ends_with(marks)
}

const SENTENCE_ENDS: [char; 5] = ['.', ';', '!', '?', ')'];

/// Where the exclusion that starts at this word ends, if one does.
fn exclusion_at(at: usize, written: &[&str], plain: &[String]) -> Option<usize> {
    let word = |index: usize| plain.get(index).map_or("", String::as_str);
    let is_denial =
        matches!(word(at), "not" | "never" | "without" | "dont" | "mustnt" | "shouldnt" | "avoid");
    let verb = if word(at + 1) == "to" { word(at + 2) } else { word(at + 1) };
    if is_denial && WORDS.touching.opening(verb).is_some() {
        return Some(end_of_clause(at, written, plain));
    }
    // "Users do not get their mail" states a fault, so any other denial counts only as an order.
    let opens_clause = at == 0
        || written[at].starts_with('(')
        || ends_with(written[at - 1], &SENTENCE_ENDS)
        || ends_with(written[at - 1], &[',', ':'])
        || matches!(word(at - 1), "" | "and" | "but" | "please");
    if !opens_clause || word(at).is_empty() {
        return None;
    }
    let end = end_of_clause(at, written, plain);
    let clause = plain[at..end].join(" ");
    let up_to_a_joint =
        (at + 1..end).find(|&index| ends_with(written[index - 1], &[',']) || word(index) == "but");
    let opening = plain[at..up_to_a_joint.unwrap_or(end)].join(" ");
    let is_excluded = WORDS.prohibitions.opening(&clause).is_some()
        || (matches!(word(at), "leave" | "keep") && WORDS.left_alone.within(&clause).is_some())
        || (!is_request(&opening) && WORDS.out_of_scope.within(&opening).is_some());
    if is_excluded { Some(end) } else { None }
}

fn is_request(words: &str) -> bool {
    let request = without_lead_ins(words);
    WORDS.changes.opening(request).or(WORDS.investigations.opening(request)).is_some()
}

/// A clause runs to its sentence's end, or to where the task turns to what it does want.
fn end_of_clause(start: usize, written: &[&str], plain: &[String]) -> usize {
    // No clause is this long, and a pasted log must not cost more than its length.
    const LONGEST: usize = 60;
    let last = written.len().min(start + LONGEST);
    for at in start + 1..last {
        let follows_comma = ends_with(written[at - 1], &[',']);
        // In "do not edit, rename or delete it", the second verb is forbidden too.
        let starts_request = follows_comma && is_request(&plain[at]) && !is_request(&plain[at - 1]);
        let turns =
            plain[at] == "but" || (follows_comma && matches!(&*plain[at], "just" | "only" | "instead"));
        if ends_with(written[at - 1], &SENTENCE_ENDS) || turns || starts_request {
            return at;
        }
    }
    last
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::policy::seeded;

    #[test]
    fn what_is_to_be_left_alone_is_left_out() {
        for task in [
            "Remove the regex and do not touch the docs or the changelog",
            "Don't edit, rename or delete the docs. Remove the regex.",
            "Without touching the docs, remove the regex",
            "Remove the regex (leave the docs alone)",
            "Remove the regex. The docs are out of scope.",
            "Remove the regex, and take care not to change the docs",
            "**Do not** write docs, just remove the regex",
            "Do not change:\n- the docs\n- the changelog\n\nRemove the regex",
        ] {
            let kept = without_exclusions(task);
            assert!(kept.contains("the regex") && !kept.contains("docs"), "{task}: {kept}");
        }
        let fault = "Users do not get the docs. Leave a note in the docs.\n";
        assert_eq!(without_exclusions(fault), fault);
    }

    #[test]
    fn any_clause_that_asks_for_a_change_decides() {
        for (task, expected) in [
            ("Review the diff and fix every problem", Intent::Change),
            ("Audit the login.\nThen please patch what you find.", Intent::Change),
            ("Review the diff, and write a short report", Intent::Read),
            ("Find the cause and propose a fix, but do not apply it", Intent::Read),
            ("Make sure that the diff is sound", Intent::Read),
            ("Security audit findings must be fixed before release", Intent::Change),
            ("Code review feedback needs to be applied to the diff", Intent::Change),
            ("Review the diff and say what must be fixed", Intent::Read),
            ("Deal with the code review", Intent::Unknown),
        ] {
            assert_eq!(intent(task), expected, "{task}");
        }
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn leaving_out_adds_no_word(task in "(do |not |touch |leave |alone|fix |but |é|, |\\. |:|\n|- |\\(){0,30}") {
            let kept = without_exclusions(&task);
            prop_assert!(kept.split_whitespace().all(|word| word == "." || task.contains(word)));
            intent(&task);
        }
    }
}
