//! One night without a person, through the real host, git, npm and husky.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::usage_limits::Subscription;
use super::*;
use crate::headless::shop::write;
use crate::lab::{Gate, Lab, say};
use crate::sandbox::stdout_of;

const HUSKY: &str = "9.1.7";
const RISKY: usize = 6;
const BROKEN: usize = 7;

const PIPELINE: &str = "
name: night
worktree: true
steps:
  - {id: begin, run: 'echo {{ task }} >> \"$HOME/begun\"'}
  - {id: build, needs: [begin], agent: generalist}
  - {id: checks, needs: [build], uses: checks, retries: 0, on_failure: {redo: build, max: 1}}
  - {id: sign-off, needs: [checks], when: \"'risky' in task\", approval: Keep it?}
";

/// It needs the dependency and the submodule, and loads what the agent wrote.
const TEST: &str = "
require('greeting');
require('./shared/rates.js');
for (const file of require('fs').readdirSync('src')) require('./src/' + file);
";

/// The package as npm publishes it. It is fetched once.
fn husky_package() -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let package = folder.join(format!("husky-{HUSKY}.tgz"));
    if !package.exists() {
        fs::create_dir_all(folder).unwrap();
        let mut npm = Command::new("npm");
        stdout_of(npm.args(["pack", &format!("husky@{HUSKY}")]).current_dir(folder).output().unwrap());
    }
    package
}

fn set_up_repository(lab: &Lab) {
    let gitconfig = lab.home.join(".gitconfig");
    lab.write(&gitconfig, lab.read(&gitconfig) + "[protocol \"file\"]\nallow = always\n");
    lab.write(lab.home.join(".npmrc"), "offline=true\naudit=false\nfund=false\nupdate-notifier=false\n");
    let shared = lab.root.join("shared");
    lab.write(shared.join("rates.js"), "exports.tax = 0.2;\n");
    let shared = shared.to_str().unwrap();
    for command in [&["init", "-q"][..], &["add", "."], &["commit", "-qm", "Add the rates"]] {
        lab.git(&[&["-C", shared], command].concat());
    }
    lab.git(&["submodule", "add", "-q", shared, "shared"]);

    lab.write("vendor/husky.tgz", fs::read(husky_package()).unwrap());
    lab.write("vendor/greeting/package.json", r#"{"name": "greeting", "version": "1.0.0"}"#);
    lab.write("vendor/greeting/index.js", "module.exports = 'hello';\n");
    let package = json!({
        "name": "shop", "private": true, "scripts": {"prepare": "husky"},
        "dependencies": {"greeting": "file:vendor/greeting", "husky": "file:vendor/husky.tgz"},
    });
    lab.write("package.json", package.to_string());
    lab.write("test.js", TEST);
    lab.write("src/index.js", "");
    lab.write(".gitignore", "node_modules/\n");
    lab.write(".husky/pre-commit", "git branch --show-current >> \"$HOME/hooked\"\n");
    lab.write(".claude/orchd/pipelines/night.yaml", PIPELINE);
    lab.configure("[runs]\nsetup = [\"npm ci\"]\n[runs.checks]\ntests = \"node test.js\"\n");
    stdout_of(lab.command("npm").arg("install").output().unwrap());
    lab.git(&["add", "."]);
    lab.git(&["commit", "-qm", "Add the shop"]);
}

#[test]
fn ten_tasks_are_ten_results_despite_a_limit_and_two_kills() {
    let mut lab = Lab::new();
    lab.use_subscription();
    set_up_repository(&lab);
    let subscription = Subscription::limited_for(15);
    let [worker_is_due, worker_is_killed, daemon_is_due, daemon_is_killed] = [(); 4].map(|()| Gate::new());
    let mut tasks = Vec::new();
    for number in 0..10 {
        let done = say("STATUS: DONE\nI added the module.");
        let last = match number {
            1 => worker_is_due.open_then(worker_is_killed.wait_then(done)),
            4 => subscription.meets_it(done),
            8 => daemon_is_due.open_then(daemon_is_killed.wait_then(done)),
            _ => done,
        };
        let code =
            if number == BROKEN { "throw new Error('no such rate');\n" } else { "exports.ok = true;\n" };
        let turns = [write(&format!("src/part{number}.js"), code), last];
        lab.script(&format!("PART{number}"), turns.map(|turn| subscription.unless_limited(turn)));
        tasks.push(format!("add {}PART{number}", if number == RISKY { "the risky " } else { "" }));
    }
    let inputs: Vec<_> = tasks.iter().map(String::as_str).collect();
    let queued = work(&lab, &[&["run", "night", "--queue"], &inputs[..]].concat(), 0);
    let runs = column(&queued["runs"], "run_id");

    let night = ["work", "--jobs", "3", "--until-idle"];
    let first_worker = Background::start(&lab, &night);
    worker_is_due.wait();
    signal(first_worker.id(), Signal::SIGKILL);
    let has_stopped = || summary(&lab, runs[1])["state"] == "queued";
    eventually("the killed worker's run to be queued again", || has_stopped().then_some(()));
    worker_is_killed.open();
    let second_worker = Background::start(&lab, &night);
    daemon_is_due.wait();
    kill_daemon(&lab);
    daemon_is_killed.open();
    second_worker.result(0);

    let mut needs: Vec<_> = inbox(&lab)["runs"].as_array().unwrap().clone();
    needs.sort_by_key(|run| run["need"].to_string());
    let needs = Value::Array(needs);
    assert_eq!(column(&needs, "run_id"), [runs[RISKY], runs[BROKEN]], "{needs:#}");
    assert_eq!(column(&needs, "need"), ["approval", "failure"]);

    let (begun, hooked) = (lab.read(lab.home.join("begun")), lab.read(lab.home.join("hooked")));
    for (number, run_id) in runs.iter().enumerate() {
        let run = lab.call("run.get", json!({"run_id": run_id}));
        let completions = |id| {
            let statuses = column(&step(&run, id)["attempts"], "status");
            statuses.into_iter().filter(|status| *status == "completed").count()
        };
        // The failed checks send the work back once.
        let expected = if number == BROKEN { [1, 2, 0] } else { [1, 1, 1] };
        assert_eq!(["begin", "build", "checks"].map(completions), expected, "{}", history(&run));
        let begins = begun.lines().filter(|line| *line == tasks[number]).count();
        assert!((1..=step(&run, "begin")["attempts"].as_array().unwrap().len()).contains(&begins));
        if number == RISKY || number == BROKEN {
            continue;
        }
        let result = summary(&lab, run_id);
        assert_eq!(result["status"], "completed");
        let branch = result["branch"].as_str().unwrap();
        assert_eq!(lab.git(&["diff", "--name-only", "main", branch]), format!("src/part{number}.js\n"));
        assert!(hooked.lines().any(|line| line == branch), "husky's hook did not run on {branch}");
    }
    let limited = lab.call("run.get", json!({"run_id": runs[4]}));
    assert_holds(&history(&limited), &["blocked completed"]);
    assert_holds(&history(&lab.call("run.get", json!({"run_id": runs[1]}))), &["interrupted"]);
    assert_holds(&lab.orchd(&["runs"]), &["10 runs: 1 waiting, 1 failed, 8 completed."]);
    assert_eq!(lab.git(&["status", "--porcelain"]), "");
}
