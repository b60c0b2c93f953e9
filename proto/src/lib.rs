//! What crosses orchd's socket: events and answers, RPC params and results, and where the socket is.
//!
//! This crate exists for orchd's own binaries. Programs use the JSON-RPC API instead.
#![doc(hidden)]

pub mod envelope;
pub mod event;
pub mod home;
pub mod host;
pub mod pipeline;
pub mod profile;
pub mod rpc;
pub mod settings;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
