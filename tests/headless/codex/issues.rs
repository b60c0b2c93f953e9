//! The built-in steps, done by Codex.

use super::*;
use crate::headless::shop::{ALL_ONCE, BRANCH, BUILD, PLAN, PLAN_FILE, PR, REVIEW, START, host_on_github};

#[test]
fn codex_takes_an_issue_to_a_pull_request_with_the_built_in_prompts() {
    let mut lab = CodexLab::new();
    let github = host_on_github(&mut lab);
    lab.write(".claude/commands/implement.md", "Implement $ARGUMENTS.\n");
    let answer = |output: Value| say(format!("STATUS: DONE\nThat is done.\n\n```json\n{output:#}\n```"));
    lab.script_codex(PLAN, [codex_write(PLAN_FILE, "# Plan"), answer(json!({"plan_file": PLAN_FILE}))]);
    lab.script_codex(
        BUILD,
        [
            codex_shell("echo total > cart.txt && git add cart.txt && git commit -m 'feat: by the agent'"),
            answer(json!({"tests": "pass"})),
        ],
    );
    lab.script_codex(PR, [answer(json!({"title": "feat(cart): add a cart", "body": "Adds the cart."}))]);
    lab.script_codex(
        REVIEW,
        [
            codex_shell("git diff origin/main...HEAD"),
            answer(json!({"review_status": "approved", "findings": "- Tidy."})),
        ],
    );

    let run = work(&lab, &[&START[..], &["--host", "codex"]].concat(), 0);

    assert_eq!(history(&run), ALL_ONCE);
    let subjects = lab.git(&["log", "--format=%s", &format!("origin/main..origin/{BRANCH}")]);
    assert_eq!(subjects, "feat(issue-228): Add a cart\ndocs(issue-228): add the plan\n");
    assert_holds(&lab.sent_to_codex(REVIEW), &["This step only reads", "+total"]);
    assert_holds(github.data().reviews[0]["body"].as_str().unwrap(), &["approved", "- Tidy."]);
}
