//! orchd's own commits, and the project's hooks.

use super::*;

const MAKE: &str = "- {id: make, run: 'echo total > cart.txt'}";

#[test]
fn hooks_in_an_ignored_folder_run_and_their_refusal_fails_the_step() {
    let sandbox = project(MAKE);
    // As husky lays them out.
    sandbox.write_script(".husky/_/pre-commit", "sh .husky/pre-commit");
    sandbox.write(".husky/_/.gitignore", "*");
    let allowed = sandbox.root.join("allowed");
    sandbox.write(
        ".husky/pre-commit",
        format!("test -f {} || {{ echo lint says no; exit 1; }}", allowed.display()),
    );
    commit_all(&sandbox, "Add husky");
    sandbox.git(&["config", "core.hooksPath", ".husky/_"]);

    let run = work(&sandbox, &IN_WORKTREE, FAILED);
    assert_holds(error(&run, "make"), &["git refused to commit", "lint says no"]);
    assert_eq!(sandbox.read(worktree(&run).join("cart.txt")), "total\n");

    sandbox.write(allowed, "");
    paste(&sandbox, &run["next"][0], 0);
    assert_eq!(touched(&sandbox, branch(&run)), "cart.txt");
}

#[test]
fn a_hook_that_reformats_and_one_with_its_own_scopes_both_let_the_commit_through() {
    let sandbox = project(MAKE);
    sandbox.write_script(
        ".git/hooks/pre-commit",
        "grep -q TOTAL cart.txt || { echo TOTAL > cart.txt; exit 1; }",
    );
    sandbox.write_script(
        ".git/hooks/commit-msg",
        r#"grep -qE '^(feat|fix)\((till|basket)\): [a-z]' "$1" || { echo "The scope is till or basket."; exit 1; }"#,
    );
    let run = work(&sandbox, &IN_WORKTREE, 0);
    assert_eq!(subjects(&sandbox, branch(&run)), "feat(till): add a cart\n");
    assert_eq!(on_branch(&sandbox, branch(&run), "cart.txt"), "TOTAL\n");
}

#[test]
fn a_refused_commit_is_left_to_a_later_step_and_the_files_of_the_checks_stay_out() {
    let sandbox = project(
        "- {id: make, run: 'echo {{ round }} > cart.txt'}\n\
         - {id: checks, needs: [make], uses: checks, on_failure: {redo: make, max: 1}}",
    );
    sandbox.configure("[runs]\nchecks = { tests = 'grep -q 2 cart.txt && touch coverage.xml' }\n");
    sandbox.write_script(".git/hooks/pre-commit", "grep -q 2 cart.txt");
    let run = work(&sandbox, &IN_WORKTREE, 0);
    assert_eq!(history(&run), "make: completed completed; checks: failed completed");
    assert_eq!(touched(&sandbox, branch(&run)), "cart.txt");
}

#[test]
fn odd_names_are_committed_and_a_repository_within_fails_the_step() {
    let sandbox = project(
        r#"- id: make
  run: |
    touch ' a b' ./-rf ':(x)*' "$(printf 'new\nline')" "$(printf 'caf\351')"
    git init -q inner && touch inner/work.txt"#,
    );
    let run = work(&sandbox, &IN_WORKTREE, FAILED);
    assert_holds(error(&run, "make"), &["another repository: inner/"]);
    assert!(worktree(&run).join("inner/work.txt").exists());
    let files = sandbox.git(&["ls-tree", "--name-only", branch(&latest_run(&sandbox))]);
    assert_eq!(files, " a b\n-rf\n:(x)*\n\"caf\\351\"\n\"new\\nline\"\nshop.txt\n");
}

#[test]
fn uncommitted_changes_in_a_submodule_fail_the_step() {
    let sandbox = project("- {id: make, run: 'echo 7 > lib/tax.txt'}");
    add_submodule(&sandbox);
    let run = work(&sandbox, &IN_WORKTREE, FAILED);
    assert_holds(error(&run, "make"), &["another repository: lib"]);
    assert_eq!(sandbox.read(worktree(&run).join("lib/tax.txt")), "7\n");
}

#[test]
fn an_included_file_that_a_command_commits_is_taken_out_and_its_copy_outlives_the_run() {
    let sandbox = project(
        "- {id: make, run: 'sleep 0.1; echo b >> .env; touch cart.txt; git add -A; git commit -qm Cart'}",
    );
    sandbox.write(".worktreeinclude", ".env\n");
    commit_all(&sandbox, "Include .env");
    sandbox.write(".env", "a\n");
    let run = work(&sandbox, &IN_WORKTREE, 0);
    assert_eq!(touched(&sandbox, branch(&run)), "cart.txt");

    sandbox.orchd(&["forget", "--project"]);
    let folder = sandbox.state().join("runs").join(id(&run));
    let shelter = folder.join("left-out").join(worktree(&run).file_name().unwrap());
    assert_eq!(sandbox.read(shelter.join(".env")), "a\nb\n");
    assert_eq!(fs::read_dir(folder).unwrap().count(), 1);
}
