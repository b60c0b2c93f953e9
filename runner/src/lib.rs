//! The headless worker behind orchd run.
//!
//! This crate exists for orchd's own binaries.
#![doc(hidden)]
