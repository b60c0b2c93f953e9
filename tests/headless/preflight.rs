//! What is checked before work on an issue starts.

use super::github::{Fault, SITE};
use super::shop::{BRANCH, START, host_on_github};
use super::*;

#[test]
fn a_dry_run_prints_the_names_and_commands_and_creates_nothing() {
    let mut sandbox = Sandbox::new();
    let github = host_on_github(&mut sandbox);
    github.data().faults.push(("GET", "/issues/228", Fault::Refuse(503)));
    let refs = sandbox.git(&["for-each-ref"]);

    let text = sandbox.orchd(&["run", "issue-to-pr", &format!("{SITE}/issues/228#top"), "--dry-run"]);

    for part in [BRANCH, "git worktree add", "Step review, after pr", "claude -p", "grep total cart.txt"] {
        assert_holds(&text, &[part]);
    }
    assert_eq!(work(&sandbox, &["run", "issue-to-pr", "#228", "--dry-run"], 0)["branch_name"], BRANCH);
    assert_eq!(sandbox.git(&["for-each-ref"]), refs);
    assert!(latest_run(&sandbox).is_null());
    assert!(!sandbox.state().join("worktrees").exists() && !sandbox.state().join("runs").exists());
}

#[test]
fn each_obstacle_is_named_and_force_overrides_only_those_of_the_issue() {
    let mut sandbox = Sandbox::new();
    let github = host_on_github(&mut sandbox);
    let refusal = |input: &str| sandbox.orchd_error(&["run", "issue-to-pr", input]);
    let forced = [&START[..], &["--force", "--dry-run"]].concat();

    assert_holds(&refusal("228; id"), &["give an issue's number or URL"]);
    assert_holds(&refusal("https://github.com/acme/other/issues/228"), &["belongs to acme/other"]);
    assert_holds(&refusal("9"), &["acme/shop has no issue 9"]);
    github.data().add_issue(9, "open", "A pull request", None)["pull_request"] = json!({});
    assert_holds(&refusal("9"), &["is a pull request"]);
    github.data().add_issue(228, "closed", "Add a cart", None);
    assert_holds(&refusal("228"), &["issue 228 is closed; add --force"]);
    sandbox.orchd(&forced);

    github.data().add_issue(228, "open", "Add a cart", Some("Depends on #1 and #2.\r\nSee #4."));
    for (number, state) in [(1, "closed"), (2, "open"), (3, "open"), (4, "open")] {
        github.data().add_issue(number, state, "Another", None);
    }
    github.data().blocked_by.push(3);
    assert_holds(&refusal("228"), &[&format!("open issues:\n  {SITE}/issues/2\n  {SITE}/issues/3\nClose")]);
    sandbox.orchd(&forced);

    sandbox.git(&["push", "-q", "origin", &format!("main:{BRANCH}")]);
    assert_holds(&sandbox.orchd_error(&forced), &[&format!("git push origin --delete {BRANCH}")]);
    sandbox.git(&["branch", BRANCH]);
    assert_holds(&sandbox.orchd_error(&forced), &[&format!("git branch -D {BRANCH}")]);

    sandbox.env.push(("GH_TOKEN".to_owned(), "expired".to_owned()));
    assert_holds(&sandbox.orchd_error(&forced), &["gh auth login"]);
    sandbox.env.retain(|(name, _)| name != "GH_TOKEN");
    assert_holds(&sandbox.orchd_error(&forced), &["gh auth login"]);
    sandbox.git(&["remote", "remove", "origin"]);
    assert_holds(&sandbox.orchd_error(&forced), &["git remote add origin"]);
    assert!(latest_run(&sandbox).is_null());
}

#[test]
fn in_a_fork_the_branch_is_cut_from_upstream_and_pushed_to_origin() {
    let mut sandbox = Sandbox::new();
    let github = host_on_github(&mut sandbox);
    github.data().add_repository("me/shop");
    sandbox.git(&["clone", "-q", "--bare", "../acme/shop.git", "../me/shop.git"]);
    sandbox.git(&["remote", "rename", "origin", "upstream"]);
    sandbox.git(&["remote", "add", "origin", "git@github.com:me/shop.git"]);

    let names = work(&sandbox, &[&START[..], &["--dry-run"]].concat(), 0);

    let found = ["repository", "base_remote", "head_owner"].map(|name| &names[name]);
    assert_eq!(found, ["acme/shop", "upstream", "me"]);
}

#[test]
fn a_remote_that_is_a_path_needs_the_repository_named() {
    let mut sandbox = Sandbox::new();
    let _github = host_on_github(&mut sandbox);
    let bare = sandbox.root.join("acme/shop.git").display().to_string();
    let repository = |sandbox: &Sandbox, input: &str| {
        work(sandbox, &["run", "issue-to-pr", input, "--dry-run"], 0)["repository"].clone()
    };

    sandbox.git(&["config", &format!("url.{bare}.insteadOf"), "git@github.com:acme/shop.git"]);
    assert_eq!(repository(&sandbox, "228"), "acme/shop");

    sandbox.git(&["remote", "set-url", "origin", &bare]);
    assert_holds(&sandbox.orchd_error(&START), &["export GH_REPO=OWNER/NAME"]);
    assert_eq!(repository(&sandbox, &format!("{SITE}/issues/228")), "acme/shop");
    sandbox.env.push(("GH_REPO".to_owned(), "acme/shop".to_owned()));
    assert_eq!(repository(&sandbox, "228"), "acme/shop");

    sandbox.git(&["config", "user.name", ""]);
    assert_holds(&sandbox.orchd_error(&START), &["git config user.name"]);
}
