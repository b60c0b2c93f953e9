//! The worktrees of a run and of its steps: when they are made, committed to, merged and removed.

mod baseline;
mod followers;
mod listing;
mod names;
mod prepare;
mod run_tree;
mod start;
mod step_tree;
mod workplaces;

pub use listing::{ListedWorktree, WorktreeState, clean_worktrees, list_worktrees};
pub use names::{is_in_step_worktree, slug_of, worktrees_dir};
pub use run_tree::{RunTree, conclude};
pub use start::{VAR_NAMES, check_start, is_wanted, preview};
pub use workplaces::Workplaces;
