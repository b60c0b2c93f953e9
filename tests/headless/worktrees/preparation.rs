//! A worktree is ready before a step works in it.

use super::*;

#[test]
fn included_files_submodules_large_files_and_the_setup_are_there_and_are_not_committed() {
    let sandbox = project(
        "- {id: make, run: 'cat .env CLAUDE.local.md private/keys/a.pem lib/tax.txt logo.bin node_modules/dep > seen.txt; ls > ls.txt'}",
    );
    add_submodule(&sandbox);
    // A checkout then leaves pointers.
    sandbox.git(&["lfs", "install", "--skip-smudge"]);
    sandbox.git(&["lfs", "track", "*.bin"]);
    sandbox.write(".gitignore", ".env\nprivate/\nother.log\n");
    sandbox.write(".worktreeinclude", "\u{feff}.env\r\n\r\n# Notes\r\nCLAUDE.local.md\r\n*.pem\r\n");
    sandbox.write("logo.bin", " large");
    sandbox.write("package-lock.json", "{}");
    commit_all(&sandbox, "Add more");
    for (file, text) in
        [(".env", "env "), ("CLAUDE.local.md", "notes "), ("private/keys/a.pem", "pem "), ("other.log", "")]
    {
        sandbox.write(file, text);
    }
    sandbox.configure(
        "[runs]\nsetup = ['mkdir node_modules', 'printf \" dep\" > node_modules/dep; echo >> package-lock.json']\n\
         checks = { tests = 'test -f node_modules/dep && touch coverage.xml' }\n",
    );

    let run = work(&sandbox, &IN_WORKTREE, 0);

    assert_eq!(on_branch(&sandbox, branch(&run), "seen.txt"), "env notes pem 19 large dep");
    assert!(!on_branch(&sandbox, branch(&run), "ls.txt").contains("other.log"));
    assert_eq!(touched(&sandbox, branch(&run)), "ls.txt seen.txt");
    assert!(!worktree(&run).exists());
    assert_holds(
        &sandbox.git(&["config", "submodule.lib.url"]),
        &[sandbox.root.join("lib").to_str().unwrap()],
    );
}

#[test]
fn a_setup_that_fails_or_a_check_that_cannot_run_stops_the_run_with_its_cause() {
    let sandbox = project("- {id: make, run: 'echo total > cart.txt'}");
    sandbox.configure("[runs]\nsetup = ['touch half.txt; echo no registry >&2; exit 7']\n");
    assert_holds(&sandbox.orchd_error(&IN_WORKTREE), &["runs.setup", "no registry", "orchd resume"]);
    let run = latest_run(&sandbox);
    assert_holds(run["reason"].as_str().unwrap(), &["no registry"]);
    assert_eq!((&run["need"], history(&run).as_str()), (&json!("failure"), "make:"));

    let checks = "checks = { tests = 'tools/test' }";
    sandbox.configure(&format!("[runs]\n{checks}\n"));
    assert_holds(
        &sandbox.orchd_error(&["resume", id(&run)]),
        &["the check tests", "cannot run", "not found"],
    );
    assert_eq!(history(&latest_run(&sandbox)), "make:");

    sandbox
        .configure(&format!("[runs]\n{checks}\nsetup = ['mkdir tools; ln -s /usr/bin/false tools/test']\n"));
    assert_holds(&sandbox.orchd(&["resume", id(&run)]), &["The check tests fails before any work is done"]);
    assert_eq!(touched(&sandbox, branch(&run)), "cart.txt");
}

#[test]
fn a_worker_that_is_killed_in_the_setup_is_followed_by_one_that_finishes_it() {
    let sandbox = project("- {id: make, run: 'cp ready.txt cart.txt'}");
    let pids = sandbox.project.join("pids");
    sandbox.configure(&format!(
        "[runs]\nsetup = ['touch half.txt; echo $$ > {}; exec sleep 600']\n",
        pids.display()
    ));
    let mut worker = begin(&sandbox, &IN_WORKTREE);
    let setup = await_pids(&sandbox, 1);
    worker.kill().unwrap();
    worker.wait().unwrap();
    await_end(&setup);

    sandbox.configure("[runs]\nsetup = ['echo ready > ready.txt']\n");
    let run = work(&sandbox, &["resume", id(&latest_run(&sandbox))], 0);

    assert_eq!(touched(&sandbox, branch(&run)), "cart.txt");
}

#[test]
fn a_cancel_ends_the_setup() {
    let sandbox = project("- {id: make, run: 'true'}");
    let pids = sandbox.project.join("pids");
    sandbox.configure(&format!("[runs]\nsetup = ['echo $$ > {}; exec sleep 600']\n", pids.display()));
    let worker = begin(&sandbox, &IN_WORKTREE);
    let setup = await_pids(&sandbox, 1);
    sandbox.orchd(&["cancel", id(&latest_run(&sandbox))]);

    await_end(&setup);
    assert_eq!(result(worker.wait_with_output().unwrap(), FAILED)["status"], "cancelled");
}

/// Release 0.1.0 kept no ledger.
#[test]
fn uncommitted_work_in_a_worktree_with_no_ledger_is_not_taken_for_the_setups() {
    let sandbox = project("- {id: make, run: 'test -f dep.txt || { touch cart.txt; false; }'}");
    let run = work(&sandbox, &IN_WORKTREE, FAILED);
    let ledger = git_in(&sandbox, &worktree(&run), &["rev-parse", "--git-path", "orchd.json"]);
    fs::remove_file(ledger.trim()).unwrap();
    sandbox.configure("[runs]\nsetup = ['touch dep.txt']\n");

    paste(&sandbox, &run["next"][0], 0);

    assert_eq!(touched(&sandbox, branch(&run)), "cart.txt");
}

#[test]
fn what_a_person_edits_after_a_failed_setup_is_work() {
    let sandbox = project("- {id: make, run: 'touch cart.txt'}");
    sandbox.configure("[runs]\nsetup = ['touch half.txt; false']\n");
    assert_holds(&sandbox.orchd_error(&IN_WORKTREE), &["runs.setup"]);
    let failed = latest_run(&sandbox);
    sandbox.write(worktree(&failed).join("shop.txt"), "mine");
    sandbox.write(worktree(&failed).join("new.txt"), "mine");
    sandbox.configure("[runs]\nsetup = ['true']\n");

    let run = work(&sandbox, &["resume", id(&failed)], 0);

    assert_eq!(touched(&sandbox, branch(&run)), "cart.txt new.txt shop.txt");
}

#[test]
fn a_steps_files_in_a_folder_that_the_setup_made_are_work() {
    let sandbox = project("- {id: make, run: 'touch tests/test_a.py; git mv shop.txt tests/shop.txt'}");
    sandbox.configure("[runs]\nsetup = ['mkdir -p tests/__pycache__; touch tests/__pycache__/x']\n");
    let run = work(&sandbox, &IN_WORKTREE, 0);
    let files = sandbox.git(&["ls-tree", "-r", "--name-only", branch(&run)]);
    assert_eq!(files, "tests/shop.txt\ntests/test_a.py\n");
}
