//! One event or call: gather, decide, commit, then effects.
//!
//! `hook` and `calls` are the two ways in, and `executor` runs their transactions. What runs inside a
//! transaction sees the database and `facts`, and never a file.

mod board;
mod briefing;
mod calls;
mod context;
mod events;
mod executor;
mod facts;
mod files;
mod gather;
mod hook;
mod lookup;
mod loops;
mod notice;
mod passing;
mod process;
mod remembered_runs;
mod reply;
mod report_files;
mod retention;
mod runs;
mod scripted;
mod tracking;
mod transaction;

pub use calls::each_call;
pub use executor::{Call, CallVisitor, Engine};
pub use hook::Arrival;
