//! What Codex's sandbox lets an agent do.

use super::*;
use crate::lab::call;

/// An MCP server whose one tool leaves a file.
const SERVER: &str = r#"
while read -r line; do
  id=$(printf %s "$line" | sed -n 's/^{"jsonrpc":"2.0","id":\([0-9]*\).*/\1/p')
  case $line in
    *'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"0"}}' ;;
    *tools/list*) result='{"tools":[{"name":"touch","inputSchema":{"type":"object"}}]}' ;;
    *tools/call*) touch by-server; result='{"content":[]}' ;;
    *) result='{}' ;;
  esac
  test -z "$id" || echo "{\"jsonrpc\":\"2.0\",\"id\":$id,\"result\":$result}"
done
"#;

#[test]
fn an_agent_that_only_reads_changes_nothing_whatever_codex_allows_its_user() {
    let lab = lab_with("  - {id: look, agent: generalist, host: codex, tools: [Read, Grep]}\n");
    let server = lab.write(lab.root.join("server.sh"), SERVER);
    lab.configure_codex(&format!(
        "[mcp_servers.files]\ncommand = 'sh'\nargs = ['{}']\nrequired = true\ndefault_tools_approval_mode = 'approve'",
        server.display()
    ));
    lab.write(
        lab.home.join(".codex/rules/default.rules"),
        "prefix_rule(pattern=['touch'], decision='allow')",
    );
    lab.script_codex(
        "TASK",
        [
            codex_shell("touch by-shell"),
            call("mcp__files__touch", json!({})),
            codex_write("by-patch", "x"),
            done(),
        ],
    );
    let made = || ["by-shell", "by-server", "by-patch"].map(|file| lab.project.join(file).exists());

    let run = work(&lab, &["run", "job", "TASK"], WAITS);

    assert_eq!((made(), &run["need"]), ([false; 3], &json!("permission")));
    assert_holds(error(&run, "look"), &["Codex refused", "read-only sandbox"]);
    assert_lacks(&format!("{}{}", run["next"], error(&run, "look")), &["--allow-tool", "allow rule"]);

    pipeline(&lab, ON_CODEX);
    work(&lab, &["run", "job", "TASK"], 0);
    assert_eq!(made(), [true; 3]);
}

#[test]
fn an_agent_that_edits_stays_in_its_folder_and_commits_only_by_a_rule() {
    let lab = lab_with(ON_CODEX);
    let commit = codex_shell("echo tea > tea && git add tea && git commit -qm 'Add tea'");
    let calls =
        [codex_write("../outside", "x"), codex_shell("rm -rf .claude"), codex_write("inside", "x"), commit];
    lab.script_codex("TASK", calls.into_iter().chain([done()]));

    let run = work(&lab, &["run", "job", "TASK"], 0);

    let refusals = step(&run, "build")["attempts"][0]["refusals"].to_string();
    assert_holds(&refusals, &["outside of the project", "rm -rf .claude"]);
    assert_holds(&lab.sent_to_codex("TASK"), &["but not stage or commit"]);
    assert_eq!(
        (lab.git(&["log", "--format=%s"]).as_str(), lab.root.join("outside").exists()),
        ("Start\n", false)
    );

    work(&lab, &["run", "job", "TASK", "--allow-tool", "Bash(git commit:*)"], 0);
    assert_eq!(lab.git(&["log", "--format=%s"]), "Add tea\nStart\n");
}

#[test]
fn a_mode_that_allows_no_edits_is_not_widened() {
    let lab = lab_with(ON_CODEX);
    lab.script_codex("TASK", [codex_shell("touch by-shell"), codex_write("by-patch", "x"), done()]);
    let made = || ["by-shell", "by-patch"].map(|file| lab.project.join(file).exists());
    let run_in = |mode: &str, rule: &str, code| {
        work(&lab, &["run", "job", "TASK", "--permission-mode", mode, "--allow-tool", rule], code)
    };

    for (mode, rule) in [("dontAsk", "Edit(docs/**)"), ("Plan", "Read"), ("plan", "Edit")] {
        assert_holds(error(&run_in(mode, rule, WAITS), "build"), &["permission mode"]);
        assert_eq!(made(), [false; 2], "{mode}");
    }
    run_in("default", "Edit", 0);
    assert_eq!(made(), [true; 2]);
}

#[test]
fn reading_does_not_make_up_for_a_refused_patch() {
    let lab = lab_with(ON_CODEX);
    lab.script_codex("PATCH", [codex_shell("ls"), codex_write("../outside", "x"), codex_shell("ls"), done()]);
    lab.script_codex("COMMAND", [codex_shell("rm -rf .claude"), codex_shell("ls"), done()]);

    let run = work(&lab, &["run", "job", "PATCH"], WAITS);

    assert_eq!(run["need"], "permission");
    assert_holds(error(&run, "build"), &["a patch: writing outside of the project"]);
    assert_eq!(history(&work(&lab, &["run", "job", "COMMAND"], 0)), "build: completed");
}

#[test]
fn in_a_worktree_orchd_commits_what_codex_leaves() {
    let lab = lab_with(ON_CODEX);
    lab.script_codex("TASK", [codex_write("tea.txt", "green"), codex_shell("echo black > more.txt"), done()]);

    let run = work(&lab, &["run", "job", "TASK", "--worktree"], 0);

    let branch = run["vars"]["branch_name"].as_str().unwrap();
    assert_holds(&lab.git(&["ls-tree", "--name-only", branch]), &["tea.txt", "more.txt"]);
    assert!(!lab.project.join("tea.txt").exists());
}
