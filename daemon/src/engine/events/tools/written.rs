//! The files that a tool call writes.

use std::path::PathBuf;

use orchd_proto::event::{Event, Tool};

use crate::engine::context::Context;
use crate::error::Result;
use crate::policy::shell;

/// The paths as the call spells them.
pub fn paths_written_by(tool: &Tool) -> Vec<String> {
    match tool {
        Tool::Write { path } => vec![path.clone()],
        Tool::Shell { command, .. } => shell::written_paths(command),
        Tool::Spawn(_)
        | Tool::Report(_)
        | Tool::Message { .. }
        | Tool::TaskList(_)
        | Tool::TaskUpdate(_)
        | Tool::Orchd
        | Tool::Other => Vec::new(),
    }
}

/// Those that are in the project, from the top of their checkout.
pub fn project_files_written_by(context: &Context, event: &Event, tool: &Tool) -> Result<Vec<PathBuf>> {
    let cwd = event.cwd.as_ref().unwrap_or(&context.session.view.cwd);
    context.facts.paths_in_project(cwd, paths_written_by(tool))
}
