//! Agent steps and slash commands, done by the real host.

mod endings;
mod limits;
mod passing;
mod permissions;
mod statuses;

use std::sync::atomic::{AtomicUsize, Ordering};

use super::shop::{answer, bash, write};
use super::*;
use crate::lab::{Lab, Turn, api_error, say, turn};

#[test]
fn a_step_gets_its_brief_model_and_schema_and_a_slash_command_gets_its_output() {
    let lab = Lab::new();
    lab.orchd(&["init"]);
    lab.configure("[guard]\nmode = 'block'\n");
    lab.agent("designer", "Designs routes", "Prefer short routes.");
    lab.write(".claude/commands/announce.md", "ANNOUNCE $ARGUMENTS");
    pipeline(
        &lab,
        r#"
  - id: design
    agent: designer
    model: haiku
    prompt: "DESIGN {{ task }}"
    output: {type: object, required: [route], properties: {route: {type: string}}}
  - {id: tell, needs: [design], command: "/announce {{ steps.design.output.route }}"}
  - {id: typo, needs: [tell], command: /anounce}
"#,
    );
    lab.script("DESIGN carts", [write("src/route.rs", "// carts"), answer(json!({"route": "/carts"}))]);
    lab.script("ANNOUNCE /carts", [say("STATUS: DONE\nAnnounced.")]);

    let run = work(&lab, &["run", "job", "carts"], FAILED);

    assert_eq!(history(&run), "design: completed; tell: completed; typo: failed");
    assert_holds(&lab.sent_to("DESIGN carts"), &["Prefer short routes."]);
    assert_holds(lab.requests("DESIGN carts")[0]["model"].as_str().unwrap(), &["haiku"]);
    assert_eq!(lab.read("src/route.rs"), "// carts", "the file guard applied to a worker");
    assert_eq!(
        (&step(&run, "design")["tokens"], &step(&run, "tell")["attempts"][0]["report"]),
        (&json!(240), &json!("STATUS: DONE\nAnnounced."))
    );
    assert_holds(error(&run, "typo"), &["no command /anounce"]);
    assert_holds(
        &lab.read(lab.state().join("runs").join(id(&run)).join("design.1.log")),
        &["> Write file_path: "],
    );
}

#[test]
fn a_refused_tool_blocks_the_step_and_the_printed_command_allows_it() {
    let lab = Lab::new();
    pipeline(&lab, "  - {id: a, agent: generalist, retries: 2}\n");
    lab.write("deploy.sh", "touch deployed");
    lab.script("DEPLOY", [bash("sh deploy.sh --now"), say("It is live.")]);

    let run = work(&lab, &["run", "job", "DEPLOY"], WAITS);
    assert_eq!(history(&run), "a: blocked");
    assert!(!lab.project.join("deployed").exists());
    assert_eq!(run["next"][0], format!("orchd resume {} --allow-tool 'Bash(sh deploy.sh:*)'", id(&run)));

    paste(&lab, &run["next"][0], 0);
    assert!(lab.project.join("deployed").exists());
}

#[test]
fn an_overload_is_retried_within_the_attempt_and_a_bad_key_is_not() {
    let lab = Lab::new();
    lab.configure("[runs]\nbackoff_ms = 1\nfault_retries = 1\n");
    pipeline(&lab, "  - {id: a, agent: generalist}\n");
    lab.script("BUSY", [api_error(401)]);
    let run = work(&lab, &["run", "job", "BUSY"], WAITS);
    assert_holds(error(&run, "a"), &["claude auth login"]);

    lab.script("BUSY", [api_error(529)]);
    assert_holds(error(&paste(&lab, &run["next"][0], FAILED), "a"), &["gave up after 1 retries"]);

    let asked = AtomicUsize::new(0);
    let once = move |_: &Value| {
        if asked.fetch_add(1, Ordering::Relaxed) == 0 { api_error(529) } else { say("STATUS: DONE") }
    };
    lab.script("BUSY", [turn(once)]);
    assert_eq!(history(&paste(&lab, &run["next"][0], 0)), "a: blocked failed completed");
    assert_holds(
        &lab.read(lab.state().join("runs").join(id(&run)).join("a.3.log")),
        &["Trying again in 1 ms"],
    );
}

#[test]
fn a_usage_limit_blocks_the_step_without_a_retry() {
    let lab = Lab::new();
    pipeline(&lab, "  - {id: a, agent: generalist, retries: 2}\n  - {id: b, needs: [a], run: 'true'}\n");
    lab.script("SPENT", [api_error(402)]);

    let run = work(&lab, &["run", "job", "SPENT"], WAITS);
    assert_eq!(history(&run), "a: blocked; b:");
    let log = lab.read(lab.state().join("runs").join(id(&run)).join("a.1.log"));
    assert_eq!(log.matches("$ claude").count(), 1, "{log}");
    assert_holds(error(&run, "a"), &["Wait for it to reset, or raise it."]);

    lab.script("SPENT", [say("STATUS: DONE")]);
    assert_eq!(history(&paste(&lab, &run["next"][0], 0)), "a: blocked completed; b: completed");
}

#[test]
fn a_budget_pauses_the_run_between_steps_and_stops_a_step_that_runs_past_it() {
    let lab = Lab::new();
    pipeline(
        &lab,
        "  - {id: a, agent: generalist, prompt: SHORT}\n  - {id: b, needs: [a], agent: generalist, prompt: LONG}\n",
    );
    lab.script("LONG", (0..50).map(|_| bash("ls")));

    let run = work(&lab, &["run", "job", "--budget-tokens", "100"], WAITS);
    assert_eq!((history(&run).as_str(), &run["status"]), ("a: completed; b:", &json!("paused")));

    let run = paste(&lab, &run["next"][0], WAITS);
    assert_holds(error(&run, "b"), &["of its 240 tokens"]);
    assert!(run["tokens"].as_u64().unwrap() >= 240);

    lab.script("LONG", []);
    paste(&lab, &run["next"][0], 0);
}

#[test]
fn a_killed_worker_takes_the_host_and_its_shells_along() {
    let lab = Lab::new();
    pipeline(&lab, "  - {id: a, agent: generalist, allowed_tools: [Bash]}\n");
    lab.write(
        "nap.sh",
        "(sleep 600 & echo $! >> pids); echo $CLAUDE_PID >> pids; echo $$ >> pids; exec sleep 600",
    );
    lab.script("NAP", [bash("sh nap.sh")]);
    let mut worker = begin(&lab, &["run", "job", "NAP"]);
    let pids = await_pids(&lab, 3);

    worker.kill().unwrap();
    worker.wait().unwrap();
    await_end(&pids);
}

const ONE_AGENT: &str = "  - {id: a, agent: generalist}\n";
const DONE: &str = "STATUS: DONE\nIt is finished.";

fn last_attempt<'a>(run: &'a Value, id: &str) -> &'a Value {
    step(run, id)["attempts"].as_array().unwrap().last().unwrap()
}

/// A turn that is `first` when the model first reaches it, and `later` after that.
fn at_first(first: Turn, later: Turn) -> Turn {
    let asked = AtomicUsize::new(0);
    turn(move |_| if asked.fetch_add(1, Ordering::Relaxed) == 0 { first.clone() } else { later.clone() })
}
