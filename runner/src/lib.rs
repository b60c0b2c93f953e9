//! The worker behind `orchd run` and `orchd resume`. It runs steps, and the daemon keeps their state.
//!
//! This crate exists for orchd's own binaries.
#![doc(hidden)]

mod attempt;
mod carry_on;
mod changes;
mod daemon;
mod detach;
mod drive;
mod error;
mod git;
mod github;
mod host;
mod issue;
mod lock;
mod models;
mod notify;
mod options;
mod preview;
mod process;
mod pull_request;
mod queue;
mod remedy;
mod reporter;
mod resume;
mod run_copy;
mod run_files;
mod schedule;
mod start;
mod state_file;
mod step;
mod stub;
mod text;
mod tracker;
mod trees;
mod uses;
mod wait;
mod worker;
mod workflow;
mod workflows;

pub use carry_on::carry_on;
pub use detach::DetachedWorker;
pub use drive::{Driven, StoppedRun};
pub use options::{DriveRequest, Options};
pub use preview::{Preview, StepPreview};
pub use process::{own_program, remember_own_program, run_watchdog};
pub use queue::{Batch, BatchEnding, BatchLink, WorkEvent, WorkRequest, drive_queued, work};
pub use reporter::{AgentTerms, Allowance, Reporter, Terms};
pub use resume::{ResumeRequest, resume};
pub use run_files::RunFolder;
pub use start::{StartRequest, dry_run, start};
pub use stub::Stub;
pub use text::{one_line, printable, quoted};
pub use tracker::LabelRequest;
pub use trees::{ListedWorktree, WorktreeState, clean_worktrees, list_worktrees};
pub use uses::definition_of;
