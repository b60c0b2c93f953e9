use std::fs;

use serde_json::json;

use super::*;
use crate::sandbox::stdout_of;

const OTHER_TOOLS: &str = r#"{
    "permissions": {"allow": ["Bash(ls:*)", "mcp__orchd__find_agent"], "deny": []},
    "hooks": {
        "Stop": [ {"hooks": [{"type": "command", "command": "say 'orch-hook is done'"}]} ],
        "SessionEnd": [],
        "Notification": [{"hooks": [{"type": "command", "command": "caf\u00e9"}]}]
    },
    "cleanupPeriodDays": 1.50e1
}"#;

#[test]
fn every_file_comes_back_byte_for_byte() {
    let as_saved_on_windows = format!("\u{feff}{}\r\n", OTHER_TOOLS.replace('\n', "\r\n"));
    let compact = r#"{"hooks":{},"permissions":{"allow":[]},"mcpServers":{},"cut":"\ud83d"}"#;
    for content in [None, Some(""), Some("{}"), Some(compact), Some(OTHER_TOOLS), Some(&as_saved_on_windows)]
    {
        let sandbox = Sandbox::new();
        for file in [LOCAL, SHARED, ".mcp.json", "../home/.claude.json", "../home/.claude/settings.json"] {
            content.map(|content| sandbox.write(file, content));
        }
        let before = snapshot(&sandbox);
        for scope in [&[][..], &["--project"], &["--user"]] {
            sandbox.orchd(&[&["init", "--allow-tools"], scope].concat());
        }
        assert!(sandbox.read(SHARED).contains("mcp__orchd__read_notes"));
        sandbox.orchd(&["uninstall"]);
        sandbox.orchd(&["uninstall", "--user"]);
        assert_unchanged(&sandbox, &before);
    }
}

#[test]
fn what_others_add_meanwhile_survives_in_its_order() {
    let sandbox = Sandbox::new();
    sandbox.write(LOCAL, OTHER_TOOLS);
    let mut expected = read_json(&sandbox, LOCAL);
    sandbox.orchd(&["init", "--allow-tools"]);

    let mut settings = read_json(&sandbox, LOCAL);
    assert_eq!(settings["hooks"]["Stop"][0], expected["hooks"]["Stop"][0]);
    let later = json!({"type": "command", "command": "later"});
    settings["hooks"]["Stop"][1]["hooks"].as_array_mut().unwrap().push(later.clone());
    expected["hooks"]["Stop"].as_array_mut().unwrap().push(json!({"hooks": [later]}));
    for file in [&mut settings, &mut expected] {
        file["permissions"]["allow"].as_array_mut().unwrap().push(json!("WebSearch"));
        file["model"] = json!("opus");
    }
    sandbox.write(LOCAL, settings.to_string());
    sandbox.orchd(&["uninstall"]);
    assert_eq!(sandbox.read(LOCAL), expected.to_string());
}

#[test]
fn all_reaches_other_projects_even_deleted_ones() {
    let sandbox = Sandbox::new();
    let (plain, deleted) = (sandbox.root.join("plain"), sandbox.root.join("deleted"));
    fs::create_dir(&plain).unwrap();
    let before = snapshot(&sandbox);
    fs::create_dir(&deleted).unwrap();
    for folder in [&plain, &deleted, &sandbox.project] {
        stdout_of(sandbox.command(ORCHD).current_dir(folder).arg("init").output().unwrap());
    }
    fs::remove_dir_all(deleted).unwrap();

    assert!(sandbox.orchd(&["uninstall"]).contains(plain.to_str().unwrap()));
    assert!(sandbox.home.join(".claude/commands/orch/run.md").exists(), "another project needs the commands");
    assert!(sandbox.orchd(&["uninstall", "--all", "--dry-run"]).contains("Would delete"));
    assert!(plain.join(LOCAL).exists());
    sandbox.orchd(&["uninstall", "--all"]);
    assert_unchanged(&sandbox, &before);
    assert_eq!(sandbox.orchd(&["uninstall", "--all"]), "Nothing to remove here.\n");
}

#[test]
fn the_users_own_command_and_server_are_left_alone() {
    let sandbox = Sandbox::new();
    let command = sandbox.write(sandbox.home.join(".claude/commands/orchestrator.md"), "Mine.");
    let servers = r#"{"mcpServers": {"orchd": {"command": "my-wrapper"}}}"#;
    sandbox.write(".mcp.json", servers);
    let before = snapshot(&sandbox);
    assert_eq!(sandbox.orchd(&["init", "--project"]).matches("Kept your own").count(), 2);
    assert_eq!((sandbox.read(command).as_str(), sandbox.read(".mcp.json").as_str()), ("Mine.", servers));
    sandbox.orchd(&["uninstall"]);
    assert_unchanged(&sandbox, &before);
}

#[test]
fn a_colleagues_shared_registration_goes_only_on_request() {
    let sandbox = Sandbox::new();
    sandbox.orchd(&["init", "--project"]);
    sandbox.write("CLAUDE.md", "<!-- orchd:begin -->\nDelegate.\n<!-- orchd:end -->\n");
    fs::remove_dir_all(sandbox.state()).unwrap();
    sandbox.orchd(&["uninstall", "--all"]);
    assert!(sandbox.read("CLAUDE.md").contains("Delegate."));
    assert!(sandbox.read(SHARED).contains("orch-hook"));
    sandbox.orchd(&["uninstall", "--project"]);
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_moved_project_is_told_what_is_left() {
    let mut sandbox = Sandbox::new();
    sandbox.write("CLAUDE.md", "Mine.\n");
    sandbox.orchd(&["init", "--allow-tools", "--claude-md"]);
    let (gone, moved) = (format!("{} is gone", sandbox.project.display()), sandbox.root.join("moved"));
    fs::rename(&sandbox.project, &moved).unwrap();
    sandbox.project = moved;

    let printed = sandbox.orchd(&["uninstall"]);
    assert!(printed.contains(&gone) && printed.contains("mcp__orchd__read_notes"), "{printed}");
    assert_eq!(sandbox.read("CLAUDE.md"), "Mine.\n");
    assert!(!sandbox.read(LOCAL).contains("orch-hook"));
    let printed = sandbox.orchd(&["uninstall", "--all"]);
    assert!(printed.contains(&format!("{gone}. If it was moved, run `orchd uninstall`")), "{printed}");
}

#[test]
fn a_broken_file_holds_up_only_its_own_project() {
    let sandbox = Sandbox::new();
    let other = sandbox.root.join("other");
    fs::create_dir(&other).unwrap();
    let before = snapshot(&sandbox);
    stdout_of(sandbox.command(ORCHD).current_dir(&other).arg("init").output().unwrap());
    sandbox.orchd(&["init"]);
    let sound = sandbox.read(other.join(LOCAL));
    let broken = sandbox.write(other.join(LOCAL), "{,");

    let output = sandbox.try_orchd(&["uninstall", "--all"]);
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains(broken.to_str().unwrap()));
    assert!(!sandbox.project.join(LOCAL).exists());
    sandbox.write(broken, sound);
    sandbox.orchd(&["uninstall", "--all"]);
    assert_unchanged(&sandbox, &before);
}

#[test]
fn a_purge_deletes_the_state_and_names_the_worktrees_that_it_spares() {
    let sandbox = Sandbox::new();
    sandbox.orchd(&["init"]);
    sandbox.write(".claude/orchd/pipelines/job.yaml", "name: job\nsteps:\n  - {id: a, run: 'true'}\n");
    sandbox.orchd(&["run", "job"]);
    sandbox.git(&["commit", "-qm", "Start", "--allow-empty"]);
    sandbox.write(".git/info/exclude", "notes\n");
    let [clean, dirty, ignored] = ["clean", "dirty", "ignored"].map(|name| {
        let path = sandbox.state().join("worktrees/acme/shop").join(name);
        sandbox.git(&["worktree", "add", "-q", path.to_str().unwrap()]);
        path
    });
    let work = [sandbox.write(dirty.join("work"), "mine"), sandbox.write(ignored.join("notes"), "mine")];

    let planned = sandbox.orchd(&["uninstall", "--all", "--purge", "--dry-run"]);
    assert!(planned.contains("Would keep") && clean.exists() && sandbox.state().join("orchd.db").exists());
    let told = sandbox.orchd(&["uninstall", "--all", "--purge"]);

    assert!(told.contains(&format!("Kept {}: it holds uncommitted work.", dirty.display())), "{told}");
    assert!(
        told.contains(&format!("Kept {}: it holds files that git ignores.", ignored.display())),
        "{told}"
    );
    assert!(work.iter().all(|file| file.exists()) && !clean.exists(), "{told}");
    assert_eq!(std::fs::read_dir(sandbox.state()).unwrap().count(), 1, "{told}");
    assert!(sandbox.git(&["branch"]).contains("clean"));
}
