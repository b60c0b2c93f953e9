//! What is refused before Codex starts.

use super::*;

#[test]
fn check_refuses_what_codex_cannot_keep() {
    let sandbox = Sandbox::new();
    sandbox
        .write(".claude/agents/brief.md", "---\nname: brief\ndescription: Quick\nmaxTurns: 3\n---\nHurry.\n");
    for (steps, reason) in [
        ("  - {id: a, agent: brief, host: codex}", "cannot keep the `maxTurns` of brief"),
        ("  - {id: a, agent: generalist, host: codex, tools: [Read, Edit]}", "no `Bash`"),
        ("  - {id: a, agent: generalist, host: codex, model: opus}", "a model of Claude Code"),
        ("  - {id: a, command: /review, host: codex}", "no slash commands"),
        ("  - {id: a, run: 'true', host: codex}", "`host` goes with `agent`"),
        ("  - {id: a, agent: generalist, host: gemini}", "codex"),
        ("  - {id: a, agent: generalist, host: codex}\nbudget: {usd: 5}", "a cap in dollars cannot be kept"),
    ] {
        pipeline(&sandbox, steps);
        let output = sandbox.try_orchd(&["pipelines", "check"]);
        assert!(!output.status.success(), "{steps}");
        assert_holds(
            &String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
            &["job.yaml:3", reason],
        );
    }
}

#[test]
fn a_run_is_refused_for_the_host_that_it_is_given() {
    let lab = lab_with("  - {id: all, pipeline: inner, for_each: [1, 2]}\n");
    lab.write(".claude/orchd/pipelines/inner.yaml", format!("name: inner\nsteps:\n{ON_ANY_HOST}"));
    for more in [&[][..], &["--dry-run"]] {
        let said = lab.orchd_error(&[&["run", "job", "--host", "codex", "--budget-usd", "5"], more].concat());
        assert_holds(&said, &["`inner/build` cannot run on `codex`", "cap the tokens"]);
    }
    assert_holds(&lab.orchd_error(&["run", "job", "--host", "gemini"]), &["write claude or codex"]);
    assert_holds(
        &lab.orchd(&["run", "job", "--host", "codex", "--dry-run"]),
        &["codex exec --sandbox=workspace-write"],
    );

    pipeline(&lab, ON_CODEX);
    let start = json!({"cwd": lab.project, "pipeline": "job", "driver": {"session": "s1"}});
    assert_holds(
        &lab.orchd_error(&["call", "run.start", &start.to_string()]),
        &["has `host`", "orchd run job"],
    );
    assert!(latest_run(&lab).is_null());
}

#[test]
fn a_missing_or_old_codex_stops_the_run_before_its_first_step_and_doctor_says_so() {
    let sandbox = Sandbox::new();
    pipeline(&sandbox, "  - {id: first, run: 'true'}\n  - {id: then, needs: [first], pipeline: inner}\n");
    sandbox.write(".claude/orchd/pipelines/inner.yaml", format!("name: inner\nsteps:\n{ON_CODEX}"));
    let expect = |reason: &str| {
        assert_holds(&sandbox.orchd_error(&["run", "job"]), &[reason]);
        assert_holds(
            &String::from_utf8(sandbox.try_orchd(&["doctor"]).stdout).unwrap(),
            &["FAIL host", reason],
        );
    };
    let install = |script: &str| sandbox.install_script("codex", script);

    expect("PATH");
    install("echo codex-cli 0.40.0");
    expect("Codex 0.40.0 is too old");
    install("test $1 = --version && echo codex-cli 9.0.0 || { echo no namespaces >&2; exit 1; }");
    expect("cannot run a command in its sandbox");
    assert!(latest_run(&sandbox).is_null());
}

#[test]
fn a_cap_in_tokens_holds_between_steps() {
    let lab =
        lab_with(&format!("{ON_CODEX}  - {{id: more, needs: [build], agent: generalist, host: codex}}\n"));
    let output = lab.try_orchd(&["run", "job", "--budget-tokens", "100"]);
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_holds(&said, &["build: Codex tells its tokens only when it has answered"]);
    let run = get(&lab, id(&latest_run(&lab)));
    assert_eq!((history(&run), &run["need"]), ("build: completed; more:".to_owned(), &json!("budget")));
}

#[test]
fn a_resume_takes_a_cap_in_dollars_only_if_no_round_can_lead_back_to_codex() {
    for (rule, is_refused) in [(", on_failure: {redo: build, max: 1}", true), ("", false)] {
        let lab = lab_with(&format!(
            "{ON_CODEX}  - {{id: ask, needs: [build], approval: 'Go on?'}}\n  \
             - {{id: test, needs: [ask], run: 'false'{rule}}}\n"
        ));
        let run = work(&lab, &["run", "job"], WAITS);

        let resumed = lab.try_orchd(&["resume", id(&run), "--budget-usd", "5"]);

        let said = String::from_utf8(resumed.stderr).unwrap();
        assert_eq!(said.contains("`build` cannot run on `codex`"), is_refused, "{said}");
        assert_eq!(get(&lab, id(&run))["budget"]["usd"].is_null(), is_refused);
    }
}
