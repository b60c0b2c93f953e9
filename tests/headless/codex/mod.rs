//! Steps that the real Codex does.

mod failures;
mod fallback;
mod issues;
mod limits;
mod refusals;

use super::queue::{enqueue, summary};
use super::shop::write;
use super::*;
use crate::check::{assert_lacks, column};
use crate::lab::{CodexLab, Gate, Turn, codex_shell, codex_write, say, turn};

const ON_CODEX: &str = "  - {id: build, agent: generalist, host: codex}\n";
const ON_ANY_HOST: &str = "  - {id: build, agent: generalist}\n";
/// A limit that lasts until this second outlasts any test.
const FAR_RESET: i64 = 2_000_000_000;

fn lab_with(steps: &str) -> CodexLab {
    let lab = CodexLab::new();
    pipeline(&lab, steps);
    lab
}

fn done() -> Turn {
    say("**STATUS: DONE**\n\nIt is written.")
}

fn attempts<'a>(run: &'a Value, id: &str, field: &str) -> Vec<&'a str> {
    column(&step(run, id)["attempts"], field)
}

fn get(sandbox: &Sandbox, run_id: &str) -> Value {
    sandbox.call("run.get", json!({"run_id": run_id}))
}

/// Replies with `later` once the request holds `sign`.
fn once_told(sign: &'static str, first: Turn, later: Turn) -> Turn {
    turn(move |request| if request.to_string().contains(sign) { later.clone() } else { first.clone() })
}

const BUILD_AND_REVIEW: &str = r#"
  - {id: build, agent: generalist, prompt: BUILD the cart}
  - id: review
    needs: [build]
    agent: picky
    host: codex
    prompt: REVIEW the cart
    output:
      type: object
      required: [verdict]
      properties:
        verdict: {enum: [approved, changes_requested]}
        findings: {type: string, minLength: 3}
    expect: output.verdict == "approved"
    on_failure: {redo: build, max: 2}
"#;

#[test]
fn claude_builds_codex_asks_for_changes_and_then_approves() {
    let lab = lab_with(BUILD_AND_REVIEW);
    lab.write("CLAUDE.md", "The shop sells tea.\n");
    lab.write(".claude/rules/money.md", "- Never round a price.\n");
    let header = "name: picky\ndescription: Reviews\ntools: Read, Grep\nmodel: opus";
    lab.write(".claude/agents/picky.md", format!("---\n{header}\n---\nYou distrust every total.\n"));
    lab.script(
        "BUILD",
        [
            once_told("lacks the tax", write("cart.txt", "total\n"), write("tax.txt", "with tax\n")),
            say("STATUS: DONE\nThe cart sums its lines."),
        ],
    );
    let verdict = |json: &str| say(format!("## Review\n\nSTATUS: DONE\n\n```json\n{json}\n```"));
    lab.script_codex(
        "REVIEW",
        [
            codex_shell("cat *.txt"),
            once_told(
                "with tax",
                verdict(r#"{"verdict": "changes_requested", "findings": "The total lacks the tax."}"#),
                verdict(r#"{"verdict": "approved"}"#),
            ),
        ],
    );

    let run = work(&lab, &["run", "job"], 0);

    assert_eq!(history(&run), "build: completed completed; review: failed completed");
    assert_eq!(
        [attempts(&run, "build", "host"), attempts(&run, "review", "host")],
        [["claude"; 2], ["codex"; 2]]
    );
    let review = step(&run, "review");
    assert_eq!((&review["output"], &review["tokens"]), (&json!({"verdict": "approved"}), &json!(480)));
    assert_holds(
        &lab.sent_to_codex("REVIEW"),
        &[
            "You distrust every total.",
            "The shop sells tea.",
            "Keep to them, and to the rest of the project's CLAUDE.md",
            "Never round a price.",
            "The cart sums its lines.",
            "The total lacks the tax.",
            r#""minLength":3"#,
            "This step only reads",
        ],
    );
    let request = &lab.codex_requests("REVIEW")[0];
    assert!(request["model"].as_str().unwrap().starts_with("gpt-") && request["text"]["format"].is_null());
    assert!(run["cost_unknown"] == true && run["cost_usd"].as_f64().unwrap() > 0.0);
    assert_holds(&lab.orchd(&["runs", id(&run)]), &["picky on codex", "+\n"]);
    assert_holds(
        &lab.orchd(&["logs", id(&run), "review"]),
        &["--sandbox=read-only", "cat *.txt", "with tax"],
    );
    assert_holds(&lab.orchd(&["decisions"]), &["picky"]);
}

#[test]
fn a_run_on_codex_alone_needs_no_claude_and_leaves_the_whole_record() {
    const KEY: &str = "ghp_0123456789abcdefghijABCDEFGHIJ012345";
    let lab =
        lab_with("  - {id: build, agent: generalist, model: sonnet, allowed_tools: ['Bash(make:*)']}\n");
    fs::remove_file(lab.root.join("bin/claude")).unwrap();
    lab.configure("[runs]\nhost = 'Codex'\nmodel = 'gpt-6.3-astra'\nchecks.tests = 'make test'\n");
    lab.write("token", KEY);
    lab.script_codex(
        "TASK",
        [
            codex_write("tea.txt", "green"),
            codex_shell("cat token"),
            say(format!("STATUS: DONE\nFertig. Der Schlüssel ist {KEY}")),
        ],
    );

    let said = lab.orchd(&["run", "job", "TASK"]);

    assert_holds(&said, &["Host: Codex", "360 tokens, cost unknown"]);
    assert_lacks(&said, &["$0", "acceptEdits", "sonnet"]);
    let run = get(&lab, id(&latest_run(&lab)));
    let attempt = &step(&run, "build")["attempts"][0];
    assert_eq!(attempt["artifacts"], json!([lab.project.join("tea.txt")]));
    assert_eq!((lab.read("tea.txt"), &attempt["cost_unknown"]), ("green\n".to_owned(), &json!(true)));
    assert_holds(&lab.sent_to_codex("TASK"), &["- `make test`"]);
    let log = lab.orchd(&["logs", id(&run), "build"]);
    assert_holds(&log, &["--sandbox=workspace-write", "--model=gpt-6.3-astra", "Fertig."]);
    assert_lacks(&format!("{log}{run}"), &[KEY, "--allowedTools", "--model=sonnet"]);
    assert_holds(&lab.orchd(&["show", attempt["execution_id"].as_str().unwrap()]), &["tea.txt", "Fertig."]);
    assert_holds(&lab.orchd(&["runs", id(&run)]), &["unknown", "generalist on codex"]);
    assert_holds(&lab.orchd(&["forget", "--session", id(&run)]), &["Forgot 1"]);
    assert!(!lab.state().join("runs").join(id(&run)).exists());
    let findings = String::from_utf8(lab.try_orchd(&["doctor"]).stdout).unwrap();
    assert_holds(
        &findings,
        &[&format!("ok   host       Codex {}", crate::lab::CODEX_VERSION), "no step here needs it"],
    );
}

#[test]
fn a_broken_output_is_asked_for_again_in_the_same_thread() {
    let lab = lab_with(
        "  - {id: count, agent: generalist, host: codex, \
         output: {type: object, required: [n], properties: {n: {type: integer}}}}\n",
    );
    lab.script_codex(
        "MENDED",
        [
            say("I counted three, I think."),
            say("STATUS: DONE\n```json\n{\"n\": \"three\"}\n```"),
            say("STATUS: DONE\n```json\n{\"n\": 3}\n```"),
        ],
    );
    lab.script_codex("STUBBORN", vec![say("STATUS: DONE\nThree."); 3]);

    let run = work(&lab, &["run", "job", "MENDED"], 0);
    let count = step(&run, "count");
    assert_eq!((&count["output"], &count["tokens"]), (&json!({"n": 3}), &json!(360)));
    assert_holds(&lab.sent_to_codex("MENDED"), &["I counted three", "states no status", "integer"]);

    assert_holds(error(&work(&lab, &["run", "job", "STUBBORN"], FAILED), "count"), &["asked again twice"]);
}

/// Starts a run whose agent has done one piece of work, and now waits for its model.
fn held_in_mid_step(lab: &CodexLab) -> (Child, Gate) {
    let (reached, released) = (Gate::new(), Gate::new());
    lab.script_codex(
        "TASK",
        [codex_shell("echo once >> work"), reached.open_then(released.wait_then(done()))],
    );
    let worker = begin(lab, &["run", "job", "TASK"]);
    reached.wait();
    (worker, released)
}

fn kill_in_mid_step(lab: &CodexLab) -> (String, String) {
    let (mut worker, released) = held_in_mid_step(lab);
    let run_id = id(&latest_run(lab)).to_owned();
    let thread = await_kept_session(lab, &run_id);
    signal(worker.id(), Signal::SIGKILL);
    worker.wait().unwrap();
    await_no_codex(lab);
    released.open();
    (run_id, thread)
}

fn await_no_codex(lab: &CodexLab) {
    eventually("Codex to end", || {
        let mut system = System::new();
        let folders = sysinfo::ProcessRefreshKind::nothing().with_cwd(sysinfo::UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, folders);
        let mut processes = system.processes_by_name("codex".as_ref());
        (!processes.any(|process| process.cwd() == Some(&lab.project))).then_some(())
    });
}

#[test]
fn after_a_kill_a_resume_goes_on_in_the_thread() {
    let lab = lab_with(ON_CODEX);
    let (run_id, thread) = kill_in_mid_step(&lab);
    assert_eq!(get(&lab, &run_id)["cost_unknown"], true);

    let run = work(&lab, &["resume", &run_id], 0);

    assert_eq!(history(&run), "build: interrupted completed");
    assert_eq!(attempts(&run, "build", "host"), ["codex", "codex"]);
    assert_eq!((attempts(&run, "build", "host_session")[1], lab.read("work").as_str()), (&*thread, "once\n"));
    assert_holds(&lab.sent_to_codex("TASK"), &["was cut short"]);
}

#[test]
fn a_thread_that_codex_has_lost_starts_afresh() {
    let lab = lab_with(ON_CODEX);
    let (run_id, thread) = kill_in_mid_step(&lab);
    fs::remove_dir_all(lab.home.join(".codex")).unwrap();
    lab.configure_codex("");

    let run = work(&lab, &["resume", &run_id], 0);

    assert_ne!(attempts(&run, "build", "host_session")[1], thread);
    assert_holds(&lab.orchd(&["logs", &run_id, "build"]), &["has lost the session"]);
}

#[test]
fn a_cancel_ends_codex() {
    let lab = lab_with(ON_CODEX);
    let (worker, released) = held_in_mid_step(&lab);
    let run_id = id(&latest_run(&lab)).to_owned();

    lab.orchd(&["cancel", &run_id]);

    worker.wait_with_output().unwrap();
    await_no_codex(&lab);
    released.open();
    let run = get(&lab, &run_id);
    assert_eq!((history(&run), &run["cost_unknown"]), ("build: interrupted".to_owned(), &json!(true)));
}
