//! What worktrees, their branches and orchd's own commits are called.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use orchd_proto::home::Home;
use orchd_proto::rpc::Run;
use regex::Regex;

use crate::git::name_some;
use crate::text::{one_line, sanitized};

const MAX_SLUG_BYTES: usize = 40;
const MAX_SUBJECT_COLUMNS: usize = 72;

static TYPED_SUBJECT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^[a-z]+(\([^()]+\))?!?: \S").unwrap());

/// It has no link in it, since the host and git report real paths.
pub fn worktrees_dir() -> anyhow::Result<PathBuf> {
    Ok(Home::from_env()?.runs().with_file_name("worktrees"))
}

pub fn project_dir(project: &Path) -> anyhow::Result<PathBuf> {
    Ok(worktrees_dir()?.join(slug_of(&project.file_name().unwrap_or_default().to_string_lossy(), "project")))
}

/// `add-a-cart-1a2b3c4d`. The run's id keeps two runs of one task apart.
pub fn run_name(run_id: &str, pipeline: &str, task: &str) -> String {
    let words = slug_of(&sanitized(task), &slug_of(pipeline, "run"));
    format!("{words}-{}", run_id.trim_start_matches("run-"))
}

pub fn branch(name: &str) -> String {
    format!("orchd/{name}")
}

/// The name of the folder that holds the worktrees of a run's steps.
pub fn steps_folder(run_id: &str) -> String {
    format!("{run_id}-steps")
}

/// Where the files that were left out of a worktree's commits go when it is removed.
pub fn shelter(run_dir: &Path, worktree: &Path) -> PathBuf {
    run_dir.join("left-out").join(worktree.file_name().unwrap_or_default())
}

/// Tells a person which files went to `shelter`.
pub fn sheltered(files: &[String], shelter: &Path) -> String {
    format!("Not committed, as no step's work: {}. See {}", name_some(files), shelter.display())
}

/// Such a file moves when its worktree is merged.
pub fn is_in_step_worktree(run: &Run, file: &str) -> bool {
    let folder = steps_folder(&run.run_id);
    Path::new(file).iter().any(|part| *part == *folder)
}

/// `name`, and then `name` with each number from 2.
pub fn numbered(name: String, separator: char) -> impl Iterator<Item = String> {
    (1_u32..).map(move |number| if number == 1 { name.clone() } else { format!("{name}{separator}{number}") })
}

/// The line that orchd's commits take from a run: the first of its task, else its pipeline's name.
pub fn headline(run: &Run) -> String {
    let task = sanitized(&run.task);
    let line =
        task.lines().map(|line| line.trim_start_matches(['#', ' ']).trim()).find(|line| !line.is_empty());
    line.unwrap_or(&run.pipeline).to_owned()
}

/// A task that has the form of a subject is one already. Of any other, orchd cannot know the type.
pub fn subject(headline: &str, step_id: &str) -> String {
    if TYPED_SUBJECT.is_match(headline) {
        return one_line(headline, MAX_SUBJECT_COLUMNS);
    }
    one_line(&format!("chore({}): {headline}", slug_of(step_id, "step")), MAX_SUBJECT_COLUMNS)
}

/// Lower-case letters, digits and hyphens, cut at a word's end.
pub fn slug_of(text: &str, fallback: &str) -> String {
    let mut slug = slug::slugify(text);
    if slug.len() > MAX_SLUG_BYTES {
        slug.truncate(slug[..=MAX_SLUG_BYTES].rfind('-').unwrap_or(MAX_SLUG_BYTES));
    }
    if slug.is_empty() { fallback.to_owned() } else { slug }
}
