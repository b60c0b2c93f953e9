//! git, and the worktrees in which runs work.

mod commands;
mod worktree;

pub use commands::{git, has_branch, has_uncommitted_work, paths, try_git};
pub use worktree::Worktree;
