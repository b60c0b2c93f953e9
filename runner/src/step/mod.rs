//! The kinds of step, and what an attempt at any of them has at hand.

pub mod agent;
pub mod command;
mod context;
mod dialogue;
mod host_session;
pub mod host_trial;
mod verdict;

pub use context::{RunFacts, StepContext};
