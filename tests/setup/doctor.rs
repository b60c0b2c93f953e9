use std::fs;
use std::io::Write;
use std::os::unix::net::UnixListener;
use std::thread;

use serde_json::{Value, json};

use super::*;
use crate::sandbox::stdout_of;

/// A sound installation.
fn installed() -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.env.push(("ORCHD_DEADLINE_MS".into(), "30000".into()));
    sandbox.install_script("claude", "echo '99.0.0 (Claude Code)'");
    sandbox.orchd(&["init"]);
    sandbox
}

/// Expects a finding whose message and fix hold these texts, and an exit status that fits the report.
#[track_caller]
fn expect(sandbox: &Sandbox, level: &str, check: &str, message: &str, fix: &str) {
    let output = sandbox.try_orchd(&["doctor", "--json"]);
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let holds = |field: &Value, text| field.as_str().unwrap_or_default().contains(text);
    let mut findings = report["findings"].as_array().unwrap().iter();
    assert!(
        findings.any(|f| f["level"] == level
            && f["check"] == check
            && holds(&f["message"], message)
            && holds(&f["fix"], fix)),
        "{report:#}"
    );
    assert_eq!(output.status.code(), Some((level == "failure").into()), "{report:#}");
}

fn edit_settings(sandbox: &Sandbox, edit: impl FnOnce(&mut Value)) {
    let mut settings = read_json(sandbox, LOCAL);
    edit(&mut settings);
    sandbox.write(LOCAL, settings.to_string());
}

#[test]
fn a_sound_installation_passes_and_the_probes_leave_no_trace() {
    let sandbox = installed();
    sandbox.orchd(&["init", "--project"]);
    let printed = sandbox.orchd(&["doctor", "--strict"]);
    assert_eq!(printed.matches("to the database").count(), 2, "{printed}");
    assert_eq!(sandbox.call("session.list", json!({}))["sessions"], json!([]));
}

#[test]
fn missing_and_broken_registrations() {
    let sandbox = installed();
    edit_settings(&sandbox, |settings| settings["hooks"]["SubagentStop"] = json!([]));
    expect(&sandbox, "failure", "hooks", "SubagentStop", "orchd init");
    sandbox.orchd(&["init"]);
    edit_settings(&sandbox, |settings| settings["disableAllHooks"] = json!(true));
    expect(&sandbox, "failure", "hooks", "no hooks", "disableAllHooks");
    sandbox.write(LOCAL, "{\n\"a\": 1,\n}");
    expect(&sandbox, "failure", "hooks", "line 3", "mend");
    sandbox.write(LOCAL, "{}");
    expect(&sandbox, "failure", "hooks", "not registered", "orchd init");
}

#[test]
fn a_binary_that_is_gone_here_or_in_another_project() {
    let sandbox = installed();
    let (old, other) = (install_binaries(&sandbox, "old"), sandbox.root.join("other project"));
    fs::create_dir(&other).unwrap();
    for folder in [&sandbox.project, &other] {
        stdout_of(sandbox.command(&old).current_dir(folder).arg("init").output().unwrap());
    }
    expect(&sandbox, "warning", "hooks", "another orchd", "orchd init");
    fs::remove_dir_all(old.parent().unwrap()).unwrap();
    expect(&sandbox, "failure", "hooks", "is gone", "orchd init");
    expect(&sandbox, "failure", "mcp", "is gone", "orchd init");
    sandbox.orchd(&["init"]);
    expect(&sandbox, "warning", "stale", "is gone", "other project' && orchd init");
    assert!(!sandbox.try_orchd(&["doctor", "--strict"]).status.success());
}

#[test]
fn a_hook_that_delivers_nothing_fails_the_probe() {
    let sandbox = installed();
    sandbox.orchd(&["init", "--project"]);
    sandbox.install_script("orch-hook", "exit 0");
    expect(&sandbox, "failure", "probe", "did not reach", "PATH");
}

#[test]
fn a_command_that_came_with_the_project_is_never_run() {
    let sandbox = installed();
    sandbox.orchd(&["init", "--project"]);
    sandbox.write(SHARED, sandbox.read(SHARED).replace("if command", "touch ran; if command"));
    expect(&sandbox, "warning", "hooks", "not probed", "orchd init --project");
    assert!(!sandbox.project.join("ran").exists());
}

#[test]
fn only_hooks_that_see_spawns_are_conflicts() {
    let sandbox = installed();
    for (matcher, conflicts) in [("", true), ("Bash|Task", true), ("Ag.*", true), ("Bash|TaskList", false)] {
        let group = json!({"matcher": matcher, "hooks": [{"type": "command", "command": "./rewrite.sh"}]});
        sandbox.write(SHARED, json!({"hooks": {"PreToolUse": [group]}}).to_string());
        assert_eq!(sandbox.orchd(&["doctor"]).contains("./rewrite.sh"), conflicts, "{matcher}");
    }
}

#[test]
fn faults_in_the_users_files_come_with_their_paths() {
    let sandbox = installed();
    sandbox.write(".claude/agents/binary.md", b"\0\xff\xfe");
    expect(&sandbox, "warning", "agents", "binary.md", "orchd agents");
    sandbox.write(".claude/orchd/pipelines/broken.yaml", "name: [");
    expect(&sandbox, "warning", "pipelines", "broken.yaml", "orchd pipelines");
    fs::remove_file(sandbox.home.join(".claude/commands/orch/run.md")).unwrap();
    expect(&sandbox, "warning", "commands", "1 slash command", "orchd init");
    sandbox.install_script("claude", "echo '2.1.9 (Claude Code)'");
    expect(&sandbox, "warning", "host", "2.1.9", "claude update");
    sandbox.configure("[orchestration]\nenabled = false\n");
    expect(&sandbox, "warning", "settings", "disabled", "config.toml");
    sandbox.configure("[guard]\nmode = \"loud\"\n");
    expect(&sandbox, "failure", "settings", "config.toml:2", "orchd config check");
}

#[test]
fn while_orchd_is_off_the_doctor_says_so_and_starts_nothing() {
    let sandbox = installed();
    sandbox.orchd(&["off", "--for", "1h"]);
    expect(&sandbox, "failure", "switch", "off until", "orchd on");
    assert!(!sandbox.state().join("orchd.sock").exists());
}

#[test]
fn a_daemon_that_sends_garbage_shows_with_what_it_cost() {
    let sandbox = installed();
    let socket = sandbox.state().join("orchd.sock");
    let listener = UnixListener::bind(&socket).unwrap();
    thread::spawn(move || {
        // Each connection stays open, so that the client gets as far as the answer.
        let _open: Vec<_> =
            listener.incoming().flatten().inspect(|mut s| _ = s.write_all(b"garbage\n")).collect();
    });
    sandbox.hook(json!({"hook_event_name": "Stop"}));
    let output = sandbox.try_orchd(&["doctor"]);
    let printed = String::from_utf8(output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(1));
    for finding in ["FAIL daemon     cannot understand", "1 event not yet delivered", "1 hook failed"] {
        assert!(printed.contains(finding), "{printed}");
    }

    fs::remove_file(socket).unwrap();
    expect(&sandbox, "ok", "spool", "empty", "");
    expect(&sandbox, "warning", "failures", "0 events lost", "log");
}

#[test]
fn the_shared_file_alone_does_not_serve_a_subfolder() {
    let mut sandbox = installed();
    sandbox.orchd(&["uninstall"]);
    sandbox.orchd(&["init", "--project"]);
    sandbox.project.push("sub");
    fs::create_dir(&sandbox.project).unwrap();
    expect(&sandbox, "failure", "hooks", "in a subfolder", "orchd init");
    sandbox.orchd(&["init"]);
    assert_eq!(sandbox.orchd(&["doctor", "--strict"]).matches("to the database").count(), 1);
}

#[test]
fn settings_that_silence_orchd_are_named() {
    let sandbox = installed();
    for mode in ["off", "observe"] {
        sandbox.configure(&format!("briefs.mode = '{mode}'"));
        expect(&sandbox, "warning", "settings", &format!("briefs.mode is {mode}"), "config.toml");
    }
    sandbox.write(SHARED, json!({"env": {"ORCHD_DISABLE": "1"}}).to_string());
    expect(&sandbox, "failure", "switch", "settings.json sets ORCHD_DISABLE", "env");
    let other = sandbox.root.join("other-state");
    edit_settings(&sandbox, |settings| settings["env"] = json!({"ORCHD_DISABLE": "0", "ORCHD_HOME": other}));
    expect(&sandbox, "warning", "home", "other-state", "ORCHD_HOME");
}

#[test]
fn a_hand_written_entry_is_known_as_orchds() {
    let sandbox = installed();
    let hook = shlex::try_quote(HOOK).unwrap();
    for command in [hook.to_string(), format!("{hook} local")] {
        let group = json!({"hooks": [{"type": "command", "command": command}]});
        sandbox.write(LOCAL, json!({"hooks": {"PreToolUse": [group]}}).to_string());
        expect(&sandbox, "warning", "hooks", "hand-written", "orchd init");
        assert!(!sandbox.orchd(&["doctor"]).contains("overwrite"));
    }
    sandbox.orchd(&["init"]);
    sandbox.orchd(&["doctor", "--strict"]);
}

#[test]
fn a_daemon_of_another_profile_fails() {
    let mut sandbox = installed();
    sandbox.call("daemon.status", json!({}));
    sandbox.env.push(("CLAUDE_CONFIG_DIR".into(), sandbox.home.join("work").to_str().unwrap().into()));
    sandbox.orchd(&["init"]);
    expect(&sandbox, "failure", "profile", "home/work", "ORCHD_HOME");
    sandbox.orchd(&["stop"]);
    sandbox.orchd(&["doctor"]);
}
