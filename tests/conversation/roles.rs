//! A guessed role, and the context that goes with it, never fight the task.

use serde_json::{Value, json};

use super::player::{Player, context};
use crate::check::{assert_holds, assert_lacks};
use crate::sandbox::Sandbox;

fn role_for(player: &Player, task: &str) -> String {
    let call = player.request("general-purpose", task);
    assert_holds(call.prompt(), &["the task wins"]);
    call.prompt().split('`').nth(1).unwrap().to_owned()
}

fn agent_with_tools(sandbox: &Sandbox, name: &str, description: &str, tools: &str) {
    let text = format!("---\nname: {name}\ndescription: {description}\n{tools}\n---\nDo your part.");
    sandbox.write(format!(".claude/agents/{name}.md"), text);
}

#[test]
fn a_role_that_only_reads_or_judges_is_not_guessed_for_changes() {
    let sandbox = Sandbox::new();
    agent_with_tools(&sandbox, "kiln", "Knows glaze recipes and firing schedules", "tools: [Read, Grep]");
    sandbox.agent("ledger-auditor", "Audits and fixes invoices and refunds", "Mind the cents.");
    let player = Player::new(&sandbox);
    for (task, role) in [
        ("Review the diff and fix every problem", "generalist"),
        ("Apply the feedback from the two code reviews", "generalist"),
        ("Take care of the code review of the diff", "generalist"),
        ("Write the lookup that makes the failing test pass", "generalist"),
        ("Do a code review of the diff, and write a short report", "code-quality-reviewer"),
        ("As the code-quality-reviewer agent, fix the diff", "code-quality-reviewer"),
        ("Explain the glaze recipes and firing schedules", "kiln"),
        ("Update the glaze recipes and firing schedules", "generalist"),
        ("Fix the invoices and refunds", "ledger-auditor"),
    ] {
        assert_eq!(role_for(&player, task), role, "{task}");
    }
    player.command("agent", "security-auditor");
    assert_eq!([role_for(&player, "go on"), role_for(&player, "Fix it")], ["security-auditor", "generalist"]);
}

#[test]
fn what_a_task_says_to_leave_alone_chooses_nobody() {
    let sandbox = Sandbox::new();
    sandbox.agent("docs-writer", "Writes the docs and the changelog", "Prefer short sentences.");
    let player = Player::new(&sandbox);
    let task = "Remove the unused regex and do not touch the docs or the changelog";
    assert_eq!(role_for(&player, task), "generalist");
    assert_eq!(
        role_for(&player, "Write the docs and the changelog, and do not touch the regex"),
        "docs-writer"
    );
}

#[test]
fn a_role_that_is_switched_off_is_not_guessed_listed_or_offered() {
    let sandbox = Sandbox::new();
    sandbox.configure("[agents]\ndisabled = [\"Database-Engineer\", \"security\", \"ux-reseacher\"]\n");
    let player = Player::new(&sandbox);
    assert_eq!(role_for(&player, "Write a PostgreSQL migration that adds a status column"), "generalist");
    assert_eq!(player.finish(&player.spawn("test-generator", "cover"), "Covered."), "");
    let listed = sandbox.call("agent.list", json!({"cwd": sandbox.project}));
    assert_lacks(&listed["agents"].to_string(), &["database-engineer", "ai-safety-auditor"]);
    assert_holds(&listed["problems"].to_string(), &["`ux-reseacher`", "did you mean `ux-researcher`"]);

    player.command("run", "security-audit look");
    assert_holds(player.request_step("security-auditor").prompt(), &["briefs you as `security-auditor`"]);
    sandbox.configure("[agents]\ndisabled = [\"*\"]\n");
    assert_eq!(
        sandbox.call("agent.list", json!({"cwd": sandbox.project}))["agents"][0]["name"],
        "generalist"
    );
}

#[test]
fn an_agent_that_can_run_nothing_is_not_told_to_run_tests() {
    let sandbox = Sandbox::new();
    sandbox.write("Cargo.toml", "[package]\nname = \"shop\"\n");
    agent_with_tools(&sandbox, "reader", "Reviews", "tools: Read, Grep");
    agent_with_tools(&sandbox, "barred", "Reviews", "disallowedTools:\n  - Bash");
    agent_with_tools(&sandbox, "runner", "Reviews", "tools: Read, Bash");
    let player = Player::new(&sandbox);
    let told = ["cargo test", "has been run"];
    assert_lacks(player.request("reader", "Review the tests").prompt(), &told);
    assert_lacks(player.request("barred", "Review the tests").prompt(), &told);
    assert_holds(player.request("runner", "Review the tests").prompt(), &told);
}

#[test]
fn rules_come_whole_with_their_heading_as_background() {
    let sandbox = Sandbox::new();
    let rules = "## Ending a session\n\nBefore you leave, you must do each of the following\n\n\
        1. Run the linter\n2. Close your issues\n\nYou must run git push yourself.\n";
    sandbox.write("CLAUDE.md", format!("{rules}\n## Style\n\nNever {}shout.\n", "ever ".repeat(250)));
    sandbox.configure("[briefs]\ncontext_budget = 1000\n");
    let call = Player::new(&sandbox).request("Explore", "Find the parser");
    assert_holds(
        call.prompt(),
        &[
            "as background. Your task only reads",
            "Ending a session › Before you leave, you must do each of the following\n  - Run the linter\n  - Close your issues",
            "Ending a session › You must run git push yourself.",
        ],
    );
    assert_lacks(call.prompt(), &["ever ever"]);
}

#[test]
fn a_route_is_an_offer_and_no_confidence_is_shown() {
    let sandbox = Sandbox::new();
    let player = Player::new(&sandbox);
    let heard = player.finish(&player.spawn("test-generator", "Test the one-line helper"), "Two tests.");
    assert_holds(&heard, &["If the work calls for it, `security-auditor`"]);
    assert_lacks(&heard, &["Next"]);
    let note = player.prompt("How does the checkout flow work across the codebase?");
    assert_holds(context(&note), &["suits a subagent"]);
    assert_lacks(context(&note), &["confidence", "0.8"]);
}

#[test]
fn a_loop_works_directly_and_goes_on_through_context() {
    let sandbox = Sandbox::new();
    let player = Player::new(&sandbox);
    player.command("loop", "fix the typo");
    assert_eq!(player.write(None, "src/a.rs"), Value::Null);
    let answer = player.stop("Not yet.", &[]);
    assert_holds(context(&answer), &["RALPH LOOP 2/"]);
    assert_eq!(answer.get("decision"), None);
}
