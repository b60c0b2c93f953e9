//! Whether a run has a worktree, and whether that can be made. Nothing here creates anything in git.

use std::path::Path;

use anyhow::{Context, bail};
use orchd_proto::pipeline::Pipeline;
use serde_json::{Map, Value};

use super::names;
use crate::git::{Base, Worktree, check_identity, top_of};
use crate::options::Options;
use crate::process::CommandRunner;

/// The `vars` of a run that has a worktree.
pub const VAR_NAMES: [&str; 3] = ["branch_name", "worktree_path", "base_commit"];

pub fn is_wanted(pipeline: &Pipeline, options: &Options) -> bool {
    pipeline.worktree || options.worktree || options.base.is_some()
}

/// Checks that a run's worktrees can be made.
///
/// It pins the base in `options`, since a queued run is cut later, when another branch may be checked out.
pub fn check_start(
    pipeline: &Pipeline,
    has_workflow: bool,
    commands: &CommandRunner,
    options: &mut Options,
    vars: &Map<String, Value>,
) -> anyhow::Result<()> {
    if has_workflow {
        return Ok(());
    }
    let has_own = is_wanted(pipeline, options);
    if !has_own && !pipeline.steps.iter().any(|step| step.worktree) {
        return Ok(());
    }
    checkout_of(&commands.dir)?;
    check_identity(commands)?;
    if !has_own {
        Base::current(commands)?;
        return Ok(());
    }
    if let Some(name) = VAR_NAMES.iter().find(|name| vars.contains_key(**name)) {
        bail!("orchd sets `vars.{name}` for a run with a worktree, so --var cannot");
    }
    let base = base_of(commands)?;
    base.check_exists(commands)?;
    options.base = Some(base.to_string());
    Ok(())
}

/// For a dry run: the commands that would make the run's worktree ready. A workflow gives its own first ones.
pub fn preview(
    pipeline: &Pipeline,
    has_workflow: bool,
    commands: &CommandRunner,
    options: &Options,
    task: &str,
) -> anyhow::Result<Vec<String>> {
    let mut lines = Vec::new();
    if !has_workflow {
        if !is_wanted(pipeline, options) {
            return Ok(lines);
        }
        let worktree =
            plan(commands, checkout_of(&commands.dir)?, &names::run_name("ID", &pipeline.name, task))?;
        lines = worktree.creation_commands();
    }
    lines.extend(commands.settings.setup.iter().cloned());
    lines.extend(
        commands.settings.checks.values().map(|check| format!("{check}  # on the untouched worktree")),
    );
    Ok(lines)
}

pub(super) fn checkout_of(folder: &Path) -> anyhow::Result<&Path> {
    top_of(folder)
        .with_context(|| format!("a worktree needs a git repository, and {} is in none", folder.display()))
}

fn base_of(commands: &CommandRunner) -> anyhow::Result<Base> {
    match &commands.settings.base_branch {
        Some(name) => Base::named(commands, name),
        None => Base::current(commands),
    }
}

pub(super) fn plan(commands: &CommandRunner, project: &Path, name: &str) -> anyhow::Result<Worktree> {
    let path = names::project_dir(project)?.join(name);
    Ok(Worktree { path, branch: names::branch(name), base: base_of(commands)? })
}
