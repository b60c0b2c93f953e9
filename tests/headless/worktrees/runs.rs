//! A run's own worktree, from its base to its removal.

use super::super::shop::host_on_github;
use super::*;
use crate::check::assert_lacks;

#[test]
fn a_run_works_on_its_own_branch_with_no_remote_and_names_it() {
    let sandbox = project(
        "- {id: make, run: 'echo total > cart.txt; rm shop.txt'}\n\
         - {id: tell, needs: [make], run: 'echo {{ vars.base_commit }} $ORCHD_BASE > base.txt'}",
    );
    sandbox.write("mine.txt", "not committed");
    let before = sandbox.git(&["status", "--porcelain"]);

    let text = sandbox.orchd(&IN_WORKTREE);

    let run = latest_run(&sandbox);
    assert_eq!(branch(&run), format!("orchd/add-a-cart-{}", &id(&run)[4..]));
    assert_holds(&text, &[&format!("Branch: {}, with 2 commits", branch(&run)), "Removed the worktree"]);
    assert_eq!(subjects(&sandbox, branch(&run)), "chore(tell): Add a cart\nchore(make): Add a cart\n");
    assert_eq!(touched(&sandbox, branch(&run)), "base.txt cart.txt shop.txt");
    let main = sandbox.git(&["rev-parse", "main"]);
    assert_eq!(on_branch(&sandbox, branch(&run), "base.txt"), format!("{} {main}", main.trim()));
    assert_eq!((sandbox.git(&["status", "--porcelain"]), worktree_count(&sandbox)), (before, 0));
    assert_holds(&sandbox.orchd(&["runs", id(&run)]), &[branch(&run)]);
    let log = sandbox.orchd(&["logs", id(&run), "make"]);
    assert_holds(&log, &["echo total", "$ git commit"]);
    assert_lacks(&log, &["rev-parse", "--show-current"]);

    // A redo brings the worktree back.
    work(&sandbox, &["resume", id(&run), "--from", "tell", "--skip-cleanup"], 0);
    assert_eq!(sandbox.read(worktree(&run).join("cart.txt")), "total\n");
}

#[test]
fn the_base_is_the_flag_then_the_setting_and_steps_work_in_the_same_subfolder() {
    let sandbox = project("- {id: make, run: 'cat here.txt > copy.txt'}");
    for name in ["develop", "release"] {
        sandbox.git(&["switch", "-qc", name, "main"]);
        sandbox.write("web/here.txt", name);
        commit_all(&sandbox, name);
    }
    sandbox.configure("[runs]\nbase_branch = 'develop'\n");
    for (flags, expected) in [(&["--worktree"][..], "develop"), (&["--base", "release"], "release")] {
        let mut command = sandbox.command(ORCHD);
        command.current_dir(sandbox.project.join("web")).args(["run", "job", "--json"]).args(flags);
        let run = result(command.output().unwrap(), 0);
        assert_eq!(on_branch(&sandbox, branch(&run), "web/copy.txt"), expected);
    }
}

#[test]
fn what_would_keep_a_worktree_from_being_made_is_refused_before_the_run_starts() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, "- {id: make, run: 'true'}");
    let refusal = |flags: &[&str]| sandbox.orchd_error(&[&IN_WORKTREE[..], flags].concat());
    assert_holds(&refusal(&[]), &["has none yet"]);
    sandbox.git(&["commit", "-qm", "Start", "--allow-empty"]);
    assert_holds(&refusal(&["--base", "nowhere"]), &["the base nowhere is no branch"]);
    assert_holds(&refusal(&["--var", "branch_name=x"]), &["orchd sets `vars.branch_name`"]);

    sandbox.configure("[runs]\nsetup = ['npm ci']\n");
    let preview = sandbox.orchd(&[&IN_WORKTREE[..], &["--dry-run"]].concat());
    assert_holds(&preview, &["git worktree add", "orchd/add-a-cart-", "npm ci"]);
    assert_eq!(worktree_count(&sandbox), 0);

    fs::remove_dir_all(sandbox.project.join(".git")).unwrap();
    fs::create_dir(sandbox.root.join(".git")).unwrap();
    assert_holds(&refusal(&[]), &["needs a git repository"]);
    assert!(latest_run(&sandbox).is_null());
}

#[test]
fn runs_that_start_at_once_after_the_remote_has_moved_all_get_its_tip() {
    let mut sandbox = Sandbox::new();
    let _github = host_on_github(&mut sandbox);
    pipeline(&sandbox, "- {id: make, run: 'cp news.txt copy.txt'}");
    sandbox.configure("[runs]\nfault_retries = 0\n");
    let other = sandbox.root.join("other");
    sandbox.git(&["clone", "-qb", "main", "../acme/shop.git", "../other"]);
    sandbox.write(other.join("news.txt"), "moved");
    for args in [&["add", "."][..], &["commit", "-qm", "Move on"], &["push", "-q"]] {
        git_in(&sandbox, &other, args);
    }

    let workers = [(); 4].map(|()| begin(&sandbox, &["run", "job", "--base", "origin/main"]));

    for worker in workers {
        let run = result(worker.wait_with_output().unwrap(), 0);
        assert_eq!(on_branch(&sandbox, branch(&run), "copy.txt"), "moved");
    }
}

#[test]
fn a_secret_in_the_task_reaches_no_name_and_no_commit() {
    let sandbox = project("- {id: make, run: 'echo total > cart.txt'}");
    let secret = "a1b2c3d4e5".repeat(4);
    let run = work(&sandbox, &["run", "job", &format!("Use ghp_{}", &secret[..36]), "--worktree"], 0);
    let names = format!("{} {}", branch(&run), subjects(&sandbox, branch(&run)));
    assert!(names.contains("Use") && !names.contains(&secret[..10]), "{names}");
}

#[test]
fn clean_removes_only_the_worktrees_of_ended_runs_that_hold_no_unsaved_work() {
    let sandbox = project(
        "- {id: make, run: 'echo total > cart.txt'}\n- {id: judge, needs: [make], run: '{{ task }}'}",
    );
    let start = |task, status| work(&sandbox, &["run", "job", task, "--worktree", "--skip-cleanup"], status);
    let [done, edited, failed, cancelled] = [("true", 0), ("true", 0), ("false", FAILED), ("false", FAILED)]
        .map(|(task, status)| start(task, status));
    sandbox.write(worktree(&edited).join("idea.txt"), "mine");
    sandbox.orchd(&["cancel", id(&cancelled)]);
    let states = |args: &[&str]| {
        let listed = work(&sandbox, args, 0)["worktrees"].as_array().unwrap().clone();
        [&done, &edited, &failed, &cancelled].map(|run| {
            let found = listed.iter().find(|it| it["run_id"] == id(run) && it["branch"] == branch(run));
            found.map_or("gone", |it| it["state"].as_str().unwrap()).to_owned()
        })
    };

    assert_eq!(states(&["worktrees"]), ["removable", "unsaved", "in_use", "removable"]);
    assert_holds(
        &sandbox.orchd(&["worktrees", "list"]),
        &["uncommitted work: idea.txt", "orchd worktrees clean"],
    );
    assert_eq!(states(&["worktrees", "clean"]), ["removed", "unsaved", "in_use", "removed"]);
    assert_eq!(on_branch(&sandbox, branch(&cancelled), "cart.txt"), "total\n");

    // Forgetting a project deletes none of its work, and what is saved can then be cleaned away.
    sandbox.call("data.forget", json!({"cwd": sandbox.project}));
    assert_eq!(states(&["worktrees", "clean", "--all"]), ["gone", "unsaved", "removed", "gone"]);
    assert_eq!(sandbox.read(worktree(&edited).join("idea.txt")), "mine");
}

#[test]
fn a_home_behind_a_link_gives_real_paths() {
    let sandbox = project("- {id: make, run: 'echo total > cart.txt'}");
    let real = sandbox.root.join("elsewhere");
    fs::create_dir(&real).unwrap();
    std::os::unix::fs::symlink(&real, sandbox.state()).unwrap();
    let run = work(&sandbox, &IN_WORKTREE, 0);
    assert!(worktree(&run).starts_with(real));
    assert_eq!(touched(&sandbox, branch(&run)), "cart.txt");
}
