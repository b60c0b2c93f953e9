//! A request as weighted terms and phrases.

use super::text::words;
use super::vocabulary::{Phrase, Term, Vocabulary, phrases};
use crate::policy::spawn::task::without_exclusions;

/// Only this much of a request is read.
const MAX_BYTES: usize = 16 * 1024;
const MAX_TERMS: usize = 96;
const SUBJECT_TERMS: usize = 2;
const MAX_PHRASED_TERMS: usize = 40;
/// The task's own terms come first. Most of the rest are details and house rules.
const OPENING_TERMS: usize = 16;
const LATER_WEIGHT: f32 = 0.35;
const REPEAT_WEIGHT: f32 = 0.25;
const MAX_WEIGHT: f32 = 1.5;

/// A sentence that starts so announces the task.
const ANNOUNCEMENTS: &str = "your task,your job,your goal,the task is,task:,goal:";
/// A sentence that starts so sets the scene.
const BACKGROUND: &str = "you are,you're,we ,we're,we've,i am,i'm,i have,i've,the ,this ,it ,there ,our ,context,background,since ,#";
const ERRANDS: &str =
    "find all ,find every ,find where ,where ,list ,locate ,count ,explore ,search th,read ,run the ";

pub struct Query {
    pub whole: Wording,
    /// The sentence that states the task and its subject, when there are others.
    pub task: Option<Wording>,
    /// It asks to look something up or to run it, which anyone can do whatever the subject.
    pub is_errand: bool,
}

pub struct Wording {
    pub terms: Vec<(Term, f32)>,
    pub phrases: Vec<(Phrase, f32)>,
}

impl Query {
    /// Leaves out code blocks, paths, what the text says to leave alone, and what `skip` picks among the pieces between spaces.
    pub fn new(text: &str, vocabulary: &Vocabulary, skip: impl Fn(&str) -> bool) -> Self {
        let text = without_exclusions(&text[..text.floor_char_boundary(MAX_BYTES)]).to_lowercase();
        let lines = text.split("```").step_by(2).flat_map(str::lines);
        let sentences =
            lines.flat_map(|line| line.split(". ")).map(|it| it.trim_start_matches([' ', '*', '-']));
        let mut sentences: Vec<_> = sentences.filter(|sentence| !matches!(*sentence, "" | ".")).collect();
        let announced = sentences.iter().position(|it| opens(it, ANNOUNCEMENTS));
        let task = announced.or_else(|| {
            sentences.iter().position(|it| !opens(it, BACKGROUND) || opens(it, "we need,we want"))
        });
        let task = task.map_or("", |at| sentences.remove(at));

        let terms = |sentences: &[&str], most| -> Vec<_> {
            let pieces = sentences.iter().flat_map(|sentence| sentence.split_ascii_whitespace());
            let words = pieces.filter(|piece| !is_path(piece) && !skip(piece)).flat_map(words);
            words.filter_map(|word| vocabulary.term(word)).take(most).collect()
        };
        let stated = terms(&[task], MAX_TERMS);
        let rest = terms(&sentences, MAX_TERMS - stated.len());
        // "Fix it and report back" leaves the subject to the other sentences.
        let has_subject = stated.iter().filter(|term| !term.is_common()).count() >= SUBJECT_TERMS;
        let opening = if has_subject { stated.len().min(OPENING_TERMS) } else { OPENING_TERMS };
        Self {
            task: (has_subject && !rest.is_empty()).then(|| Wording::new(&stated, opening)),
            whole: Wording::new(&[stated, rest].concat(), opening),
            is_errand: opens(task.trim_start_matches("please "), ERRANDS),
        }
    }
}

impl Wording {
    fn new(sequence: &[Term], opening: usize) -> Self {
        let phrased = &sequence[..sequence.len().min(MAX_PHRASED_TERMS)];
        let weight = |at| if at < opening { 1.0 } else { LATER_WEIGHT };
        Self {
            terms: distinct(sequence.iter().enumerate().map(|(at, &term)| (term, weight(at))).collect()),
            phrases: distinct(phrases(phrased).map(|(phrase, at)| (phrase, weight(at))).collect()),
        }
    }
}

fn opens(sentence: &str, openings: &str) -> bool {
    openings.split(',').any(|opening| sentence.starts_with(opening))
}

fn distinct<T: Ord + Copy>(mut weighted: Vec<(T, f32)>) -> Vec<(T, f32)> {
    weighted.sort_unstable_by_key(|&(key, _)| key);
    weighted.dedup_by(|repeat, first| {
        let same = repeat.0 == first.0;
        if same {
            first.1 = (first.1.max(repeat.1) + REPEAT_WEIGHT).min(MAX_WEIGHT);
        }
        same
    });
    weighted
}

/// `src/security/audit.rs` or `/etc/hosts`, but not `CI/CD`.
fn is_path(piece: &str) -> bool {
    piece.contains('/') && {
        let piece =
            piece.trim_start_matches(['`', '"', '\'', '(']).trim_end_matches(['.', ',', '`', '"', ')']);
        piece.contains('.') || piece.starts_with('/') || piece.ends_with('/')
    }
}
