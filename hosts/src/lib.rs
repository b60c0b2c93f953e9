//! All that orchd knows of each coding agent.
//!
//! This crate exists for orchd's own binaries.
#![doc(hidden)]
