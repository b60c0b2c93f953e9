//! Pipelines of shell commands, which need no host.

use super::*;

#[test]
fn values_reach_a_command_as_data_and_outputs_reach_later_steps() {
    let mut sandbox = Sandbox::new();
    sandbox.env.push(("CLAUDE_CODE_SESSION_ID".to_owned(), "the-parent".to_owned()));
    sandbox.configure("[runs]\nstate_dir = 'states'\n");
    sandbox.write("app/.keep", "");
    pipeline(
        &sandbox,
        r#"
  - id: a
    run: |
      printf %s {{ task }} > task; echo '{"port": 80}'
  - id: b
    needs: [a]
    cwd: app
    run: echo {{ steps.a.output.port }} {{ vars.who }} $ORCHD_STEP $CLAUDE_CODE_SESSION_ID > seen; cp "$ORCHD_STATE" .
"#,
    );
    let task = "\"; touch pwned; $(id) '`id`";

    let run = work(&sandbox, &["run", "job", task], FAILED);
    assert_holds(error(&run, "b"), &["vars.who"]);
    let text = sandbox.orchd(&["resume", id(&run), "--var", "who=me"]);

    assert_eq!((sandbox.read("task"), sandbox.read("app/seen")), (task.to_owned(), "80 me b\n".to_owned()));
    assert!(!sandbox.project.join("pwned").exists());
    assert!(text.contains("b: started (attempt 2)\nb: completed") && !text.contains('\u{1b}'), "{text}");
    let midway: Value = serde_json::from_str(&sandbox.read("app/state.json")).unwrap();
    assert_eq!(midway["phase_status"], json!({"a": "completed", "b": "in_progress"}));
    assert_holds(&sandbox.read(format!("states/{}/state.json", id(&run))), &[r#""b": "completed""#]);
}

#[test]
fn ready_steps_run_together_up_to_the_number_of_jobs() {
    let sandbox = Sandbox::new();
    let meeting = |id, other| {
        format!("  - id: {id}\n    run: touch {id}; until test -e {other}; do sleep 0.05; done\n")
    };
    pipeline(&sandbox, &(meeting("a", "b") + &meeting("b", "a")));
    work(&sandbox, &["run", "job", "--jobs", "2"], 0);

    let alone = |id| format!("  - id: {id}\n    run: mkdir lock && sleep 0.2 && rmdir lock\n");
    pipeline(&sandbox, &(alone("a") + &alone("b") + &alone("c")));
    work(&sandbox, &["run", "job", "--jobs", "1"], 0);
}

#[test]
fn more_steps_run_together_than_the_daemon_lists_at_once() {
    let sandbox = Sandbox::new();
    // Each step waits until the last has started.
    let step = |number| {
        format!("  - {{id: s{number}, run: 'touch s{number}; until test -e s69; do sleep 1; done'}}\n")
    };
    pipeline(&sandbox, &(0..70).map(step).collect::<String>());
    let run = work(&sandbox, &["run", "job", "--jobs", "70"], 0);
    assert_eq!(state(&run)["checkpoints"].as_array().unwrap().len(), 70);
}

#[test]
fn each_step_finds_the_state_whole_and_current() {
    let sandbox = Sandbox::new();
    pipeline(
        &sandbox,
        r#"
  - id: a
    retries: 1
    run: |
      cp "$ORCHD_STATE" a.json; test -e tried || { touch tried; exit 1; }
      printf %s '{"text": "a \"quote\"\n"}'
  - {id: b, needs: [a], run: cp "$ORCHD_STATE" b.json}
"#,
    );
    let run = work(&sandbox, &["run", "job"], 0);

    let [a, b]: [Value; 2] =
        ["a.json", "b.json"].map(|file| serde_json::from_str(&sandbox.read(file)).unwrap());
    assert_eq!((&a["status"], &a["outputs"]), (&json!("running"), &json!({})));
    assert_eq!(a["phase_status"], json!({"a": "in_progress", "b": "pending"}));
    assert_eq!(a["checkpoints"][0]["status"], "failed");
    assert_eq!(b["outputs"], json!({"a": {"text": "a \"quote\"\n"}}));
    assert_eq!(b["checkpoints"].as_array().unwrap()[..], state(&run)["checkpoints"].as_array().unwrap()[..2]);
}

#[test]
fn output_arrives_whole_across_reads_and_without_a_last_line_break() {
    let sandbox = Sandbox::new();
    let text = format!("{}the end", "größer — 更大\n".repeat(20_000));
    sandbox.write("text", &text);
    pipeline(&sandbox, "  - {id: a, run: cat text}\n");

    let run = work(&sandbox, &["run", "job"], 0);

    let log = sandbox.read(sandbox.state().join("runs").join(id(&run)).join("a.1.log"));
    assert!(log == format!("$ sh -c 'cat text'\n{text}\n"), "the log differs from the output");
    let report = step(&run, "a")["attempts"][0]["report"].as_str().unwrap();
    assert!(report == text, "the report differs from the output");
}

#[test]
fn a_resume_retries_what_failed_and_from_redoes_what_follows() {
    let sandbox = Sandbox::new();
    pipeline(
        &sandbox,
        "
  - {id: a, run: echo a >> ran}
  - {id: b, needs: [a], run: 'echo b >> ran; test -e fixed', retries: 1}
  - {id: c, needs: [a], run: echo c >> ran}
  - {id: d, needs: [b, c], run: echo d >> ran}
",
    );
    let run = work(&sandbox, &["run", "job", "-j1"], FAILED);
    assert_eq!(history(&run), "a: completed; b: failed failed; c: completed; d:");

    sandbox.write("fixed", "");
    paste(&sandbox, &run["next"][0], 0);
    work(&sandbox, &["resume", id(&run)], 0);
    work(&sandbox, &["resume", id(&run), "--from", "c"], 0);
    assert_eq!(sandbox.read("ran").replace('\n', ""), "abbcbdcd");
    assert_holds(&sandbox.orchd_error(&["resume", id(&run), "--from", "e"]), &["its steps are a, b, c, d"]);
}

#[test]
fn a_step_done_by_hand_and_an_approval_let_the_run_go_on() {
    let sandbox = Sandbox::new();
    pipeline(
        &sandbox,
        r#"
  - id: a
    run: exit 7
    output: {type: object, required: [tag], properties: {tag: {type: string}, size: {type: integer}}}
  - {id: ask, needs: [a], approval: "Ship {{ steps.a.output.tag }}?"}
  - {id: ship, needs: [ask], run: "echo {{ steps.a.output.tag }} {{ steps.a.output.size + 1 }} > shipped"}
"#,
    );
    let run = work(&sandbox, &["run", "job"], FAILED);
    let by_hand = ["resume", id(&run), "--mark-complete", "a"];
    assert_holds(&sandbox.orchd_error(&by_hand), &["tag"]);

    let asked = sandbox.try_orchd(&[&by_hand[..], &["--set", "tag=1.10", "--set", "size=2"]].concat());
    assert_eq!(asked.status.code(), Some(WAITS));
    assert_holds(&String::from_utf8_lossy(&asked.stdout), &["asks: Ship 1.10?"]);
    let run = work(&sandbox, &["resume", id(&run)], WAITS);
    assert_eq!(run["next"][0], format!("orchd approve {} ask", id(&run)));
    sandbox.call("run.approve", json!({"run_id": id(&run)}));
    paste(&sandbox, &run["next"][1], 0);
    assert_eq!(sandbox.read("shipped"), "1.10 3\n");
}

#[test]
fn a_log_keeps_the_output_without_its_keys() {
    let sandbox = Sandbox::new();
    let key = format!("ghp_{}", "a1B2".repeat(9));
    let edge = |word| format!("-----{word} PRIVATE KEY-----");
    sandbox.write(
        "noise",
        format!("\u{1b}[31m{key}\u{1b}[0m\n{}\nc2VjcmV0\n{}\nlast words", edge("BEGIN"), edge("END")),
    );
    pipeline(&sandbox, "  - {id: a, run: 'cat noise >&2; exit 1'}\n");

    let run = work(&sandbox, &["run", "job"], FAILED);

    let log = sandbox.read(sandbox.state().join("runs").join(id(&run)).join("a.1.log"));
    for text in [log.as_str(), error(&run, "a")] {
        assert!(text.contains("last words") && !text.contains(&key) && !text.contains("c2VjcmV0"), "{text}");
    }
}

#[test]
fn the_example_in_the_manual_is_a_valid_pipeline() {
    let sandbox = Sandbox::new();
    let (_, rest) = include_str!("../../docs/headless.md").split_once("```yaml\n").unwrap();
    sandbox.write(".claude/orchd/pipelines/release-notes.yaml", rest.split_once("```").unwrap().0);
    assert_holds(
        &sandbox.orchd(&["run", "release-notes", "v1.2.0", "--dry-run"]),
        &["Step publish, after confirm"],
    );
}
