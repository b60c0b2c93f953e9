//! All of `orch-hook`, and the blocking RPC connection that the `orchd` command uses.
//!
//! A hook's cost is mostly that of starting its process, so this crate has no runtime.

mod connection;
mod error;
pub mod failures;
pub mod hook;
mod launch;
pub mod spool;
pub mod switch;
mod wire;

pub use connection::{Connection, connect, is_older};
pub use error::{Error, Result};
pub use launch::StartLock;
