use serde_json::json;

use super::{ACCEPT_EDITS, foreground, lab, session};
use crate::check::{assert_holds, assert_lacks, column};
use crate::lab::{call, say};

const PROTOCOL: &str = "## Subagent Orchestration Protocol";
const MANDATE: &str = "## Current Agent Mandate";

#[test]
fn each_text_reaches_its_own_model_and_no_other() {
    let mut lab = lab();
    lab.env.push(("CLAUDE_CODE_ENABLE_TODO_TOOLS".into(), "1".into()));
    lab.configure("[orchestration]\ncurrent_agent = \"security-auditor\"\n");
    lab.write("CLAUDE.md", "- Never log card numbers.\n");
    let write = |path| call("Write", json!({"file_path": lab.project.join(path), "content": "x\n"}));
    let chore = call("TaskCreate", json!({"subject": "Rename the cart", "description": "d"}));
    lab.script(
        "MAIN",
        [
            chore,
            foreground("general-purpose", "WRITER go"),
            foreground("Explore", "READER look"),
            write("src/main.rs"),
        ],
    );
    lab.script("WRITER", [write("src/api.rs"), say("Written.")]);
    lab.script("READER", [say("Seen.")]);
    lab.claude("How does the checkout flow work across the codebase? MAIN", &ACCEPT_EDITS);

    let for_main =
        [PROTOCOL, MANDATE, "this request suits a subagent", "DELEGATION REQUIRED", "VERIFICATION REMINDER"];
    let main = lab.sent_to("MAIN");
    assert_eq!(for_main.map(|text| main.matches(text).count()), [1; 5]);
    assert_holds(&main, &["changed `src/api.rs`"]);
    assert_lacks(&main, &["SINGLE TASK ONLY"]);
    for key in ["WRITER", "READER"] {
        let sent = lab.sent_to(key);
        assert_lacks(&sent, &for_main);
        assert_eq!(
            ["SINGLE TASK ONLY", "Never log card numbers.", "Rename the cart"]
                .map(|text| sent.matches(text).count()),
            [1; 3],
            "{key}"
        );
    }
    assert_eq!(lab.read("src/main.rs"), "x\n");
    assert_eq!(column(&session(&lab)["direct_writes"], "path"), ["src/main.rs"]);
}

#[test]
fn the_protocol_comes_again_after_compaction() {
    let lab = lab();
    let first = lab.claude("hello", &[]);
    let resume = ["--resume", first["session_id"].as_str().unwrap()];
    lab.claude("/compact", &resume);
    lab.script("LATER", [say("Yes.")]);
    lab.claude("LATER go on", &resume);
    assert_eq!(lab.sent_to("LATER").matches(PROTOCOL).count(), 1);
}

#[test]
fn slash_commands_answer_the_user_or_steer_the_model() {
    let lab = lab();
    lab.configure("[guard]\nmode = \"block\"\nwhen = \"run_or_sprint\"\n");
    let sprint = lab.claude("/orch:sprint on", &[]);
    assert_holds(sprint["result"].as_str().unwrap(), &["sprint mode is on"]);
    assert_eq!(sprint["num_turns"], 0);

    // The blocked command left the protocol as the opening message.
    lab.script(PROTOCOL, [call("Bash", json!({"command": "echo x > a.rs"}))]);
    lab.claude(
        "/orch:spawn write unit tests for the cart",
        &["--resume", sprint["session_id"].as_str().unwrap(), "--allowedTools", "Bash"],
    );
    assert_holds(
        &lab.sent_to(PROTOCOL),
        &["As the test-generator agent", "sprint mode is on", "DELEGATION REQUIRED"],
    );
    assert!(!lab.project.join("a.rs").exists());
}
