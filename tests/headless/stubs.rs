//! `--stub`, and the examples that come with orchd. No host is on the `PATH`.

use std::path::Path;

use super::*;

fn example(name: &str, status: i32) -> Value {
    let sandbox = Sandbox::new();
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples");
    for file in fs::read_dir(examples.join("pipelines")).unwrap().map(Result::unwrap) {
        sandbox.write(
            Path::new(".claude/orchd/pipelines").join(file.file_name()),
            fs::read(file.path()).unwrap(),
        );
    }
    sandbox.configure("[runs.checks]\ntests = 'false'\n");
    sandbox.orchd(&["pipelines", "check"]);
    let stub = examples.join(format!("stubs/{name}.yaml"));
    work(&sandbox, &["run", name, "the task", "--stub", stub.to_str().unwrap()], status)
}

#[test]
fn the_review_example_goes_back_twice_and_then_asks() {
    assert_eq!(
        history(&example("review-loop", WAITS)),
        "build: completed completed completed; checks: failed completed completed; \
         review: failed completed; sign-off:"
    );
}

#[test]
fn the_list_example_repeats_only_the_item_that_failed() {
    assert_holds(
        &history(&example("port-modules", 0)),
        &[
            "port[0]/checks: completed;",
            "port[1]/checks: failed completed;",
            "port[2]/work: completed;",
            "notes: completed",
        ],
    );
}

#[test]
fn the_triage_example_takes_one_branch_and_tidies_up() {
    let run = example("triage", 0);
    let report = |id| step(&run, id)["attempts"][0]["report"].as_str().unwrap().trim();
    assert_holds(&history(&run), &["fix: skipped", "answer: completed", "tidy: completed"]);
    assert_eq!(report("count-words"), "4");
    assert!(!Path::new(report("scratch")).exists());
}

const TWO_AGENTS: &str = "  - {id: a, agent: generalist}\n  - {id: b, needs: [a], run: test -e go}\n  \
    - {id: c, needs: [b], agent: generalist}\n  - {id: d, needs: [c], agent: generalist, retries: 2}\n";

#[test]
fn a_stub_run_keeps_its_answers_is_marked_and_stays_out_of_the_metrics() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, TWO_AGENTS);
    let stub =
        sandbox.write("stub.yaml", "\u{feff}a: [{}]\r\n\r\nc:\r\n  - report: I could not find a bug.\r\n");
    let run = work(&sandbox, &["run", "job", "--stub", "stub.yaml"], FAILED);
    assert_eq!((&run["stub"], &state(&run)["stub"]), (&json!(true), &json!(true)));

    fs::remove_file(stub).unwrap();
    sandbox.write("go", "");
    let run = work(&sandbox, &["resume", id(&run)], WAITS);
    assert_eq!(history(&run), "a: completed; b: failed completed; c: completed; d: blocked");
    assert_holds(error(&run, "d"), &["no answer", "--stub FILE"]);

    sandbox.write("more.json", r#"{"d": [{"status": "failed"}, {"status": "failed"}, {"report": "Done."}]}"#);
    assert_holds(
        &history(&work(&sandbox, &["resume", id(&run), "--stub", "more.json"], 0)),
        &["d: blocked failed completed"],
    );
    assert_holds(&sandbox.orchd(&["runs"]), &["stub"]);
    assert_eq!(sandbox.call("pipeline.metrics", json!({}))["pipelines"], json!([]));
}

#[test]
fn a_stub_file_with_a_mistake_is_refused_before_any_command_runs() {
    let sandbox = Sandbox::new();
    sandbox.configure("[runs.checks]\ntests = 'true'\n");
    pipeline(
        &sandbox,
        "  - {id: deploy, run: touch deployed}\n  - {id: ask, approval: Yes?}\n  - {id: fix, pipeline: until-green}\n",
    );
    for (text, fault) in [
        ("deplyo: [{}]", "job has deploy, ask, fix"),
        ("deploy[0]: [{}]", "no item"),
        ("ask: [{}]", "only a person"),
        ("fix: [{}]", "`fix/work`"),
        ("deploy: []", "no answers"),
        ("deploy:\n  - reprot: x", "line 2"),
        ("deploy: {report: x}", "a list of answers"),
    ] {
        sandbox.write("stub.yaml", text);
        assert_holds(&sandbox.orchd_error(&["run", "job", "--stub", "stub.yaml"]), &[fault]);
    }
    assert_holds(&sandbox.orchd_error(&["run", "job", "--stub", "nowhere.yaml"]), &["nowhere.yaml"]);
    assert!(!sandbox.project.join("deployed").exists());

    pipeline(&sandbox, "  - {id: a, run: 'false'}\n");
    sandbox.write("stub.yaml", "a: [{}]");
    let real = work(&sandbox, &["run", "job"], FAILED);
    assert_holds(&sandbox.orchd_error(&["resume", id(&real), "--stub", "stub.yaml"]), &["a real one"]);
}

#[test]
fn a_stub_run_in_a_worktree_runs_no_check_that_it_answers() {
    let sandbox = Sandbox::new();
    sandbox.git(&["commit", "--allow-empty", "-qm", "Open the shop"]);
    let checked = sandbox.home.join("checked");
    sandbox.configure(&format!("[runs.checks]\ntests = 'touch \"{}\"'\n", checked.display()));
    pipeline(&sandbox, "  - {id: checks, uses: checks}\n");
    sandbox.write("stub.yaml", "checks: [{}]");
    work(&sandbox, &["run", "job", "Add a cart", "--worktree", "--stub", "stub.yaml"], 0);
    assert!(!checked.exists());
}

#[test]
fn a_key_in_an_answer_is_redacted_when_the_run_ends() {
    let sandbox = Sandbox::new();
    let key = format!("ghp_{}", "a1B2".repeat(9));
    sandbox.write("stub.yaml", format!("a: [{{report: Use {key} here}}]"));
    let saved = |run: &Value| sandbox.read(sandbox.state().join("runs").join(id(run)).join("options.json"));

    pipeline(&sandbox, "  - {id: a, agent: generalist}\n");
    assert!(!saved(&work(&sandbox, &["run", "job", "--stub", "stub.yaml"], 0)).contains(&key));

    pipeline(&sandbox, "  - {id: ask, approval: Go?}\n  - {id: a, needs: [ask], agent: generalist}\n");
    let run = work(&sandbox, &["run", "job", "--stub", "stub.yaml"], WAITS);
    assert!(saved(&run).contains(&key));
    sandbox.orchd(&["cancel"]);
    assert!(!saved(&run).contains(&key));
}
