//! Steps that give no structured output, and projects with commands of their own.

use super::github::{Fault, SITE};
use super::shop::*;
use super::*;
use crate::check::assert_lacks;
use crate::lab::{Gate, call, say, text_of, turn};

#[test]
fn a_projects_own_commands_replace_the_prompts_and_their_results_are_found() {
    let shop = Shop::new();
    shop.github.data().issues.get_mut(&228).unwrap()["labels"] = json!([{"name": "Bug"}]);
    let branch = "bug-228-add-a-cart";
    shop.write("docs/specs/bug-228-old.md", "# Not this step's");
    for name in ["bug", "implement", "pull_request"] {
        shop.write(format!(".claude/commands/{name}.md"), format!("OWN-{name} $ARGUMENTS"));
    }
    shop.git(&["add", "docs", ".claude/commands"]);
    shop.git(&["commit", "-qm", "Add commands"]);
    shop.git(&["push", "-q", "origin", "main"]);
    // Not committed, so the worktree lacks it.
    shop.write(".claude/commands/pr-review.md", "OWN-pr-review $ARGUMENTS");
    shop.configure("");

    let open = format!("gh api repos/acme/shop/pulls -f title=Cart -f base=main -f head={branch}");
    let comment = "gh api repos/acme/shop/pulls/302/reviews -f event=COMMENT -f 'body=Verdict: approved'";
    shop.github.data().add_pull("other", &json!("Other"), &json!(null));
    shop.script(
        "OWN-bug 228",
        [write("docs/specs/bug-228-new.md", "# Plan"), say("See docs/specs/bug-228-old.md")],
    );
    let report = say("Lint: pass\nType check: pass\nTests: 12/12");
    shop.script("OWN-implement docs/specs/bug-228-new.md", [write("cart.txt", "total"), report]);
    shop.script("OWN-pull_request 228", [bash(&open), say(format!("It is like {SITE}/pull/301."))]);
    shop.script("OWN-pr-review 302", [bash(comment), say("I have posted it.")]);

    let run = work(&shop, &[&START[..], &["--allow-tool", "Bash(gh api:*)"]].concat(), 0);

    let state = state(&run);
    let found = ["plan_file", "validation_level", "typecheck", "tests", "pr_number", "review_status"];
    let expected = json!(["docs/specs/bug-228-new.md", "reported", "pass", "pass", 302, "approved"]);
    assert_eq!(json!(found.map(|name| &state[name])), expected);
    assert_eq!(shop.git(&["log", "-1", "--format=%s", branch]), "fix(issue-228): Add a cart\n");
    assert_eq!(shop.github.data().reviews.len(), 1);
    assert!(shop.requests(PLAN).is_empty() && shop.requests(REVIEW).is_empty());
}

#[test]
fn a_review_with_no_verdict_is_asked_for_one_and_keeps_its_findings() {
    let shop = Shop::new();
    // The host asks for structured output too, so the number of turns is not known.
    let reviewer = || {
        turn(|request| match text_of(&request["messages"]).contains("your review states no verdict") {
            false => say("STATUS: DONE\nNo blocking issues found - approved.\n- Tidy the total."),
            true => say("STATUS: DONE\nVerdict: approved"),
        })
    };
    shop.script(REVIEW, std::iter::repeat_with(reviewer).take(20));

    let run = work(&shop, &START, 0);

    assert_eq!(history(&run), ALL_ONCE);
    let state = state(&run);
    assert_eq!(json!([state["review_status"], state["comment_count"]]), json!(["approved", 1]));
    assert_holds(&shop.sent_to(REVIEW), &["- Tidy the total.", "your review states no verdict"]);
    let github = shop.github.data();
    assert_eq!(github.reviews.len(), 1);
    let posted = github.reviews[0]["body"].as_str().unwrap();
    assert_holds(posted, &["**Verdict: approved**", "- Tidy the total."]);
    assert_lacks(posted, &["STATUS"]);
}

#[test]
fn whoever_else_opens_the_pull_request_gives_no_verdict_and_causes_no_second_review() {
    let shop = Shop::new();
    let [pushed, opened] = [Gate::new(), Gate::new()];
    shop.script(PR, [pushed.open_then(opened.wait_then(answer(json!({}))))]);
    shop.script(REVIEW, [say("I read the diff.")]);

    let worker = begin(&shop, &START);
    pushed.wait();
    shop.github.data().add_pull(BRANCH, &json!("Mine"), &json!(null));
    shop.github.data().set_author(0, "stranger");
    shop.github.data().review("stranger", "COMMENTED", "Verdict: approved");
    opened.open();
    let run = result(worker.wait_with_output().unwrap(), FAILED);
    assert_eq!(state(&run)["review_status"], "incomplete");

    shop.mend(REVIEW);
    shop.github.data().faults.push(("POST", "/reviews", Fault::LoseReply));
    paste(&shop, &run["next"][0], 0);
    assert_eq!(shop.github.data().reviews.len(), 2);
}

#[test]
fn what_cannot_be_found_is_asked_of_a_person() {
    let shop = Shop::new();
    shop.configure("");
    shop.write(".claude/commands/pull_request.md", "OWN-pull_request");
    shop.script(PLAN, [answer(json!({"plan_file": shop.home.join(".gitconfig")}))]);
    shop.script(BUILD, [write("cart.txt", "total"), say("Tests: 11/12 passed")]);

    let run = work(&shop, &START, WAITS);
    let resume = format!("orchd resume {}", id(&run));
    assert_eq!(run["next"], json!([format!("{resume} --mark-complete plan --set plan_file=PATH")]));
    let name_plan = ["resume", id(&run), "--mark-complete", "plan", "--set", "plan_file=PLAN.md"];
    assert_holds(&shop.orchd_error(&name_plan), &["name a plan file"]);
    for odd in ["$(id).md", "see @diary.md"] {
        let file = shop.write(shop.worktree().join(odd), "# Plan");
        let set = format!("plan_file={odd}");
        assert_holds(&shop.orchd_error(&[&name_plan[..5], &[&set]].concat()), &["special characters"]);
        fs::remove_file(file).unwrap();
    }
    shop.write(shop.worktree().join("PLAN.md"), "# Plan");
    assert_holds(error(&work(&shop, &name_plan, FAILED), "build"), &["reports that tests failed"]);

    // A step may read the files that it is told of.
    let issue = shop.state().join("runs").join(id(&run)).join("issue.json");
    let reads =
        [json!(issue), run["state_file"].clone()].map(|path| call("Read", json!({"file_path": path})));
    shop.script(BUILD, reads);
    let run = work(&shop, &["resume", id(&run)], WAITS);
    assert_holds(&shop.sent_to(BUILD), &["It shows the total."]);
    assert_eq!(state(&run)["validation_level"], "exit_status");
    assert_eq!(run["next"], json!([format!("{resume} --mark-complete pr --set pr_number=NUMBER")]));

    shop.github.data().add_pull(BRANCH, &json!("By hand"), &json!(null));
    let run = work(&shop, &["resume", id(&run), "--mark-complete", "pr", "--set", "pr_number=301"], 0);
    assert_eq!(state(&run)["pr_url"], format!("{SITE}/pull/301"));
}

#[test]
fn a_projects_own_commands_get_the_findings_the_base_and_the_draft_and_approve_over_nobody() {
    let shop = Shop::new();
    shop.git(&["push", "-q", "origin", "main:refs/heads/develop"]);
    for name in ["implement", "pull_request", "pr-review"] {
        shop.write(format!(".claude/commands/{name}.md"), format!("OWN-{name} $ARGUMENTS"));
    }
    let read_issue = bash(&format!("cat {}/runs/*/issue.json", shop.state().display()));
    shop.script("OWN-implement", [read_issue, bash("echo total >> cart.txt"), say("Built.")]);
    let open = format!("gh api repos/acme/shop/pulls -f title=Cart -f base=main -f head={BRANCH}");
    shop.script("OWN-pull_request", [bash(&open), say("Opened.")]);
    let approve = "gh api repos/acme/shop/pulls/301/reviews -f event=COMMENT -f 'body=Verdict: approved'";
    let [began, objected] = [Gate::new(), Gate::new()];
    shop.script(
        "OWN-pr-review",
        [began.open_then(objected.wait_then(bash(approve))), say("I have posted it.")],
    );

    let worker =
        begin(&shop, &[&START[..], &["--base", "develop", "--draft", "--allow-tool", "Bash"]].concat());
    began.wait();
    shop.github.data().review("owner", "CHANGES_REQUESTED", "Add tax.");
    objected.open();
    let run = result(worker.wait_with_output().unwrap(), 0);

    assert_holds(&history(&run), &["review: failed completed"]);
    assert_eq!(state(&run)["review_status"], "commented");
    assert_holds(&shop.sent_to("OWN-implement"), &["owner asks for changes, and nothing has changed since"]);
    let told = shop.requests("OWN-implement").last().unwrap().to_string();
    assert_holds(&told, &["Address the `findings` in the issue's file"]);
    let github = shop.github.data();
    assert_eq!(json!([github.pulls[0]["base"]["ref"], github.pulls[0]["draft"]]), json!(["develop", true]));
    assert_holds(github.reviews.last().unwrap()["body"].as_str().unwrap(), &["Verdict: commented"]);
}
