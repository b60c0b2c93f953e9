//! Steps and items with worktrees of their own.

use super::*;

/// A command that waits until this many steps have reached it, so that all were cut from one state.
fn meet(sandbox: &Sandbox, count: usize) -> &'static str {
    let dir = sandbox.root.join("met").display().to_string();
    sandbox.write_script(
        "../bin/meet",
        &format!(
            "mkdir -p {dir}; mktemp -p {dir} >/dev/null; until [ $(ls {dir} | wc -l) -ge {count} ]; do sleep 0.05; done"
        ),
    );
    "meet"
}

#[test]
fn items_see_the_work_so_far_and_not_each_other_and_are_all_merged() {
    let sandbox = project("");
    let meet = meet(&sandbox, 3);
    pipeline(
        &sandbox,
        &format!(
            r#"- {{id: plan, run: 'echo plan > plan.txt'}}
- id: port
  needs: [plan]
  for_each: [one, three, five]
  worktree: true
  env: {{WORD: "{{{{ item }}}}"}}
  run: sed -i "s/$WORD/done/" shop.txt; touch $WORD.new; {meet}; echo *.new plan.* > $WORD.saw
- {{id: sum, needs: [port], run: 'cat *.saw > sum.txt'}}"#
        ),
    );
    let run = work(&sandbox, &[&IN_WORKTREE[..], &["--jobs", "3"]].concat(), 0);

    assert_eq!(on_branch(&sandbox, branch(&run), "shop.txt"), "done\ntwo\ndone\nfour\ndone\n");
    assert_eq!(
        on_branch(&sandbox, branch(&run), "sum.txt"),
        "five.new plan.txt\none.new plan.txt\nthree.new plan.txt\n"
    );
    assert_eq!(subjects(&sandbox, branch(&run)).lines().count(), 5);
    assert_eq!((worktree_count(&sandbox), sandbox.git(&["branch"]).lines().count()), (0, 2));
}

#[test]
fn a_conflict_fails_one_item_loses_nothing_and_its_retry_starts_from_the_merged_state() {
    let sandbox = project("");
    let run_line = format!("{}; echo {{{{ item }}}} >> shop.txt", meet(&sandbox, 2));
    pipeline(&sandbox, &format!("- {{id: port, for_each: [a, b], worktree: true, run: '{run_line}'}}"));
    let run = work(&sandbox, &[&IN_WORKTREE[..], &["--jobs", "2"]].concat(), FAILED);

    let (lost, won) = if step(&run, "port[0]")["status"] == "failed" { (0, "b") } else { (1, "a") };
    let (loser, item) = (format!("port[{lost}]"), ["a", "b"][lost]);
    let obstacle = &step(&run, &loser)["attempts"][0]["obstacle"];
    let kept = obstacle["branch"].as_str().unwrap();
    assert_eq!(obstacle["files"], json!(["shop.txt"]));
    assert_holds(error(&run, &loser), &["shop.txt", kept]);
    assert_eq!(git_in(&sandbox, &worktree(&run), &["status", "--porcelain"]), "");

    paste(&sandbox, &run["next"][0], 0);
    assert!(on_branch(&sandbox, branch(&run), "shop.txt").ends_with(&format!("five\n{won}\n{item}\n")));
    assert!(on_branch(&sandbox, kept, "shop.txt").ends_with(&format!("five\n{item}\n")));
}

#[test]
fn a_nested_pipeline_shares_one_worktree_and_starts_over_after_a_conflict() {
    let sandbox = project(
        "- {id: port, for_each: [a, b], pipeline: inner, prompt: '{{ item }}', worktree: true, retries: 1}",
    );
    let inner = format!(
        "name: inner\nsteps:\n- {{id: work, run: '{}; echo {{{{ task }}}} >> shop.txt'}}\n\
         - {{id: judge, needs: [work], run: 'tail -n1 shop.txt | grep -x {{{{ task }}}}'}}",
        meet(&sandbox, 2)
    );
    sandbox.write(".claude/orchd/pipelines/inner.yaml", inner);
    let run = work(&sandbox, &[&IN_WORKTREE[..], &["--jobs", "2"]].concat(), 0);

    let merged = on_branch(&sandbox, branch(&run), "shop.txt");
    assert!(merged.ends_with("five\na\nb\n") || merged.ends_with("five\nb\na\n"), "{merged}");
    assert_holds(&history(&run), &["(merge): failed completed", "(merge): completed"]);
    assert_eq!(worktree_count(&sandbox), 0);
}

#[test]
fn without_a_worktree_of_the_run_only_the_users_files_change() {
    let sandbox = project(
        "- {id: plan, run: 'echo plan > plan.txt'}\n\
         - {id: make, needs: [plan], worktree: true, run: 'cat plan.txt staged.txt > cart.txt; sed -i s/five/5/ shop.txt'}",
    );
    sandbox.write("staged.txt", "staged\n");
    sandbox.git(&["add", "staged.txt"]);
    sandbox.write("shop.txt", "1\ntwo\nthree\nfour\nfive\n");
    let own_state =
        || ["for-each-ref", "ls-files --stage"].map(|args| sandbox.git(&Vec::from_iter(args.split(' '))));
    let before = own_state();

    work(&sandbox, &["run", "job"], 0);

    assert_eq!(sandbox.read("cart.txt"), "plan\nstaged\n");
    assert_eq!(sandbox.read("shop.txt"), "1\ntwo\nthree\nfour\n5\n");
    assert_eq!((own_state(), worktree_count(&sandbox)), (before, 0));
}

#[test]
fn work_that_fails_its_expect_is_not_merged_and_a_retry_goes_on_with_it() {
    let sandbox = project(
        r#"- id: make
  worktree: true
  run: |
    echo x >> cart.txt; echo "{\"lines\": $(wc -l < cart.txt)}"
  expect: output.lines == 2"#,
    );
    let run = work(&sandbox, &["run", "job"], FAILED);
    assert!(!sandbox.project.join("cart.txt").exists());
    assert_eq!(work(&sandbox, &["worktrees", "clean"], 0)["worktrees"][0]["state"], "in_use");

    paste(&sandbox, &run["next"][0], 0);
    assert_eq!(sandbox.read("cart.txt"), "x\nx\n");
}

#[test]
fn a_failure_within_a_nested_pipeline_merges_nothing_even_after_its_cleanup() {
    let sandbox = project("- {id: port, pipeline: inner, worktree: true}");
    sandbox.write(
        ".claude/orchd/pipelines/inner.yaml",
        "name: inner\nsteps:\n- {id: work, run: 'touch half.txt; false'}\n- {id: tidy, needs: [work], always: true, run: 'true'}",
    );
    work(&sandbox, &["run", "job"], FAILED);
    assert!(!sandbox.project.join("half.txt").exists());
}

#[test]
fn a_cancel_merges_nothing_and_keeps_the_steps_files() {
    let sandbox = project("");
    let run_line =
        format!("touch half.txt; echo $$ > {}; exec sleep 600", sandbox.project.join("pids").display());
    pipeline(&sandbox, &format!("- {{id: make, worktree: true, run: '{run_line}'}}"));
    let worker = begin(&sandbox, &["run", "job"]);
    await_pids(&sandbox, 1);
    sandbox.orchd(&["cancel", id(&latest_run(&sandbox))]);
    result(worker.wait_with_output().unwrap(), FAILED);

    assert!(!sandbox.project.join("half.txt").exists());
    assert_holds(&sandbox.orchd(&["worktrees", "clean"]), &["cancelled", "uncommitted work: half.txt"]);
}

#[test]
fn a_commit_in_a_submodule_is_merged_with_its_pointer() {
    let sandbox = project(
        "- {id: make, worktree: true, run: 'cd lib && echo 7 > tax.txt && git commit -qam Lower'}\n\
         - {id: read, needs: [make], run: 'cp lib/tax.txt rate.txt'}",
    );
    add_submodule(&sandbox);
    let run = work(&sandbox, &IN_WORKTREE, 0);
    assert_eq!(on_branch(&sandbox, branch(&run), "rate.txt"), "7\n");
    assert_eq!(touched(&sandbox, branch(&run)), "lib rate.txt");
}

#[test]
fn a_worker_that_is_killed_in_a_merge_neither_loses_the_work_nor_merges_it_twice() {
    let sandbox = project(
        "- {id: port, pipeline: inner, worktree: true}\n\
         - {id: other, run: 'meet; touch other.txt'}",
    );
    meet(&sandbox, 2);
    // The step waits for the run's branch to move, so that its commit really has to be replayed.
    let wait = "until git log --branches --format=%s | grep -q other; do sleep 0.05; done";
    let inner = format!("name: inner\nsteps:\n- {{id: work, run: 'meet; {wait}; echo six >> shop.txt'}}");
    sandbox.write(".claude/orchd/pipelines/inner.yaml", inner);
    let pids = sandbox.project.join("pids").display().to_string();
    sandbox.write_script(
        ".git/hooks/post-merge",
        &format!("test -f {pids} || {{ echo $$ > {pids}; exec sleep 600; }}"),
    );
    let mut worker = begin(&sandbox, &IN_WORKTREE);
    let hook = await_pids(&sandbox, 1);
    worker.kill().unwrap();
    worker.wait().unwrap();
    await_end(&hook);

    let run = work(&sandbox, &["resume", id(&latest_run(&sandbox))], 0);

    assert_holds(&history(&run), &["port/work: completed; port/(merge): interrupted completed"]);
    assert!(on_branch(&sandbox, branch(&run), "shop.txt").ends_with("five\nsix\n"));
    assert_eq!((subjects(&sandbox, branch(&run)).lines().count(), worktree_count(&sandbox)), (2, 0));
}
