//! Other wordings of a commit's subject, for a project whose hook refuses orchd's own.

use indexmap::IndexSet;

/// Each costs a run of the hook.
const MAX_CANDIDATES: usize = 100;
const MAX_WORDS: usize = 30;
/// The strictest common limit on a subject's length.
const SHORT_CHARS: usize = 50;

/// What shows how the project wants its subjects.
pub struct Hints<'a> {
    /// The latest subjects, newest first.
    pub history: &'a str,
    /// What the hook said. It often lists the types and scopes that it takes.
    pub refusal: &'a str,
    pub changed_paths: &'a [String],
}

/// The likeliest first. Only the hook can say which of them is right.
pub fn candidates(subject: &str, hints: &Hints) -> Vec<String> {
    let (prefix, text) = subject.split_once(": ").unwrap_or(("chore", subject));
    let kind = prefix.split(['(', '!']).next().unwrap_or(prefix);
    let mut prefixes = IndexSet::from([format!("{prefix}: "), format!("{kind}: ")]);
    for earlier in hints.history.lines().filter_map(prefix_of) {
        if let Some((_, scope)) = earlier.split_once('(') {
            prefixes.insert(format!("{kind}({scope}"));
        }
        prefixes.insert(earlier.to_owned());
    }
    prefixes.extend([String::new(), "feat: ".to_owned()]);

    let said = hints.refusal.replace(subject, "");
    let mut words: IndexSet<&str> =
        hints.changed_paths.iter().flat_map(|path| words_of(path)).take(8).collect();
    words.extend(words_of(&said));
    for kind in [kind, "feat"] {
        prefixes.extend(words.iter().take(MAX_WORDS).map(|word| format!("{kind}({word}): ")));
    }
    prefixes.iter().take(MAX_CANDIDATES).map(|prefix| join(prefix, text)).collect()
}

/// The `fix(cart): ` or `[cart] ` that starts a subject. A `!` would claim a breaking change.
fn prefix_of(subject: &str) -> Option<&str> {
    let (first, _) = subject.split_once(' ')?;
    if !first.ends_with([':', ']']) || first.contains('!') {
        return None;
    }
    Some(&subject[..=first.len()])
}

fn words_of(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|character: char| !character.is_ascii_alphanumeric() && character != '-');
    words.filter(|word| word.len() > 1 && word.starts_with(|first: char| first.is_ascii_alphabetic()))
}

/// A short subject with no full stop. Its text starts in lower case after a prefix, and in upper case without.
fn join(prefix: &str, text: &str) -> String {
    let mut subject = prefix.to_owned();
    for (index, word) in text.split_whitespace().enumerate() {
        if index > 0 {
            if subject.chars().count() + 1 + word.chars().count() > SHORT_CHARS {
                break;
            }
            subject += &format!(" {word}");
            continue;
        }
        let (first, rest) = word.split_at(word.ceil_char_boundary(1));
        subject += &if prefix.is_empty() { first.to_uppercase() } else { first.to_lowercase() };
        subject += rest;
    }
    subject.trim_end_matches(['.', '…', ',']).to_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn the_history_comes_before_the_hooks_own_words() {
        let hints = Hints {
            history: "fix(api): a\nfeat(db)!: b\n[ui] c\nOpen the shop",
            refusal: "scope must be one of [basket, till]",
            changed_paths: &[],
        };
        let found = candidates("feat(issue-7): Add a cart.", &hints);
        let place = |subject: &str| found.iter().position(|it| it == subject).expect(subject);
        let expected = [
            "feat: add a cart",
            "feat(api): add a cart",
            "[ui] add a cart",
            "Add a cart",
            "feat(till): add a cart",
        ];
        assert!(expected.map(place).is_sorted());
        assert!(found.iter().all(|subject| !subject.contains('!')));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(15), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_text_gives_a_bounded_list_of_single_lines(
            subject in "\\PC{0,90}",
            history in "(\\PC{0,12}(: |\\] )é\n){0,60}",
            refusal in "(\\PC|\n){0,300}",
        ) {
            let found = candidates(&subject, &Hints { history: &history, refusal: &refusal, changed_paths: &[] });
            prop_assert!((1..=MAX_CANDIDATES).contains(&found.len()));
            prop_assert!(found.iter().all(|subject| !subject.contains('\n')));
        }
    }
}
