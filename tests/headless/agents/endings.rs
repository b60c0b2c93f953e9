//! The host's endings are read, and a session that was cut short is resumed.

use super::*;
use crate::lab::{Gate, call, costing, spawn, usage_limit};

const WITH_SHELL: &str = "  - {id: a, agent: generalist, allowed_tools: [Bash], timeout: 150}\n";

fn in_background(command: &str) -> Turn {
    call("Bash", json!({"command": command, "run_in_background": true}))
}

#[test]
fn a_prompt_that_a_hook_blocks_blocks_the_step() {
    let lab = Lab::new();
    pipeline(&lab, ONE_AGENT);
    let hook = json!({"type": "command", "command": "echo Name a ticket first. >&2; exit 2"});
    lab.write(
        ".claude/settings.json",
        json!({"hooks": {"UserPromptSubmit": [{"hooks": [hook]}]}}).to_string(),
    );
    lab.script("TICKET", [say(DONE)]);

    let run = work(&lab, &["run", "job", "TICKET"], WAITS);

    assert_eq!((history(&run).as_str(), lab.requests("TICKET").len()), ("a: blocked", 0));
    assert_holds(error(&run, "a"), &["hook", "Name a ticket first."]);
}

#[test]
fn background_work_is_waited_for_and_the_last_word_counts() {
    let mut lab = Lab::new();
    lab.env.push(("CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS".into(), "1".into()));
    pipeline(
        &lab,
        "
  - {id: shell, agent: generalist, prompt: TESTING, allowed_tools: [Bash]}
  - {id: child, agent: generalist, prompt: DELEGATING, allowed_tools: [Bash]}
",
    );
    let slow_tests = in_background("sleep 3; touch tested");
    lab.script(
        "TESTING",
        [slow_tests, say("Ich warte auf die Tests."), say("STATUS: FAILED\nZwei sind rot.")],
    );
    lab.script(
        "DELEGATING",
        [spawn(json!({"prompt": "HELPING"})), say(DONE), say("STATUS: DONE\nIt has helped.")],
    );
    lab.script("HELPING", [bash("sleep 8; touch helped"), say("Helped.")]);

    let run = work(&lab, &["run", "job", "go"], FAILED);

    assert_eq!(history(&run), "shell: failed; child: completed");
    assert_eq!(error(&run, "shell"), "Zwei sind rot.");
    assert_eq!(last_attempt(&run, "child")["report"], "STATUS: DONE\nIt has helped.");
    assert!(lab.project.join("tested").exists() && lab.project.join("helped").exists());
}

#[test]
fn a_server_left_running_does_not_hold_the_step_up() {
    let lab = Lab::new();
    pipeline(&lab, WITH_SHELL);
    lab.write("serve.sh", "echo $$ > pids; exec sleep 600");
    let is_up = bash("until test -s pids; do sleep 0.1; done");
    lab.script("SERVING", [in_background("sh serve.sh"), is_up, say(DONE)]);

    let run = work(&lab, &["run", "job", "SERVING"], 0);

    assert_eq!(last_attempt(&run, "a")["report"], DONE);
    await_end(&await_pids(&lab, 1));
}

#[test]
fn after_an_overload_or_a_usage_limit_nothing_is_done_twice() {
    let mut lab = Lab::new();
    lab.use_subscription();
    lab.configure("[runs]\nbackoff_ms = 1\n");
    pipeline(&lab, WITH_SHELL);
    let resets_at = jiff::Timestamp::now().as_second() + 3600;
    let overloaded = at_first(api_error(529), bash("echo second >> effects"));
    lab.script(
        "MAILING",
        [bash("echo first >> effects"), overloaded, at_first(usage_limit(resets_at), say(DONE))],
    );

    let run = work(&lab, &["run", "job", "MAILING"], WAITS);
    let obstacle = &last_attempt(&run, "a")["obstacle"];
    assert_eq!(obstacle["resets_at"], json!(jiff::Timestamp::from_second(resets_at).unwrap()));
    let run = work(&lab, &["resume", id(&run)], 0);

    assert_eq!(lab.read("effects"), "first\nsecond\n");
    assert_eq!(step(&run, "a")["attempts"][0]["host_session"], last_attempt(&run, "a")["host_session"]);
    assert_eq!(run["tokens"], 360);
}

#[test]
fn a_killed_workers_session_is_resumed_and_a_lost_one_starts_afresh() {
    for (is_lost, effects) in [(false, "sent\n"), (true, "sent\nsent\n")] {
        let lab = Lab::new();
        pipeline(&lab, WITH_SHELL);
        let (midway, killed) = (Gate::new(), Gate::new());
        let stalls = at_first(midway.open_then(killed.wait_then(say("Never heard."))), say(DONE));
        lab.script("MAILING", [bash("echo sent >> effects; echo $CLAUDE_PID > pids"), stalls]);
        let mut worker = begin(&lab, &["run", "job", "MAILING"]);
        midway.wait();
        await_kept_session(&lab, id(&latest_run(&lab)));
        worker.kill().unwrap();
        worker.wait().unwrap();
        await_end(&await_pids(&lab, 1));
        killed.open();
        if is_lost {
            fs::remove_dir_all(lab.home.join(".claude/projects")).unwrap();
        }

        let run = work(&lab, &["resume", id(&latest_run(&lab))], 0);

        assert_eq!(
            (history(&run).as_str(), lab.read("effects").as_str()),
            ("a: interrupted completed", effects)
        );
    }
}

#[test]
fn output_tokens_and_dollars_count_as_they_are_spent() {
    for cap in ["tokens: 5000", "usd: 0.05"] {
        let lab = Lab::new();
        pipeline(&lab, &format!("{WITH_SHELL}budget: {{{cap}}}\n"));
        lab.script("WORDY", vec![costing(8000, bash("sleep 2")); 11]);

        let run = work(&lab, &["run", "job", "WORDY"], WAITS);

        assert_eq!((&run["need"], &run["tokens"]), (&json!("budget"), &json!(8100)), "{cap}");
    }
}
