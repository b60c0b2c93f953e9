//! Work in a submodule is told from what the preparation left there, and is never lost with its clone.

use super::*;

#[test]
fn a_submodule_whose_checkout_was_cut_short_is_checked_out_by_the_next_worker() {
    let sandbox = project(
        "- {id: make, run: 'cp lib/tax.txt cart.txt; git -C lib config remote.origin.url > origin.txt'}",
    );
    add_submodule(&sandbox);
    let attributes = sandbox.write(sandbox.root.join("attributes"), "tax.txt filter=stalls\n");
    let stalls = format!("echo $$ > {}; exec sleep 600", sandbox.project.join("pids").display());
    sandbox.git(&["config", "--global", "core.attributesFile", attributes.to_str().unwrap()]);
    sandbox.git(&["config", "--global", "filter.stalls.smudge", &stalls]);
    sandbox.git(&["config", "--global", "clone.defaultRemoteName", "upstream"]);
    let worker = begin(&sandbox, &IN_WORKTREE);
    await_pids(&sandbox, 1);
    signal(worker.id(), Signal::SIGINT);
    assert!(!worker.wait_with_output().unwrap().status.success());

    fs::remove_file(attributes).unwrap();
    let run = latest_run(&sandbox);
    let edited = sandbox
        .write(worktree(&sandbox.call("run.get", json!({"run_id": id(&run)}))).join("lib/tax.txt"), "7");
    assert_holds(&sandbox.orchd_error(&["resume", id(&run)]), &["cut short", "would overwrite tax.txt"]);
    assert_eq!(sandbox.read(&edited), "7");
    fs::remove_file(edited).unwrap();
    let run = work(&sandbox, &["resume", id(&run)], 0);

    assert_eq!(on_branch(&sandbox, branch(&run), "cart.txt"), "19");
    let origin = on_branch(&sandbox, branch(&run), "origin.txt");
    assert_eq!(origin.trim(), sandbox.root.join("lib").to_str().unwrap());
}

#[test]
fn a_commit_that_only_a_submodule_of_the_worktree_has_keeps_the_worktree() {
    let sandbox = project("- {id: make, run: 'cd lib && echo 7 > tax.txt && git commit -qam Lower'}");
    add_submodule(&sandbox);
    assert_holds(
        &sandbox.orchd(&IN_WORKTREE),
        &["Kept the worktree", "submodule lib has commits that are not pushed"],
    );
}

#[test]
fn an_edit_fails_the_step_though_the_setup_changed_the_submodule_too() {
    let sandbox = project("- {id: make, run: 'touch lib/built.o; printf 7 > lib/tax.txt'}");
    add_submodule(&sandbox);
    sandbox.configure("[runs]\nsetup = ['touch lib/built.o']\n");

    let run = work(&sandbox, &IN_WORKTREE, FAILED);

    assert_holds(error(&run, "make"), &["another repository: lib/tax.txt."]);
    assert_eq!(sandbox.read(worktree(&run).join("lib/tax.txt")), "7");
}

#[test]
fn what_the_setup_and_the_checks_leave_in_a_submodule_is_no_work() {
    let sandbox = project("- {id: make, run: 'touch cart.txt'}\n- {id: test, needs: [make], uses: checks}");
    add_submodule(&sandbox);
    sandbox.configure(
        "[runs]\nsetup = ['touch lib/built.o; echo 7 > lib/tax.txt']\n\
         checks = { tests = 'test ! -f cart.txt || echo full > lib/coverage.xml' }\n",
    );

    let run = work(&sandbox, &IN_WORKTREE, 0);

    assert_eq!(touched(&sandbox, branch(&run)), "cart.txt");
    assert!(!worktree(&run).exists());
}

#[test]
fn a_step_moves_a_submodule_whatever_the_setup_did_there() {
    let commit = "git -C lib commit -q --allow-empty -m";
    for setup in ["touch lib/built.o".to_owned(), format!("{commit} Patch")] {
        let sandbox = project(&format!("- {{id: make, run: '{commit} Lower'}}"));
        add_submodule(&sandbox);
        sandbox.configure(&format!("[runs]\nsetup = ['{setup}']\n"));

        let run = work(&sandbox, &IN_WORKTREE, 0);

        assert_eq!(touched(&sandbox, branch(&run)), "lib", "{setup}");
        assert_eq!(
            pointer(&sandbox, &run),
            git_in(&sandbox, &worktree(&run).join("lib"), &["rev-parse", "HEAD"])
        );
    }
}

/// The commit of `lib` that the run's branch asks for.
fn pointer(sandbox: &Sandbox, run: &Value) -> String {
    sandbox.git(&["rev-parse", &format!("{}:lib", branch(run))])
}

/// A run whose setup leaves a file in `lib`, and fails until `lib/tax.txt` says 7. Returns that folder.
fn fail_the_setup(sandbox: &Sandbox) -> PathBuf {
    add_submodule(sandbox);
    sandbox.configure("[runs]\nsetup = ['touch lib/built.o; grep -q 7 lib/tax.txt']\n");
    assert_holds(&sandbox.orchd_error(&IN_WORKTREE), &["runs.setup"]);
    worktree(&latest_run(sandbox)).join("lib")
}

#[test]
fn an_edit_that_mends_a_failed_setup_is_work() {
    let sandbox = project("- {id: make, run: 'touch cart.txt'}");
    let edited = sandbox.write(fail_the_setup(&sandbox).join("tax.txt"), "7");

    let run = work(&sandbox, &["resume", id(&latest_run(&sandbox))], FAILED);

    assert_holds(error(&run, "make"), &["another repository: lib/tax.txt."]);
    assert_eq!(sandbox.read(edited), "7");
}

#[test]
fn a_commit_that_mends_a_failed_setup_reaches_the_branch_and_keeps_the_worktree() {
    for commits_the_pointer in [false, true] {
        let sandbox = project("- {id: make, run: 'cp lib/tax.txt cart.txt'}");
        let lib = fail_the_setup(&sandbox);
        sandbox.write(lib.join("tax.txt"), "7");
        git_in(&sandbox, &lib, &["commit", "-qam", "Lower"]);
        if commits_the_pointer {
            git_in(&sandbox, lib.parent().unwrap(), &["commit", "-qam", "Take the lower tax"]);
        }
        let mended = git_in(&sandbox, &lib, &["rev-parse", "HEAD"]);

        let printed = sandbox.orchd(&["resume", id(&latest_run(&sandbox))]);

        assert_holds(&printed, &["Kept the worktree", "submodule lib has commits that are not pushed"]);
        let run = latest_run(&sandbox);
        assert_eq!(on_branch(&sandbox, branch(&run), "cart.txt"), "7");
        assert_eq!(pointer(&sandbox, &run), mended);
    }
}

#[test]
fn a_setup_that_commits_in_a_submodule_starts_over_from_its_recorded_commit() {
    let sandbox = project("- {id: make, run: 'cp lib/tax.txt cart.txt'}");
    add_submodule(&sandbox);
    let patch = "printf 0 >> lib/tax.txt; git -C lib commit -qam Patch";
    sandbox.configure(&format!("[runs]\nsetup = ['{patch}', 'false']\n"));
    assert_holds(&sandbox.orchd_error(&IN_WORKTREE), &["runs.setup"]);
    sandbox.configure(&format!("[runs]\nsetup = ['{patch}']\n"));

    let run = work(&sandbox, &["resume", id(&latest_run(&sandbox))], 0);

    assert_eq!(on_branch(&sandbox, branch(&run), "cart.txt"), "190");
    assert_eq!(touched(&sandbox, branch(&run)), "cart.txt");
    assert!(!worktree(&run).exists());
}
