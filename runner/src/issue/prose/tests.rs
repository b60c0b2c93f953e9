use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

#[test]
fn verdicts() {
    for (text, expected) in [
        ("Approved.", Some(APPROVED)),
        ("**Verdict:** APPROVE", Some(APPROVED)),
        ("No changes requested.\n\n## ✅ Approved", Some(APPROVED)),
        ("STATUS: DONE\n\nreview_status: `approved`", Some(APPROVED)),
        ("The design was approved last week. Der Code ist falsch.", None),
        ("Verdict: approved, provided that the tests pass", None),
        ("Verdict: approved?", None),
        ("- [ ] Approved", None),
        ("The template says:\n```\nVerdict: approved\n```\n> Verdict: approved", None),
        ("Verdict: changes requested\nStatus: approved", Some(CHANGES_REQUESTED)),
        ("Approved\nBut it needs changes.", Some(CHANGES_REQUESTED)),
        ("The first draft was not approved.\r\n\r\n## Verdict\r\nApproved", Some(APPROVED)),
        ("No blocking issues found - approved.", None),
        ("No issues in the cart but no approval yet", Some(CHANGES_REQUESTED)),
        ("Rejected. Only the plan was approved.", Some(CHANGES_REQUESTED)),
        ("Not approved", Some(CHANGES_REQUESTED)),
        ("This is NOT yet approved", Some(CHANGES_REQUESTED)),
        ("It can’t be approved as it is.", Some(CHANGES_REQUESTED)),
        ("Unapproved", Some(CHANGES_REQUESTED)),
        ("Approved: no", Some(CHANGES_REQUESTED)),
        ("The design was approved, but I am requesting changes.", Some(CHANGES_REQUESTED)),
        ("review_status: CHANGES_REQUESTED", Some(CHANGES_REQUESTED)),
        ("Approved once the tests are fixed.", None),
        ("Verdict: commented", Some(COMMENTED)),
        ("I commented on two lines.", None),
        ("There is commented-out code.", None),
        ("I read the diff.", None),
    ] {
        assert_eq!(verdict(text), expected, "{text}");
    }
}

#[test]
fn check_results() {
    for (text, expected) in [
        ("Lint: PASS\r\nType check: ✅\r\nTests: 12/12", [Some(PASS); 3]),
        ("Lint passed, typecheck failed, tests 11/12 passed", [Some(PASS), Some(FAIL), Some(FAIL)]),
        ("Tests: 9 passed, 0 failed. No lint errors.", [Some(PASS), None, Some(PASS)]),
        ("Tests: 9 passed, 1 failed", [None, None, Some(FAIL)]),
        ("The tests failed at first.\nNow all tests pass.", [None, None, Some(PASS)]),
        ("Lint is clean but the tests don't pass", [Some(PASS), None, Some(FAIL)]),
        ("- **Unit tests**: 3/5\n- **E2E tests**: 2/2", [None, None, Some(FAIL)]),
        ("| Unit tests | fail |\n| E2E tests | pass |", [None, None, Some(FAIL)]),
        ("Tests: 3/5\nI fixed the rounding.\nTests: 5/5", [None, None, Some(PASS)]),
        ("I added tests for the cart.", [None; 3]),
    ] {
        assert_eq!(CHECKS.map(|check| check_result(text, check)), expected, "{text}");
    }
}

#[test]
fn dependencies_are_named_in_sentences_and_lists() {
    for (text, expected) in [
        ("Depends on #1, #2 and acme/lib#3. See #4.", &[(None, 1), (None, 2), (Some("acme/lib"), 3)][..]),
        ("**BLOCKED BY:** https://github.com/acme/lib/issues/5", &[(Some("acme/lib"), 5)]),
        ("## Dependencies\r\n\r\n- [ ] #6\r\n- #7 first\r\n## Notes\r\n- #8", &[(None, 6), (None, 7)]),
        ("This is no longer blocked by #9. Like #10.", &[]),
    ] {
        assert_eq!(Vec::from_iter(dependencies(text)), expected, "{text}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_denied_approval_is_never_an_approval(
        before in "\\PC{0,40}",
        denial in "(not|Not|NOT|never|cannot be|isn't) (yet |fully )?(approved|APPROVED|\\*\\*approved\\*\\*)",
        after in "\\PC{0,40}",
    ) {
        let text = format!("{before} {denial} {after}");
        prop_assert_ne!(verdict(&text), Some(APPROVED));
    }

    #[test]
    fn a_count_passes_only_when_it_is_full(passed in 0..50u32, total in 1..50u32) {
        let expected = if passed == total { PASS } else { FAIL };
        prop_assert_eq!(check_result(&format!("Tests: {passed}/{total} passed"), "tests"), Some(expected));
    }

    #[test]
    fn paths_and_pulls_are_found_in_order_whatever_surrounds_them(
        named in prop::collection::vec(("docs/specs/([a-z]{1,5}/)?[a-z0-9_.-]{1,9}\\.md", any::<u64>()), 0..5),
        before in "[a-z ]{0,9}[ (`<\"]",
        after in "[.,)`>\"]?( |\n|\r\n)",
    ) {
        let mention = |(path, pull): &(String, u64)| {
            format!("{before}{path}{after}{before}https://github.com/acme/shop/pull/{pull}{after}")
        };
        let text: String = named.iter().map(mention).collect();
        let (paths, pulls): (Vec<_>, Vec<_>) = named.into_iter().unzip();
        prop_assert_eq!(Vec::from_iter(spec_paths(&text)), paths);
        prop_assert_eq!(Vec::from_iter(pull_numbers(&text)), pulls);
    }

    #[test]
    fn only_the_outer_items_of_a_list_count(
        items in prop::collection::vec("([-*]|[0-9]{1,2}[.)]) [a-z *-]{1,9}\r?\n", 0..9),
        between in "((  - inner|\\*\\*bold\\*\\*|---|1\\.5 times|a - b|)\n){0,3}",
    ) {
        prop_assert_eq!(list_items(&items.join(&between)), items.len() as u64);
    }

    #[test]
    fn only_the_issues_after_the_phrase_are_dependencies(
        phrase in "Depends on|BLOCKED BY|requires",
        separator in " |:\r?\n- |:\n\n\\* \\[ \\] ",
        issues in prop::collection::vec((prop::option::of("[a-z]{1,5}/[a-z]{1,5}"), 1..999u64), 1..5),
    ) {
        let expected = BTreeSet::from_iter(issues.iter().map(|(name, number)| (name.as_deref(), *number)));
        let reference = |(name, number): &(Option<&str>, u64)| {
            format!("{separator}{}#{number}", name.unwrap_or_default())
        };
        let list: String = expected.iter().map(reference).collect();
        let [stated, denied] = ["", "not "].map(|not| format!("Like #1000. {not}{phrase}{list}\nSee #1001."));
        prop_assert_eq!(dependencies(&stated), expected);
        prop_assert!(dependencies(&denied).is_empty());
    }
}
