//! An issue or a task, and the names that its run works under. They are kept in the run's `vars`.

use std::borrow::Cow;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::git::{Base, Worktree};
use crate::github::default_host;
use crate::text::one_line;
use crate::trees::slug_of;

/// Each type, with the labels and title prefixes that mean it. An earlier type wins.
const TYPES: [(&str, &[&str]); 3] = [
    ("bug", &["bug", "fix", "bugfix", "hotfix", "defect", "regression"]),
    ("feat", &["feat", "feature", "enhancement"]),
    ("chore", &["chore", "maintenance", "docs", "documentation", "refactor", "dependencies", "ci", "test"]),
];

#[derive(Serialize, Deserialize)]
pub struct Ticket {
    /// None for a task, which is then the title and the body.
    pub issue_number: Option<u64>,
    pub issue_title: String,
    pub issue_body: String,
    pub issue_type: String,
    #[serde(default = "default_host")]
    pub github_host: String,
    /// `OWNER/NAME` on GitHub.
    pub repository: String,
    /// The owner of what `push_remote` reaches, who differs from the repository's in a fork.
    pub head_owner: String,
    #[serde(default = "origin")]
    pub push_remote: String,
    pub base_remote: String,
    pub base_branch: String,
    pub branch_name: String,
    pub worktree_name: String,
    pub worktree_path: PathBuf,
    /// Pull requests that a branch of this name had before the run.
    pub earlier_pulls: Vec<u64>,
}

fn origin() -> String {
    "origin".to_owned()
}

impl Ticket {
    pub fn worktree(&self) -> Worktree {
        Worktree {
            path: self.worktree_path.clone(),
            branch: self.branch_name.clone(),
            base: Base::Remote { remote: self.base_remote.clone(), branch: self.base_branch.clone() },
        }
    }

    /// `type(scope)` for the commits and the pull request that orchd words itself.
    pub fn subject_prefix(&self) -> String {
        let kind = if self.issue_type == "bug" { "fix" } else { &self.issue_type };
        self.scoped(kind)
    }

    /// A subject's type, with the issue as its scope.
    pub fn scoped(&self, kind: &str) -> String {
        match self.issue_number {
            Some(number) => format!("{kind}(issue-{number})"),
            None => kind.to_owned(),
        }
    }

    /// The body for a file that outlasts the run. A person's own task may hold a secret.
    pub fn body_to_keep(&self) -> Cow<'_, str> {
        match self.issue_number {
            Some(_) => Cow::Borrowed(&self.issue_body),
            None => orchd_daemon::redact(&self.issue_body),
        }
    }

    pub fn describe(&self) -> String {
        let subject = match self.issue_number {
            Some(number) => format!("Issue: {}#{number}", self.repository),
            None => format!("Task in {}", self.repository),
        };
        format!(
            "{subject} ({}) {}\nBranch: {}, from {}/{}\nWorktree: {}",
            self.issue_type,
            one_line(&self.issue_title, 200),
            self.branch_name,
            self.base_remote,
            self.base_branch,
            self.worktree_path.display()
        )
    }
}

/// The type that a label gives, else the title's prefix, else `feat`.
pub fn issue_type(labels: &[&str], title: &str) -> &'static str {
    // As in `type: bug` or `kind/feature`.
    let names: Vec<_> = labels.iter().filter_map(|label| label.rsplit([':', '/']).next()).collect();
    type_among(&names).or(split_prefix(title).0).unwrap_or("feat")
}

fn type_among(names: &[&str]) -> Option<&'static str> {
    let means = |words: &[&str], name: &str| {
        let name = slug::slugify(name.chars().filter(char::is_ascii).collect::<String>());
        words.contains(&name.trim_end_matches("-request").trim_end_matches("-report"))
    };
    TYPES.iter().find(|(_, words)| names.iter().any(|name| means(words, name))).map(|(kind, _)| *kind)
}

/// The type in a title such as `fix(api): …` or `[Bug] …`, and the rest of the title.
pub fn split_prefix(title: &str) -> (Option<&'static str>, &str) {
    let typed = title.split_once([':', ']']).and_then(|(prefix, rest)| {
        let kind = type_among(&[prefix.split('(').next()?])?;
        Some((Some(kind), rest.trim_start_matches(':').trim()))
    });
    typed.unwrap_or((None, title.trim()))
}

/// `TYPE-NUMBER-SLUG`, which holds nothing but lower-case letters, digits and hyphens.
pub fn branch_name(kind: &str, number: u64, title: &str) -> String {
    format!("{kind}-{number}-{}", slug_of(split_prefix(title).1, "issue"))
}

/// `TYPE-SLUG-DIGEST`. The digest keeps apart tasks that begin with the same words.
pub fn task_branch_name(kind: &str, title: &str, task: &str) -> String {
    let digest = twox_hash::XxHash3_64::oneshot(task.as_bytes()) % 0x1_0000;
    format!("{kind}-{}-{digest:04x}", slug_of(split_prefix(title).1, "task"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn names_come_from_labels_and_titles() {
        for (labels, title, expected) in [
            (&[][..], "Add a cart", "feat-7-add-a-cart"),
            (&[], "fix(api): Crash on save", "bug-7-crash-on-save"),
            (&[], "[BUG]: Crash", "bug-7-crash"),
            (&[], "Feature request: dark mode", "feat-7-dark-mode"),
            (&[], "Cart: show totals", "feat-7-cart-show-totals"),
            (&["Type: Bug 🐛", "enhancement"], "chore: tidy", "bug-7-tidy"),
            (&["not a bug", "kind/documentation"], "Über uns", "chore-7-uber-uns"),
            (&[], "\"; touch pwned; $(id)", "feat-7-touch-pwned-id"),
            (&[], "???", "feat-7-issue"),
            (
                &[],
                "one two three four five six seven eight nine",
                "feat-7-one-two-three-four-five-six-seven-eight",
            ),
        ] {
            assert_eq!(branch_name(issue_type(labels, title), 7, title), expected);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_title_gives_a_plain_name(title in "\\PC{0,120}") {
            let name = branch_name("feat", 1, &title);
            prop_assert!(name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-')));
            prop_assert!(name.len() <= "feat-1-".len() + 40 && !name.ends_with('-'));
        }
    }
}
