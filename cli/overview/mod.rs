//! The state of orchd at a glance: the status screen, the status line and the live feed.

pub mod feed;
mod inbox;
pub mod line;
pub mod paint;
pub mod screen;
pub mod snapshot;
pub mod tree;
