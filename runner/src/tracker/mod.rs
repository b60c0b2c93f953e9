//! `orchd work --label`: queues a project's labelled issues, and stops the runs of those that are withdrawn.

mod poll;
mod taken;

pub use poll::{LabelRequest, Tracker};
