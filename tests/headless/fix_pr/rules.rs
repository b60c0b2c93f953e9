//! Rulesets and branch protection.

use super::*;

fn pattern(kind: &str, operator: &str, pattern: &str, negate: bool) -> Value {
    json!({"type": kind, "parameters": {"operator": operator, "pattern": pattern, "negate": negate}})
}

#[test]
fn the_preflight_finds_the_rules_that_would_refuse_a_new_branch() {
    let mut sandbox = Sandbox::new();
    let github = host_on_github(&mut sandbox);
    let dry_run = [&START[..], &["--dry-run"]].concat();
    for (rule, reason) in [
        (json!({"type": "creation"}), "lets nobody create it"),
        (json!({"type": "required_status_checks"}), "passed checks elsewhere"),
        (pattern("branch_name_pattern", "starts_with", "team/", false), "must start with `team/`"),
        (pattern("committer_email_pattern", "regex", r"@example\.", true), "this is test@example.com"),
        (json!({"type": "required_signatures"}), "only signed commits"),
    ] {
        github.data().rules = vec![(BRANCH, rule)];
        assert_holds(&sandbox.orchd_error(&dry_run), &["would refuse a push", "House rules", reason]);
    }

    sandbox.git(&["config", "commit.gpgSign", "yes"]);
    github.data().rules.extend([
        (BRANCH, json!({"type": "non_fast_forward"})),
        (BRANCH, json!({"type": "required_status_checks", "parameters": {"do_not_enforce_on_create": true}})),
        (BRANCH, pattern("commit_author_email_pattern", "ends_with", "@example.com", false)),
        ("main", json!({"type": "creation"})),
    ]);
    sandbox.orchd(&dry_run);

    github.data().rules.push((BRANCH, json!({"type": "creation"})));
    github.data().may_bypass_rules = true;
    sandbox.orchd(&dry_run);
}

#[test]
fn rules_guard_a_pull_requests_branch_and_name_the_checks_of_its_base() {
    let mut sandbox = Sandbox::new();
    let github = host_on_github(&mut sandbox);
    open_pull(&sandbox, &github, Ci::None);
    sandbox.configure(&format!("{QUICK}checks_start_seconds = 1\n"));

    github.data().rules = vec![(TOPIC, json!({"type": "pull_request"}))];
    assert_holds(&sandbox.orchd_error(&FIX_PR), &["only through a pull request"]);

    let required = json!({"required_status_checks": [{"context": "deploy"}]});
    github.data().rules = vec![("main", json!({"type": "required_status_checks", "parameters": required}))];
    github.data().protection = json!({"viewerCanPush": false, "requiresSignatures": false});
    assert_holds(&sandbox.orchd_error(&FIX_PR), &["its branch protection does not let you push"]);
    assert!(latest_run(&sandbox).is_null());

    github.data().protection["viewerCanPush"] = json!(true);
    assert_holds(error(&work(&sandbox, &FIX_PR, WAITS), "inspect"), &["required checks to start: deploy"]);
}
