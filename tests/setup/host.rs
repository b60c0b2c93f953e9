//! Each kind of registration in the real Claude Code.

use serde_json::{Value, json};

use super::*;
use crate::lab::{Lab, call, result_of, say, spawn};
use crate::sandbox::stdout_of;

const ROLE: &str = "You glaze pots, and never fire them twice.";

fn claude(lab: &Lab, args: &[&str]) -> String {
    stdout_of(lab.command("claude").args(args).output().unwrap())
}

fn install_plugin(lab: &Lab) {
    // A copy, so that the host cannot take the build folder for part of the marketplace.
    let market = lab.root.join("market");
    fs::create_dir(&market).unwrap();
    let mut copy = lab.command("cp");
    stdout_of(
        copy.current_dir(REPOSITORY).args(["-R", ".claude-plugin", "plugin"]).arg(&market).output().unwrap(),
    );
    claude(lab, &["plugin", "marketplace", "add", market.to_str().unwrap()]);
    claude(lab, &["plugin", "install", "orch@orchd"]);
}

/// Has the host spawn a subagent and call one of orchd's tools. Returns the session.
#[track_caller]
fn converse(lab: &Lab, tool: &str, flags: &[&str]) -> Value {
    lab.agent("potter", "Glazes pots", ROLE);
    lab.script("POT", [say("Glazed.")]);
    lab.script(
        "MAIN",
        [
            spawn(json!({"prompt": "POT As the potter agent, glaze this.", "run_in_background": false})),
            call(tool, json!({"query": "glaze pots"})),
        ],
    );
    let result = lab.claude("MAIN go", flags);
    assert_eq!(result["permission_denials"], json!([]));
    assert_eq!(lab.sent_to("POT").matches(ROLE).count(), 1);
    assert_eq!(lab.sent_to("MAIN").matches("## Subagent Orchestration Protocol").count(), 1);
    let messages = lab.requests("MAIN").pop().unwrap()["messages"].take();
    let blocks =
        messages.as_array().unwrap().iter().filter_map(|message| message["content"].as_array()).flatten();
    let found = blocks.filter(|block| block["type"] == "tool_result").nth(1).unwrap();
    assert!(found["is_error"] != true && found.to_string().contains("potter"), "{found}");

    let session = lab.session(result["session_id"].as_str().unwrap());
    assert_eq!(session["orchestration_compliance"]["total_task_calls"], 1);
    assert_eq!(session["executions"].as_array().unwrap().len(), 1);
    session
}

#[test]
fn the_manifests_validate() {
    let lab = Lab::new();
    for path in [REPOSITORY.to_owned(), format!("{REPOSITORY}/plugin")] {
        assert!(claude(&lab, &["plugin", "validate", "--strict", &path]).contains("passed"));
    }
    let manifest = read_json(&lab, format!("{REPOSITORY}/plugin/.claude-plugin/plugin.json"));
    assert_eq!(manifest["version"], env!("CARGO_PKG_VERSION"));
}

#[test]
fn the_plugin_works_alone_and_adding_init_doubles_nothing() {
    const TOOL: &str = "mcp__plugin_orch_orchd__find_agent";
    let lab = Lab::new();
    install_plugin(&lab);
    let alone = converse(&lab, TOOL, &["--allowedTools", TOOL, "--permission-mode", "default"]);
    let sprint = lab.claude("/orch:sprint on", &[]);
    assert_eq!(lab.session(sprint["session_id"].as_str().unwrap())["sprint"], true);
    assert!(lab.orchd(&["doctor", "--strict"]).contains("from the plugin orch@orchd to the database"));

    // Otherwise the second brief would quote the first one's result.
    lab.call("data.forget", json!({"session_id": alone["session_id"]}));
    lab.orchd(&["init"]);
    let both = converse(&lab, TOOL, &["--allowedTools", TOOL, "--permission-mode", "default"]);
    assert_eq!((&both["events"], &both["injected_bytes"]), (&alone["events"], &alone["injected_bytes"]));
}

#[test]
fn each_scope_works_from_an_awkward_folder() {
    for scope in [&[][..], &["--project"], &["--user"]] {
        let lab = Lab::new();
        // The host heeds a shared file's allow rules only in a trusted folder.
        let trust = json!({"projects": {lab.project.to_str().unwrap(): {"hasTrustDialogAccepted": true}}});
        lab.write(lab.home.join(".claude.json"), trust.to_string());
        let mut init = lab.command(install_binaries(&lab, AWKWARD_FOLDER));
        stdout_of(init.args(["init", "--allow-tools"]).args(scope).output().unwrap());
        converse(&lab, "mcp__orchd__find_agent", &["--permission-mode", "default"]);
    }
}

#[test]
fn slash_commands_reach_a_worktree_and_the_model_cannot_invoke_them() {
    let lab = Lab::new();
    lab.orchd(&["init"]);
    lab.git(&["worktree", "add", "-q", "../tree"]);
    lab.script("TASK", [call("Skill", json!({"skill": "orch:loop", "args": "forever"}))]);
    let mut command = lab.claude_command("/orch:spawn TASK look around", &[]);
    result_of(command.current_dir(lab.root.join("tree")).spawn().unwrap());
    let sent = lab.sent_to("TASK");
    assert!(sent.contains("orchd:") && sent.contains("disable-model-invocation"), "{sent}");

    lab.script("228", []);
    lab.claude("/orchestrator 228", &[]);
    assert!(lab.sent_to("228").contains("orchd run issue-to-pr"));
}

#[test]
fn without_orchd_the_plugin_says_once_how_to_get_it() {
    const NOTICE: &str = "does nothing until orchd and orch-hook are on the PATH";
    let mut lab = Lab::new();
    install_plugin(&lab);
    let tmux = shell(&lab, "command -v tmux", &[]);
    std::os::unix::fs::symlink(tmux.trim(), lab.root.join("bin/tmux")).unwrap();
    let path = format!("{}/bin:/usr/bin:/bin", lab.root.display());
    lab.env.push(("PATH".into(), path));
    // A session that nobody watches does not use the notice up.
    lab.claude("hello", &[]);

    lab.interactive(&[]).wait_for(NOTICE);
    lab.script("AGAIN", [say("Hello again.")]);
    let second = lab.interactive(&[]);
    second.enter("AGAIN");
    assert!(!second.wait_for("Hello again.").contains(NOTICE));
    assert!(!lab.sent_to("AGAIN").contains(NOTICE));
}

#[test]
fn without_orchd_the_plugin_is_silent_in_a_headless_session() {
    let mut lab = Lab::new();
    install_plugin(&lab);
    let path = format!("{}/bin:/usr/bin:/bin", lab.root.display());
    lab.env.push(("PATH".into(), path));
    // More than a pipe holds, so that a hook which left its input unread would fail.
    let content = "x".repeat(200_000);
    lab.script("MAIN", [call("Write", json!({"file_path": lab.project.join("big"), "content": content}))]);
    let flags = ["--permission-mode", "acceptEdits", "--verbose", "--include-hook-events"];
    let stream = claude(&lab, &[&["-p", "MAIN go", "--output-format", "stream-json"], &flags[..]].concat());
    let events = stream.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let hooks: Vec<_> = events.filter(|event| event["subtype"] == "hook_response").collect();
    assert!(hooks.iter().any(|hook| hook["hook_event"] == "PostToolUse"), "{hooks:?}");
    for hook in hooks {
        assert!(hook["outcome"] == "success" && hook["output"] == "", "{hook}");
    }
    assert!(!lab.state().exists());
}
