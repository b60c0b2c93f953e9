//! The log of a failed job, which GitHub serves from another host.

use super::*;
use crate::check::assert_lacks;
use crate::headless::github::{STORAGE_HOST, TOKEN};

/// A project whose pull request fails its check, and whose pipeline `job` only looks at it.
fn with_failed_job() -> (Sandbox, GitHub) {
    let mut sandbox = Sandbox::new();
    let github = host_on_github(&mut sandbox);
    open_pull(&sandbox, &github, Ci::Needs("tax.txt"));
    pipeline(&sandbox, "  - {id: look, uses: pr.inspect}\n");
    github.data().log = "\u{1b}[31mtax is missing\u{1b}[0m\n".to_owned();
    (sandbox, github)
}

fn report_of_a_look(sandbox: &Sandbox) -> String {
    let run = work(sandbox, &["run", "job", "301"], 0);
    let run = sandbox.call("run.get", json!({"run_id": id(&run)}));
    step(&run, "look")["attempts"][0]["report"].as_str().unwrap().to_owned()
}

#[test]
fn a_gh_that_refuses_colours_is_asked_again_with_its_flag() {
    let (sandbox, _github) = with_failed_job();
    // Only newer releases have the flag, so a wrapper stands in for that part of one.
    let wrapper = r#"PATH=${PATH#*:}
case "$*" in
  *--allow-escape-sequences*) for path; do :; done; exec gh api "$path" ;;
  */logs) echo 'the response contains terminal escape sequences; pass --allow-escape-sequences' >&2; exit 1 ;;
esac
exec gh "$@""#;
    sandbox.install_script("gh", wrapper);

    let report = report_of_a_look(&sandbox);

    assert_holds(&report, &["The end of its log:\ntax is missing"]);
    assert_lacks(&report, &["\u{1b}"]);
}

#[test]
fn no_token_follows_the_redirect_to_a_log() {
    let (mut sandbox, github) = with_failed_job();
    sandbox.env.push(("GH_ENTERPRISE_TOKEN".to_owned(), TOKEN.to_owned()));
    assert_holds(&report_of_a_look(&sandbox), &["tax is missing"]);

    github.data().host = "git.example.invalid".to_owned();
    sandbox.git(&["remote", "set-url", "origin", "git@git.example.invalid:acme/shop.git"]);
    let report = report_of_a_look(&sandbox);

    // Which of the two depends on the release of `gh`.
    assert!(report.contains("Update `gh`") || report.contains("tax is missing"), "{report}");
    assert!(github.data().requests.iter().all(|seen| !(seen.host == STORAGE_HOST && seen.has_token)));
}
