//! `orchd work`: it starts a worker process for each queued run, so that one's crash harms no other.

mod batch;
mod link;
mod sign_ins;
mod supervisor;
mod turn;
mod worker_process;

pub use batch::{Batch, BatchEnding};
pub use link::{BatchLink, drive_queued};
pub use supervisor::{WorkEvent, WorkRequest, work};
