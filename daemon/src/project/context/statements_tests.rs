use proptest::prelude::*;

use super::*;
use crate::policy::seeded;

#[track_caller]
fn check(markdown: &str, rules: &[&str]) {
    assert_eq!(Statements::of(markdown, Scope::Orders).rules, rules);
}

#[test]
fn a_rule_is_a_whole_item_or_paragraph_with_its_heading() {
    check(
        "- **NEVER** push to\n  `main`. Open a PR.\n- Use tabs\n1. Don’t guess",
        &["NEVER push to `main`. Open a PR.", "Don’t guess"],
    );
    check(
        "# Git\nThis is for releases. You must tag\nthem.",
        &["Git › This is for releases. You must tag them."],
    );
    check("-\u{a0}Never\u{a0}paste", &["Never paste"]);
    check("> Do not return Vec<String> here", &["Do not return Vec<String> here"]);
    check("| Topic | Must |\n| --- | --- |\n| Git | Never rebase |", &["Git: Never rebase"]);
    check("## Never edit dist/\n## Things you must know", &["Never edit dist/"]);
}

#[test]
fn a_list_or_code_stays_with_the_line_that_opens_it() {
    check(
        "## Never\n- force-push\n- skip hooks\n\n## Tips\n- be kind",
        &["Never › force-push", "Never › skip hooks"],
    );
    check(
        "You must do these.\n\n- lint\n\n- test\n\nAlso:\n- rest",
        &["You must do these.\n  - lint\n  - test"],
    );
    check("In tests:\n- never sleep\n- poll", &["In tests:\n  - never sleep\n  - poll"]);
    check("- **Don't:**\n  - guess\n  - lie\n- Prefer tabs", &["Don't: guess; lie"]);
    check("Always run:\n```sh\nmake lint\n```\n- other", &["Always run: `make lint`"]);
}

#[test]
fn all_of_a_file_of_rules_counts_unless_it_is_for_some_paths() {
    let rules = |markdown| Statements::of(markdown, Scope::Everything).rules;
    assert_eq!(rules("---\ndescription: x\n---\n# Stil\n- Tabs benutzen"), ["Stil › Tabs benutzen"]);
    assert_eq!(rules("---\npaths:\n  - src/**\n---\nNever guess"), [""; 0]);
}

#[test]
fn what_only_looks_like_a_rule_is_left_out() {
    check("```\nnever this\n```\n\n    always that\n\n<!-- must not -->\nSet `color = always`.", &[]);
    check("Nevertheless, mustard is always-on. Must we?", &[]);
    check(&format!("Never {}", "stop ".repeat(400)), &[]);
    check(
        "Never a\n\n<!-- orchd:begin -->\nAlways delegate\n<!-- orchd:end -->\n\nNever b",
        &["Never a", "Never b"],
    );
}

#[test]
fn imports_are_found_outside_code() {
    let found =
        Statements::of("@AGENTS.md\n\nSee @docs/style.md. Ask @someone, or type `a @b.md c`.", Scope::Orders);
    assert_eq!(found.imports, ["AGENTS.md", "docs/style.md"]);
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn any_markdown_gives_short_rules(text in "(- |  |\n|\n\n|# |```|`|Never|must|:|\\. |é|\\||> |<!--|-->|x ){0,60}") {
        for rule in Statements::of(&text, Scope::Everything).rules {
            prop_assert!(rule.chars().count() <= MAX_RULE_CHARS, "{rule:?}");
        }
    }
}
