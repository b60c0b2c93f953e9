//! Permissions that let work finish.

use super::*;
use crate::check::assert_lacks;
use crate::sandbox::stdout_of;

#[test]
fn every_step_may_run_the_checks_whatever_their_form_and_nothing_more() {
    let lab = Lab::new();
    let checks = [
        r#"sh mark.sh "a (b, c)""#,
        r#"(cd . && sh mark.sh "$ORCHD_STEP")"#,
        "sh mark.sh x && sh mark.sh 'y*'",
    ];
    let [first, second, third] = checks.map(|check| json!(check));
    lab.configure(&format!("[runs.checks]\none = {first}\ntwo = {second}\nthree = {third}\n"));
    lab.write("mark.sh", "echo \"$1\" >> marks");
    pipeline(&lab, ONE_AGENT);
    let more = format!("{}; sh mark.sh more", checks[1]);
    lab.script("CHECKING", checks.map(bash).into_iter().chain([bash(&more), say(DONE)]));

    let run = work(&lab, &["run", "job", "CHECKING"], 0);

    assert_eq!(lab.read("marks"), "a (b, c)\na\nx\ny*\n");
    assert_eq!(last_attempt(&run, "a")["refusals"], json!([format!("Bash {more}")]));
    assert_holds(&lab.requests("CHECKING")[0]["system"].to_string(), &["(cd . && sh mark.sh"]);
}

#[test]
fn a_check_is_not_allowed_with_more_arguments() {
    let lab = Lab::new();
    lab.configure("[runs.checks]\ntests = 'sh mark.sh'\n");
    lab.write("mark.sh", "echo \"ran$1\" >> marks");
    pipeline(&lab, ONE_AGENT);
    lab.script("CHECKING", [bash("sh mark.sh"), bash("sh mark.sh deploy"), say(DONE)]);

    let run = work(&lab, &["run", "job", "CHECKING"], 0);

    assert_eq!(lab.read("marks"), "ran\n");
    assert_eq!(last_attempt(&run, "a")["refusals"], json!(["Bash sh mark.sh deploy"]));
}

#[test]
fn a_refusal_is_recorded_and_blocks_only_work_that_did_not_finish() {
    let lab = Lab::new();
    let hook = json!({"type": "command", "command": "if grep -q deploy; then exit 2; fi"});
    let settings =
        json!({"permissions": {"deny": ["Bash(rm:*)"]}, "hooks": {"PreToolUse": [{"hooks": [hook]}]}});
    lab.write(".claude/settings.json", settings.to_string());
    pipeline(
        &lab,
        "  - {id: around, agent: generalist, prompt: AROUND}\n  - {id: stuck, agent: generalist, prompt: STUCK}\n",
    );
    lab.script("AROUND", [bash("rm old.txt"), write("old.txt", ""), say(DONE)]);
    lab.script(
        "STUCK",
        [write("a.txt", ""), bash("rm a.txt"), bash("make deploy"), say("STATUS: FAILED\nNo way.")],
    );

    let output = begin(&lab, &["run", "job", "go"]).wait_with_output().unwrap();
    assert_holds(&String::from_utf8_lossy(&output.stderr), &["around: refused Bash rm old.txt"]);
    let run = result(output, WAITS);

    assert_eq!(history(&run), "around: completed; stuck: blocked");
    assert_eq!(last_attempt(&run, "around")["refusals"], json!(["Bash rm old.txt"]));
    assert_holds(error(&run, "stuck"), &["Bash make deploy", "No allow rule lifts", "No way."]);
    assert_eq!(
        (&run["need"], &run["next"]),
        (&json!("permission"), &json!([format!("orchd resume {}", id(&run))]))
    );
}

#[test]
fn a_remedy_works_or_is_not_offered() {
    let lab = Lab::new();
    lab.write(".claude/settings.json", json!({"permissions": {"allow": ["Bash(sh:*)"]}}).to_string());
    lab.write("a.sh", "touch a");
    lab.write("b.sh", "touch b");
    pipeline(&lab, ONE_AGENT);
    let redirect = format!("sh a.sh > {}", lab.home.join("out").display());
    lab.script("ODD-ONES", [bash(&redirect), bash("for n in 1 2; do sh a.sh $n; done"), say(DONE)]);
    lab.script("TWO-LINES", [bash("sh a.sh\nsh b.sh"), say(DONE)]);

    let run = work(&lab, &["run", "job", "ODD-ONES"], WAITS);
    assert_lacks(&run["next"].to_string(), &["--allow-tool"]);
    assert_holds(error(&run, "a"), &["has not been trusted", "trust dialog"]);

    let run = work(&lab, &["run", "job", "TWO-LINES"], WAITS);
    paste(&lab, &run["next"][0], 0);
    assert!(lab.project.join("a").exists() && lab.project.join("b").exists());
}

#[test]
fn a_step_is_told_of_the_test_command_only_if_it_may_run_it() {
    let lab = Lab::new();
    lab.write("Cargo.toml", "[package]\nname = 'shop'\n");
    pipeline(&lab, "  - {id: a, agent: test-generator}\n");
    lab.script("COVER", [say(DONE)]);

    let said = stdout_of(
        lab.command("sh").args(["-c", "orchd run job 'COVER the cart with tests' 2>&1"]).output().unwrap(),
    );
    assert_holds(&said, &["not told to run `cargo test`", "runs.checks"]);
    assert_lacks(&lab.sent_to("COVER"), &["cargo test"]);

    work(&lab, &["run", "job", "COVER the cart with tests", "--allow-tool", "Bash(cargo test:*)"], 0);
    assert_holds(&lab.sent_to("COVER"), &["`cargo test`"]);
}

#[cfg(target_os = "linux")]
#[test]
fn in_the_sandbox_a_command_needs_no_rule_and_cannot_write_outside() {
    let lab = Lab::new();
    lab.configure("[runs]\nsandbox = true\n");
    let outside = lab.home.join("outside");
    lab.write("build.sh", format!("touch built; touch {}", outside.display()));
    pipeline(&lab, ONE_AGENT);
    lab.script("BUILDING", [bash("sh build.sh"), say(DONE)]);

    let run = work(&lab, &["run", "job", "BUILDING"], 0);
    assert!(lab.project.join("built").exists() && !outside.exists());

    // Without the system's folders on its PATH, the host finds no bubblewrap.
    let mut without = lab.command(ORCHD);
    let refused =
        without.args(["run", "job", "BUILDING"]).env("PATH", lab.root.join("bin")).output().unwrap();
    assert_holds(&String::from_utf8_lossy(&refused.stderr), &["`runs.sandbox` is on", "bubblewrap"]);
    assert_eq!(id(&latest_run(&lab)), id(&run));
}

#[cfg(target_os = "linux")]
#[test]
fn a_command_that_the_sandbox_keeps_from_the_daemon_names_the_cause_and_a_fix_that_works() {
    let lab = Lab::new();
    lab.orchd(&["runs"]);
    lab.script("LISTING", [bash("orchd runs")]);
    let told_with = |excluded: Value| {
        let settings = json!({"sandbox": {"enabled": true, "excludedCommands": excluded}}).to_string();
        lab.claude("LISTING", &["--allowedTools", "Bash", "--settings", &settings]);
        lab.sent_to("LISTING")
    };
    assert_holds(&told_with(json!([])), &["keeps it from orchd's daemon", "\"orchd *\""]);
    assert_holds(&told_with(json!(["orchd *"])), &["No runs"]);
}
