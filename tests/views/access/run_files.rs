//! A run's logs, commands and diff, as the read-only address serves them.

use super::*;
use crate::check::column;
use crate::conversation::player::api_key;

fn open(sandbox: &Sandbox) -> (Running, Page) {
    let ui = Running::start(sandbox.command(ORCHD).arg("ui"));
    let address = ui.address();
    (ui, Page { address })
}

fn text(answer: &Value) -> &str {
    answer["text"].as_str().unwrap()
}

#[test]
fn a_log_is_read_while_it_grows_in_pieces_that_add_up() {
    let sandbox = Sandbox::new();
    sandbox.write("noise", "警告: 索引がありません\n".repeat(20_000));
    let steps = "  - {id: loud, timeout: 90, run: 'echo first; until test -e go; do sleep 0.05; done; cat noise; echo last'}\n";
    let run = run_job(&sandbox, steps, &["--detach"]);
    let (_ui, page) = open(&sandbox);
    let piece = |offset: &Value, until: &Value| {
        let (run_id, step) = (&run["run_id"], "loud");
        page.ask(
            "run/log",
            json!({"run_id": run_id, "step": step, "attempt": 1, "offset": offset, "until": until}),
        )
    };
    let none = Value::Null;
    let mut last =
        eventually("a line", || Some(piece(&none, &none)).filter(|it| text(it).ends_with("\nfirst\n")));
    let mut whole = text(&last).to_owned();
    sandbox.write("go", "");
    await_rest(&sandbox, &run, "completed");
    loop {
        last = piece(&last["end"], &none);
        assert!(text(&last).len() <= 256 << 10);
        whole += text(&last);
        if last["end"] == last["size"] {
            break;
        }
    }
    assert!(whole == sandbox.orchd(&["logs", run["run_id"].as_str().unwrap(), "loud"]));

    let end = piece(&none, &none);
    let before = piece(&none, &end["start"]);
    assert!(text(&end).starts_with("警告") && text(&before).starts_with("警告"));
    assert!(whole.ends_with(&format!("{}{}", text(&before), text(&end))));
    assert_eq!(text(&piece(&json!(u64::MAX), &none)), "");
}

#[test]
fn each_attempt_has_its_command_and_only_the_run_s_own_files_are_served() {
    let sandbox = Sandbox::new();
    let steps = "  - {id: build, run: 'echo {{ vars.key }} in round {{ round }}'}\n  \
                 - {id: test, needs: [build], run: 'false', on_failure: {redo: build, max: 1}}\n  \
                 - {id: ask, needs: [test], approval: 'Ship {{ task }}?'}\n";
    let run = run_job(&sandbox, steps, &["--var", &format!("key={}", api_key())]);
    let (_ui, page) = open(&sandbox);
    let of = |step: &str, attempt: u32| json!({"run_id": run["run_id"], "step": step, "attempt": attempt});

    let [first, second] = [1, 2].map(|attempt| page.ask("run/input", of("build", attempt)));
    assert_ne!(first["text"], second["text"]);
    for shown in [&first, &page.ask("run/log", of("build", 1))] {
        assert_holds(text(shown), &["in round", "[redacted]"]);
        assert_lacks(text(shown), &[&api_key()]);
    }
    let unasked = page.ask("run/input", of("ask", 0));
    assert_eq!((text(&unasked), &unasked["is_template"]), ("Ship {{ task }}?", &json!(true)));

    let private = sandbox.write(sandbox.state().join("runs/private.1.log"), "not of this run");
    for step in ["../private", private.to_str().unwrap().trim_end_matches(".1.log")] {
        assert_eq!(page.ask("run/log", of(step, 1))["exists"], false, "{step}");
    }
    assert_eq!(page.post("run/log", &json!({"run_id": ".", "step": "private", "attempt": 1})).0, 404);
    let folder = sandbox.state().join("runs").join(run["run_id"].as_str().unwrap());
    std::os::unix::fs::symlink(private, folder.join("linked.1.log")).unwrap();
    assert_eq!(page.post("run/log", &of("linked", 1)).0, 500);

    sandbox.orchd(&["cancel", run["run_id"].as_str().unwrap()]);
    sandbox.call("data.forget", json!({"cwd": sandbox.project}));
    assert_eq!((page.post("run/input", &of("build", 1)).0, folder.exists()), (404, false));
}

#[test]
fn the_diff_follows_the_work_from_the_worktree_to_the_branch() {
    let sandbox = Sandbox::new();
    sandbox.write("shop.txt", "one\ntwo\n");
    sandbox.git(&["add", "shop.txt"]);
    sandbox.git(&["commit", "-qm", "Open the shop"]);
    let steps = "  - {id: build, run: 'echo three >> shop.txt; echo {{ vars.key }} > \"鍵 1.txt\"'}\n  \
                 - {id: test, needs: [build], run: 'test -e draft || { echo four >> shop.txt; touch draft; false; }'}\n";
    let run = run_job(&sandbox, steps, &["--worktree", "--var", &format!("key={}", api_key())]);
    let (_ui, page) = open(&sandbox);
    let diff_of = |run: &Value| page.ask("run/diff", json!({"run_id": run["run_id"]}));

    let diff = diff_of(&run);
    assert_holds(diff["patch"].as_str().unwrap(), &["\n+three\n+four\n", "[redacted]"]);
    assert_lacks(&diff.to_string(), &[&api_key()]);
    assert_eq!(column(&diff["files"], "path"), ["shop.txt", "鍵 1.txt"]);
    assert_eq!((&diff["files"][0]["added"], &diff["untracked"]), (&json!(2), &json!(["draft"])));

    let worktree = std::path::Path::new(run["vars"]["worktree_path"].as_str().unwrap());
    sandbox.write(worktree.join("shop.txt"), "a long line of a large file\n".repeat(60_000));
    let large = diff_of(&run);
    assert!(large["is_cut"] == true && large["patch"].as_str().unwrap().len() <= 1 << 20);
    sandbox.write(worktree.join("shop.txt"), "one\nfive\n");

    sandbox.orchd(&["resume", run["run_id"].as_str().unwrap()]);
    assert!(!worktree.exists());
    assert_holds(diff_of(&run)["patch"].as_str().unwrap(), &["\n-two\n+five\n"]);
    sandbox.git(&["branch", "-D", diff["branch"].as_str().unwrap()]);
    assert_holds(diff_of(&run)["unavailable"].as_str().unwrap(), &["is gone"]);

    let plain = run_job(&sandbox, "  - {id: test, run: 'false'}\n", &[]);
    assert_holds(diff_of(&plain)["unavailable"].as_str().unwrap(), &["no branch of its own"]);
    let vars = json!({"branch_name": "main", "base_commit": "--output=written"});
    sandbox.call("run.update", json!({"run_id": plain["run_id"], "vars": vars}));
    assert_holds(diff_of(&plain)["unavailable"].as_str().unwrap(), &["no commit"]);
}

#[test]
fn a_hunk_that_starts_inside_a_private_key_does_not_show_it() {
    let sandbox = Sandbox::new();
    let body: String = (10..20).map(|line| format!("{}{line}\n", "Zm".repeat(31))).collect();
    let label = ["RSA PRIVATE", "KEY"].join(" ");
    let hash = "0f".repeat(32);
    sandbox.write("keys", format!("-----BEGIN {label}-----\n{body}ZmZm==\n-----END {label}-----\n"));
    sandbox.git(&["add", "keys"]);
    sandbox.git(&["commit", "-qm", "Add a key"]);
    let steps = format!("  - {{id: add, run: 'echo {hash} >> keys; false'}}\n");
    let run = run_job(&sandbox, &steps, &["--worktree"]);
    let (_ui, page) = open(&sandbox);
    let diff = page.ask("run/diff", json!({"run_id": run["run_id"]}));
    let patch = diff["patch"].as_str().unwrap();
    assert_holds(patch, &["\n [redacted]\n [redacted]\n -----END", &format!("\n+{hash}\n")]);
    assert_lacks(patch, &["ZmZm"]);
}
