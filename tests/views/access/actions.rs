//! What the page's buttons do to headless runs.

use super::*;

fn open(sandbox: &Sandbox) -> (Running, Page) {
    Page::acting(sandbox.command(ORCHD).arg("ui").env("SHIP_TO", "staging"))
}

fn with_message(mut answer: Value, message: &str) -> Value {
    answer["message"] = json!(message);
    answer
}

#[test]
fn an_answer_counts_for_its_own_question_and_the_run_outlives_the_dashboard() {
    let sandbox = Sandbox::new();
    let steps = r#"
  - {id: draft, env: {SAID: "{{ feedback }}"}, run: 'printf %s "$SAID" > said'}
  - {id: ask, needs: [draft], approval: "Ship draft {{ round }} as {{ vars.tag }}?", on_failure: {redo: draft, max: 1}}
  - {id: ship, needs: [ask], timeout: 90, run: 'until test -e go; do sleep 0.05; done; echo "$SHIP_TO" > shipped'}
"#;
    let first = run_job(&sandbox, steps, &["--var", "tag=v1"]);
    assert_eq!(first["next"], json!([format!("orchd approve {} ask", first["run_id"].as_str().unwrap())]));
    let (mut ui, page) = open(&sandbox);
    assert_eq!(page.post("act/approve", &json!({"run_id": first["run_id"], "step": "ask"})).0, 422);
    assert_eq!(page.post("act/reject", &with_message(answer_to(&first), " \n")).0, 400);

    page.ask("act/reject", with_message(answer_to(&first), "-Shorter, $(please)."));
    let second = await_rest(&sandbox, &first, "waiting");
    assert_holds(&sandbox.read("said"), &["-Shorter, $(please)."]);
    let third = sandbox.call("run.update", json!({"run_id": first["run_id"], "vars": {"tag": "v2"}}));
    assert_eq!(third["steps"][1]["question"], "Ship draft 2 as v2?");
    for stale in [&first, &second] {
        let (status, text) = page.post("act/approve", &answer_to(stale));
        assert_eq!(status, 409);
        assert_holds(&text, &["asks anew"]);
    }

    let done = page.ask("act/approve", answer_to(&third));
    assert_eq!(done["message"], "Approved ask. The run goes on in the background.");
    assert_eq!(page.post("act/approve", &answer_to(&third)).0, 409);
    assert!(!ui.signal(Signal::SIGTERM).success());
    sandbox.write("go", "");
    await_rest(&sandbox, &first, "completed");
    assert_eq!(sandbox.read("shipped"), "staging\n");
}

#[test]
fn a_resume_runs_only_a_command_that_the_run_offers() {
    let sandbox = Sandbox::new();
    sandbox.write("stub.yaml", "plan: [{report: Planned.}]\nbuild: [{report: Built.}]\n");
    let steps = "  - {id: plan, agent: generalist}\n  - {id: build, needs: [plan], agent: generalist}\n  \
                 - {id: test, needs: [build], run: test -e mended}\n";
    let paused = run_job(&sandbox, steps, &["--stub", "stub.yaml", "--budget-spawns", "1"]);
    let (_ui, page) = open(&sandbox);
    let resumption = |command: &Value| json!({"run_id": paused["run_id"], "command": command});
    let offered = paused["next"][0].as_str().unwrap();
    assert_holds(offered, &["--budget-spawns 2"]);
    assert_eq!(page.post("act/resume", &resumption(&json!(format!("{offered} --allow-tool Bash")))).0, 409);

    page.ask("act/resume", resumption(&paused["next"][0]));
    let failed = await_rest(&sandbox, &paused, "failed");
    sandbox.write("mended", "");
    page.ask("act/resume", resumption(&failed["next"][0]));
    await_rest(&sandbox, &paused, "completed");
    assert_eq!(page.post("act/resume", &resumption(&failed["next"][0])).0, 409);
}

#[test]
fn a_command_that_the_page_shows_after_an_answer_goes_on() {
    let sandbox = Sandbox::new();
    let run = run_job(
        &sandbox,
        "  - {id: ask, approval: Ship?}\n  - {id: ship, needs: [ask], run: test -e mended}\n",
        &[],
    );
    let (_ui, page) = open(&sandbox);
    page.ask("act/approve", answer_to(&run));
    await_rest(&sandbox, &run, "failed");
    let folder = sandbox.state().join("runs").join(run["run_id"].as_str().unwrap());
    // This waits for the worker in the background to end.
    File::open(folder.join("follow.lock")).unwrap().lock().unwrap();

    let shown = page.ask("rpc/inbox.list", json!({}))["runs"][0]["next"][0].take();
    sandbox.write("mended", "");
    assert!(sandbox.command("sh").args(["-c", shown.as_str().unwrap()]).output().unwrap().status.success());
    await_rest(&sandbox, &run, "completed");
}

#[test]
fn a_refusal_says_why_and_a_cancel_names_the_cleanup_that_did_not_run() {
    let sandbox = Sandbox::new();
    let steps = "  - {id: ask, approval: Ship?}\n  - {id: tidy, needs: [ask], always: true, run: 'true'}\n";
    let waiting = run_job(&sandbox, steps, &[]);
    let failed = run_job(&sandbox, "  - {id: test, run: 'false'}\n", &[]);
    let (_ui, page) = open(&sandbox);

    let approval = json!({"run_id": waiting["run_id"], "command": waiting["next"][0]});
    assert_eq!(page.post("act/resume", &approval).0, 409);
    let done = page.ask("act/cancel", json!({"run_id": waiting["run_id"]}));
    assert_holds(done["message"].as_str().unwrap(), &["Cancelled run", "cleanup did not run: tidy"]);
    assert_eq!(page.post("act/approve", &answer_to(&waiting)).0, 409);
    assert_eq!(page.post("act/cancel", &json!({"run_id": "--help"})).0, 404);

    let moved = sandbox.root.join("moved");
    fs::rename(&sandbox.project, &moved).unwrap();
    let (status, text) =
        page.post("act/resume", &json!({"run_id": failed["run_id"], "command": failed["next"][0]}));
    assert_eq!(status, 409);
    assert_holds(&text, &["is gone; restore it"]);
}
