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
    let sandbox =
        project("- {id: make, run: 'sleep 0.1; touch cart.txt'}\n- {id: test, needs: [make], uses: checks}");
    add_submodule(&sandbox);
    sandbox.configure(
        "[runs]\nsetup = ['touch lib/built.o; echo 7 > lib/tax.txt']\n\
         checks = { tests = 'test ! -f cart.txt || echo full > lib/coverage.xml' }\n",
    );

    let run = work(&sandbox, &IN_WORKTREE, 0);

    assert_eq!(touched(&sandbox, branch(&run)), "cart.txt");
    assert!(!worktree(&run).exists());
    let left_out = sandbox.state().join("runs").join(id(&run)).join("left-out");
    let shelter = left_out.join(worktree(&run).file_name().unwrap());
    assert_eq!(sandbox.read(shelter.join("lib/coverage.xml")), "full\n");
    assert!(!shelter.join("lib/built.o").exists());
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

#[test]
fn a_persons_commit_outlasts_a_second_failure_a_cancel_and_a_clean() {
    let sandbox = project("- {id: make, run: 'true'}");
    let lib = fail_the_setup(&sandbox);
    git_in(&sandbox, &lib, &["commit", "-q", "--allow-empty", "-m", "Try"]);
    git_in(&sandbox, lib.parent().unwrap(), &["commit", "-qam", "Take the try"]);
    let run = latest_run(&sandbox);
    assert_holds(&sandbox.orchd_error(&["resume", id(&run)]), &["runs.setup"]);
    fs::remove_file(lib.join("built.o")).unwrap();
    sandbox.orchd(&["cancel", id(&run)]);

    assert_holds(&sandbox.orchd(&["worktrees", "clean"]), &["not pushed"]);
    assert_eq!(git_in(&sandbox, &lib, &["rev-parse", "HEAD"]), pointer(&sandbox, &run));
}

#[test]
fn a_person_says_whose_commits_a_setup_that_was_cut_short_left() {
    for (answer, tax, committed) in [("add", "190", "cart.txt lib"), ("submodule update", "19", "cart.txt")] {
        let sandbox = project("- {id: make, run: 'cp lib/tax.txt cart.txt'}");
        add_submodule(&sandbox);
        let stall = format!("echo $$ > {}; exec sleep 600", sandbox.project.join("pids").display());
        sandbox.configure(&format!(
            "[runs]\nsetup = ['printf 0 >> lib/tax.txt; git -C lib commit -qam P; {stall}']"
        ));
        let worker = begin(&sandbox, &IN_WORKTREE);
        await_pids(&sandbox, 1);
        signal(worker.id(), Signal::SIGINT);
        assert!(!worker.wait_with_output().unwrap().status.success());
        sandbox.configure("[runs]\nsetup = ['true']");
        let run = latest_run(&sandbox);

        let question = sandbox.orchd_error(&["resume", id(&run)]);
        let command =
            question.lines().find(|line| line.ends_with(&format!("{answer} -- lib"))).expect(&question);
        assert!(sandbox.command("sh").args(["-c", command]).status().unwrap().success());
        let run = work(&sandbox, &["resume", id(&run)], 0);

        assert_eq!(on_branch(&sandbox, branch(&run), "cart.txt"), tax);
        assert_eq!(touched(&sandbox, branch(&run)), committed);
        assert_eq!(worktree(&run).exists(), answer == "add");
    }
}

#[test]
fn a_file_that_the_users_clone_excludes_and_one_that_each_check_rewrites_are_no_work() {
    let sandbox =
        project("- {id: make, run: 'touch cart.txt lib/tax.pyc'}\n- {id: test, needs: [make], uses: checks}");
    add_submodule(&sandbox);
    sandbox.write(".git/modules/lib/info/exclude", "*.pyc\r\n");
    sandbox.configure("[runs]\nchecks = { tests = 'echo stamp >> lib/tax.txt' }\n");

    let run = work(&sandbox, &IN_WORKTREE, 0);

    assert_eq!(touched(&sandbox, branch(&run)), "cart.txt");
}

#[test]
fn a_commit_in_a_submodule_that_a_step_added_keeps_the_steps_worktree() {
    let add = "git -c protocol.file.allow=always submodule -q add $PWD/lib two";
    let sandbox = project(&format!(
        "- {{id: make, worktree: true, run: '{add}; git -C two commit -q --allow-empty -m Mine'}}"
    ));
    add_submodule(&sandbox);

    let run = work(&sandbox, &IN_WORKTREE, 0);

    let asked_for = sandbox.git(&["rev-parse", &format!("{}:two", branch(&run))]);
    let mut clones = worktree_paths(&sandbox).into_iter().map(|path| path.join("two"));
    let clone = clones.find(|two| two.join(".git").exists()).expect("a worktree with the clone");
    assert_eq!(git_in(&sandbox, &clone, &["rev-parse", "HEAD"]), asked_for);
}

#[test]
fn a_merge_moves_only_the_submodules_whose_pointer_the_step_committed() {
    let sandbox = project("- {id: make, worktree: true, run: 'touch cart.txt'}");
    add_submodule(&sandbox);
    sandbox.configure("[runs]\nsetup = ['git submodule -q deinit lib; false']\n");
    let failed = work(&sandbox, &["run", "job", "Add a cart"], FAILED);
    git_in(&sandbox, &worktree_paths(&sandbox)[0], &["submodule", "-q", "update", "--init"]);
    let lib = sandbox.project.join("lib");
    git_in(&sandbox, &lib, &["switch", "-qc", "mine"]);
    sandbox.configure("[runs]\nsetup = ['true']\n");

    work(&sandbox, &["resume", id(&failed)], 0);

    assert!(sandbox.project.join("cart.txt").exists());
    assert_eq!(git_in(&sandbox, &lib, &["branch", "--show-current"]).trim(), "mine");
}

#[test]
fn commits_in_a_submodule_and_in_one_within_it_are_merged() {
    let commit =
        "printf 7 > lib/deep/tax.txt; git -C lib/deep commit -qam Lower; git -C lib commit -qam Lower";
    let sandbox = project(&format!(
        "- {{id: make, worktree: true, run: '{commit}'}}\n- {{id: read, needs: [make], run: 'cp lib/deep/tax.txt rate.txt'}}"
    ));
    add_submodule(&sandbox);
    let lib = sandbox.project.join("lib");
    git_in(
        &sandbox,
        &lib,
        &["-c", "protocol.file.allow=always", "submodule", "-q", "add", lib.to_str().unwrap(), "deep"],
    );
    git_in(&sandbox, &lib, &["commit", "-qm", "Add deep"]);
    sandbox.git(&["commit", "-qam", "Take deep"]);

    let run = work(&sandbox, &IN_WORKTREE, 0);

    assert_eq!(on_branch(&sandbox, branch(&run), "rate.txt"), "7");
}
