//! Finds a person's words in a text, with no index.

use regex::{Regex, RegexBuilder};

use super::text::{gist, head, length, tail};
use crate::error::{Error, Result};

const MAX_QUERY: usize = 8_000;
/// The characters of an excerpt on each side of the match's start.
const BEFORE: usize = 60;
const AFTER: usize = 140;
/// Latin, Greek, Cyrillic and Armenian come before this. Most later scripts put no space between words,
/// or join articles and particles to them.
const FIRST_JOINING_SCRIPT: char = '\u{590}';

pub struct Query {
    pub words: Vec<Word>,
}

pub struct Word {
    pub text: String,
    in_any_case: Regex,
}

impl Query {
    /// `None` for a text with no word.
    pub fn parse(text: Option<&str>) -> Result<Option<Self>> {
        let text = text.unwrap_or_default();
        if length(text) > MAX_QUERY {
            return Err(Error::Invalid(format!("a query may have {MAX_QUERY} characters")));
        }
        let words = text.split_whitespace().map(Word::new).collect::<Result<Vec<_>>>()?;
        Ok(if words.is_empty() { None } else { Some(Self { words }) })
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.words.iter().all(|word| word.find_in(text).is_some())
    }

    /// The text around the first word that it holds, on one line.
    pub fn excerpt(&self, text: &str) -> Option<String> {
        let (before, rest) = text.split_at(self.words.iter().find_map(|word| word.find_in(text))?);
        let (lead, trail) = (tail(before, BEFORE), head(rest, AFTER));
        let start = if lead.len() < before.len() { "…" } else { "" };
        let end = if trail.len() < rest.len() { "…" } else { "" };
        Some(format!("{start}{}{end}", gist(&format!("{lead}{trail}"), BEFORE + AFTER)))
    }
}

impl Word {
    fn new(text: &str) -> Result<Self> {
        let pattern = RegexBuilder::new(&regex::escape(text)).case_insensitive(true).build();
        let in_any_case = pattern.map_err(|_| Error::Invalid("a word of the query is too long".into()))?;
        Ok(Self { text: text.to_owned(), in_any_case })
    }

    /// The first place where a word of `text` starts with it.
    pub fn find_in(&self, text: &str) -> Option<usize> {
        let mut from = 0;
        while let Some(found) = self.in_any_case.find_at(text, from) {
            if may_start_a_word(text, found.start()) {
                return Some(found.start());
            }
            from = text.ceil_char_boundary(found.start() + 1);
        }
        None
    }
}

fn may_start_a_word(text: &str, at: usize) -> bool {
    let (Some(previous), Some(first)) = (text[..at].chars().next_back(), text[at..].chars().next()) else {
        return true;
    };
    let is_spaced_letter = |letter: char| letter.is_alphanumeric() && letter < FIRST_JOINING_SCRIPT;
    let is_camel_hump = previous.is_lowercase() && first.is_uppercase();
    is_camel_hump || !is_spaced_letter(previous) || !is_spaced_letter(first)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::policy::seeded;

    fn query(text: &str) -> Query {
        Query::parse(Some(text)).unwrap().unwrap()
    }

    #[test]
    fn a_word_matches_where_one_may_start() {
        for (words, text, expected) in [
            ("idem", "an Idempotency key", true),
            ("rate", "generate it", false),
            ("rate", "generate a rate", true),
            ("key", "idempotencyKey", true),
            ("索引", "为订单表添加了索引。", true),
            ("api", "新しいAPIを作る", true),
            ("فهرس", "أضفت الفهرس", true),
            ("ИНДЕКС", "добавил индексы", true),
            ("a.*", "abc", false),
            ("idem lock", "an idempotency key", false),
        ] {
            assert_eq!(query(words).is_in(text), expected, "{words} in {text}");
        }
    }

    proptest! {
        #![proptest_config(seeded(64))]

        #[test]
        fn a_word_after_a_space_is_found(before in "\\PC{0,90}", word in "[\\PC&&\\S]{1,6}", after in "\\PC{0,200}") {
            let text = format!("{before} {word}{after}");
            prop_assert!(query(&word).excerpt(&text).is_some_and(|excerpt| length(&excerpt) <= BEFORE + AFTER + 2));
        }
    }
}
