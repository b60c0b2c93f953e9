//! What orchd does with a conversation's events. The test plays the host, through the real hook.

mod background;
mod briefs;
mod compliance;
mod driving;
mod executions;
mod guard;
mod guidance;
mod handoffs;
mod loops;
mod orders;
pub mod player;
mod resumed;
mod runs;
mod sessions;
mod staging;
mod steps;
mod traces;
