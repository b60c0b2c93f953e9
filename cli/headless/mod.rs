//! What `orchd run` and `orchd resume` share: their flags, and all that they print.

pub mod flags;
pub mod preview;
pub mod progress;
pub mod summary;
