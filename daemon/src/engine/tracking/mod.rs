//! Keeps executions, and all that follows from them, in step with the facts.

mod agents;
mod links;
mod lost;
mod outcomes;
mod settle;

pub use agents::{of_agent, of_agent_or_new};
pub use links::{link, link_failed_agent};
pub use lost::{abandon, abandon_all_but};
pub use settle::{settle, settle_remaining};
