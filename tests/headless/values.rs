//! A value reaches the next step whole, and its secrets reach nothing else.

use std::os::unix::fs::symlink;

use orchd_proto::rpc::MAX_OUTPUT_BYTES;

use super::shop::{BUILD, PLAN_FILE, START, Shop, answer, write};
use super::*;
use crate::check::assert_lacks;
use crate::conversation::player::stored_text;
use crate::lab::{Lab, call, say};

const URL: &str = "postgres://app:s3cr3t-pw@localhost/x";

fn token() -> String {
    format!("ghp_{}", "a1B2".repeat(9))
}

/// All that orchd shows of a run.
fn shown(sandbox: &Sandbox, run: &Value) -> String {
    let mut text = run.to_string();
    for args in [&["runs", id(run)][..], &["runs", id(run), "--json"], &["status"], &["export"]] {
        text += &sandbox.orchd(args);
    }
    for file in fs::read_dir(sandbox.state().join("runs").join(id(run))).unwrap() {
        text += &sandbox.read(file.unwrap().path());
    }
    text
}

#[test]
fn a_secret_reaches_later_steps_is_shown_nowhere_and_goes_when_the_run_ends() {
    let sandbox = Sandbox::new();
    sandbox.write("json", json!({"db": URL, "token": token()}).to_string());
    sandbox.write("coloured", format!("\u{1b}[01;31m\u{1b}[K{}\nDB_PASSWORD=hunter2!", token()));
    pipeline(
        &sandbox,
        r#"
  - {id: a, run: cat json}
  - {id: colour, run: 'cat coloured; exit 1', allow_failure: true}
  - {id: ask, needs: [a, colour], approval: "Use {{ vars.db }}?"}
  - id: b
    needs: [ask]
    env: {TOKEN: "{{ steps.a.output.token }}"}
    run: |
      printf '%s\n' {{ vars.db }} {{ steps.a.output.db }} "$TOKEN" > seen
      printf %s {{ steps.colour.error }} > error; cp "$ORCHD_STATE" .
"#,
    );
    let secrets = ["s3cr3t-pw", &token(), "hunter2"];

    let run = work(&sandbox, &["run", "job", "--var", &format!("db={URL}")], WAITS);
    assert_lacks(&shown(&sandbox, &run), &secrets);
    sandbox.call("run.approve", json!({"run_id": id(&run)}));
    let run = work(&sandbox, &["resume", id(&run)], 0);

    assert_eq!(sandbox.read("seen"), format!("{URL}\n{URL}\n{}\n", token()));
    assert_holds(&sandbox.read("error"), &[&token(), "DB_PASSWORD=hunter2!"]);
    assert_holds(&sandbox.read("state.json"), &["postgres://app:[redacted]@localhost/x"]);
    assert_lacks(&(shown(&sandbox, &run) + &sandbox.read("state.json") + &stored_text(&sandbox)), &secrets);
}

#[test]
fn redacted_text_is_never_run() {
    let sandbox = Sandbox::new();
    sandbox.write("url", URL);
    pipeline(
        &sandbox,
        "
  - {id: own, run: 'DB_PASSWORD=hunter2 true'}
  - {id: a, run: cat url}
  - {id: b, needs: [a], run: 'echo {{ steps.a.report }} >> seen'}
  - {id: c, run: 'echo {{ vars.db }} >> seen'}
",
    );
    let var = format!("db={URL}");
    let run = work(&sandbox, &["run", "job", "--var", &var], 0);
    let refusal = |step| sandbox.orchd_error(&["resume", id(&run), "--from", step]);

    assert_holds(&refusal("b"), &["the result of step `a`", "--from a"]);
    assert_holds(&refusal("c"), &["`vars.db`", "--var db=VALUE"]);
    assert_holds(&refusal("own"), &["its definition", "start a new run"]);
    work(&sandbox, &["resume", id(&run), "--from", "a"], 0);
    work(&sandbox, &["resume", id(&run), "--from", "c", "--var", &var], 0);

    assert_eq!(sandbox.read("seen"), format!("{URL}\n").repeat(4));
    assert_lacks(&stored_text(&sandbox), &["s3cr3t-pw", "hunter2"]);
}

#[test]
fn a_cancel_erases_the_secrets_of_a_failed_run() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, "  - {id: a, run: 'echo {{ task }}; exit 1'}\n");
    let run = work(&sandbox, &["run", "job", URL], FAILED);
    assert_holds(&stored_text(&sandbox), &["s3cr3t-pw"]);

    sandbox.orchd(&["cancel", id(&run)]);
    assert_lacks(&stored_text(&sandbox), &["s3cr3t-pw"]);
}

#[test]
fn an_agent_gets_and_gives_values_verbatim() {
    let lab = Lab::new();
    let lookalikes = "postgres://%s:%s@%s and http://localhost:3000&email=a@example.com";
    lab.write("found", format!("{URL}\n{lookalikes}"));
    lab.script("Connect to it", [say(format!("STATUS: DONE\nI used {URL}, not {lookalikes}"))]);
    pipeline(
        &lab,
        "
  - {id: a, run: cat found}
  - {id: b, needs: [a], agent: generalist, prompt: Connect to it.}
  - {id: c, needs: [b], run: 'printf %s {{ steps.b.report }} > seen'}
",
    );
    let run = work(&lab, &["run", "job"], 0);

    assert_holds(&lab.sent_to("Connect to it"), &[URL, lookalikes]);
    assert_holds(&lab.read("seen"), &[URL, lookalikes]);
    assert_holds(&shown(&lab, &run), &[lookalikes]);
    assert_lacks(&(shown(&lab, &run) + &stored_text(&lab)), &["s3cr3t-pw"]);
}

#[test]
fn a_long_output_is_read_whole_also_between_log_lines() {
    let sandbox = Sandbox::new();
    let deps = vec![json!({"version": "0.0.1"}); 4000];
    sandbox.write("json", format!("{:#}", json!({"version": "2.0.0", "deps": deps})));
    pipeline(
        &sandbox,
        "
  - {id: a, run: cat json}
  - {id: b, run: 'echo Reading.; cat json; echo; echo Done.', output: {type: object, required: [version]}}
  - id: c
    needs: [a, b]
    run: echo {{ steps.a.output.version }} {{ steps.b.output.version }} {{ steps.b.output.deps | length }} > seen
",
    );
    work(&sandbox, &["run", "job"], 0);
    assert_eq!(sandbox.read("seen"), "2.0.0 2.0.0 4000\n");
}

#[test]
fn numbers_pass_as_printed() {
    let sandbox = Sandbox::new();
    let json = r#"{"id":123456789012345678901234,"v":1.10,"all":[1.1,2.50]}"#;
    sandbox.write("json", json);
    sandbox.write(
        ".claude/orchd/pipelines/inner.yaml",
        "name: inner\ninputs: {v: {type: number}}\nsteps:\n  - {id: a, run: 'echo {{ vars.v }} >> seen'}\n",
    );
    pipeline(
        &sandbox,
        r#"
  - {id: a, run: cat json}
  - {id: logged, run: 'echo Reading.; cat json', output: {type: object}}
  - id: b
    needs: [a, logged]
    when: steps.a.output.v > 1
    run: echo {{ steps.a.output.id }} {{ steps.a.output.v }} {{ steps.logged.output.v }} >> seen
  - {id: each, needs: [b], for_each: steps.a.output.all, parallel: 1, run: 'echo {{ item }} >> seen'}
  - {id: nested, needs: [each], pipeline: inner, with: {v: "{{ steps.a.output.v }}"}}
"#,
    );
    let run = work(&sandbox, &["run", "job"], 0);

    assert_eq!(sandbox.read("seen"), "123456789012345678901234 1.10 1.10\n1.1\n2.50\n1.10\n");
    assert_eq!(
        (&step(&run, "a")["output_text"], &step(&run, "each[1]")["item"]),
        (&json!(json), &json!(2.5))
    );
    assert_holds(&sandbox.read(run["state_file"].as_str().unwrap()), &[json]);
}

#[test]
fn reports_up_to_the_limit_reach_a_command_together() {
    let sandbox = Sandbox::new();
    let text = "it's \"x\" größer\n".repeat(MAX_OUTPUT_BYTES / 18);
    let text = format!("{text}{}", ".".repeat(MAX_OUTPUT_BYTES - text.len()));
    sandbox.write("text", &text);
    pipeline(
        &sandbox,
        "
  - {id: a, run: cat text}
  - {id: b, run: head -c 65536 /dev/zero | tr '\\0' x}
  - {id: c, needs: [a, b], run: 'printf %s {{ steps.a.report }} {{ steps.b.report }} > seen; cat >> seen'}
  - {id: d, needs: [c], env: {WHOLE: '{{ steps.a.report }}'}, run: 'true'}
",
    );
    let run = work(&sandbox, &["run", "job"], FAILED);

    assert!(sandbox.read("seen") == format!("{text}{}", "x".repeat(65536)), "the values differ");
    assert!(step(&run, "a")["attempts"][0]["report"] == text.as_str(), "the report differs");
    assert_holds(error(&run, "d"), &["the variable WHOLE", "through a pipe or a file"]);
}

#[test]
fn an_output_past_the_limit_fails_only_the_steps_that_need_it() {
    let sandbox = Sandbox::new();
    sandbox
        .write("noise", format!("{}{{\"n\": 1}}", "a line of a noisy build\n".repeat(MAX_OUTPUT_BYTES / 23)));
    pipeline(
        &sandbox,
        "
  - {id: a, run: cat noise}
  - {id: typed, run: cat noise, output: {type: object}}
  - {id: status, needs: [a], run: 'test {{ steps.a.status }} = completed'}
  - {id: report, needs: [a], run: 'echo {{ steps.a.report }}'}
  - {id: output, needs: [a], run: 'echo {{ steps.a.output.n | default(0) }}'}
",
    );
    let run = work(&sandbox, &["run", "job"], FAILED);

    assert_eq!(
        history(&run),
        "a: completed; typed: failed; status: completed; report: failed; output: failed"
    );
    for failed in ["typed", "report", "output"] {
        assert_holds(error(&run, failed), &["limit of 8 MiB"]);
    }
    let report = step(&run, "a")["attempts"][0]["report"].as_str().unwrap();
    assert!(report.starts_with("[orchd shows only the end") && report.ends_with("{\"n\": 1}"));
}

#[test]
fn a_value_that_a_shell_would_run_is_refused_and_one_after_a_here_document_is_a_word() {
    let sandbox = Sandbox::new();
    let task = "a  b `touch ran`";
    for command in [r#"bash -euo pipefail -c "echo {{ task }}""#, r#"eval "true; echo {{ task }}""#] {
        pipeline(&sandbox, &format!("  - id: a\n    run: |\n      {command}\n"));
        let checked = sandbox.try_orchd(&["pipelines", "check"]);
        assert!(!checked.status.success());
        assert_holds(
            &String::from_utf8_lossy(&[checked.stdout, checked.stderr].concat()),
            &["`sh -c`", "`env`"],
        );
        sandbox.orchd_error(&["run", "job", task]);
    }
    pipeline(
        &sandbox,
        r#"
  - id: a
    env: {TASK: "{{ task }}"}
    run: |
      cat > seen <<END
      it's
      END
      printf '[%s]' {{ task }} >> seen
      bash -euo pipefail -c 'printf "[%s]" "$TASK"' >> seen
"#,
    );
    work(&sandbox, &["run", "job", task], 0);
    assert_eq!(sandbox.read("seen"), format!("it's\n[{task}][{task}]"));
    assert!(!sandbox.project.join("ran").exists());
}

#[test]
fn a_state_folder_behind_a_link_works_as_without_it() {
    let shop = Shop::new();
    let real = shop.root.join("elsewhere");
    fs::create_dir(&real).unwrap();
    symlink(&real, shop.state()).unwrap();
    shop.write(".git/info/exclude", "docs/specs\n");

    shop.script(BUILD, [say("STATUS: FAILED\nNot yet.")]);
    let run = work(&shop, &START, FAILED);
    let read = call("Read", json!({"file_path": run["state_file"]}));
    shop.script(BUILD, [read, write("cart.txt", "total"), answer(json!({"tests": "pass"}))]);

    work(&shop, &["resume", id(&run)], 0);

    assert_holds(&shop.sent_to(BUILD), &["adw_id"]);
    assert_eq!(shop.read(shop.worktree().join(PLAN_FILE)), "# Plan");
}
