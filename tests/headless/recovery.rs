//! Every step of issue-to-pr fails or is cut short, and no finished one is repeated.

use super::github::Fault;
use super::shop::*;
use super::*;
use crate::lab::{Gate, api_error, say};

#[test]
fn each_step_fails_in_turn_and_the_run_resumes() {
    let shop = Shop::new();
    shop.script(PLAN, [api_error(400)]);
    shop.script(BUILD, [bash("echo empty > cart.txt"), answer(json!({"tests": "pass"}))]);
    shop.github.data().faults.push(("POST", "/pulls", Fault::Refuse(403)));
    shop.script(REVIEW, [say("I read the diff, which follows the approved plan.")]);

    let run = work(&shop, &START, FAILED);
    assert_eq!(history(&run), "plan: failed; build:; pr:; review:");
    assert_eq!(run["next"], json!([format!("orchd resume {}", id(&run))]));

    shop.mend(PLAN);
    let run = paste(&shop, &run["next"][0], FAILED);
    let planned = shop.requests(PLAN).len();
    assert_holds(
        error(&run, "build"),
        &["The check tests, `grep total cart.txt`, ended with exit status: 1"],
    );
    let phases = json!({"plan": "completed", "build": "failed", "pr": "pending", "review": "pending"});
    assert_eq!((&state(&run)["phase_status"], &state(&run)["tests"]), (&phases, &json!("fail")));

    shop.script(BUILD, [bash("echo total >> cart.txt"), answer(json!({}))]);
    let run = paste(&shop, &run["next"][0], FAILED);
    let built = shop.requests(BUILD).len();
    assert!(["The check tests", "build.3.log"].iter().all(|told| shop.sent_to(BUILD).contains(told)));
    assert_holds(error(&run, "pr"), &["HTTP 403"]);

    shop.github.data().faults.push(("POST", "/pulls", Fault::LoseReply));
    let run = paste(&shop, &run["next"][0], FAILED);
    let described = shop.requests(PR).len();
    assert_eq!(state(&run)["review_status"], "incomplete");
    assert!(shop.worktree().exists());

    shop.mend(REVIEW);
    shop.github.data().faults.push(("POST", "/reviews", Fault::LoseReply));
    let run = paste(&shop, &run["next"][0], 0);
    assert_eq!(
        history(&run),
        ALL_ONCE.replace(": ", ": failed ").replace("build: ", "build: failed failed ")
    );
    assert_eq!([PLAN, BUILD, PR].map(|key| shop.requests(key).len()), [planned, built, described]);
    let github = shop.github.data();
    assert_eq!((github.pulls.len(), github.reviews.len()), (1, 1));
}

#[test]
fn the_worker_and_the_daemon_are_killed_mid_step_and_the_run_resumes() {
    let shop = Shop::new();
    let [planning, restarted, building, opened, reviewed] = std::array::from_fn(|_| Gate::new());
    let plan = answer(json!({"plan_file": PLAN_FILE}));
    shop.script(PLAN, [planning.open_then(write(PLAN_FILE, "# Plan")), restarted.wait_then(plan)]);
    // The build goes on in its session, after the file that it has written.
    shop.script(
        BUILD,
        [write("cart.txt", "total"), building.open_then(opened.wait_then(say("Never heard.")))],
    );
    shop.github.data().faults.push(("POST", "/pulls", Fault::Hang(opened.clone())));
    shop.github.data().faults.push(("POST", "/reviews", Fault::Hang(reviewed.clone())));
    let kill_at = |mut worker: Child, gate: &Gate| {
        gate.wait();
        let running = state(&latest_run(&shop)["vars"])["phase_status"].to_string();
        assert_holds(&running, &["in_progress"]);
        worker.kill().unwrap();
        worker.wait().unwrap();
        assert_eq!(latest_run(&shop)["status"], "paused");
    };

    // The worker carries on without the daemon that it began with.
    let worker = begin(&shop, &[&START[..], &["--allow-tool", "Bash"]].concat());
    planning.wait();
    kill_daemon(&shop);
    restarted.open();
    kill_at(worker, &building);
    kill_daemon(&shop);

    shop.mend(BUILD);
    let run = latest_run(&shop);
    kill_at(begin(&shop, &["resume", id(&run)]), &opened);
    kill_at(begin(&shop, &["resume", id(&run)]), &reviewed);
    let run = work(&shop, &["resume", id(&run)], 0);

    let twice = "interrupted completed";
    assert_eq!(history(&run), format!("plan: completed; build: {twice}; pr: {twice}; review: {twice}"));
    assert_eq!([PLAN, PR, REVIEW].map(|key| shop.requests(key).len()), [2, 1, 1]);
    assert_eq!(state(&run)["review_status"], "approved");
    let github = shop.github.data();
    assert_eq!((github.pulls.len(), github.reviews.len()), (1, 1));
}

#[test]
fn a_resume_checks_the_worktree_and_records_a_fix_made_by_hand() {
    let shop = Shop::new();
    let commit = bash("git add cart.txt && git commit -m 'feat(cart): add an empty cart'");
    shop.script(BUILD, [write("cart.txt", "empty"), commit, answer(json!({}))]);
    let run = work(&shop, &START, FAILED);
    assert_holds(error(&run, "build"), &["The check tests"]);
    let by_hand = ["resume", id(&run), "--mark-complete", "build"];

    fs::remove_file(shop.worktree().join(PLAN_FILE)).unwrap();
    assert_holds(&shop.orchd_error(&by_hand), &["which step plan made, is gone"]);
    fs::remove_dir_all(shop.worktree()).unwrap();
    let refusal = shop.orchd_error(&by_hand);
    let restore = refusal.lines().find(|line| line.contains("worktree add")).unwrap();
    assert!(shop.command("sh").args(["-c", restore]).output().unwrap().status.success());

    shop.write(shop.worktree().join("cart.txt"), "total, by hand");
    assert_holds(&shop.orchd_error(&by_hand), &["commit your changes"]);
    shop.git(&[
        "-C",
        shop.worktree().to_str().unwrap(),
        "commit",
        "-qa",
        "--amend",
        "-m",
        "feat(cart): add it",
    ]);
    let run = paste(&shop, &run["next"][1], 0);
    assert_eq!(state(&run)["validation_level"], "manual");
    assert_eq!(shop.requests(BUILD).len(), 9);

    // A redo brings the worktree back, and a pull request that somebody closed is not replaced.
    shop.github.data().pulls[0]["state"] = json!("closed");
    let run = work(&shop, &["resume", id(&run), "--from", "pr"], WAITS);
    assert_holds(error(&run, "pr"), &["gh pr reopen"]);
    assert_eq!(shop.github.data().pulls.len(), 1);
}
