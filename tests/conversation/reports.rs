//! The reports that a spawn gets with no route, declaration or pipeline.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::player::{Call, Player, api_key, context, stored_text};
use crate::check::{assert_holds, assert_lacks, column};
use crate::sandbox::Sandbox;

const PLAN: &str = "## Plan\n\n1. Add the table.\n2. Add the route.\n3. Add the page.\n4. Test all three.";

/// The files that a brief points to.
pub fn files_in(brief: &str) -> Vec<&str> {
    let paths = brief.split_whitespace().filter(|word| word.contains("/orchd-reports/"));
    paths.map(|path| path.trim_end_matches(']')).collect()
}

fn work(player: &Player, subagent_type: &str, task: &str, report: &str) -> Call {
    let call = player.spawn(subagent_type, task);
    player.finish(&call, report);
    call
}

fn origins(sandbox: &Sandbox) -> Vec<String> {
    let listed = sandbox.call("handoff.list", json!({}));
    column(&listed["handoffs"], "origin").into_iter().map(str::to_owned).collect()
}

#[test]
fn a_one_line_task_gets_the_plan_whole_and_the_host_confirms_it() {
    let sandbox = Sandbox::new();
    sandbox.agent("mason", "Lays bricks", "Keep the wall straight.");
    let player = Player::new(&sandbox);
    work(&player, "Plan", "Plan the wishlist.", PLAN);

    let denied = player.request("general-purpose", "Implement the plan.");
    assert_holds(denied.prompt(), &[PLAN, "from Plan (task: Plan the wishlist.)"]);
    assert_eq!(player.request_from(None, denied.input.clone()).answer, Value::Null);
    player.call_event("PermissionDenied", &denied, json!({}));
    let mut overwritten = player.request("Explore", "Look at the plan.");
    overwritten.input["prompt"] = json!("another hook's prompt");
    player.launch(&overwritten);
    assert_eq!(player.handoffs(), [""; 0]);

    assert_holds(player.spawn("mason", "Implement the plan.").prompt(), &[PLAN]);
    assert_eq!(player.handoffs(), ["Plan>mason:delivered"]);
    assert_eq!(origins(&sandbox), ["recent"]);
    assert_holds(&sandbox.orchd(&["handoffs", "--format", "mermaid"]), &["Plan", "mason", "delivered"]);
    assert_lacks(
        Player::named(&sandbox, "s2").request("mason", "Implement the plan.").prompt(),
        &["Add the"],
    );
    assert_lacks(player.clear().0.request("mason", "Implement the plan.").prompt(), &["Add the"]);
}

#[test]
fn the_latest_are_whole_and_the_ten_before_them_are_listed() {
    let sandbox = Sandbox::new();
    let player = Player::new(&sandbox);
    let finding = |number| format!("Finding {number} is here.");
    for number in 0..12 {
        work(&player, "Explore", &format!("Look at part {number}."), &finding(number));
    }
    let pair = ["left", "right"].map(|side| player.spawn("Explore", side));
    for (call, number) in pair.iter().zip(12..) {
        assert_holds(call.prompt(), &[&finding(11)]);
        player.finish(call, &finding(number));
    }
    let check = || {
        let call = player.request("Plan", "Sum it up.");
        assert_holds(call.prompt(), &[&finding(12), &finding(13), "Look at part 2."]);
        assert_lacks(call.prompt(), &[&finding(11), "Look at part 1."]);
        let read: Vec<_> = files_in(call.prompt()).into_iter().map(|path| sandbox.read(path)).collect();
        assert_eq!(read, (2..12).map(finding).collect::<Vec<_>>());
    };
    check();
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");

    // Neither a restart nor a `git clean` loses one.
    sandbox.orchd(&["stop"]);
    fs::remove_dir_all(sandbox.project.join(".claude")).unwrap();
    check();
}

#[test]
fn a_report_that_comes_in_during_a_batch_takes_nothing_from_its_later_spawns() {
    let sandbox = Sandbox::new();
    let player = Player::new(&sandbox);
    let end_batch = || player.send("PostToolBatch", json!({"tool_calls": []}));
    work(&player, "Plan", "Plan it.", PLAN);
    end_batch();
    work(&player, "general-purpose", "Do step 1.", "The table is there.");
    work(&player, "general-purpose", "Do step 2.", "The route is there.");
    assert_holds(player.spawn("general-purpose", "Do step 3.").prompt(), &[PLAN]);
    end_batch();
    let next = player.request("general-purpose", "Go on.");
    assert_holds(next.prompt(), &["The route is there."]);
}

#[test]
fn whoever_takes_over_from_a_failure_gets_that_and_what_it_was_given() {
    let sandbox = Sandbox::new();
    let player = Player::new(&sandbox);
    work(&player, "Plan", "Plan it.", PLAN);
    work(&player, "general-purpose", "Implement it.", "STATUS: FAILED\nThe table exists already.");
    let second = player.request("general-purpose", "Try again.");
    assert_holds(second.prompt(), &[PLAN, "who did not finish", "The table exists already."]);
}

#[test]
fn each_parent_passes_on_only_its_own_agents_reports() {
    let sandbox = Sandbox::new();
    let player = Player::new(&sandbox);
    work(&player, "Plan", "Plan it.", PLAN);
    let parent = player.spawn("general-purpose", "Implement it.");
    let child = || player.request_from(Some(&parent), json!({"subagent_type": "Explore", "prompt": "look"}));
    let first = child();
    assert_lacks(first.prompt(), &["Add the table"]);
    player.launch(&first);
    player.agent_stops(&first, "There are three callers.", &[]);
    assert_holds(child().prompt(), &["three callers"]);
    assert_lacks(player.request("Explore", "look").prompt(), &["three callers"]);
}

#[test]
fn a_resumed_agents_new_report_is_the_latest_again() {
    let sandbox = Sandbox::new();
    let player = Player::new(&sandbox);
    let planner = work(&player, "Plan", "Plan it.", "Use a queue.");
    work(&player, "Explore", "look", "No queue is installed.");
    player.spawn("Explore", "look again");
    let message = json!({"to": planner.agent_id(), "message": "Without a queue."});
    player.use_tool(None, "SendMessage", message, "PostToolUse", json!({}));
    player.agent_event("SubagentStart", &planner, json!({}));
    player.finish(&planner, PLAN);
    let builder = player.request("general-purpose", "Implement it.");
    assert_holds(builder.prompt(), &["Use a queue.", PLAN]);
    assert_lacks(builder.prompt(), &["No queue is installed."]);
}

#[test]
fn a_prompt_names_any_report_or_asks_for_none() {
    let sandbox = Sandbox::new();
    let player = Player::new(&sandbox);
    let planner = work(&player, "Plan", "Plan it.", PLAN);
    work(&player, "test-generator", "cover", "Twelve tests pass.");
    let execution = player.session()["executions"][0]["id"].take();
    for name in ["plan", &planner.agent_id(), execution.as_str().unwrap()] {
        let call = player.request("Explore", &format!("Compare them. [orchd-reports: {name}]"));
        assert_holds(call.prompt(), &[PLAN, "Twelve tests pass."]);
        assert_eq!(files_in(call.prompt()), [""; 0]);
    }
    assert_eq!(player.spawn("security-auditor", "[orchd-reports: none] Judge it.").answer, Value::Null);
    let only = player.spawn("security-auditor", "Judge it. [orchd-reports: none, Plan]");
    assert_holds(only.prompt(), &[PLAN]);
    assert_lacks(only.prompt(), &["Twelve"]);
    assert_eq!(origins(&sandbox), ["recent", "route", "named"]);
    assert_holds(&player.handoffs()[1], &["pending"]);

    let mistaken = player.request("Explore", "[orchd-reports: Planner]");
    assert_holds(mistaken.refusal(), &["`Planner`", execution.as_str().unwrap(), "Plan it."]);
}

#[test]
fn a_pasted_report_is_there_once_and_counts_as_delivered() {
    let sandbox = Sandbox::new();
    let player = Player::new(&sandbox);
    work(&player, "Plan", "Plan it.", PLAN);
    let quoted = format!("Cover this:\r\n> {}", PLAN.replace('\n', "\r\n> "));
    let tester = work(&player, "test-generator", &quoted, "Twelve tests pass.");
    assert_eq!(tester.prompt().matches("Add the route.").count(), 1);
    let auditor = player.spawn("security-auditor", "The tester said: Twelve tests pass. Audit it.");
    assert_eq!(auditor.prompt().matches("Twelve tests pass.").count(), 1);
    assert_eq!(
        player.handoffs(),
        ["Plan>test-generator:delivered", "test-generator>security-auditor:delivered"]
    );
}

#[test]
fn a_setting_has_them_listed_or_left_out() {
    let sandbox = Sandbox::new();
    let player = Player::new(&sandbox);
    work(&player, "Plan", "Plan it.", PLAN);
    let protocol = || sandbox.call("protocol.get", json!({"cwd": sandbox.project})).to_string();
    assert_holds(&protocol(), &["need not paste"]);

    sandbox.configure("[handoffs]\nrecent = \"listed\"\n");
    let call = player.spawn("Explore", "look");
    assert_lacks(call.prompt(), &["Add the table"]);
    assert_eq!(sandbox.read(files_in(call.prompt())[0]), PLAN);
    assert_eq!(player.handoffs(), ["Plan>Explore:delivered"]);

    sandbox.configure("[handoffs]\nrecent = \"off\"\n");
    assert_eq!(player.request("Explore", "look").answer, Value::Null);
    assert_holds(player.request("Explore", "look [orchd-reports: Plan]").prompt(), &[PLAN]);
    assert_lacks(&protocol(), &["need not paste", "recent reports"]);
    sandbox.configure("[briefs]\nmode = \"observe\"\n");
    assert_lacks(&protocol(), &["gives it a role", "orchd-reports"]);
}

#[test]
fn the_other_channel_carries_them_unconfirmed_and_within_its_limit() {
    let sandbox = Sandbox::new();
    sandbox.configure("[briefs]\nchannel = \"subagent_start\"\n");
    let player = Player::new(&sandbox);
    let readers: Vec<_> = (0..8).map(|number| player.spawn("Explore", &format!("part {number}"))).collect();
    for (reader, number) in readers.iter().zip(0..) {
        player.finish(reader, &format!("Part {number}: {}", "😀 wide ".repeat(500)));
    }
    let answer = player.launch(&player.request("general-purpose", "Sum it up."));
    assert_holds(context(&answer), &["Part 7: 😀"]);
    assert_eq!(files_in(context(&answer)).len(), 8);
    assert!(context(&answer).encode_utf16().count() <= 9_500);
    assert_eq!(player.handoffs(), ["Explore>generalist:unconfirmed"; 8]);
}

#[test]
fn a_step_gets_only_what_its_needs_give_it_and_that_once() {
    let sandbox = Sandbox::new();
    let steps = "name: two\nsteps:\n\
        - {id: a, agent: security-auditor, prompt: Audit src/cart.rs., output: {type: object}}\n\
        - {id: b, needs: [a], agent: generalist, prompt: Mend it.}\n\
        - {id: c, needs: [a], agent: generalist, prompt: 'Sum up: {{ steps.a.report }}'}\n";
    sandbox.write(".claude/orchd/pipelines/two.yaml", steps);
    work(&Player::named(&sandbox, "s0"), "Explore", "Review src/cart.rs", "Approved.");
    let player = Player::new(&sandbox);
    work(&player, "test-generator", "cover", "Twelve tests pass.");
    player.command("run", "two go");
    let first = player.spawn_step("a");
    assert_lacks(first.prompt(), &["Twelve", "Approved", "orchd-reports"]);
    player.finish(&first, "STATUS: DONE\nOne hole.\n```json\n{\"hole\": \"in the till\"}\n```");
    for step in ["b", "c"] {
        assert_eq!(player.spawn_step(step).prompt().matches("in the till").count(), 1, "{step}");
    }
    assert_eq!(player.handoffs()[1..], ["security-auditor>generalist:delivered"; 2]);
}

#[test]
fn a_file_holds_no_key_and_goes_only_with_its_own_session() {
    let sandbox = Sandbox::new();
    sandbox.orchd(&["init"]);
    let (player, other) = (Player::new(&sandbox), Player::named(&sandbox, "s2"));
    let listed_by = |player: &Player, report: &str| {
        work(player, "Explore", &format!("look for {}", api_key()), report);
        work(player, "Explore", "look", "Nothing more.");
        files_in(player.request("Plan", "go").prompt())[0].to_owned()
    };
    let file = listed_by(&player, &format!("The glaze key is {}", api_key()));
    let others_file = listed_by(&other, "The kiln is cold.");
    assert_lacks(&(sandbox.read(&file) + &stored_text(&sandbox)), &[&api_key()]);

    sandbox.try_orchd(&["doctor"]);
    sandbox.orchd(&["forget", "--session", "s2"]);
    assert_holds(&sandbox.read(&file), &["The glaze key is"]);
    assert!(!Path::new(&others_file).exists());
    assert_lacks(&stored_text(&sandbox), &["The kiln is cold."]);
}

#[test]
fn where_no_file_can_be_kept_the_list_gives_a_command() {
    let sandbox = Sandbox::new();
    sandbox.write(".claude/orchd-reports", "in the way");
    let player = Player::new(&sandbox);
    work(&player, "Plan", "Plan it.", PLAN);
    work(&player, "Explore", "look", "Seen it all.");
    let call = player.request("Explore", "go");
    let command = call.prompt().split_once("`orchd ").unwrap().1.split_once('`').unwrap().0;
    assert_eq!(sandbox.orchd(&command.split(' ').collect::<Vec<_>>()).trim_end(), PLAN);
}

#[test]
fn an_earlier_conversation_is_cited_only_for_a_file_that_both_touch() {
    let year = || jiff::Timestamp::now().strftime("%Y").to_string();
    let first_year = year();
    let sandbox = Sandbox::new();
    let earlier = Player::named(&sandbox, "s0");
    let builder = earlier.spawn("general-purpose", "Round the totals of the cart.");
    earlier.write(Some(&builder), "src/cart.rs");
    earlier.finish(&builder, "Totals now round half to even.");
    work(&earlier, "code-quality-reviewer", "Review pull request 1 for the cart", "Verdict: approved.");

    let player = Player::new(&sandbox);
    // The year may have ended since the record was made.
    let date = regex::Regex::new(&format!(r"\b({first_year}|{})-\d\d-\d\d\b", year())).unwrap();
    let full_path = format!("Speed up {}/src/cart.rs", sandbox.project.display());
    for task in ["Speed up `src/cart.rs`.", "Speed up cart.rs", &full_path] {
        let call = player.request("Plan", task);
        assert!(date.is_match(call.prompt()), "{}", call.prompt());
        assert_holds(call.prompt(), &["changed src/cart.rs", "Round the totals of the cart."]);
        assert_eq!(sandbox.read(files_in(call.prompt())[0]), "Totals now round half to even.");
    }
    for task in [
        "Review pull request 3 for the cart",
        "Round the totals of the cart.",
        "Speed up web/cart.rs",
        "Speed up the till, and do not touch src/cart.rs",
        "Speed up src/cart.rs [orchd-reports: none]",
    ] {
        assert_eq!(player.request("code-quality-reviewer", task).answer, Value::Null, "{task}");
    }
    sandbox.configure("[briefs]\nearlier_records = false\n");
    assert_eq!(player.request("Plan", "Speed up src/cart.rs").answer, Value::Null);
}

#[test]
fn a_fork_is_told_that_earlier_reports_stay_behind() {
    let sandbox = Sandbox::new();
    let answer = sandbox.hook(json!({"hook_event_name": "SessionStart", "source": "fork"}));
    assert_holds(context(&answer), &["\n- This conversation is a fork"]);
}

#[test]
fn a_quoted_handoff_keeps_no_other_report_out() {
    let sandbox = Sandbox::new();
    let player = Player::new(&sandbox);
    work(&player, "Plan", "Plan it.", PLAN);
    let task = "Compare with <orchd-data source=\"handoff H-1 from Explore\">Seen.</orchd-data>";
    assert_holds(player.request("Explore", task).prompt(), &[PLAN]);
}

#[test]
fn a_pasted_report_with_a_key_is_there_once() {
    let sandbox = Sandbox::new();
    let player = Player::new(&sandbox);
    let report = format!("The glaze key is {} today.", api_key());
    work(&player, "Explore", "look", &report);
    let next = player.request("general-purpose", &format!("Go on from this: {report}"));
    assert_eq!(next.prompt().matches("The glaze key is").count(), 1);
}

#[test]
fn the_file_of_an_excerpt_goes_with_its_senders_session() {
    let sandbox = Sandbox::new();
    sandbox.configure("[handoffs]\nbudget = 2000\n");
    let planner = work(&Player::named(&sandbox, "s2"), "Plan", "Plan it.", &"Add a table. ".repeat(400));
    let task = format!("Look. [orchd-reports: {}]", planner.agent_id());
    let call = Player::new(&sandbox).request("Explore", &task);
    let file = Path::new(files_in(call.prompt())[0]);
    assert!(file.exists());
    sandbox.orchd(&["forget", "--session", "s2"]);
    assert!(!file.exists());
}

#[test]
fn tasks_that_begin_alike_are_told_apart() {
    let sandbox = Sandbox::new();
    let player = Player::new(&sandbox);
    work(&player, "Explore", "Look at the shop. Only the till.", "It rounds down.");
    assert_holds(player.request("Plan", "go").prompt(), &["(task: Look at the shop. Only the till.)"]);
}
