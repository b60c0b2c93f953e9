//! The last step of the workflow in docs/actions.md, as a hosted runner has it.

use super::*;

/// The script of the step "Work on the issue".
fn documented_script() -> String {
    let page = include_str!("../../../docs/actions.md");
    let step = page.split_once("- name: Work on the issue").unwrap().1;
    let script = step.split_once("run: |\n").unwrap().1.split_once("```").unwrap().0;
    script.lines().map(|line| format!("{}\n", line.trim_start())).collect()
}

#[test]
fn a_labelled_issue_turns_green_in_a_shallow_clone_with_only_a_token() {
    let shop = Shop::new();
    let settings = format!("{QUICK}checks = {{ tests = 'grep total cart.txt' }}\n");
    commit_elsewhere(&shop, "main", ".claude/orchd/config.toml", &settings);
    commit_elsewhere(&shop, "main", "news.txt", "news");
    let (checkout, summary) = (shop.root.join("checkout"), shop.root.join("summary.md"));
    let ssh = format!("core.sshCommand={}", shop.git(&["config", "core.sshCommand"]).trim());
    let clone = ["clone", "-q", "--depth", "1", "--branch", "main", "-c", &ssh, "-c", "ssh.variant=simple"];
    shop.git(&[&clone[..], &["git@github.com:acme/shop.git", checkout.to_str().unwrap()]].concat());
    fs::remove_file(shop.home.join(".gitconfig")).unwrap();
    let start_job = || {
        let mut bash = shop.command("bash");
        bash.args(["-e", "-c", &documented_script()]).current_dir(&checkout);
        bash.env("CI", "true").env("ISSUE", "228").env("GITHUB_STEP_SUMMARY", &summary);
        bash.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };

    shop.github.data().label(228, "stranger", "orchd");
    let refused = start_job().wait_with_output().unwrap();
    assert_eq!(refused.status.code(), Some(FAILED), "{refused:?}");
    assert_holds(&shop.read(&summary), &["applied by stranger"]);
    assert!(shop.requests(PLAN).is_empty());

    shop.github.data().label(228, "owner", "orchd");
    shop.github.data().ci = Ci::Needs("cart.txt");
    let [began, moved] = [Gate::new(), Gate::new()];
    shop.script(PR, [began.open_then(moved.wait_then(answer(json!({}))))]);
    let read = call("Read", json!({"file_path": "cart.txt"}));
    shop.script(FIX, [read, write("cart.txt", "heading\ntotal\n"), answer_all()]);
    let job = start_job();
    began.wait();
    commit_elsewhere(&shop, "main", "cart.txt", "heading\n");
    moved.open();
    let ended = job.wait_with_output().unwrap();

    assert!(ended.status.success(), "{ended:?}");
    assert_holds(&shop.read(&summary), &["completed", &format!("{SITE}/pull/301"), "It is ready to merge"]);
    let github = shop.github.data();
    assert_eq!(github.git(&["show", &format!("{BRANCH}:cart.txt")]).unwrap(), "heading\ntotal");
    assert!(github.git(&["merge-base", "--is-ancestor", "main", BRANCH]).is_some());
    assert!(checkout.join(".git/shallow").exists());
}
