//! A worker is killed at each point of fix-pr, and nothing is done twice.

use super::*;

fn kill_after(mut worker: Child, wait: &dyn Fn()) {
    wait();
    worker.kill().unwrap();
    worker.wait().unwrap();
}

/// A command that hangs the first time, once it has made the file `name` in the sandbox's root.
fn hang_once(sandbox: &Sandbox, name: &str) -> String {
    let file = sandbox.root.join(name).display().to_string();
    format!("test -e {file} || {{ touch {file}; exec sleep 600; }}")
}

fn kill_at(sandbox: &Sandbox, worker: Child, name: &str) {
    kill_after(worker, &|| _ = eventually(name, || fs::metadata(sandbox.root.join(name)).ok()));
}

/// Returns the file that gets a line for each push.
fn count_pushes(sandbox: &Sandbox) -> std::path::PathBuf {
    let pushes = sandbox.root.join("pushes");
    sandbox.write_script(
        sandbox.root.join("acme/shop.git/hooks/post-receive"),
        &format!("echo pushed >> {}", pushes.display()),
    );
    pushes
}

#[test]
fn a_kill_at_the_push_and_at_each_answer_repeats_none_of_them() {
    let shop = Shop::new();
    open_pull(&shop, &shop.github, Ci::None);
    let [commented, replied] = [Gate::new(), Gate::new()];
    let mut github = shop.github.data();
    github.review("owner", "CHANGES_REQUESTED", "Add tax.");
    github.comment_on_line("owner", None, "Here.");
    github.faults.push(("POST", "/comments", Fault::Hang(commented.clone())));
    github.faults.push(("POST", "/replies", Fault::Hang(replied.clone())));
    drop(github);
    let pushes = shop.root.join("pushes");
    shop.write_script(
        shop.root.join("acme/shop.git/hooks/post-receive"),
        &format!("echo pushed >> {}; exec sleep 60", pushes.display()),
    );
    shop.script(FIX, [write("tax.txt", "tax"), answer_all()]);

    kill_after(begin(&shop, &FIX_PR), &|| _ = eventually("the push", || fs::metadata(&pushes).ok()));
    let run = latest_run(&shop);
    kill_after(begin(&shop, &["resume", id(&run)]), &|| commented.wait());
    kill_daemon(&shop);
    kill_after(begin(&shop, &["resume", id(&run)]), &|| replied.wait());
    let run = work(&shop, &["resume", id(&run)], 0);

    assert_holds(&history(&run), &["fix: completed; push: interrupted interrupted interrupted completed"]);
    assert_eq!(shop.read(pushes), "pushed\n");
    let github = shop.github.data();
    assert_eq!((github.comments.len(), github.line_comments.len()), (1, 2));
    drop(github);
    // Another run finds it all answered.
    assert_holds(&history(&work(&shop, &FIX_PR, 0)), &["fix: skipped"]);
}

#[test]
fn a_kill_at_each_point_of_a_merge_leads_to_one_merge_and_one_push() {
    let shop = Shop::new();
    open_pull(&shop, &shop.github, Ci::None);
    commit_elsewhere(&shop, "main", "cart.txt", "heading\n");
    shop.github.data().review("owner", "COMMENTED", "Keep both.");
    let pushes = count_pushes(&shop);
    shop.write(".git/info/attributes", "cart.txt merge=slow\n");
    let driver = format!("{}; git merge-file %A %O %B", hang_once(&shop, "merging"));
    shop.git(&["config", "merge.slow.driver", &driver]);
    shop.write_script(".git/hooks/pre-commit", &hang_once(&shop, "committing"));
    // The checks also run before any work, when the base is not merged yet.
    let check = format!("grep heading cart.txt || exit 0; {}", hang_once(&shop, "checking"));
    shop.configure(&format!("{QUICK}checks = {{ tests = '{check}' }}\n"));
    let [asked, killed] = [Gate::new(), Gate::new()];
    shop.script(FIX, [asked.open_then(killed.wait_then(answer_all()))]);

    kill_at(&shop, begin(&shop, &FIX_PR), "merging");
    let run = latest_run(&shop);
    let resume = || begin(&shop, &["resume", id(&run)]);
    kill_after(resume(), &|| asked.wait());
    killed.open();
    let read = call("Read", json!({"file_path": "cart.txt"}));
    // Each resume takes the agent's session up again, and it repeats its answer.
    shop.script(FIX, [read, write("cart.txt", "heading\ntotal\n"), answer_all(), answer_all(), answer_all()]);
    kill_at(&shop, resume(), "committing");
    kill_at(&shop, resume(), "checking");
    let run = result(resume().wait_with_output().unwrap(), 0);

    assert_eq!(history(&run).matches("interrupted").count(), 4);
    assert_eq!(shop.read(pushes), "pushed\n");
    let github = shop.github.data();
    let subjects = github.git(&["log", "--format=%s", &format!("main..{TOPIC}")]).unwrap();
    assert_eq!(subjects, "Merge branch 'main' into topic\nWrite cart.txt");
    assert_eq!(github.git(&["show", "topic:cart.txt"]).unwrap(), "heading\ntotal");
    assert_eq!((github.pulls.len(), github.comments.len()), (1, 1));
}

#[test]
fn a_kill_while_somebody_elses_commit_is_merged_in_loses_neither() {
    let shop = Shop::new();
    open_pull(&shop, &shop.github, Ci::None);
    shop.github.data().review("owner", "COMMENTED", "Add tax.");
    let hook = format!("git rev-parse -q --verify MERGE_HEAD || exit 0\n{}", hang_once(&shop, "committing"));
    shop.write_script(".git/hooks/pre-commit", &hook);
    let [began, pushed] = [Gate::new(), Gate::new()];
    shop.script(FIX, [began.open_then(pushed.wait_then(write("tax.txt", "tax"))), answer_all()]);
    let worker = begin(&shop, &FIX_PR);
    began.wait();
    commit_elsewhere(&shop, TOPIC, "theirs.txt", "theirs");
    let pushes = count_pushes(&shop);
    pushed.open();

    kill_at(&shop, worker, "committing");
    work(&shop, &["resume", id(&latest_run(&shop))], 0);

    assert_eq!(shop.read(pushes), "pushed\n");
    let files = shop.github.data().git(&["ls-tree", "--name-only", TOPIC]).unwrap();
    assert_eq!(files, "cart.txt\ntax.txt\ntheirs.txt");
}
