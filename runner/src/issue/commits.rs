//! The form of commit subjects, in a project that has no hook for them.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::one_line;

const TYPES: &str = "feat|fix|chore|docs|test|refactor|perf|ci|build|style";
/// A model's commentary opens with these. Further on, they are ordinary words.
const COMMENTARY: &str =
    "based on|the commit should|here is|here's|this commit|i can see|looking at|the changes|let me";

static FORM: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!(r"^({TYPES})(\([^()]+\))?!?: +(?<text>\S.*)")).unwrap());
/// A prefix that is not of that form, such as `Feature(cart):`.
static OTHER_PREFIX: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^\w+(\([^()]*\))?!?:\s*").unwrap());
static REMARK: LazyLock<Regex> = LazyLock::new(|| Regex::new(&format!(r"(?i)^({COMMENTARY})\b")).unwrap());

pub fn is_sound(subject: &str) -> bool {
    FORM.captures(subject).is_some_and(|parts| !REMARK.is_match(&parts["text"]))
}

/// A message with a sound subject, if this one lacks it. No word of it is lost.
///
/// A plain sentence gets `prefix`. Commentary moves into the body, below `fallback`.
pub fn mended(message: &str, prefix: &str, fallback: &str) -> Option<String> {
    let (subject, rest) = message.split_once('\n').unwrap_or((message, ""));
    if is_sound(subject) {
        return None;
    }
    let text = OTHER_PREFIX.replace(subject, "");
    let prefixed = one_line(&format!("{prefix}: {text}"), 72);
    if !is_sound(&prefixed) {
        return Some(format!("{fallback}\n\n{message}"));
    }
    if prefixed.ends_with(subject) {
        return Some(format!("{prefixed}\n{rest}").trim_end().to_owned());
    }
    Some(format!("{prefixed}\n\n{message}"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::{is_sound, mended};

    fn mend(message: &str) -> Option<String> {
        mended(message, "feat(issue-7)", "feat(issue-7): Add a cart")
    }

    #[test]
    fn only_an_unsound_subject_is_mended() {
        for (message, expected) in [
            ("feat(basket): pick the tax rate based on the country", None),
            ("fix!: drop v1\n\nHere is why.", None),
            ("Add totals\n\nWith tax.", Some("feat(issue-7): Add totals\n\nWith tax.")),
            ("Feature(cart): add it", Some("feat(issue-7): add it\n\nFeature(cart): add it")),
            (
                "fix(a): Based on the diff, x",
                Some("feat(issue-7): Add a cart\n\nfix(a): Based on the diff, x"),
            ),
        ] {
            assert_eq!(mend(message).as_deref(), expected, "{message}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_message_ends_sound_and_whole(message in "(feat|Fix\\(a\\))?(: )?(Let me )?(\\PC|\n){0,100}") {
            let result = mend(&message).unwrap_or_else(|| message.clone());
            prop_assert!(is_sound(result.lines().next().unwrap()));
            prop_assert!(result.contains(message.trim_end()));
        }
    }
}
