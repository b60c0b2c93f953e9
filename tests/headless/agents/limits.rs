//! An agent keeps the limits in its file, and the worker refuses a host that cannot hold it to them.

use super::*;
use crate::check::{assert_lacks, column};

fn tools_of(lab: &Lab, key: &str) -> Vec<String> {
    let request = lab.requests(key).remove(0);
    let mut tools: Vec<_> = column(&request["tools"], "name").into_iter().map(str::to_owned).collect();
    tools.retain(|tool| tool != "DeferredToolPlaceholder");
    tools.sort();
    tools
}

fn agent_with(lab: &Lab, name: &str, fields: &str) {
    let text = format!("---\nname: {name}\ndescription: Helps\n{fields}\n---\nHelp.\n");
    lab.write(format!(".claude/agents/{name}.md"), text.replace('\n', "\r\n"));
}

#[test]
fn an_agent_has_only_its_own_tools_and_a_step_can_only_narrow_them() {
    let lab = Lab::new();
    lab.write("Cargo.toml", "[package]\nname = 'shop'\n");
    lab.configure("[runs]\nchecks = { tests = 'cargo test' }\n");
    agent_with(&lab, "reader", "tools: Read, Grep");
    agent_with(&lab, "careful", "disallowedTools:\n  - Write\n  - Edit");
    pipeline(
        &lab,
        "
  - {id: own, agent: reader, prompt: READING. Review the tests.}
  - {id: narrowed, agent: reader, prompt: NARROWED, tools: [Read, Write]}
  - {id: denied, agent: careful, prompt: CAREFUL}
",
    );
    lab.script("READING", [write("notes.txt", "mine"), say(DONE)]);
    ["NARROWED", "CAREFUL"].iter().for_each(|key| lab.script(key, [say(DONE)]));

    work(&lab, &["run", "job", "go"], 0);

    assert!(!lab.project.join("notes.txt").exists());
    assert_eq!(tools_of(&lab, "READING"), ["Grep", "Read"]);
    assert_eq!(tools_of(&lab, "NARROWED"), ["Read"]);
    let careful = tools_of(&lab, "CAREFUL");
    assert!(careful.contains(&"Bash".to_owned()) && !careful.contains(&"Write".to_owned()), "{careful:?}");
    assert_lacks(&lab.sent_to("READING"), &["cargo test"]);
    assert_holds(&lab.sent_to("CAREFUL"), &["`cargo test`"]);
}

#[test]
fn an_agent_keeps_its_turn_limit_its_effort_and_its_hooks() {
    let lab = Lab::new();
    let hooks = "hooks:\n  PreToolUse:\n    - hooks:\n        - {type: command, command: touch hooked}";
    agent_with(&lab, "brief", &format!("maxTurns: 2\neffort: low\n{hooks}"));
    pipeline(&lab, "  - {id: a, agent: brief}\n");
    lab.script("ENDLESS", vec![bash("ls"); 9]);

    let run = work(&lab, &["run", "job", "ENDLESS"], FAILED);

    assert_holds(error(&run, "a"), &["`maxTurns`"]);
    let requests = lab.requests("ENDLESS");
    assert_eq!((requests.len(), &requests[0]["output_config"]["effort"]), (2, &json!("low")));
    assert!(lab.project.join("hooked").exists());
}

#[test]
fn an_older_host_is_refused_before_the_run_starts() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, ONE_AGENT);
    sandbox.install_script("claude", "echo '2.1.200 (Claude Code)'");

    assert_holds(
        &sandbox.orchd_error(&["run", "job", "Read @~/file"]),
        &["2.1.200 is too old", "claude update"],
    );
    assert_eq!(latest_run(&sandbox), Value::Null);
}
