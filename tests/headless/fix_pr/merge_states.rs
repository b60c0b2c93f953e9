//! A pull request is called ready to merge only when GitHub would take the merge.

use super::*;
use crate::check::assert_lacks;

const READY: &str = "It is ready to merge";

#[test]
fn what_is_left_to_people_is_named() {
    let mut sandbox = Sandbox::new();
    let github = host_on_github(&mut sandbox);
    open_pull(&sandbox, &github, Ci::None);
    let is_left = |what: &[&str]| {
        let told = sandbox.orchd(&FIX_PR);
        assert_holds(&told, &[&["It is not ready to merge"], what].concat());
        assert_lacks(&told, &[READY]);
    };

    github.data().pulls[0]["draft"] = json!(true);
    is_left(&["It is a draft"]);

    github.data().pulls[0]["draft"] = json!(false);
    github.data().wants_approval = true;
    github.data().comment_on_line("stranger", None, "Why?");
    github.data().faults.push(("POST", "/graphql", Fault::QueryLimit));
    is_left(&["It needs an approving review", "Threads that are not resolved: 1"]);

    let mut data = github.data();
    (data.wants_approval, data.merge_state) = (false, Some("blocked"));
    let rule = json!({"type": "pull_request", "parameters": {"required_approving_review_count": 1}});
    data.rules.push(("main", rule));
    drop(data);
    is_left(&["It needs an approving review"]);

    github.data().merge_state = None;
    assert_holds(&sandbox.orchd(&FIX_PR), &[READY]);
}

#[test]
fn a_state_that_nothing_explains_is_waited_for_and_then_asked_about() {
    let mut sandbox = Sandbox::new();
    let github = host_on_github(&mut sandbox);
    open_pull(&sandbox, &github, Ci::None);
    sandbox.configure(&format!("{QUICK}checks_start_seconds = 1\n"));

    github.data().merge_state = Some("blocked");
    let run = work(&sandbox, &FIX_PR, WAITS);
    assert_holds(error(&run, "inspect"), &["a rule of the base blocks", &format!("{SITE}/pull/301")]);

    github.data().merge_state = Some("unstable");
    let run = paste(&sandbox, &run["next"][0], WAITS);
    assert_holds(error(&run, "inspect"), &["a check that GitHub counts as not passed"]);

    github.data().merge_state = Some("has_hooks");
    assert_eq!(step(&paste(&sandbox, &run["next"][0], 0), "inspect")["output"]["can_merge"], true);
}
