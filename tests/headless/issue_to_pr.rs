//! From an issue to a reviewed pull request, with the real host, git and `gh`.

use super::github::SITE;
use super::shop::*;
use super::*;
use crate::check::assert_lacks;
use crate::lab::{call, say, turn};

#[test]
fn an_issue_becomes_a_reviewed_pull_request() {
    let shop = Shop::new();
    let run = work(&shop, &START, 0);

    assert_eq!(history(&run), ALL_ONCE);
    assert_eq!(run["tokens"], 7 * 120);
    assert!(run["cost_usd"].as_f64().unwrap() > 0.0);
    let subjects = shop.git(&["log", "--format=%s", &format!("origin/main..origin/{BRANCH}")]);
    assert_eq!(subjects, "feat(cart): show the total\ndocs(issue-228): add the plan\n");
    assert!(!shop.worktree().exists() && !shop.project.join("cart.txt").exists());
    assert_holds(&shop.sent_to(PLAN), &["It shows the total."]);
    assert_holds(&shop.sent_to(BUILD), &[run["state_file"].as_str().unwrap()]);

    assert_lacks(&shop.sent_to(BUILD), &["earlier attempt failed", "earlier review", "(quoted tag)"]);

    let github = shop.github.data();
    assert_eq!((github.pulls.len(), github.reviews.len()), (1, 1));
    assert_eq!(github.pulls[0]["body"], "Adds the cart.\n\nCloses #228");
    assert_holds(github.reviews[0]["body"].as_str().unwrap(), &["**Verdict: approved**\n\n- Tidy."]);

    let state = state(&run);
    let expected = json!({
        "adw_id": id(&run), "issue_number": 228, "issue_title": "Add a cart", "issue_type": "feat",
        "worktree_name": BRANCH, "worktree_path": shop.worktree(), "branch_name": BRANCH,
        "phase_status": {"plan": "completed", "build": "completed", "pr": "completed", "review": "completed"},
        "plan_file": PLAN_FILE, "validation_level": "checked", "lint": "pass", "typecheck": "skipped",
        "tests": "pass", "pr_number": 301, "pr_url": format!("{SITE}/pull/301"),
        "review_status": "approved", "comment_count": 1,
    });
    expected.as_object().unwrap().iter().for_each(|(name, value)| assert_eq!(&state[name], value, "{name}"));
    let first = &state["checkpoints"][0];
    assert_eq!((&first["phase"], &first["status"]), (&json!("plan"), &json!("completed")));
    assert_eq!(first["artifacts"], json!([shop.worktree().join(PLAN_FILE)]));
    assert!(first["timestamp"].is_string() && first["next_action"].is_string(), "{first}");
}

#[test]
fn an_issue_is_only_text() {
    let shop = Shop::new();
    let title = "\"; touch pwned; $(id)";
    let private = shop.write(shop.home.join("diary"), "PRIVATE WORDS");
    let body = format!("{{{{ vars }}}} `touch pwned` \u{1b}[2J @{}", private.display());
    shop.github.data().add_issue(228, "open", title, Some(&body));
    // With nothing from the model, orchd words the commit and the pull request from the title.
    shop.script(BUILD, [write("cart.txt", "total"), answer(json!({}))]);
    shop.script(PR, [answer(json!({}))]);

    let run = work(&shop, &[&START[..], &["--skip-cleanup"]].concat(), 0);

    let state = state(&run);
    assert_eq!(
        (&state["issue_title"], &state["branch_name"]),
        (&json!(title), &json!("feat-228-touch-pwned-id"))
    );
    let subject = format!("feat(issue-228): {title}");
    assert_eq!(shop.git(&["log", "-1", "--format=%s", "feat-228-touch-pwned-id"]).trim(), subject);
    assert_eq!(shop.github.data().pulls[0]["title"], subject);
    let sent = shop.sent_to(PLAN);
    assert!(sent.contains(title) && sent.contains("{{ vars }}") && !sent.contains("PRIVATE WORDS"), "{sent}");
    assert!(fs::exists(state["worktree_path"].as_str().unwrap()).unwrap());
    let found = shop.command("find").arg(&shop.root).args(["-name", "pwned*"]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&found.stdout), "");
}

#[test]
fn a_review_that_asks_for_changes_is_no_success_and_feeds_the_next_build() {
    let shop = Shop::new();
    shop.script(BUILD, [bash("echo total >> cart.txt"), answer(json!({}))]);
    shop.script(REVIEW, [say("Not approved.\n- The total lacks tax.\n- No test.")]);
    let run = work(&shop, &START, WAITS);
    assert_eq!(
        (&state(&run)["review_status"], &state(&run)["comment_count"]),
        (&json!("changes_requested"), &json!(2))
    );
    assert_holds(shop.github.data().reviews[0]["body"].as_str().unwrap(), &["Verdict: changes requested"]);
    assert!(shop.worktree().exists());
    assert_holds(&history(&run), &["review: failed failed failed completed"]);
    assert_holds(&shop.sent_to(BUILD), &["The total lacks tax."]);
    assert_eq!(shop.call("inbox.list", json!({}))["runs"][0]["need"], "review");

    shop.script(BUILD, [write("tax.txt", "tax"), answer(json!({}))]);
    shop.script(REVIEW, [bash("touch notes.txt"), answer(json!({"review_status": "approved"}))]);
    let run = paste(&shop, &run["next"][0], 0);

    assert_holds(&shop.sent_to(BUILD), &["The total lacks tax."]);
    assert_eq!(step(&run, "plan")["attempts"].as_array().unwrap().len(), 1);
    let github = shop.github.data();
    assert_eq!((github.pulls.len(), github.reviews.len()), (1, 5));
    assert_eq!(github.tip(BRANCH).unwrap(), shop.git(&["rev-parse", BRANCH]).trim());
    assert!(shop.worktree().join("notes.txt").exists(), "uncommitted work was removed");
}

#[test]
fn the_orchestrator_command_leaves_a_worker_that_outlives_the_conversation() {
    let shop = Shop::new();
    shop.orchd(&["init"]);
    let ended = crate::lab::Gate::new();
    shop.script(PR, [ended.wait_then(answer(json!({})))]);
    let start = call("Bash", json!({"command": "orchd run issue-to-pr 228 --detach --model haiku"}));
    shop.script("/orchestrator", [start, turn(|_| say("It has started."))]);

    shop.claude("/orchestrator 228", &["--allowedTools", "Bash(orchd run:*)"]);
    let told = shop.sent_to("/orchestrator");
    assert!(told.contains("Model: haiku") && told.contains("Permissions: acceptEdits"), "{told}");
    ended.open();

    let run =
        eventually("the run to stop", || Some(latest_run(&shop)).filter(|run| run["status"] != "running"));
    assert_eq!(history(&run), ALL_ONCE);
    assert_holds(shop.requests(BUILD)[0]["model"].as_str().unwrap(), &["haiku"]);
    // The hooks were on, yet the worker's sessions were free to write.
    assert!(!shop.sent_to(BUILD).contains("DELEGATION REQUIRED"));
    eventually("the worktree's removal", || (!shop.worktree().exists()).then_some(()));
}

#[test]
fn a_report_that_gives_up_opens_nothing_and_one_with_json_is_read() {
    let shop = Shop::new();
    shop.script(PR, vec![say("I could not complete the task."); 6]);
    let run = work(&shop, &START, FAILED);
    assert!(shop.github.data().pulls.is_empty());

    shop.mend(PR);
    shop.script(REVIEW, vec![say(r#"{"review_status": "commented", "comment_count": 3}"#); 4]);
    assert_eq!(state(&paste(&shop, &run["next"][0], 0))["comment_count"], 3);
}

#[test]
fn a_review_has_rounds_of_its_own_and_a_resume_gives_them_back() {
    let sandbox = Sandbox::new();
    let definition = "  - {id: build, run: 'echo >> tries; test $(wc -l < tries) -gt 2', on_failure: {redo: build, max: 2}}
  - id: review
    needs: [build]
    run: 'true'
    expect: last_round
    on_failure: {redo: build, max: 1}
";
    pipeline(&sandbox, definition);
    let run = work(&sandbox, &["run", "job", "go"], 0);
    assert_eq!(history(&run), "build: failed failed completed completed; review: failed completed");

    let run = work(&sandbox, &["resume", id(&run), "--from", "build"], 0);
    assert_holds(&history(&run), &["review: failed completed failed completed"]);
}
