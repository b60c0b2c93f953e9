//! Picks the workflow that a pipeline's built-in steps need, if any.

use orchd_proto::pipeline::Pipeline;
use orchd_proto::rpc::Run;

use crate::issue::IssueWorkflow;
use crate::process::CommandRunner;
use crate::workflow::Workflow;

/// Checks that a run on `task` can start. It creates nothing.
pub fn preflight(
    pipeline: &Pipeline,
    commands: &CommandRunner,
    task: &str,
    force: bool,
) -> anyhow::Result<Option<Box<dyn Workflow>>> {
    if IssueWorkflow::applies_to(pipeline) {
        return Ok(Some(Box::new(IssueWorkflow::preflight(commands, task, force)?)));
    }
    Ok(None)
}

pub fn restore(run: &Run) -> anyhow::Result<Option<Box<dyn Workflow>>> {
    if IssueWorkflow::applies_to(&run.definition) {
        return Ok(Some(Box::new(IssueWorkflow::restore(run)?)));
    }
    Ok(None)
}
