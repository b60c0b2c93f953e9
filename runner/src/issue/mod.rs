//! The steps that pipelines name with `uses: issue.*`, and the worktree that they share.

mod build;
mod commits;
mod outputs;
mod plan;
mod preflight;
mod prose;
mod pull;
mod review;
mod said;
mod slash;
mod step;
mod ticket;
mod workflow;

pub use preflight::open_dependencies;
pub use workflow::IssueWorkflow;
