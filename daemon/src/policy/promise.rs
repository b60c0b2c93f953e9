//! Whether a message gives a loop's promise. Only its place decides, so the language does not matter.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag};

const OPENING: &str = "<promise>";
const CLOSING: &str = "</promise>";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Promise {
    /// On a line of its own, outside quotes and code.
    Given,
    /// Anywhere else, or with another word.
    Misplaced,
    Absent,
}

pub fn read(message: &str, word: &str) -> Promise {
    if !message.contains(OPENING) {
        return Promise::Absent;
    }
    let quoted = quotes_and_code(message);
    for (start, _) in message.match_indices(OPENING) {
        let Some((said, after)) = message[start + OPENING.len()..].split_once(CLOSING) else { break };
        let line_before = message[..start].rsplit('\n').next().unwrap_or_default();
        let line_after = after.split('\n').next().unwrap_or_default();
        let is_alone = is_only_emphasis(line_before.trim_start()) && is_only_emphasis(line_after.trim_end());
        if said.trim() == word && is_alone && !quoted.iter().any(|range| range.contains(&start)) {
            return Promise::Given;
        }
    }
    Promise::Misplaced
}

fn is_only_emphasis(text: &str) -> bool {
    text.chars().all(|character| matches!(character, '*' | '_'))
}

fn quotes_and_code(message: &str) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    for (event, range) in Parser::new(message).into_offset_iter() {
        if matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_) | Tag::BlockQuote(_))) {
            ranges.push(range);
        }
    }
    ranges
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Promise::{Absent, Given, Misplaced};
    use super::*;
    use crate::policy::seeded;

    #[test]
    fn only_a_line_of_its_own_counts() {
        let cases = [
            ("<promise>DONE</promise>", Given),
            ("It did not work before.\r\n\r\n**<promise> DONE </promise>**\r\n", Given),
            ("Everything that failed before now passes:\n<promise>DONE</promise>", Given),
            ("- parser\n- lexer\n<promise>DONE</promise>\nThe report is in out.md.", Given),
            ("```\ncode\n```\n<promise>\nDONE\n</promise>", Given),
            ("DONE", Absent),
            ("All tests pass. <promise>DONE</promise>", Misplaced),
            ("Zwei Tests schlagen fehl, daher noch kein <promise>DONE</promise>.", Misplaced),
            ("Two tests fail, so no <promise>DONE</promise>", Misplaced),
            ("Remaining:\n* fix the parser\n* <promise>DONE</promise>", Misplaced),
            ("<promise>ALMOST DONE</promise>", Misplaced),
            ("`<promise>DONE</promise>`", Misplaced),
            ("\"<promise>DONE</promise>\"", Misplaced),
            ("> It ends on\n<promise>DONE</promise>", Misplaced),
            ("````\n```\n<promise>DONE</promise>\n```\n````", Misplaced),
            ("Like so:\n\n    <promise>DONE</promise>", Misplaced),
            ("<promise>DONE</promise> is what ends the loop.", Misplaced),
        ];
        for (message, expected) in cases {
            assert_eq!(read(message, "DONE"), expected, "{message}");
        }
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn the_words_around_it_decide_nothing(prose in "([^`~]|<promise>|</promise>){0,30}", word in "\\pL{1,8}") {
            prop_assert_eq!(read(&format!("{prose}\n\n<promise>SHIPPED</promise>"), "SHIPPED"), Given);
            prop_assert_eq!(read(&format!("{prose}{word} <promise>SHIPPED</promise>"), "SHIPPED"), Misplaced);
        }
    }
}
