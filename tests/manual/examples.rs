//! The pipelines and settings that the pages show pass orchd's own checks.

use std::fs;

use super::page::{Block, Page};
use crate::sandbox::Sandbox;

/// A whole pipeline, or a list of steps, which is given a head. Other YAML is a stub or a workflow.
fn pipeline_in(block: &Block) -> Option<String> {
    if block.language != "yaml" {
        return None;
    }
    if block.code.starts_with("- ") {
        return Some(format!("name: example\nsteps:\n{}", block.code));
    }
    block.code.contains("\nsteps:").then(|| block.code.clone())
}

#[test]
fn every_pipeline_passes_the_check() {
    let sandbox = Sandbox::new();
    let mut checked = 0;
    for page in Page::all() {
        for pipeline in page.blocks.iter().filter_map(pipeline_in) {
            sandbox.write("example.yaml", &pipeline);
            let output = sandbox.try_orchd(&["pipelines", "check", "example.yaml"]);
            assert!(output.status.success(), "{}:\n{pipeline}\n{output:?}", page.path.display());
            checked += 1;
        }
    }
    assert!(checked >= 10, "only {checked} pipelines were found");
}

#[test]
fn all_settings_pass_the_check() {
    let sandbox = Sandbox::new();
    sandbox.agent("our-tester", "Writes our tests.", "You write tests.");
    sandbox.orchd(&["config"]);
    let mut checked = 0;
    for page in Page::all() {
        for block in page.blocks.iter().filter(|block| block.language == "toml") {
            // The user's file takes every key, and a project's does not.
            fs::write(sandbox.state().join("config.toml"), &block.code).unwrap();
            let output = sandbox.try_orchd(&["config", "check"]);
            assert!(output.status.success(), "{}:\n{}\n{output:?}", page.path.display(), block.code);
            checked += 1;
        }
    }
    assert!(checked >= 5, "only {checked} settings were found");
}
