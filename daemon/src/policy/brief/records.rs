//! Reports of earlier conversations that a file ties to a task.

use std::path::Path;

use super::recent::AgentReport;
use crate::policy::execution::Execution;
use crate::policy::spawn::task;

pub const MAX_CITED: usize = 3;
/// Of the files that a task names, this many are looked up.
const MAX_NAMED_FILES: usize = 8;
const MAX_CHANGED_FILES: usize = 100;

/// A report, and one file that it is about.
#[derive(Debug, Clone)]
pub struct Record {
    pub report: AgentReport,
    pub path: String,
    /// Whether its agent changed the file. Otherwise its task named it.
    pub changed: bool,
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The files that a task names, each from the top of the project where it is written in full.
pub fn files_in(task: &str, project: &Path) -> Vec<String> {
    let from_top = |file: String| {
        let path = Path::new(&file);
        let path = path.strip_prefix(project).or_else(|_| path.strip_prefix(".")).unwrap_or(path);
        path.display().to_string()
    };
    task::files(task).into_iter().take(MAX_NAMED_FILES).map(from_top).collect()
}

/// The files that tie an execution's report to later tasks, each with whether it changed them.
pub fn files_of(execution: &Execution) -> Vec<(String, bool)> {
    let (Some(call), Some(work)) = (&execution.call, &execution.work) else { return Vec::new() };
    // What a step says belongs to its run.
    if call.step.is_some() {
        return Vec::new();
    }
    let changed = work.files_changed.iter().take(MAX_CHANGED_FILES).map(|path| (path.clone(), true));
    let named = files_in(super::task_in(&call.task), &execution.project);
    changed.chain(named.into_iter().map(|path| (path, false))).collect()
}

/// Those of the records about files of one name that are about `file`.
///
/// A task may give only the end of a path, which counts if it fits a single file.
pub fn about(file: &str, mut candidates: Vec<Record>) -> Vec<Record> {
    if candidates.iter().any(|record| record.path == file) {
        candidates.retain(|record| record.path == file);
        return candidates;
    }
    candidates.retain(|record| Path::new(&record.path).ends_with(file));
    if candidates.windows(2).any(|pair| pair[0].path != pair[1].path) {
        return Vec::new();
    }
    candidates
}
