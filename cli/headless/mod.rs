//! What the commands that move a run share: their flags, and all that they print.

pub mod answer;
pub mod batch;
pub mod flags;
pub mod job_summary;
mod news;
pub mod preview;
pub mod progress;
pub mod summary;
