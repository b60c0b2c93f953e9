//! Worktrees of runs, steps and items, with real git.

mod agents;
mod commits;
mod merges;
mod preparation;
mod runs;
mod submodules;

use std::path::{Path, PathBuf};

use super::*;

const IN_WORKTREE: [&str; 4] = ["run", "job", "Add a cart", "--worktree"];

/// A project with one commit, whose pipeline `job` has these steps.
fn project(steps: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("shop.txt", "one\ntwo\nthree\nfour\nfive\n");
    commit_all(&sandbox, "Open the shop");
    pipeline(&sandbox, steps);
    sandbox
}

/// Commits all but orchd's own files.
fn commit_all(sandbox: &Sandbox, subject: &str) {
    sandbox.git(&["add", "--all", "--", ".", ":!.claude"]);
    sandbox.git(&["commit", "-qm", subject, "--no-verify"]);
}

fn branch(run: &Value) -> &str {
    run["vars"]["branch_name"].as_str().unwrap()
}

fn worktree(run: &Value) -> PathBuf {
    run["vars"]["worktree_path"].as_str().unwrap().into()
}

fn on_branch(sandbox: &Sandbox, branch: &str, file: &str) -> String {
    sandbox.git(&["show", &format!("{branch}:{file}")])
}

/// The subjects of the branch's own commits, newest first.
fn subjects(sandbox: &Sandbox, branch: &str) -> String {
    sandbox.git(&["log", "--format=%s", &format!("main..{branch}")])
}

/// Every file that any of the branch's own commits touches.
fn touched(sandbox: &Sandbox, branch: &str) -> String {
    let log = sandbox.git(&["log", "--format=", "--name-only", &format!("main..{branch}")]);
    let files: std::collections::BTreeSet<_> = log.lines().filter(|line| !line.is_empty()).collect();
    Vec::from_iter(files).join(" ")
}

/// All but the project's own checkout.
fn worktree_paths(sandbox: &Sandbox) -> Vec<PathBuf> {
    let listing = sandbox.git(&["worktree", "list", "--porcelain"]);
    listing.lines().filter_map(|line| line.strip_prefix("worktree ")).skip(1).map(PathBuf::from).collect()
}

fn worktree_count(sandbox: &Sandbox) -> usize {
    worktree_paths(sandbox).len()
}

fn git_in(sandbox: &Sandbox, dir: &Path, args: &[&str]) -> String {
    sandbox.git(&[&["-C", dir.to_str().unwrap()], args].concat())
}

/// Gives the project the submodule `lib`, and deletes the repository that it came from.
fn add_submodule(sandbox: &Sandbox) {
    let origin = sandbox.root.join("lib");
    sandbox.write(origin.join("tax.txt"), "19");
    for args in [&["init", "-qb", "main"][..], &["add", "."], &["commit", "-qm", "Add tax"]] {
        git_in(sandbox, &origin, args);
    }
    sandbox.git(&[
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "-q",
        "add",
        origin.to_str().unwrap(),
        "lib",
    ]);
    commit_all(sandbox, "Add lib");
    fs::remove_dir_all(origin).unwrap();
}
