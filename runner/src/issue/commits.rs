//! The rules for commit subjects.

use std::sync::LazyLock;

use regex::Regex;

const TYPES: &str = "feat|fix|chore|docs|test|refactor|perf|ci|build|style";
const COMMENTARY: &str =
    "based on|the commit should|here is|this commit|i can see|looking at|the changes|let me";

static FORM: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!(r"^({TYPES})(\([^()]+\))?!?: \S")).unwrap());
static REMARK: LazyLock<Regex> = LazyLock::new(|| Regex::new(&format!(r"(?i)\b({COMMENTARY})\b")).unwrap());

/// What is wrong with a subject, if anything.
pub fn fault(subject: &str) -> Option<String> {
    if !FORM.is_match(subject) {
        return Some(format!("is not `type(scope): subject` with one of {}", TYPES.replace('|', ", ")));
    }
    REMARK.find(subject).map(|remark| format!("holds the commentary \"{}\"", remark.as_str()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::fault;

    #[test]
    fn subjects_are_conventional_and_free_of_commentary() {
        for good in [
            "feat(cart): add totals",
            "fix!: drop v1",
            "docs(ui): say where is home",
            "perf: cut the changeset",
        ] {
            assert_eq!(fault(good), None, "{good}");
        }
        for bad in
            ["Add totals", "feature(cart): add", "feat(): add", "feat(a):", "fix(a): Based on the diff, x"]
        {
            assert!(fault(bad).is_some(), "{bad}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_sound_subject_is_spoiled_by_a_wrong_start_or_a_remark(
            start in "(feat|fix|docs|ci)(\\([a-z/-]{1,8}\\))?!?",
            words in "[a-z]{1,12}( [0-9é()]{1,5}){0,3}",
            remark in "Based on|this commit|LET ME|I can see",
        ) {
            let subject = format!("{start}: {words}");
            prop_assert_eq!(fault(&subject), None);
            for malformed in [format!("x{subject}"), format!("{start} {words}"), format!("{start}:{words}")] {
                prop_assert!(fault(&malformed).unwrap().starts_with("is not"));
            }
            let remarked = fault(&format!("{subject}, {remark} it"));
            prop_assert_eq!(remarked, Some(format!("holds the commentary \"{remark}\"")));
        }
    }
}
