//! Pipelines that go back, branch and fan out: with the real host, with commands, and as people see them.

use super::shop::{answer, write};
use super::*;
use crate::lab::{Lab, say, turn};
use crate::sandbox::{feed, stdout_of};

#[test]
fn the_real_host_goes_round_a_review_loop() {
    let lab = Lab::new();
    pipeline(
        &lab,
        r#"
  - {id: build, agent: generalist, prompt: "BUILD-{{ round }} {{ task }}"}
  - id: review
    needs: [build]
    agent: generalist
    prompt: "REVIEW-{{ round }}"
    output: {type: object, required: [verdict], properties: {verdict: {type: string}, why: {type: string}}}
    expect: output.verdict == "approved"
    on_failure: {redo: build, max: 2}
"#,
    );
    lab.script("BUILD-1", [write("cart.txt", "first"), say("STATUS: DONE\nI added the **cart**.")]);
    lab.script("REVIEW-1", [answer(json!({"verdict": "changes_requested", "why": "Empty carts crash."}))]);
    lab.script("BUILD-2", [write("empty.txt", "second"), say("STATUS: DONE\nEmpty carts work now.")]);
    lab.script("REVIEW-2", [answer(json!({"verdict": "approved"}))]);

    let output = begin(&lab, &["run", "job", "carts"]).wait_with_output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr).into_owned();
    let run = result(output, 0);

    assert_eq!(history(&run), "build: completed completed; review: failed completed");
    assert_holds(&lab.sent_to("BUILD-2"), &["Empty carts crash.", "this is round 2"]);
    assert_eq!([lab.read("cart.txt"), lab.read("empty.txt")], ["first", "second"]);
    let place = |text: &str| said.find(text).unwrap_or_else(|| panic!("no `{text}` in {said}"));
    assert!(place("review: failed") < place("Round 2 of build, review, since review failed: its `expect`"));
    assert!(place("Round 2") < place("build: started (round 2)"));
    assert_eq!(state(&run)["rounds"], json!({"build": 2, "review": 2}));
}

#[test]
fn the_real_host_works_through_a_list_until_each_item_is_green() {
    let lab = Lab::new();
    lab.configure(
        "[runs.checks]\ntests = 'test ! -e broken -o -e mended || { echo ORDERS-BROKEN; false; }'\n",
    );
    pipeline(
        &lab,
        r#"
  - id: plan
    agent: generalist
    prompt: PLAN
    output: {type: object, required: [modules], properties: {modules: {type: array}}}
  - id: port
    needs: [plan]
    for_each: steps.plan.output.modules
    parallel: 1
    pipeline: until-green
    prompt: "PORT-{{ item }}"
"#,
    );
    lab.script("PLAN", [answer(json!({"modules": ["cart", "orders"]}))]);
    lab.script("PORT-cart", [write("cart.txt", "ported"), say("STATUS: DONE\nPorted.")]);
    let mends_when_told = turn(|request| {
        let file = if request["messages"].to_string().contains("failed with exit status") {
            "mended"
        } else {
            "broken"
        };
        write(file, "")
    });
    lab.script("PORT-orders", [mends_when_told, say("STATUS: DONE\nPorted.")]);

    let output = begin(&lab, &["run", "job"]).wait_with_output().unwrap();
    assert_holds(
        &String::from_utf8_lossy(&output.stderr),
        &["Permissions:", "port: 2 items", "port: completed"],
    );
    let run = result(output, 0);

    assert_holds(
        &history(&run),
        &["port[0]/work: completed; ", "port[1]/work: completed completed; port[1]/checks: failed completed"],
    );
    assert_eq!(state(&run)["items"], json!({"port": 2}));
}

const BRANCHES: &str = r#"
  - {id: never, when: false, run: touch never}
  - {id: lint, run: exit 1, allow_failure: true}
  - {id: flaky, run: "test {{ round }} = 2", on_failure: {redo: flaky, max: 1}}
  - {id: each, needs: [never, lint, flaky], for_each: "range(30) | list", run: "test {{ item }} != 27"}
  - {id: tidy, needs: [each], always: true, pipeline: inner}
"#;

fn branches(sandbox: &Sandbox) {
    pipeline(sandbox, BRANCHES);
    sandbox.write(".claude/orchd/pipelines/inner.yaml", "name: inner\nsteps: [{id: sweep, run: 'true'}]");
}

#[test]
fn every_view_shows_rounds_items_skipped_and_nested_steps() {
    let sandbox = Sandbox::new();
    branches(&sandbox);
    let output = begin(&sandbox, &["run", "job"]).wait_with_output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr).into_owned();
    let run = result(output, FAILED);
    assert_holds(&said, &["never: skipped", "Round 2 of flaky", "each: 30 items", "Step each[27] failed"]);
    assert!(!said.contains("Step lint failed") && !said.contains("Step each failed"), "{said}");

    let words = |args: &[&str]| sandbox.orchd(args).split_whitespace().collect::<Vec<_>>().join(" ");
    assert_holds(
        &words(&["runs", id(&run)]),
        &[
            "never command skipped",
            "failed, allowed",
            "completed, round 2",
            "failed, round 2, 29/30 items",
            "each[27] command failed",
            "tidy/sweep command completed",
            "10 more items",
        ],
    );
    let status = words(&["status"]);
    assert_holds(&status, &["3/5 steps", "never skipped", "each[27] failed", "tidy/sweep completed"]);
    assert!(!status.contains("each[10]"), "{status}");
    assert_eq!(state(&run)["phase_status"]["never"], "skipped");

    let metrics = sandbox.call("pipeline.metrics", json!({}));
    assert_eq!(
        (&metrics["pipelines"][0]["rounds"], &metrics["pipelines"][0]["skipped"]),
        (&json!(1), &json!(1))
    );
    assert_holds(&words(&["pipelines", "metrics"]), &["ROUNDS SKIPPED", "each[] 1", "tidy/sweep 1"]);
    assert_holds(
        &sandbox.orchd(&["pipelines", "show", "job", "--format", "dot"]),
        &[
            "never (command, when false)",
            "n2 -> n2 [label=\"on failure, up to 1 time\"",
            "tidy/sweep (command)",
        ],
    );
}

#[test]
fn a_dry_run_prints_the_briefs_that_it_can_and_creates_nothing() {
    let sandbox = Sandbox::new();
    sandbox.configure("[runs.checks]\ntests = 'make test'\n");
    sandbox.agent("designer", "Designs routes", "Prefer short routes.");
    pipeline(
        &sandbox,
        r#"
  - {id: design, agent: designer, prompt: "Design {{ task }} for {{ vars.team }}."}
  - {id: later, needs: [design], agent: designer, prompt: "SECOND {{ steps.design.report }}"}
  - {id: port, for_each: [cart, orders], pipeline: until-green, prompt: "Port {{ item }} now."}
  - {id: typo, agent: designer, prompt: "{{ vars.taem }}"}
  - {id: greet, env: {TEAM: "{{ vars.team }}"}, run: 'echo "$TEAM"'}
"#,
    );
    let said = sandbox.orchd(&["run", "job", "carts", "--var", "team=web", "--dry-run"]);
    assert_holds(
        &said,
        &[
            "Prefer short routes.",
            "| Design carts for web.",
            "only the run will give",
            "its list has 2 items",
            "| Port cart now.",
            "Step port[0]/checks, after port[0]/work; on failure back to work",
            "make test",
            "# with TEAM={{ vars.team }}",
            "It would fail: ",
        ],
    );
    assert!(!said.contains("SECOND"), "{said}");
    assert_eq!(latest_run(&sandbox), Value::Null);
}

#[test]
fn inputs_are_typed_and_checked_at_a_start_and_at_a_resume() {
    let sandbox = Sandbox::new();
    let yaml =
        "name: job\ninputs: {size: {type: integer}}\nsteps: [{id: a, run: 'test {{ vars.size + 1 }} = 3'}]";
    sandbox.write(".claude/orchd/pipelines/job.yaml", yaml);
    for (flags, fault) in [
        (&[][..], "`size` is missing"),
        (&["--dry-run"], "`size` is missing"),
        (&["--var", "size=big"], "`size` is not valid"),
        (&["--var", "size=1", "--var", "sise=1"], "`sise` is not one of its inputs"),
        (&["--budget-usd", "0"], "above 0"),
    ] {
        assert_holds(&sandbox.orchd_error(&[&["run", "job"], flags].concat()), &[fault]);
    }
    assert_eq!(latest_run(&sandbox), Value::Null);

    let run = work(&sandbox, &["run", "job", "--var", "size=1", "--budget-usd", "2.5"], FAILED);
    assert_eq!(run["budget"]["usd"], 2.5);
    assert_holds(&sandbox.orchd_error(&["resume", id(&run), "--var", "sise=2"]), &["`sise` is not an input"]);
    assert_holds(&sandbox.orchd_error(&["resume", id(&run), "--var", "size=big"]), &["`size` is not valid"]);
    assert_eq!(history(&work(&sandbox, &["resume", id(&run), "--var", "size=2"], 0)), "a: failed completed");
}

#[test]
fn a_mistake_between_pipelines_is_found_with_its_line_before_any_step_runs() {
    let sandbox = Sandbox::new();
    let file = |name: &str, rest: &str| {
        sandbox.write(format!(".claude/orchd/pipelines/{name}.yaml"), format!("name: {name}\n{rest}"));
    };
    let refusal = || {
        assert!(!sandbox.try_orchd(&["pipelines", "check"]).status.success());
        sandbox.orchd_error(&["run", "job"])
    };
    pipeline(
        &sandbox,
        "  - {id: a, run: touch ran}\n  - id: b\n    pipeline: n1\n    with: {size: big, sise: 1}\n",
    );
    file("n1", "inputs: {size: {type: integer}, team: {}}\nsteps: [{id: a, pipeline: job}]");
    assert_holds(
        &refusal(),
        &[
            "job.yaml:5: ",
            "job, then n1, then job",
            "job.yaml:6: ",
            "`size` is not valid",
            "`sise`",
            "`team` is missing",
        ],
    );

    pipeline(&sandbox, "  - {id: a, run: touch ran}\n  - {id: b, pipeline: n1}\n");
    for level in 1..5 {
        file(&format!("n{level}"), &format!("steps: [{{id: a, pipeline: n{}}}]", level + 1));
    }
    file("n5", "steps: [{id: a, run: 'true'}]");
    assert_holds(&refusal(), &["job.yaml:4: ", "deeper than the limit of 4"]);

    let list = json!((0..200).collect::<Vec<_>>());
    pipeline(
        &sandbox,
        &format!("  - {{id: a, run: touch ran}}\n  - {{id: b, for_each: {list}, pipeline: n1}}\n"),
    );
    file("n1", &format!("steps: [{{id: a, for_each: {list}, run: 'true'}}]"));
    assert_holds(&refusal(), &["limit of 10000 steps"]);

    file(
        "n1",
        "steps:\n- {id: a, run: x, when: task}\n- {id: b, needs: [a], run: 'echo {{ steps.a.report }}'}",
    );
    assert_holds(&refusal(), &["n1.yaml:4: ", "may be skipped"]);
    assert!(!sandbox.project.join("ran").exists());
}

#[test]
fn the_status_line_tells_the_round_and_the_items_that_are_done() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, "  - {id: ask, for_each: [a, b], approval: Yes?, on_failure: {redo: ask, max: 1}}\n");
    sandbox.hook(json!({"hook_event_name": "SessionStart", "source": "startup"}));
    let start = json!({"cwd": sandbox.project, "pipeline": "job", "driver": {"session": "s1"}});
    let run = sandbox.call("run.start", start);
    sandbox.call("run.approve", json!({"run_id": id(&run), "step": "ask[0]"}));
    sandbox.call("run.reject", json!({"run_id": id(&run), "message": "No."}));
    sandbox.call("run.approve", json!({"run_id": id(&run), "step": "ask[1]"}));

    let payload = json!({"session_id": "s1", "cwd": sandbox.project}).to_string();
    // On a loaded machine the command may give up before the daemon answers.
    let line = eventually("the status line", || {
        let line = stdout_of(feed(sandbox.command(ORCHD).arg("statusline"), payload.as_bytes()));
        if line.contains("no answer") { None } else { Some(line) }
    });
    assert_holds(&line, &["job 0/1, round 2, ask 1/2"]);
}

#[test]
fn a_file_of_the_first_release_loads_although_check_now_finds_its_mistake() {
    let sandbox = Sandbox::new();
    pipeline(
        &sandbox,
        "  - {id: a, run: 'echo {}', output: {type: object, additionalProperties: false}, timeout: 5}\n  \
         - {id: b, needs: [a], approval: '{{ steps.a.output.route }}?', retries: 1, allowed_tools: [Read]}\n",
    );
    assert_holds(&sandbox.orchd(&["pipelines", "show", "job"]), &["# job"]);
    assert_holds(&sandbox.orchd_error(&["run", "job"]), &["job.yaml:4: ", "rules out"]);
}

#[test]
fn a_round_is_announced_on_its_own_step_with_its_own_cause() {
    let sandbox = Sandbox::new();
    pipeline(
        &sandbox,
        "  - {id: port, for_each: [a], pipeline: inner}\n  \
         - {id: ask, needs: [port], approval: Keep?, on_failure: {redo: port, max: 1}}\n",
    );
    sandbox.write(
        ".claude/orchd/pipelines/inner.yaml",
        "name: inner\nsteps: [{id: try, run: 'test {{ round }} = 2', on_failure: {redo: try, max: 1}}]",
    );
    let run = work(&sandbox, &["run", "job"], WAITS);
    sandbox.call("run.reject", json!({"run_id": id(&run), "message": "Again."}));

    let output = begin(&sandbox, &["resume", id(&run)]).wait_with_output().unwrap();
    assert_holds(
        &String::from_utf8_lossy(&output.stderr),
        &[
            "Round 2 of port, ask, since ask failed: Rejected by the user: Again.",
            "Round 2 of port[0]/try, since port[0]/try failed",
        ],
    );
}

#[test]
fn cleanup_after_a_cancel_sees_what_was_interrupted() {
    let sandbox = Sandbox::new();
    pipeline(
        &sandbox,
        r#"
  - {id: each, for_each: [a, b, c], parallel: 1, run: 'test {{ item }} = a || { echo $$ > pids; sleep 600; }'}
  - id: tidy
    needs: [each]
    always: true
    env: {SEEN: "{{ steps.each.status }}: {{ steps.each.items | default([]) | map(attribute='status') | join(' ') }}"}
    run: printf %s "$SEEN" > seen
"#,
    );
    let worker = begin(&sandbox, &["run", "job"]);
    await_pids(&sandbox, 1);
    sandbox.orchd(&["cancel"]);
    worker.wait_with_output().unwrap();
    assert_eq!(sandbox.read("seen"), "interrupted: completed interrupted pending");
}

#[test]
fn a_run_with_no_agent_is_forgotten_by_its_id() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, "  - {id: a, run: 'true'}\n");
    let run = work(&sandbox, &["run", "job"], 0);
    assert_holds(&sandbox.orchd(&["forget", "--session", id(&run)]), &["Forgot 1"]);
    assert_eq!(latest_run(&sandbox), Value::Null);
}
