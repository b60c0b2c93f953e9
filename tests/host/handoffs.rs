use serde_json::{Value, json};

use super::{ACCEPT_EDITS, background, foreground, handoffs, lab, session};
use crate::check::{assert_holds, assert_lacks, column};
use crate::lab::{Gate, Lab, Turn, call, say, spawn, text_of, turn};
use crate::sandbox::eventually;

/// Three roles that the default routes lead through, each with its script's key.
const CHAIN: [(&str, &str); 3] = [
    ("ALPHA", "backend-system-architect"),
    ("BRAVO", "frontend-ui-developer"),
    ("CHARLIE", "test-generator"),
];

fn report_of(role: &str) -> String {
    let lines: String = (0..200).map(|line| format!("{line}. A finding of the {role}, é.\n")).collect();
    lines.chars().take(4_999).chain(['.']).collect()
}

/// A main agent that spawns each role once it has been told that the one before has reported.
fn orchestrate(lab: &Lab, has_reported: fn(&str, &str) -> bool, start: fn(&str, &str) -> Turn) {
    let next = turn(move |request| {
        let (heard, said) = (text_of(&request["messages"]), request["messages"].to_string());
        let unstarted = CHAIN.iter().position(|(key, _)| !said.contains(key));
        match unstarted.filter(|&index| index == 0 || has_reported(&heard, CHAIN[index - 1].1)) {
            Some(index) => start(CHAIN[index].0, CHAIN[index].1),
            None => say("Waiting."),
        }
    });
    lab.script("MAIN", vec![next; 20]);
}

fn assert_carried_whole(lab: &Lab) {
    let [first, second, _] = CHAIN.map(|(_, role)| report_of(role));
    assert_holds(&lab.sent_to("BRAVO"), &[&first]);
    assert_holds(&lab.sent_to("CHARLIE"), &[&second]);
    assert_lacks(&lab.sent_to("CHARLIE"), &[&first]);
    // An agent can report before the host confirms the call that started it.
    let expected = ["delivered", "delivered", "pending"];
    eventually("the deliveries", || (column(&handoffs(lab), "status") == expected).then_some(()));
    assert_eq!(session(lab)["handoff_chain"], json!(CHAIN.map(|(_, role)| role)));
}

#[test]
fn a_long_report_is_carried_whole_through_three_background_agents() {
    let lab = lab();
    CHAIN.iter().for_each(|(key, role)| lab.script(key, [say(report_of(role))]));
    orchestrate(
        &lab,
        |heard, role| heard.contains(&format!("orchd: {role} has reported.")),
        |key, role| background("general-purpose", &format!("{key}. As the {role} agent, go on")),
    );
    lab.claude("MAIN go", &ACCEPT_EDITS);
    assert_carried_whole(&lab);
    assert_lacks(&lab.sent_to("ALPHA"), &["has reported"]);
}

#[test]
fn a_long_report_is_carried_whole_between_teammates() {
    let mut lab = lab();
    lab.env.push(("CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS".into(), "1".into()));
    for (key, role) in CHAIN {
        lab.agent(role, "A member of the team", "Do your part.");
        lab.script(
            key,
            [
                call(
                    "SendMessage",
                    json!({"to": "team-lead", "message": report_of(role), "summary": "report"}),
                ),
                say("Sent."),
            ],
        );
    }
    orchestrate(
        &lab,
        |heard, role| heard.contains(&format!("A finding of the {role}")),
        |key, role| {
            spawn(
                json!({"subagent_type": role, "name": format!("mate{}", key.len() + role.len()), "prompt": format!("{key} go on")}),
            )
        },
    );
    let terminal = lab.interactive(&["--teammate-mode", "in-process"]);
    terminal.enter("MAIN go");
    eventually("three teammates to finish", || (statuses(&lab) == ["completed"; 3]).then_some(()));
    assert_carried_whole(&lab);
}

fn statuses(lab: &Lab) -> Vec<String> {
    column(&lab.call("execution.list", json!({}))["executions"], "status")
        .into_iter()
        .map(str::to_owned)
        .collect()
}

#[test]
fn an_agent_with_only_read_gets_the_rest_of_a_report_without_asking() {
    let lab = lab();
    lab.configure("[handoffs]\nbudget = 1000\n");
    lab.write(
        ".claude/agents/security-auditor.md",
        "---\nname: security-auditor\ndescription: Audits\ntools: Read\n---\nAudit.",
    );
    let read_the_rest = turn(|request: &Value| {
        let brief = text_of(&request["messages"]);
        call(
            "Read",
            json!({"file_path": brief.split_once("is in the file ").unwrap().1.split_once(']').unwrap().0}),
        )
    });
    let auditor = spawn(
        json!({"subagent_type": "security-auditor", "prompt": "BRAVO go", "isolation": "worktree", "run_in_background": false}),
    );
    lab.script("MAIN", [foreground("general-purpose", "ALPHA. As the test-generator agent, go"), auditor]);
    lab.script("ALPHA", [say(format!("{} The very end.", "A long line. ".repeat(1_000)))]);
    lab.script("BRAVO", [read_the_rest, say("Audited.")]);
    let result = lab.claude("MAIN go", &["--permission-mode", "default"]);

    assert_lacks(&text_of(&lab.requests("BRAVO")[0]["messages"]), &["The very end."]);
    assert_holds(&lab.sent_to("BRAVO"), &["The very end."]);
    assert_eq!(result["permission_denials"], json!([]));
}

#[test]
fn a_resumed_agent_gets_its_new_handoff_and_a_workflow_agent_is_tracked() {
    let lab = lab();
    let resume = turn(|request| {
        let heard = text_of(&request["messages"]);
        let id = heard.split_once("agentId: ").unwrap().1.split_whitespace().next().unwrap();
        call("SendMessage", json!({"to": id, "message": "Once more.", "summary": "more"}))
    });
    let script = "export const meta = {name: \"w\", description: \"d\", phases: []}\nreturn await agent(\"FLOW do it\")";
    let turns = [
        foreground("general-purpose", "TESTER. As the test-generator agent, go"),
        foreground("general-purpose", "BUILDER. As the frontend-ui-developer agent, go"),
        call("ToolSearch", json!({"query": "select:SendMessage"})),
        resume,
        call("Workflow", json!({"script": script})),
    ];
    lab.script("MAIN", turns);
    lab.script("TESTER", [say("First report."), say("Second report.")]);
    lab.script("BUILDER", [say("The form is in Cart.tsx.")]);
    lab.script("FLOW", [say("Flowed.")]);
    lab.claude("MAIN go", &["--permission-mode", "acceptEdits", "--allowedTools", "Workflow"]);

    assert_holds(&lab.sent_to("TESTER"), &["Cart.tsx"]);
    let executions = session(&lab)["executions"].take();
    assert_eq!(column(&executions, "summary"), ["Second report.", "The form is in Cart.tsx.", "Flowed."]);
    let resumed = lab.call("execution.get", json!({"id": executions[0]["id"]}));
    assert_eq!(column(&resumed["messages"], "text"), ["Once more."]);
    assert_eq!(resumed["periods"][1]["started_at"], resumed["messages"][0]["time"]);
    // The follow-up is added to the first handoff, which still waits.
    assert_eq!(column(&handoffs(&lab), "status"), ["pending", "unconfirmed", "delivered"]);
}

#[test]
fn a_parent_that_waits_through_a_clear_hands_off_its_real_report() {
    let lab = lab();
    let (parent_waits, cleared) = (Gate::new(), Gate::new());
    // The main agent stops while the parent is off the host's list.
    lab.script(
        "MAIN",
        [
            background("general-purpose", "OUTER. As the test-generator agent, go"),
            parent_waits.wait_then(say("It is under way.")),
        ],
    );
    lab.script(
        "OUTER",
        [background("Explore", "INNER look"), say("Waiting for my helper."), say("The real report.")],
    );
    lab.script("INNER", [cleared.wait_then(say("Three callers."))]);
    let terminal = lab.interactive(&[]);
    terminal.enter("MAIN go");
    eventually("the parent to wait", || (statuses(&lab) == ["running", "waiting"]).then_some(()));
    parent_waits.open();
    terminal.wait_for("It is under way.");
    let before = session(&lab)["session_id"].take();
    terminal.enter("/clear");
    eventually("a new session", || (session(&lab)["session_id"] != before).then_some(()));
    assert_eq!(statuses(&lab), ["running", "waiting"]);
    cleared.open();

    eventually("both to finish", || (statuses(&lab) == ["completed"; 2]).then_some(()));
    let (session, handoffs) = (session(&lab), handoffs(&lab));
    assert_eq!(column(&session["executions"], "summary"), ["The real report.", "Three callers."]);
    assert_eq!(
        (&handoffs[0]["to"], &handoffs[0]["session_id"]),
        (&json!("security-auditor"), &session["session_id"])
    );
}
