//! `orchd run --summary`.

use super::*;
use crate::check::{assert_holds, assert_lacks};

#[test]
fn the_summary_gives_each_result_and_keeps_what_steps_print_as_text() {
    let sandbox = Sandbox::new();
    let steps = "
  - {id: build_all, run: 'true'}
  - {id: ask, needs: [build_all], approval: \"Ship?\\n```\\n# Approved <img src=x>\"}
";
    sandbox.write(".claude/orchd/pipelines/job.yaml", format!("name: job\nsteps:{steps}"));
    sandbox.write("summary.md", "An earlier step's words.");

    assert_eq!(sandbox.try_orchd(&["run", "job", "--summary", "summary.md"]).status.code(), Some(3));
    let summary = sandbox.read("summary.md");
    let (markup, quoted) = summary.split_once("````text\n").expect(&summary);
    assert_holds(
        markup,
        &["words.\n## job: waiting, and it needs a person", r"| build\_all | completed | 1 |"],
    );
    assert_lacks(markup, &["<img"]);
    assert!(quoted.contains("<img src=x>") && quoted.ends_with("\n````\n"), "{quoted}");

    sandbox.orchd_error(&["run", "missing", "--summary", "summary.md"]);
    assert_holds(&sandbox.read("summary.md")[summary.len()..], &["could not do the run", "missing"]);

    assert_holds(&sandbox.orchd_error(&["run", "job", "--summary", "no/folder.md"]), &["no/folder.md"]);
    assert_eq!(sandbox.call("run.list", json!({}))["runs"].as_array().unwrap().len(), 1);
}
