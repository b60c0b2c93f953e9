//! Issues that a project keeps as files.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use crate::project::ProjectLocation;
use crate::project::text::{has_extension, read_prose, stem};

const MAX_FILE_BYTES: u64 = 1 << 20;

pub fn issue_file(place: &ProjectLocation, number: u64) -> Option<(String, String)> {
    place.checkouts().find_map(|checkout| {
        let mut found = Vec::new();
        for path in entries(&checkout.join("docs/issues")) {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if number_in(&name) != Some(number) {
                continue;
            }
            // An issue with attachments is a folder.
            found.extend(if path.is_dir() { entries(&path) } else { vec![path] });
        }
        found.retain(|path| has_extension(path, &["md", "markdown", "txt"]) && place.holds(path));
        // `12.md` is the issue, and `12-plan.md` a note on it.
        found.sort_by_cached_key(|path| {
            let name = stem(path).to_lowercase();
            (!matches!(name.as_str(), "readme" | "index" | "issue"), name.len(), name)
        });
        found.iter().find_map(|path| {
            Some((
                path.strip_prefix(checkout).ok()?.display().to_string(),
                read_prose(path, MAX_FILE_BYTES).ok()?,
            ))
        })
    })
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

fn number_in(name: &str) -> Option<u64> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        let kind = "issues?|gh|bug|fix|feat|feature|chore|task";
        let date_rest = "-(?:0[1-9]|1[0-2])-[0-3][0-9]";
        Regex::new(&format!("(?i-u)^(?:{kind})?[-_ #]*([0-9]+)({date_rest})?(?:[-_. ]|$)"))
            .expect("a valid pattern")
    });
    let found = NAME.captures(name)?;
    let is_date = found[1].len() == 4 && found.get(2).is_some();
    if is_date {
        return None;
    }
    found[1].parse().ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_name_gives_its_whole_leading_number() {
        for name in [
            "123.md",
            "123-slug.md",
            "0123_a.md",
            "issue-123-b.md",
            "ISSUE_123.MD",
            "#123.md",
            "gh123",
            "bug-123 x.txt",
        ] {
            assert_eq!(number_in(name), Some(123), "{name}");
        }
        assert_eq!(number_in("1234.md"), Some(1234));
        assert_eq!(number_in("7-fix-123.md"), Some(7));
        for name in ["2024-01-15-notes.md", "2fa.md", "notes-123.md", "README.md"] {
            assert_eq!(number_in(name), None, "{name}");
        }
    }

    proptest! {
        #![proptest_config(crate::policy::seeded(256))]

        #[test]
        fn any_number_is_read_unless_it_is_in_a_word_or_a_date(
            start in "(issue|ISSUE|gh|Bug|feature)?[-_ #]?0{0,3}",
            number in prop_oneof![0..20_000u64, any::<u64>()],
            end in "([-_ ][a-zé][a-z0-9-]{0,9})?(\\.md)?",
            date in "20[0-9]{2}-(0[1-9]|1[0-2])-[12][0-8]",
        ) {
            prop_assert_eq!(number_in(&format!("{start}{number}{end}")), Some(number));
            prop_assert_eq!(number_in(&format!("{start}{number}x{end}")), None);
            prop_assert_eq!(number_in(&format!("{date}{end}")), None);
        }
    }
}
