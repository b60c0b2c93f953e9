//! The word lists of `builtin/spawn.toml`.

use std::sync::LazyLock;

use serde::Deserialize;

pub static WORDS: LazyLock<Words> = LazyLock::new(|| {
    toml::from_str(include_str!("../../../builtin/spawn.toml")).expect("the built-in word lists are valid")
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Words {
    pub lead_ins: Phrases,
    pub negations: Phrases,
    pub investigations: Phrases,
    pub inquiries: Phrases,
    pub questions: Phrases,
    pub searching_questions: Phrases,
    pub actions: Phrases,
    pub mechanical: Phrases,
    pub undertakings: Phrases,
    pub breadth: Phrases,
    pub quantities: Phrases,
    pub studies: Phrases,
    pub remarks: Phrases,
    pub needs: Phrases,
    pub project: Phrases,
    pub general: Phrases,
    pub technologies: Phrases,
    pub extensions: Phrases,
    pub bare_files: Phrases,
    pub not_files: Phrases,
    pub changes: Phrases,
    pub writings: Phrases,
    pub reports: Phrases,
    pub readings: Phrases,
    pub prohibitions: Phrases,
    pub touching: Phrases,
    pub left_alone: Phrases,
    pub out_of_scope: Phrases,
}

/// Looked up in lower-case words with one space between them.
#[derive(Deserialize)]
#[serde(from = "String")]
pub struct Phrases(Vec<String>);

impl From<String> for Phrases {
    fn from(list: String) -> Self {
        let mut phrases: Vec<_> = list.split(',').map(|phrase| phrase.trim().to_owned()).collect();
        phrases.sort();
        Self(phrases)
    }
}

impl Phrases {
    pub fn has(&self, word: &str) -> bool {
        self.0.binary_search_by(|phrase| phrase.as_str().cmp(word)).is_ok()
    }

    /// The longest phrase that `text` starts with, as it stands there.
    pub fn opening<'a>(&self, text: &'a str) -> Option<&'a str> {
        let first = text.bytes().next();
        let from = self.0.partition_point(|phrase| phrase.bytes().next() < first);
        let candidates = self.0[from..].iter().take_while(|phrase| phrase.bytes().next() == first);
        let length = |phrase: &String| {
            let stem = phrase.trim_end_matches('*');
            let ending = text.strip_prefix(stem)?.split(' ').next()?;
            (ending.is_empty() || stem != phrase).then_some(stem.len() + ending.len())
        };
        candidates.filter_map(length).max().map(|length| &text[..length])
    }

    /// The first phrase anywhere in `text`.
    pub fn within<'a>(&self, text: &'a str) -> Option<&'a str> {
        let starts = text.match_indices(' ').map(|(at, _)| at + 1);
        std::iter::once(0).chain(starts).find_map(|at| self.opening(&text[at..]))
    }
}
