//! No work is lost from the run's branch or its worktree.

use super::shop::*;
use super::*;

#[test]
fn a_push_replaces_the_runs_own_commits_but_not_somebody_elses() {
    let shop = Shop::new();
    let run = work(&shop, &START, 0);
    let rebuild = ["resume", id(&run), "--from", "build"];
    let pushed = || shop.git(&["log", "--format=%s", &format!("origin/main..origin/{BRANCH}")]);
    let amend = |subject| [bash(&format!("git commit --amend -m '{subject}'")), answer(json!({}))];

    shop.script(BUILD, amend("feat(cart): add it"));
    work(&shop, &rebuild, 0);
    assert_eq!(pushed(), "feat(cart): add it\ndocs(issue-228): add the plan\n");

    // Pushing from this clone moves its tracking branch, so a lease alone would not protect the commit.
    shop.git(&["switch", "-q", "--detach", BRANCH]);
    shop.write("tax.txt", "tax");
    shop.git(&["add", "tax.txt"]);
    let as_colleague = [("GIT_COMMITTER_EMAIL", "colleague@example.com")];
    let commit = ["commit", "-qm", "fix(cart): add tax"];
    assert!(shop.command("git").args(commit).envs(as_colleague).status().unwrap().success());
    shop.git(&["push", "-q", "origin", &format!("HEAD:{BRANCH}")]);
    shop.script(BUILD, [write("tip.txt", "tip"), answer(json!({}))]);
    let run = work(&shop, &rebuild, WAITS);

    let take_in = error(&run, "pr").lines().find(|line| line.contains("pull --rebase")).unwrap();
    assert!(shop.command("sh").args(["-c", take_in]).output().unwrap().status.success());
    paste(&shop, &run["next"][0], 0);
    assert_holds(&pushed(), &["feat(issue-228): Add a cart\nfix(cart): add tax\n"]);
    assert_eq!(shop.github.data().pulls.len(), 1);

    // The commit has now been in the worktree, and it is still not the run's to replace.
    let before = pushed();
    shop.script(BUILD, [bash("git reset --soft HEAD~2"), answer(json!({}))]);
    assert_holds(error(&work(&shop, &rebuild, WAITS), "pr"), &["has commits that the worktree lacks"]);
    assert_eq!(pushed(), before);
}

#[test]
fn a_plan_that_git_ignores_keeps_the_worktree() {
    let shop = Shop::new();
    shop.write(".git/info/exclude", "docs/specs\n");

    let text = shop.orchd(&START);

    assert_holds(&text, &[&format!("{PLAN_FILE}, which git ignores")]);
    assert_eq!(shop.read(shop.worktree().join(PLAN_FILE)), "# Plan");
}
