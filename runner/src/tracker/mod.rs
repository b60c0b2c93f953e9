//! `orchd work --label`: queues a project's labelled issues, and stops the runs of those that are withdrawn.

mod label;
mod poll;

pub use poll::{LabelRequest, Tracker};
