//! The kinds of step, and what an attempt at any of them has at hand.

pub mod agent;
pub mod command;
mod context;

pub use context::{RunFacts, StepContext};
