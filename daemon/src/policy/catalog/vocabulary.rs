//! Stems as numbers, which the index stores in place of text.

use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use twox_hash::XxHash3_64;

use super::text::term;

/// How far apart two terms may stand and still be a phrase.
const PHRASE_WINDOW: usize = 2;

/// Words of any task at all. A few agents are too few to learn that from.
static COMMON: LazyLock<HashSet<String>> = LazyLock::new(|| {
    include_str!("../../../builtin/common_words.txt").split_whitespace().filter_map(term).collect()
});

/// A stem's hash, whose lowest bit says whether it is common.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term(u64);

impl Term {
    fn of(word: &str) -> Option<Self> {
        term(word).map(|stem| Self(hash(&stem) << 1 | u64::from(COMMON.contains(&stem))))
    }

    pub fn is_common(self) -> bool {
        self.0 & 1 == 1
    }
}

fn hash(text: &str) -> u64 {
    XxHash3_64::oneshot(text.as_bytes())
}

/// Remembers each word's term, as stemming costs more than the search itself.
#[derive(Debug, Default)]
pub struct Vocabulary(HashMap<u64, Option<Term>>);

impl Vocabulary {
    pub fn learn(&mut self, word: &str) -> Option<Term> {
        *self.0.entry(hash(word)).or_insert_with(|| Term::of(word))
    }

    pub fn term(&self, word: &str) -> Option<Term> {
        self.0.get(&hash(word)).copied().unwrap_or_else(|| Term::of(word))
    }
}

/// The hash of two terms that stand close together, in either order.
pub type Phrase = u32;

/// Each phrase in `terms`, with the position of its later term.
pub fn phrases(terms: &[Term]) -> impl Iterator<Item = (Phrase, usize)> {
    terms.iter().enumerate().flat_map(move |(at, &later)| {
        let near = terms[at.saturating_sub(PHRASE_WINDOW)..at].iter();
        near.filter(move |&&earlier| earlier != later && !(earlier.is_common() && later.is_common()))
            .map(move |earlier| ((earlier.0.wrapping_add(later.0) >> 32) as Phrase, at))
    })
}
