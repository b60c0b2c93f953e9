//! Usage limits, missing sign-ins and faults of the API.

use super::*;
use crate::lab::{CODEX_KEY_VARIABLE, api_error, usage_limit};

#[test]
fn a_usage_limit_names_its_reset_and_the_thread_goes_on_after_it() {
    let mut lab = lab_with(ON_CODEX);
    lab.env.push(("TZ".to_owned(), "JST-9".to_owned()));
    lab.script_codex(
        "TASK",
        [codex_shell("echo once >> work"), once_told("cut short", usage_limit(FAR_RESET), done())],
    );

    let run = work(&lab, &["run", "job", "TASK"], WAITS);

    assert_eq!((&run["need"], &run["cost_unknown"]), (&json!("limit"), &json!(true)));
    let limit = &summary(&lab, id(&run))["limit"];
    assert_eq!((&limit["host"], &limit["resets_at"]), (&json!("codex"), &json!("2033-05-18T03:34:00Z")));
    let run = paste(&lab, &run["next"][0], 0);
    assert_eq!((lab.read("work"), &run["tokens"]), ("once\n".to_owned(), &json!(240)));
}

#[test]
fn a_refused_key_and_a_missing_one_need_a_sign_in() {
    let mut lab = lab_with(ON_CODEX);
    lab.script_codex("TASK", [api_error(401)]);
    let run = work(&lab, &["run", "job", "TASK"], WAITS);
    assert_eq!(run["need"], "sign_in");
    assert_holds(error(&run, "build"), &["401", "codex login"]);

    lab.env.retain(|(name, _)| name != CODEX_KEY_VARIABLE);
    let run = work(&lab, &["resume", id(&run)], WAITS);
    assert_eq!(run["need"], "sign_in");
    assert_holds(error(&run, "build"), &[CODEX_KEY_VARIABLE]);
}

#[test]
fn an_unreachable_api_is_tried_again_and_then_fails_the_step() {
    let mut lab = lab_with(ON_CODEX);
    lab.configure("[runs]\nfault_retries = 1\nbackoff_ms = 1\n");
    lab.replace_codex_model();

    let run = work(&lab, &["run", "job", "TASK"], FAILED);

    assert_eq!(run["need"], "failure");
    assert_holds(error(&run, "build"), &["Connection failed", "gave up after 1 retries"]);
}

#[test]
fn an_overload_is_ridden_out_in_the_thread_and_a_bad_request_is_not() {
    let lab = lab_with(ON_CODEX);
    lab.configure("[runs]\nbackoff_ms = 1\n");
    lab.script_codex(
        "BUSY",
        [codex_shell("echo once >> work"), once_told("cut short", api_error(500), done())],
    );
    lab.script_codex("BAD", [api_error(400)]);

    assert_eq!(history(&work(&lab, &["run", "job", "BUSY"], 0)), "build: completed");
    assert_eq!(lab.read("work"), "once\n");

    assert_holds(
        error(&work(&lab, &["run", "job", "BAD"], FAILED), "build"),
        &["codex failed", "scripted failure"],
    );
    assert_eq!(lab.codex_requests("BAD").len(), 1);
}
