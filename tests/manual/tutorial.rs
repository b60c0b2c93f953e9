//! The tutorial and the README's first run, in the real host.

use std::fs;

use regex::Regex;
use serde_json::{Value, json};

use super::page::Page;
use super::reader::Reader;
use crate::check::{assert_holds, column};
use crate::lab::{Lab, Turn, call, say, spawn, text_of, turn};

/// It prints an empty line when it is given no price.
const FIRST_TRY: &str = "for price; do total=$((total + price)); done\necho $total\n";
const SECOND_TRY: &str = "total=0\nfor price; do total=$((total + price)); done\necho $total\n";
const FINDING: &str = "With no prices, total.sh prints an empty line. It should print 0.";

fn opening(request: &Value) -> String {
    text_of(&request["messages"][0])
}

fn task(request: &Value) -> String {
    opening(request).rsplit("## Task").next().unwrap().to_owned()
}

/// The file that a builder writes, and its content. It mends only what its brief tells it of.
fn work_for(request: &Value) -> (&'static str, &'static str) {
    let task = task(request);
    if task.contains("Add a README") && task.contains("Show an example") {
        ("README.md", "Adds up prices: `sh total.sh 2 3`\n")
    } else if task.contains("Add a README") {
        ("README.md", "Adds up prices.\n")
    } else if task.contains("Test a single price") {
        ("test.sh", "test \"$(sh total.sh 2 3)\" = 5 && test \"$(sh total.sh 2)\" = 2\n")
    } else if task.contains("Add a changelog") {
        ("CHANGELOG.md", "- total.sh takes any number of prices.\n")
    } else if opening(request).contains(FINDING) {
        ("total.sh", SECOND_TRY)
    } else {
        ("total.sh", FIRST_TRY)
    }
}

fn builder() -> [Turn; 3] {
    [
        turn(|request| call("Read", json!({"file_path": work_for(request).0}))),
        turn(|request| {
            let (path, content) = work_for(request);
            call("Write", json!({"file_path": path, "content": content}))
        }),
        turn(|request| say(format!("STATUS: DONE\nI wrote {}.", work_for(request).0))),
    ]
}

/// It reads total.sh, and asks for changes to the first try.
fn reviewer() -> [Turn; 2] {
    let verdict = turn(|request| {
        let is_sound = text_of(&request["messages"]).contains("total=0");
        let (verdict, words) =
            if is_sound { ("approved", "I found no fault.") } else { ("changes_requested", FINDING) };
        let output = json!({"verdict": verdict, "findings": words});
        if request["tools"].to_string().contains(r#""name":"StructuredOutput""#) {
            call("StructuredOutput", json!({"status": "done", "output": output}))
        } else {
            say(format!("STATUS: DONE\n{words}\n```json\n{output}\n```"))
        }
    });
    [call("Read", json!({"file_path": "total.sh"})), verdict]
}

/// A main agent that does what orchd's latest plan asks for.
fn main_agent() -> Vec<Turn> {
    let agent_step = Regex::new(r"subagent_type `(\S+)`, tag (\[orchd-step \S+\])").unwrap();
    let command_step = Regex::new(r#"(?s)in the foreground:\n(.*test -z "\$orchd_failed")"#).unwrap();
    let next = turn(move |request| {
        let heard = text_of(&request["messages"]);
        let plan = heard.rsplit("orchd: run ").next().unwrap();
        if let Some(step) = agent_step.captures(plan) {
            spawn(json!({"subagent_type": &step[1], "prompt": &step[2], "run_in_background": false}))
        } else if let Some(step) = command_step.captures(plan) {
            call("Bash", json!({"command": &step[1]}))
        } else {
            say("Nothing is left for me to do.")
        }
    });
    vec![next; 8]
}

fn lab() -> Lab {
    let lab = Lab::new();
    // Every brief has these words, after its task.
    lab.script("SINGLE TASK ONLY", builder());
    lab.script("Review the changes", reviewer());
    lab.script("The user starts a pipeline", main_agent());
    lab
}

#[test]
fn the_tutorial_works_as_written() {
    let lab = lab();
    let page = Page::read("docs/tutorial.md");
    let mut reader = Reader::new(&lab, lab.home.clone());
    let (tidying, lesson) = page.blocks.split_last().unwrap();

    for block in lesson {
        reader.follow(block);
    }

    let runs = &lab.call("run.list", json!({}))["runs"];
    assert_eq!(column(runs, "status"), ["completed"; 5]);
    let file = |name: &str| fs::read_to_string(reader.folder.join(name)).unwrap();
    assert_eq!(file("total.sh"), SECOND_TRY);
    assert_holds(&file("README.md"), &["sh total.sh 2 3"]);
    assert_holds(&file("CHANGELOG.md"), &["any number"]);
    let handoffs = &lab.call("handoff.list", json!({"cwd": reader.folder}))["handoffs"];
    assert_eq!(column(handoffs, "status"), ["delivered"; 5], "{handoffs}");
    // The pipeline chose the generalist, so no specialist was missed.
    let compliance = lab.call("compliance.get", json!({"cwd": reader.folder}));
    assert_eq!(compliance["unmatched"], json!([]), "{compliance}");

    reader.follow(tidying);
    assert_eq!(lab.call("run.list", json!({}))["runs"], json!([]));
    assert!(!lab.home.join("shop").exists());
}

#[test]
fn the_readmes_pipeline_runs_as_shown() {
    let lab = lab();
    lab.write("total.sh", "echo $(($1 + $2))\n");
    lab.write("Makefile", "test:\n\ttest `sh total.sh 2 3` = 5\n");
    lab.git(&["add", "."]);
    lab.git(&["commit", "-qm", "Add up two prices"]);
    fs::create_dir_all(lab.project.join(".claude/orchd/pipelines")).unwrap();
    let page = Page::read("README.md");
    let mut reader = Reader::new(&lab, lab.project.clone());

    // The pipeline, the command and its output.
    for block in &page.blocks[..3] {
        reader.follow(block);
    }

    let branch = lab.git(&["branch", "--list", "orchd/*", "--format=%(refname:short)"]);
    assert_eq!(lab.git(&["show", &format!("{}:total.sh", branch.trim())]), SECOND_TRY);
    // The review that sent the work back can still be read, although its step failed.
    let run_id = &lab.call("run.list", json!({}))["runs"][0]["run_id"];
    let run = lab.call("run.get", json!({"run_id": run_id}));
    let first_review = run["steps"][2]["attempts"][0]["execution_id"].as_str().unwrap();
    let shown = lab.orchd(&["show", first_review]);
    assert_holds(&shown, &[FINDING, "`expect` is false"]);
}
