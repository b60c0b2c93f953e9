//! From a red pull request to a green one, with the real host, git and `gh`.

mod hosted_runner;
mod kills;
mod logs;
mod merge_states;
mod rules;

use super::github::{Ci, Fault, GitHub, SITE};
use super::shop::*;
use super::*;
use crate::lab::{Gate, Turn, call, text_of, turn};

const FIX: &str = "Get the pull request";
const FIX_PR: [&str; 3] = ["run", "fix-pr", "301"];
const QUICK: &str = "[runs]\nbackoff_ms = 1\npoll_seconds = 1\n";
const TOPIC: &str = "topic";

/// Commits a file on a branch of acme/shop, as somebody at another machine would.
fn commit_elsewhere(sandbox: &Sandbox, branch: &str, file: &str, content: &str) {
    let clone = tempfile::tempdir_in(&sandbox.root).unwrap();
    let git = |args: &[&str]| sandbox.git(&[&["-C", clone.path().to_str().unwrap()], args].concat());
    git(&["clone", "-q", "-b", branch, sandbox.root.join("acme/shop.git").to_str().unwrap(), "."]);
    sandbox.write(clone.path().join(file), content);
    git(&["add", "."]);
    git(&["commit", "-qm", &format!("Write {file}")]);
    git(&["push", "-q"]);
}

/// Opens pull request 301, from the branch `topic`.
fn open_pull(sandbox: &Sandbox, github: &GitHub, ci: Ci) {
    sandbox.configure(QUICK);
    sandbox.git(&["push", "-q", "origin", &format!("main:refs/heads/{TOPIC}")]);
    commit_elsewhere(sandbox, TOPIC, "cart.txt", "total\n");
    let mut data = github.data();
    data.add_pull(TOPIC, &json!("Add a cart"), &json!(null));
    data.ci = ci;
}

/// Answers each request that the brief holds.
fn answer_all() -> Turn {
    turn(|request| {
        let brief = text_of(&request["messages"][0]);
        let ids = brief.split("\nRequest ").skip(1).map(|rest| rest.split('.').next().unwrap());
        answer(
            json!({"answers": Vec::from_iter(ids.map(|id| json!({"id": id, "text": format!("Done for {id}.")})))}),
        )
    })
}

fn briefs(shop: &Shop) -> Vec<String> {
    let mut briefs: Vec<_> =
        shop.requests(FIX).iter().map(|request| text_of(&request["messages"][0])).collect();
    briefs.dedup();
    briefs
}

#[test]
fn an_issue_goes_through_red_checks_a_request_and_a_conflict_to_green() {
    let shop = Shop::new();
    shop.configure(&format!("{QUICK}checks = {{ tests = 'grep total cart.txt' }}\n"));
    shop.github.data().ci = Ci::Needs("tax.txt");
    shop.github.data().log =
        format!("{}2026-01-02T03:04:05.1Z ##[error]tax.txt is missing\nCleanup\n", "ok\n".repeat(9000));
    let [began, meddled] = [Gate::new(), Gate::new()];
    let read = began.open_then(meddled.wait_then(call("Read", json!({"file_path": "cart.txt"}))));
    let mend = turn(|request| {
        if text_of(&request["messages"]).contains("<<<<<<<") {
            return write("cart.txt", "heading\ntotal in cents\n");
        }
        write("tax.txt", "tax")
    });
    shop.script(FIX, [read, mend, answer_all()]);
    let worker = begin(&shop, &["run", "issue-to-green", "228"]);

    // While the agent mends the check, a maintainer reviews and pushes, and the base moves on.
    began.wait();
    let mut github = shop.github.data();
    let review = github.review("owner", "CHANGES_REQUESTED", "Name the currency.");
    let thread = github.comment_on_line("member", None, "Round this.");
    let latest = github.comment_on_line("owner", Some(thread), "To cents.");
    github.comment_on_line("stranger", Some(thread), "STRANGE LINE");
    github.review("stranger", "CHANGES_REQUESTED", "STRANGE REVIEW");
    let resolved = github.comment_on_line("owner", None, "RESOLVED WISH");
    github.resolved.push(resolved);
    drop(github);
    commit_elsewhere(&shop, BRANCH, "theirs.txt", "theirs");
    commit_elsewhere(&shop, "main", "cart.txt", "heading\n");
    meddled.open();
    let run = result(worker.wait_with_output().unwrap(), 0);

    let briefs = briefs(&shop);
    assert_holds(&briefs[0], &["Failed check: test", "One test ran.", "ok\n##[error]tax.txt is missing"]);
    let last = briefs.last().unwrap();
    assert_holds(
        last,
        &["Name the currency.", "On cart.txt, line 1", "Round this.", "To cents.", "in conflict"],
    );
    assert!(!briefs.concat().contains("STRANGE") && !briefs.concat().contains("RESOLVED"), "{last}");
    let summary = step(&run, "green/wait")["output"]["summary"].to_string();
    assert_holds(
        &summary,
        &["Checks: 1 passed", "yet to review again: owner", "Left out 2 posts by strangers"],
    );

    let github = shop.github.data();
    let file = |name: &str| github.git(&["show", &format!("{BRANCH}:{name}")]).unwrap();
    assert_eq!(
        [file("cart.txt"), file("tax.txt"), file("theirs.txt")],
        ["heading\ntotal in cents", "tax", "theirs"]
    );
    assert!(github.git(&["merge-base", "--is-ancestor", "main", BRANCH]).is_some());
    assert_eq!((github.pulls.len(), github.comments.len(), github.line_comments.len()), (1, 1, 5));
    assert_holds(github.comments[0]["body"].as_str().unwrap(), &[&format!("Done for review-{review}.")]);
    assert_holds(
        github.line_comments[4]["body"].as_str().unwrap(),
        &[&format!("Done for comment-{latest}.")],
    );
    assert!(github.requests.iter().all(|seen| !seen.path.ends_with("/merge")));
    assert!(github.requests.iter().any(|seen| seen.status == 304));
    assert!(!shop.worktree().exists());
}

#[test]
fn checks_that_have_not_started_are_told_from_a_repository_that_has_none() {
    let mut sandbox = Sandbox::new();
    let github = host_on_github(&mut sandbox);
    open_pull(&sandbox, &github, Ci::None);
    sandbox.configure(&format!("{QUICK}checks_start_seconds = 1\n"));
    assert_holds(&sandbox.orchd(&FIX_PR), &["Checks: the repository has none"]);

    github.data().ci = Ci::Silent;
    let run = work(&sandbox, &FIX_PR, WAITS);
    assert_holds(error(&run, "inspect"), &["for the first check to start"]);

    github.data().statuses.push(json!({"context": "lint", "state": "success"}));
    github.data().required_checks.push("deploy");
    let run = paste(&sandbox, &run["next"][0], WAITS);
    assert_holds(error(&run, "inspect"), &["required checks to start: deploy"]);
    assert_holds(&history(&paste(&sandbox, &run["next"][1], 0)), &["fix: skipped"]);
}

#[test]
fn a_quick_status_does_not_end_the_wait_for_a_workflow() {
    let mut sandbox = Sandbox::new();
    let github = host_on_github(&mut sandbox);
    open_pull(&sandbox, &github, Ci::Silent);
    github.data().statuses.push(json!({"context": "cla", "state": "success"}));
    sandbox.orchd(&[&FIX_PR[..], &["--queue"]].concat());
    let run = latest_run(&sandbox);
    let get = || sandbox.call("run.get", json!({"run_id": id(&run)}));

    let worker = begin(&sandbox, &["work", "--until-idle"]);
    eventually("the wait for a workflow", || get()["reason"].as_str()?.find("a workflow to start"));
    github.data().ci = Ci::Needs("cart.txt");
    worker.wait_with_output().unwrap();
    assert_eq!(get()["status"], "completed");
}

#[test]
fn the_summary_names_the_requests_for_changes_that_stand() {
    let mut sandbox = Sandbox::new();
    let github = host_on_github(&mut sandbox);
    open_pull(&sandbox, &github, Ci::None);
    let own = r#"No tax.

<!-- orchd run-1 review 0 abc {"review_status":"changes_requested"} -->"#;
    github.data().review("member", "COMMENTED", own);
    github.data().review("owner", "CHANGES_REQUESTED", "");
    assert_holds(
        &sandbox.orchd(&FIX_PR),
        &["owner still asks for changes", "orchd's own review asks for changes"],
    );

    // A later push, or a stranger's approval, does not settle orchd's review.
    github.data().reviews[0]["commit_id"] = json!("0".repeat(40));
    github.data().review("stranger", "APPROVED", "");
    assert_holds(&sandbox.orchd(&FIX_PR), &["orchd's own review asks for changes"]);

    github.data().review("owner", "APPROVED", "");
    assert_holds(&sandbox.orchd(&FIX_PR), &["It is ready to merge"]);
}

#[test]
fn a_check_that_the_agent_cannot_mend_costs_one_round() {
    let shop = Shop::new();
    open_pull(&shop, &shop.github, Ci::None);
    shop.github
        .data()
        .statuses
        .push(json!({"context": "deploy", "state": "error", "description": "No quota"}));
    shop.script(FIX, [answer(json!({}))]);

    let run = work(&shop, &FIX_PR, WAITS);
    assert_holds(error(&run, "wait"), &["the agent changed nothing", "deploy"]);
    assert_holds(&shop.sent_to(FIX), &["No quota"]);

    shop.github.data().statuses[0]["state"] = json!("success");
    assert_holds(
        &history(&paste(&shop, &run["next"][0], 0)),
        &["fix: completed;", "wait: blocked completed"],
    );
}

#[test]
fn a_branch_that_somebody_rewrote_is_not_merged_back() {
    let shop = Shop::new();
    open_pull(&shop, &shop.github, Ci::None);
    shop.github.data().review("owner", "COMMENTED", "Add tax.");
    let [began, rewritten] = [Gate::new(), Gate::new()];
    shop.script(FIX, [began.open_then(rewritten.wait_then(write("tax.txt", "tax"))), answer_all()]);
    let worker = begin(&shop, &FIX_PR);
    began.wait();
    shop.github.data().git(&["branch", "--force", TOPIC, "main"]).unwrap();
    commit_elsewhere(&shop, TOPIC, "basket.txt", "total");
    rewritten.open();

    let run = result(worker.wait_with_output().unwrap(), WAITS);
    let remedy = error(&run, "push").lines().find(|line| line.contains("rebase --onto")).unwrap();
    assert!(shop.command("sh").args(["-c", remedy]).output().unwrap().status.success());
    paste(&shop, &run["next"][0], 0);
    assert_eq!(shop.github.data().git(&["ls-tree", "--name-only", TOPIC]).unwrap(), "basket.txt\ntax.txt");
}

#[test]
fn a_strangers_fork_needs_force_and_the_right_to_push() {
    let shop = Shop::new();
    shop.configure(QUICK);
    shop.git(&["clone", "-q", "--bare", "../acme/shop.git", "../stranger/shop.git"]);
    shop.git(&["push", "-q", "../stranger/shop.git", "main:refs/heads/topic"]);
    let mut github = shop.github.data();
    github.add_repository("stranger/shop")["permissions"]["push"] = json!(false);
    github.add_pull("stranger:topic", &json!("Mine"), &json!(null));
    github.set_author(0, "stranger");
    github.review("owner", "COMMENTED", "Add tax.");
    drop(github);
    let url = format!("{SITE}/pull/301/files");
    let forced = ["run", "fix-pr", &url, "--force"];

    assert_holds(&shop.orchd_error(&FIX_PR), &["is by stranger", "--force"]);
    assert_holds(&shop.orchd_error(&forced), &["no right to push to stranger/shop"]);
    assert_holds(&shop.orchd_error(&["run", "fix-pr", "9"]), &["has no pull request 9"]);

    shop.github.data().pulls[0]["maintainer_can_modify"] = json!(true);
    // git does not reach the fork, as with a key that GitHub does not know.
    let (fork, away) = (shop.root.join("stranger"), shop.root.join("away"));
    fs::rename(&fork, &away).unwrap();
    assert_holds(&shop.orchd_error(&forced), &["git could not push"]);
    fs::rename(&away, &fork).unwrap();

    shop.script(FIX, [write("tax.txt", "tax"), answer_all()]);
    work(&shop, &forced, 0);
    assert_eq!(shop.git(&["-C", "../stranger/shop.git", "show", "topic:tax.txt"]), "tax");
    assert_eq!(shop.github.data().tip(TOPIC), None);
}

#[test]
fn a_queued_wait_holds_no_slot_and_outlasts_its_worker_and_the_daemon() {
    let mut sandbox = Sandbox::new();
    let github = host_on_github(&mut sandbox);
    open_pull(&sandbox, &github, Ci::Running);
    pipeline(&sandbox, "  - {id: other, run: touch other}\n");
    sandbox.orchd(&[&FIX_PR[..], &["--queue"]].concat());
    let run = latest_run(&sandbox);
    sandbox.orchd(&["run", "job", "go", "--queue"]);
    let get = || sandbox.call("run.get", json!({"run_id": id(&run)}));

    let worker = begin(&sandbox, &["work", "--until-idle"]);
    eventually("the other run", || fs::metadata(sandbox.project.join("other")).ok());
    eventually("the wait for checks", || get()["reason"].as_str()?.find("checks to end: test"));
    assert_eq!(sandbox.call("inbox.list", json!({}))["total"], 0);
    signal(worker.id(), Signal::SIGTERM);
    worker.wait_with_output().unwrap();
    kill_daemon(&sandbox);

    github.data().ci = Ci::Needs("cart.txt");
    work(&sandbox, &["work", "--until-idle"], 0);
    assert_eq!((&get()["status"], &get()["tokens"]), (&json!("completed"), &json!(0)));
}

#[test]
fn a_wait_leaves_its_job_to_the_runs_other_steps() {
    let mut sandbox = Sandbox::new();
    let github = host_on_github(&mut sandbox);
    open_pull(&sandbox, &github, Ci::Running);
    let other = sandbox.root.join("other");
    pipeline(
        &sandbox,
        &format!("  - {{id: look, uses: pr.inspect}}\n  - {{id: other, run: touch {}}}\n", other.display()),
    );

    let worker = begin(&sandbox, &["run", "job", "301", "--jobs", "1"]);
    eventually("the other step", || fs::metadata(&other).ok());
    github.data().ci = Ci::Needs("cart.txt");

    assert_eq!(history(&result(worker.wait_with_output().unwrap(), 0)), "look: completed; other: completed");
}

#[test]
fn a_commit_that_was_taken_out_during_the_wait_does_not_come_back() {
    let shop = Shop::new();
    shop.configure(QUICK);
    shop.github.data().ci = Ci::Running;
    shop.script(FIX, [write("tax.txt", "tax"), answer_all()]);
    let worker = begin(&shop, &["run", "issue-to-green", "228"]);
    eventually("the wait", || {
        shop.github.data().requests.iter().position(|it| it.path.ends_with("/check-runs"))
    });

    let mut github = shop.github.data();
    github.git(&["branch", "--force", BRANCH, &format!("{BRANCH}^")]).unwrap();
    github.review("owner", "COMMENTED", "I took the cart out. Add only the tax.");
    github.ci = Ci::Needs("tax.txt");
    drop(github);

    result(worker.wait_with_output().unwrap(), 0);
    assert_eq!(shop.github.data().git(&["ls-tree", "--name-only", BRANCH]).unwrap(), "docs\ntax.txt");
}

#[test]
fn a_shallow_clone_is_deepened_for_a_merge_and_a_base_that_moved_needs_no_agent() {
    let shop = Shop::new();
    open_pull(&shop, &shop.github, Ci::None);
    commit_elsewhere(&shop, "main", "news.txt", "news");
    shop.git(&["fetch", "-q", "--depth", "1", "origin", "main"]);
    shop.github.data().wants_up_to_date = true;

    let run = work(&shop, &FIX_PR, 0);

    assert_eq!((&step(&run, "wait")["output"]["can_merge"], &run["tokens"]), (&json!(true), &json!(0)));
    assert_eq!(shop.github.data().git(&["ls-tree", "--name-only", TOPIC]).unwrap(), "cart.txt\nnews.txt");
}
