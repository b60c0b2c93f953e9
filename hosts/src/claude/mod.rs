//! Claude Code.

pub mod hook;
mod profile;
pub mod transcript;

pub use profile::PROFILE;
