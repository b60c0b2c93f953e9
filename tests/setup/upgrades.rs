//! The paths that `init` registers, in the layouts of package managers.

use std::os::unix::fs::symlink;

use orchd_proto::VERSION;

use super::*;
use crate::check::assert_holds;

fn run(sandbox: &Sandbox, orchd: &Path, args: &[&str]) -> String {
    stdout_of(sandbox.command(orchd).args(args).output().unwrap())
}

/// Checks that the hook, the MCP entry and the service all name `folder`, and that the hook works.
#[track_caller]
fn assert_registered_in(sandbox: &Sandbox, orchd: &Path, folder: &Path, session_id: &str) {
    let hook = registered_hook(sandbox);
    assert_eq!(hook["command"], json!(folder.join("orch-hook")));
    let daemon = folder.join("orchd").display().to_string();
    assert_holds(&sandbox.read(sandbox.home.join(".claude.json")), &[&daemon]);
    assert_holds(&run(sandbox, orchd, &["service", "print", "--manager", "launchd"]), &[&daemon]);
    run_handler(sandbox, &hook, session_id);
    assert_eq!(sandbox.session(session_id)["events"], 1);
}

#[test]
fn the_links_of_homebrew_and_nix_are_registered_and_outlast_an_upgrade() {
    let hash = "0123456789abcdfghijklmnpqrsvwxyz";
    for (old, new) in [
        ("Cellar/orchd/1.0.0/bin".to_owned(), "Cellar/orchd/1.0.1/bin"),
        (format!("store/{hash}-orchd/bin"), "store/zyxwvsrqpnmlkjihgfdcba9876543210-orchd/bin"),
    ] {
        let sandbox = Sandbox::new();
        let (old, new, links) = (sandbox.root.join(old), sandbox.root.join(new), sandbox.root.join("bin"));
        let link_to = |folder: &Path| {
            _ = fs::remove_dir_all(&links);
            fs::create_dir(&links).unwrap();
            for name in ["orchd", "orch-hook"] {
                symlink(folder.join(name), links.join(name)).unwrap();
            }
        };
        let orchd = install_binaries(&sandbox, old.to_str().unwrap());
        link_to(&old);
        run(&sandbox, &orchd, &["init"]);

        fs::rename(old.parent().unwrap(), new.parent().unwrap()).unwrap();
        link_to(&new);
        assert_registered_in(&sandbox, &links.join("orchd"), &links, "upgraded");
        assert!(!sandbox.state().join("binaries").exists());
    }
}

#[test]
fn binaries_of_npx_or_nvm_are_copied_and_the_copies_follow_an_upgrade() {
    for folder in [
        "home/.npm/_npx/5f3a/node_modules/orchd-linux-x64/bin",
        "home/.nvm/versions/node/v22.1.0/lib/node_modules/orchd/node_modules/orchd-linux-x64/bin",
    ] {
        let sandbox = Sandbox::new();
        let (older, copies) = (install_older_binaries(&sandbox, folder), sandbox.state().join("binaries"));
        assert_holds(&run(&sandbox, &older, &["init", "--dry-run"]), &["Would copy the binaries"]);
        assert!(!copies.exists());
        assert_holds(&run(&sandbox, &older, &["init"]), &["Copied the binaries"]);
        let kept = sandbox.root.join("kept");
        fs::rename(older.parent().unwrap(), &kept).unwrap();
        let copied_version = || run(&sandbox, &copies.join("orchd"), &["--version"]);
        run_handler(&sandbox, &registered_hook(&sandbox), "before");
        assert_holds(&copied_version(), &[&older_version()]);

        // Any command of the newer release does it, and none of the older one undoes it.
        let newer = install_binaries(&sandbox, folder);
        run(&sandbox, &newer, &["status"]);
        run(&sandbox, &kept.join("orchd"), &["status"]);
        assert_holds(&copied_version(), &[VERSION]);
        assert_eq!(sandbox.session("before")["events"], 1);
        assert_registered_in(&sandbox, &newer, &copies, "after");

        run(&sandbox, &newer, &["uninstall", "--all", "--purge"]);
        assert!(!sandbox.state().exists());
    }
}

#[test]
fn the_queue_is_worked_on_across_an_upgrade() {
    let sandbox = Sandbox::new();
    let orchd = install_binaries(&sandbox, "tools");
    // npm moves the old folder aside, and deletes it once the new one is there.
    let upgrade = "cd ..; mv tools old; cp -R old tools; rm -r old";
    for (name, script) in [("upgrade", upgrade), ("later", "touch done")] {
        let text = format!("name: {name}\nsteps: [{{id: a, run: '{script}'}}]");
        sandbox.write(format!(".claude/orchd/pipelines/{name}.yaml"), text);
        sandbox.orchd(&["run", name, "--queue"]);
    }

    run(&sandbox, &orchd, &["work", "--until-idle", "--jobs", "1"]);
    assert!(sandbox.project.join("done").exists());
}

#[test]
fn a_real_path_that_an_earlier_init_wrote_works_and_the_doctor_says_that_it_will_not_last() {
    let sandbox = Sandbox::new();
    let orchd = install_binaries(&sandbox, "Cellar/orchd/1.0.0/bin");
    sandbox.orchd(&["init"]);
    let built = fs::canonicalize(HOOK).unwrap();
    let in_cellar = orchd.with_file_name("orch-hook");
    sandbox.write(LOCAL, sandbox.read(LOCAL).replace(built.to_str().unwrap(), in_cellar.to_str().unwrap()));

    let report = sandbox.command(&orchd).arg("doctor").output().unwrap().stdout;
    assert_holds(&String::from_utf8(report).unwrap(), &["which an upgrade may remove", "to the database"]);
}
