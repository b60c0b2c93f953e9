//! Agents in worktrees, through the real host.

use super::super::shop::*;
use super::*;
use crate::lab::{Lab, say, turn};

/// Another tool's hook, which logs each tool call in the checkout where it happens.
fn add_logging_hook(sandbox: &Sandbox) {
    let log = "mkdir -p .claude/logs logs; echo call >> .claude/logs/tools.log; echo call >> logs/tools.log";
    let hooks = json!({"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": log}]}]}});
    sandbox.write(sandbox.home.join(".claude/settings.json"), hooks.to_string());
    sandbox.write("logs/tools.log", "call\n");
}

#[test]
fn build_and_review_goes_back_for_the_checks_and_for_the_review() {
    let lab = Lab::new();
    lab.configure("[runs]\nchecks = { tests = 'grep -q total cart.txt || { echo no total; false; }' }\n");
    let told = |request: &Value, words: &str| request["messages"].to_string().contains(words);
    let build = turn(move |request| {
        if told(request, "It lacks tax") {
            write("tax.txt", "tax")
        } else if told(request, "no total") && told(request, "exit status 1") {
            bash("echo total >> cart.txt")
        } else {
            write("cart.txt", "empty\n")
        }
    });
    lab.script("Sell carts", [build, say("STATUS: DONE\nI built it.")]);
    let review = turn(move |request| {
        if told(request, "+tax") {
            answer(json!({"verdict": "approved", "findings": ""}))
        } else {
            answer(json!({"verdict": "changes_requested", "findings": "It lacks tax."}))
        }
    });
    lab.script("Review the changes", [review]);

    let run = work(&lab, &["run", "build-and-review", "Sell carts"], 0);

    assert_eq!(
        history(&run),
        "build: completed completed completed; checks: failed completed completed; \
         changes: completed completed; review: failed completed"
    );
    assert_eq!(touched(&lab, branch(&run)), "cart.txt tax.txt");
    assert!(!lab.project.join("cart.txt").exists() && !worktree(&run).exists());
    assert_holds(&lab.sent_to("Sell carts"), &["already failed on the untouched worktree", "  | no total"]);
    assert!(!lab.requests("Review the changes")[0]["tools"].to_string().contains(r#""name":"Write""#));
}

#[test]
fn an_agent_in_a_steps_worktree_reads_a_long_report_and_its_files_are_found_after_the_merge() {
    let lab = Lab::new();
    pipeline(
        &lab,
        "- {id: list, run: 'seq 30000'}\n\
         - {id: make, needs: [list], worktree: true, agent: generalist, prompt: Make the cart}\n\
         - {id: confirm, needs: [make], approval: 'Keep it?'}",
    );
    lab.script(
        "Make the cart",
        [bash("tail -n1 .claude/orchd-reports/*/*.md"), write("cart.txt", "total"), say("STATUS: DONE")],
    );

    let run = work(&lab, &IN_WORKTREE, WAITS);

    let messages = lab.requests("Make the cart")[1]["messages"].as_array().unwrap().clone();
    assert_holds(&json!(messages[1..]).to_string(), &["30000"]);
    assert_eq!(step(&run, "make")["attempts"][0]["artifacts"], json!([worktree(&run).join("cart.txt")]));
    assert_eq!(touched(&lab, branch(&run)), "cart.txt");
}

#[test]
fn another_tools_logs_stay_local_even_if_the_agent_commits_everything() {
    let shop = Shop::new();
    add_logging_hook(&shop);
    let commit = bash("git add -A && git commit -m 'feat(basket): pick the tax rate based on the country'");
    shop.script(BUILD, [write("cart.txt", "total"), commit, bash("echo tip > tip.txt"), answer(json!({}))]);

    let text = shop.orchd(&START);

    let pushed = format!("origin/{BRANCH}");
    assert_eq!(touched(&shop, &pushed), format!("cart.txt {PLAN_FILE} tip.txt"));
    assert_holds(&subjects(&shop, &pushed), &["feat(basket): pick the tax rate based on the country\n"]);
    assert_holds(&text, &["Removed the worktree", ".claude/logs/tools.log, logs/tools.log"]);
    let shelter = shop.state().join("runs").join(id(&latest_run(&shop))).join("left-out").join(BRANCH);
    assert_holds(&shop.read(shelter.join(".claude/logs/tools.log")), &["call"]);
}

#[test]
fn an_issue_gets_the_same_preparation_its_base_and_mended_subjects() {
    let shop = Shop::new();
    shop.git(&["push", "-q", "origin", "main:develop"]);
    shop.configure(
        "[runs]\nsetup = ['ln -s /bin/grep finder']\nchecks = { tests = './finder total cart.txt' }\n",
    );
    let sloppy = bash("git add cart.txt && git commit -m 'Here is the cart'");
    shop.script(BUILD, [write("cart.txt", "total"), sloppy, answer(json!({}))]);
    let start = |base| [&START[..], &["--base", base]].concat();
    assert_holds(&shop.orchd_error(&start("nowhere")), &["no branch of origin"]);
    let preview = work(&shop, &[&start("origin/develop")[..], &["--dry-run"]].concat(), 0);
    assert_eq!(preview["base_branch"], "develop");

    let run = work(&shop, &START, 0);

    assert_eq!(history(&run), ALL_ONCE);
    let message = shop.git(&["log", "-1", "--format=%B", &format!("origin/{BRANCH}")]);
    assert_eq!(message.trim(), "feat(issue-228): Add a cart\n\nHere is the cart");
    assert_eq!(touched(&shop, BRANCH), format!("cart.txt {PLAN_FILE}"));
}
