//! What is peculiar to macOS, as far as any system can show it.

use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;

use orchd_proto::home::open_lock;

use super::*;
use crate::check::assert_holds;

#[test]
fn a_daemon_that_refuses_connections_under_its_lock_is_not_taken_for_absent() {
    let sandbox = Sandbox::new();
    let home = sandbox.orchd_home();
    home.create().unwrap();
    // With a full backlog, macOS answers as every system does for a socket that nobody listens on.
    drop(UnixListener::bind(home.socket()).unwrap());
    let lock = open_lock(&home.daemon_lock()).unwrap();
    lock.lock().unwrap();

    assert_holds(&sandbox.orchd_error(&["stop"]), &["did not answer"]);
    assert_holds(&sandbox.orchd_error(&["uninstall", "--all", "--purge"]), &["did not answer"]);
    let answer = sandbox.hook(json!({"hook_event_name": "Stop"}));
    assert_holds(answer["systemMessage"].as_str().unwrap(), &["did not answer"]);
    assert_eq!(sandbox.spooled(), 1);

    lock.unlock().unwrap();
    assert_eq!(sandbox.session("s1")["events"], 1);
}

#[test]
fn a_home_and_a_project_behind_links_are_one_with_their_real_paths() {
    let mut sandbox = Sandbox::new();
    // As `/tmp` and `/var` lead to `/private`.
    let link = sandbox.root.join("var");
    symlink(&sandbox.root, &link).unwrap();
    fs::create_dir(sandbox.root.join("tmp")).unwrap();
    for (name, folder) in [("HOME", "home"), ("TMPDIR", "tmp")] {
        sandbox.env.push((name.into(), link.join(folder).display().to_string()));
    }
    let project = link.join("project");
    sandbox.write(".claude/orchd/pipelines/job.yaml", "name: job\nsteps: [{id: a, run: 'echo a > a.txt'}]");
    sandbox.git(&["add", "."]);
    sandbox.git(&["commit", "-qm", "Start"]);
    let run = |script: &str| shell(&sandbox, &format!("cd \"$1\"; {script}"), &[project.to_str().unwrap()]);

    run("orchd init");
    assert_holds(&sandbox.orchd(&["init"]), &["already registered"]);
    assert_holds(&run("orchd doctor || true"), &["to the database"]);
    sandbox.hook(json!({"hook_event_name": "Stop", "cwd": project}));
    assert_eq!(sandbox.session("s1")["project"], json!(sandbox.project));

    run("orchd run job --worktree --skip-cleanup");
    let run_id = sandbox.call("run.list", json!({"cwd": sandbox.project}))["runs"][0]["run_id"].take();
    assert_holds(&run("orchd worktrees"), &[run_id.as_str().unwrap()]);

    run("orchd uninstall --all --purge");
    assert!(!sandbox.state().exists() && !sandbox.project.join(LOCAL).exists());
}
