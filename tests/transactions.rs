//! What runs under the database's writer must not reach the file system.

use std::fs;
use std::path::{Path, PathBuf};

/// The parts of the engine that run before or after a transaction. The bound on a transaction's body
/// keeps what they hold out of it.
const OUTSIDE: [&str; 9] = [
    "calls",
    "executor.rs",
    "files.rs",
    "gather.rs",
    "hook.rs",
    "notice.rs",
    "process.rs",
    "retention.rs",
    "liveness.rs",
];
const WAYS_OUT: [&str; 15] = [
    "fs::",
    "File::",
    "std::io",
    "std::env",
    "std::process",
    "nix::",
    "crate::host",
    "crate::project",
    "process::",
    "::Files",
    "::Gatherer",
    ".exists()",
    ".is_dir()",
    ".is_file()",
    ".canonicalize()",
];
/// The plain data that a project's files are read into, pure functions of a definition or a host, and a constant.
const ALLOWED: [&str; 6] = [
    "use crate::host::abilities;",
    "use crate::host::{abilities, host_of_model};",
    "use crate::project::{host_objection, objection_to_dollar_cap};",
    "use crate::project::{Config, Library, PipelineSet, Stack};",
    "use crate::project::pipeline_version;",
    "use crate::project::reports::SESSION_PREFIX;",
];

fn sources(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_name().unwrap().to_str().unwrap();
        if OUTSIDE.contains(&name) || name.ends_with("_calls.rs") {
            continue;
        }
        found.extend(if path.is_dir() { sources(&path) } else { vec![path] });
    }
    found
}

#[test]
fn no_module_under_the_writer_can_read_a_file() {
    let files = sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("daemon/src/engine"));
    assert!(files.len() > 30, "only {} files were looked at", files.len());
    let mut faults = Vec::new();
    for file in files {
        for line in fs::read_to_string(&file).unwrap().lines() {
            if !ALLOWED.contains(&line) && WAYS_OUT.iter().any(|way| line.contains(way)) {
                faults.push(format!("{}: {}", file.display(), line.trim()));
            }
        }
    }
    assert!(faults.is_empty(), "add a `Need` in facts.rs instead:\n{}", faults.join("\n"));
}
