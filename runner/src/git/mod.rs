//! git, and the worktrees in which runs work. Nothing here knows of runs or steps.

mod base;
mod commands;
mod commit;
mod copy;
mod furnish;
mod history;
mod ledger;
mod lock;
mod merge;
mod status;
mod subject;
mod submodules;
mod worktree;

pub use base::Base;
pub use commands::{
    check_identity, common_dir, git, has_branch, head, lookup, paths, succeeds, top_of, try_git,
};
pub use commit::{
    CommitRefused, clean_commits, commit_file, commit_work, has_message_hook, set_aside_strays,
};
pub use copy::copy_missing;
pub use furnish::furnish;
pub use history::mend_subjects;
pub use ledger::Ledger;
pub use merge::{Merged, Target, merge, snapshot};
pub use status::name_some;
pub use worktree::Worktree;
